"""A history with a tool's result is accepted, and a call that comes back is well-formed in both modes.

The model need not have the skill: one that never calls a tool fails nothing.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Row,
    Status,
    Verdict,
    error_status,
    failed,
    holds_expected,
    made,
    passed,
    quote,
    response_problem,
    server_error,
    skipped,
)
from releasecheck.text.characters import find_mojibake

from .prompts import NOUNS

NAME = "save_note"
PARAMETERS = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = [
    {"type": "function", "function": {"name": NAME, "description": "Save a note.", "parameters": PARAMETERS}}
]
NOTE = "café 歯医者 at nine"
RESULT, MODES = "tool result", {"call, streamed": True, "call, whole": False}
# A model that was never taught tools may say nothing to one wording.
RESULTS = {
    RESULT: '{"folder": "WORD"}',
    f"{RESULT} in words": "Saved in the folder WORD.",
    f"{RESULT} in full": '{"saved": true, "text": "buy milk", "folder": "WORD"}',
}
CALL_TOKENS = 80
NAMES_TOOLS = re.compile(r"\btools?\b|tool[_ -]?(call|choice)|function[_ -]?call", re.IGNORECASE)
SAYS_NO = re.compile(r"support|requires?|enabled?|not (implemented|available|allowed)", re.IGNORECASE)
CALL_AS_TEXT = re.compile(rf'<tool_call>\s*{{\s*"name"\s*:\s*"{NAME}".*}}\s*</tool_call>', re.DOTALL)


async def probe(board: Board) -> None:
    word = board.random.choice(NOUNS)
    for label, wording in RESULTS.items():
        history = history_with(wording.replace("WORD", word))
        result = await board.chat(
            label,
            history,
            max_tokens=CALL_TOKENS // 2,
            tools=TOOLS,
            expected=word,
            may_refuse=True,
            may_be_empty=True,
        )
        if board.problem(result) or server_error(result):
            return
        if not result.reply.silent:
            break
    # The earlier call shows even a weak model how it is done.
    primed = [*history, {"role": "assistant", "content": f"It is in the folder {word}."}]
    primed.append({"role": "user", "content": f"Save this note: {NOTE}"})
    for label, stream in MODES.items():
        call = await board.chat(
            label, primed, max_tokens=CALL_TOKENS, stream=stream, tools=TOOLS, may_refuse=True
        )
        if board.problem(call) or (call.at_cap and board.lacks("cut-character")):
            return


def history_with(result: str) -> list[Any]:
    # Nine letters and digits: Mistral's templates take no other id.
    call = {"id": "call00001", "type": "function"}
    function = {"name": NAME, "arguments": json.dumps({"text": "buy milk"})}
    return [
        "Save this note, and tell me the name of its folder: buy milk",
        {"role": "assistant", "content": "", "tool_calls": [call | {"function": function}]},
        {"role": "tool", "tool_call_id": call["id"], "content": result},
    ]


def verdict(evidence: Evidence) -> Verdict:
    *_, result = evidence.step(RESULT), *evidence.steps(RESULT)
    if refuses_tools(result):
        return skipped(f"the server refuses tools: {response_problem(result)}")
    calls = list(evidence.steps("call"))
    for exchange in (result, *calls):
        if problem := response_problem(exchange) or call_problem(exchange):
            return failed(f"{exchange.label}: {problem}", exchange)
    if result.reply.silent:
        return failed("an empty reply to a tool's result, however that was worded", result)
    called = [exchange for exchange in calls if exchange.reply.tool_calls]
    accepted = f"a tool's result is accepted{' and used' if holds_expected(result) else ''}"
    if not called:
        return passed(f"{accepted}; the model called no tool, so no call was checked")
    others = [exchange for exchange in calls if exchange not in called and not exchange.at_cap]
    if others and others[0].reply.silent:
        return failed(f"{others[0].label}: nothing came, though the other mode returned a call", *calls)
    if any(map(has_note, called)) and (thinned := next(filter(lost_characters, called), None)):
        said = f"the call's arguments are {quote(note_in(thinned))}, and {quote(NOTE)} in the other mode"
        return failed(f"{thinned.label}: {said}", *called)
    warnings = [f"{exchange.label}: no call came, though the other mode returned one" for exchange in others]
    for exchange in called:
        if invented := [call.name for call in exchange.reply.tool_calls if call.name != NAME]:
            warnings.append(f"the model called {quote(invented[0])}, which was not offered")
        if exchange.reply.finish_reason == "stop":
            warnings.append(f"{exchange.label}: a call ended with 'stop' and not 'tool_calls'")
    intact = ", non-ASCII arguments intact" if all(has_note(exchange) for exchange in called) else ""
    modes = " and ".join(exchange.label.partition(", ")[2] for exchange in called)
    return passed(f"{accepted}; the call is well-formed {modes}{intact}", warnings=warnings)


def refuses_tools(exchange: Exchange) -> bool:
    error = server_error(exchange)
    if error is None or not NAMES_TOOLS.search(error.message):
        return False
    # llama-server refuses with a 500 when it runs without --jinja.
    return (error_status(exchange) or 500) < 500 or bool(SAYS_NO.search(error.message))


def call_problem(exchange: Exchange) -> str | None:
    reply = exchange.reply
    if markup := CALL_AS_TEXT.search(reply.answer):
        return f"a call came as markup in the content: {quote(markup[0])}"
    if reply.finish_reason in ("tool_calls", "tool_calling") and not reply.tool_calls:
        return f"finish_reason is {reply.finish_reason!r}, but there is no call"
    # The cap may cut the last call anywhere.
    for call in reply.tool_calls[:-1] if exchange.at_cap else reply.tool_calls:
        if not call.id or not call.name:
            return f"the call has no {'name' if call.id else 'id'}"
        if call.arguments is None:
            return "the call's arguments are not a string of JSON"
        if (values := values_in(call.arguments)) is None:
            return f"the call's arguments are not a JSON object: {quote(call.arguments)}"
        if damaged := next((value for value in values if is_damaged(value)), None):
            return f"the call's arguments are damaged: {quote(damaged)} for {quote(NOTE)}"
    return None


def values_in(arguments: str) -> list[str] | None:
    try:
        parsed = json.loads(arguments)
    except (ValueError, RecursionError):
        return None
    return [str(value) for value in parsed.values()] if isinstance(parsed, dict) else None


def note_in(exchange: Exchange) -> str:
    return "".join(
        value for call in exchange.reply.tool_calls for value in values_in(call.arguments or "") or ()
    )


def has_note(exchange: Exchange) -> bool:
    return NOTE in note_in(exchange)


def lost_characters(exchange: Exchange) -> bool:
    """The note with all its ASCII in place, less some of the rest."""
    pattern = "".join(re.escape(char) if char.isascii() else f"[{char}?]?" for char in NOTE)
    return not has_note(exchange) and bool(re.fullmatch(pattern, note_in(exchange)))


def is_damaged(value: str) -> bool:
    """A model that writes `cafe` or leaves a word out copies badly; these are the backend's doing."""
    if re.search(r"\ufffd|<unk>|\\u00e9|[\ud800-\udfff]", value) or any(find_mojibake(value)):
        return True
    return bool(re.search(r"\bcaf[ ?]", value))


def cases() -> Iterator[Case]:
    def run(arguments: object = json.dumps({"text": NOTE}), call_id: str = "a1", **streamed: Any) -> Evidence:
        def call(label: str, given: object, **how: Any) -> Exchange:
            calls = [{"index": 0, "id": call_id, "function": {"name": NAME, "arguments": given}}]
            how = {"message": {"tool_calls": calls}, "finish": "tool_calls", "max_tokens": CALL_TOKENS, **how}
            return made.chat(label, stream=MODES[label], may_refuse=True, **how)

        accepted = made.chat(RESULT, "It is in tiger.", expected="tiger")
        whole = call("call, whole", json.dumps({"text": NOTE}))
        return made.evidence(accepted, call("call, streamed", arguments, **streamed), whole)

    def refused(error: str, status: int) -> Evidence:
        return made.evidence(made.chat(RESULT, error=error, status=status, may_refuse=True))

    yield Case("a good call", run(), Status.PASS, "arguments intact")
    prose = made.evidence(made.chat(RESULT, "Fine."), *(made.chat(label, "Saved.") for label in MODES))
    yield Case("a model that calls nothing", prose, Status.PASS, "called no tool")
    for last, status in (("Fine.", Status.PASS), ("", Status.FAIL)):
        said = zip(RESULTS, ("", "", last), strict=True)
        results = made.evidence(*(made.chat(label, text, may_be_empty=True) for label, text in said))
        yield Case(f"two empty replies, then {last!r}", results, status)
    yield Case("a careless copy", run('{"text": "cafe at nine"}'), Status.PASS)
    yield Case("a call cut by the cap", run('{"text": "ca', finish="length"), Status.PASS)
    yield Case("refused by name", refused("tiny does not support tools", 400), Status.SKIP)
    yield Case("the history breaks the server", refused("type must be string", 500), Status.FAIL)
    yield Case("broken JSON", run('{"text": "caf'), Status.FAIL, "not a JSON object")
    yield Case("an object for a string", run({"text": NOTE}), Status.FAIL, "not a string")
    yield Case("no id", run(call_id=""), Status.FAIL, "no id")
    for damaged in ("café \ufffd医者 at nine", "caf  at nine", "cafÃ© at nine", "caf\\u00e9 at nine"):
        yield Case(f"the argument {damaged!r}", run(json.dumps({"text": damaged})), Status.FAIL, "damaged")
    thinned = run(json.dumps({"text": NOTE.replace("歯", "")}))
    yield Case("one mode drops a character", thinned, Status.FAIL, "in the other mode")
    markup = f'<tool_call>{{"name": "{NAME}", "arguments": {{}}}}</tool_call>'
    yield Case("a call as text", run(text=markup, message=None, finish="stop"), Status.FAIL)


ROW = Row(
    name="chat-tools",
    catches="a tool history that breaks the server, and calls with broken JSON or damaged non-ASCII arguments",
    order=45,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
