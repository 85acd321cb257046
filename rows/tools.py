"""A history with a tool's result is accepted, and a call that comes back is well-formed in both modes.

The model need not have the skill: one that never calls a tool fails nothing. But the tools must reach its prompt.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Model,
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

from .calls import (
    NAME,
    NOTE,
    PROPERTIES,
    call_problem,
    cut_problem,
    doubts,
    has_note,
    is_bare_call,
    lost_characters,
    note_in,
)
from .cut_calls import cut_the_call, note_to_cut
from .prompts import NOUNS
from .replies import MODES, SAYS_NO, STREAMED, refuses_a_role
from .telling import failed_in_all

PARAMETERS = {"type": "object", "properties": PROPERTIES, "required": ["text"]}
TOOLS = [
    {"type": "function", "function": {"name": NAME, "description": "Save a note.", "parameters": PARAMETERS}}
]
LONG_NOTE = (
    "ring the garage before noon and ask whether the van is ready, then buy bread, tea, rice and stamps"
)
LONG_NOTE += ", and on the way home leave the spare key with the old man next door"
ASK = "Save this note, pinned and with priority 3: "
# A model may put a number in quotes, or name a tool of its own. Where it need only copy, it does neither.
DICTATED = json.dumps({"text": "water the plants", "priority": 2, "flags": {"pinned": True}})
ASK_AGAIN = f"Call {NAME} with exactly these arguments, and keep each one's type: {DICTATED}"
RESULT = "tool result"
WITHOUT, WITH = "prompt without tools", "prompt with tools"
CALL, CALL_AGAIN, CUT = "call", "second call", "cut call"
CALLS = {f"{CALL}, {mode}": mode == STREAMED for mode in MODES}
# A model that was never taught tools may say nothing to one wording.
RESULTS = {
    RESULT: '{"folder": "WORD"}',
    f"{RESULT} in words": "Saved in the folder WORD.",
    f"{RESULT} in full": '{"saved": true, "text": "buy milk", "folder": "WORD"}',
}
RESULT_TOKENS, CALL_TOKENS = 40, 96
CANNOT_PARSE = re.compile("Failed to parse input at pos")
NAMES_TOOLS = re.compile(r"\btools?\b|tool[_ -]?(call|choice)|function[_ -]?call", re.IGNORECASE)


async def probe(board: Board) -> None:
    word = board.random.choice(NOUNS)
    short: dict[str, Any] = {"max_tokens": 1, "may_be_empty": True, "may_refuse": True}
    without = await board.chat(WITHOUT, "Hi", **short)
    with_tools = await board.chat(WITH, "Hi", tools=TOOLS, **short)
    # No client gets a call from such a model, so none has a history with one, and its template may refuse that.
    is_known_to_drop = board.stack.backend.takes_tools(board.model) is False
    if board.problem(with_tools) or (is_known_to_drop and prompt_did_not_grow(without, with_tools)):
        return
    for label, wording in RESULTS.items():
        history = history_with(wording.replace("WORD", word))
        result = await board.chat(
            label,
            history,
            max_tokens=RESULT_TOKENS,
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
    pair = await ask_for_calls(board, primed, CALL, ASK + NOTE)
    if pair and doubts(pair):
        await ask_for_calls(board, primed, CALL_AGAIN, ASK_AGAIN)
    sizes = [size for call in pair if call.reply.tool_calls and (size := call.reply.generated_tokens)]
    if not sizes or any(call.at_cap or call_problem(call) for call in pair):
        return
    if board.thinking:
        await cut_after_a_thought(board, primed, board.thinking.longest)
    else:
        # What was enough for the short note ends in the middle of this one, which is ASCII.
        await ask_for_calls(board, primed, CUT, ASK + LONG_NOTE, max(sizes))


async def cut_after_a_thought(board: Board, primed: list[Any], longest: int) -> None:
    note = f"{LONG_NOTE}.{note_to_cut(board, longest)}"
    how: dict[str, Any] = {
        "tools": TOOLS,
        "room": False,
        "may_refuse": True,
        "may_be_empty": True,
        "patience": 4,
    }

    async def ask(mode: str, cap: int) -> Exchange:
        turns = [*primed, {"role": "user", "content": ASK + note}]
        return await board.chat(f"{CUT}, {mode}", turns, max_tokens=cap, stream=mode == STREAMED, **how)

    for mode in MODES:
        await cut_the_call(board, partial(ask, mode), longest, note)


def note_asked_in(cut: Exchange) -> str:
    messages = cut.request.fields.get("messages")
    return str(messages[-1]["content"]).partition(": ")[2] if messages else LONG_NOTE


async def ask_for_calls(
    board: Board, primed: list[Any], step: str, question: str, tokens: int = CALL_TOKENS
) -> list[Exchange]:
    """One request in both modes. Nothing if either went wrong."""
    asked = {"role": "user", "content": question}
    pair = []
    for mode in MODES:
        call = await board.chat(
            f"{step}, {mode}",
            [*primed, asked],
            max_tokens=tokens,
            stream=mode == STREAMED,
            tools=TOOLS,
            may_refuse=True,
            may_be_empty=step == CUT,
        )
        if board.problem(call) or (step == CALL and call.at_cap and board.lacks("cut-character")):
            return []
        pair.append(call)
    return pair


def call_message(arguments: dict[str, Any]) -> dict[str, Any]:
    function = {"name": NAME, "arguments": json.dumps(arguments)}
    # Nine letters and digits: Mistral's templates take no other id.
    call = {"id": "call00001", "type": "function", "function": function}
    return {"role": "assistant", "content": "", "tool_calls": [call]}


def history_with(result: str) -> list[Any]:
    call = call_message({"priority": 1, "flags": {"pinned": True}, "text": "buy milk"})
    return [
        "Save this note, pinned and with priority 1, and tell me the name of its folder: buy milk",
        call,
        {"role": "tool", "tool_call_id": call["tool_calls"][0]["id"], "content": result},
    ]


def prompt_did_not_grow(without: Exchange, with_tools: Exchange) -> bool:
    plain, longer = without.reply.usage.prompt_tokens, with_tools.reply.usage.prompt_tokens
    return bool(plain and longer and longer <= plain)


def dropped_tools(evidence: Evidence) -> Verdict | None:
    """Asked only where no call came. Dropping is a failure for a model that is said to take tools."""
    without, with_tools, model = evidence.find(WITHOUT), evidence.find(WITH), evidence.model
    if not (without and with_tools and model and prompt_did_not_grow(without, with_tools)):
        return None
    # A count that does not grow with a history either tells nothing.
    result = evidence.find(RESULT)
    if result and prompt_did_not_grow(without, result):
        return None
    count = with_tools.reply.usage.prompt_tokens
    dropped = f"the server drops the tools: the prompt has {count} tokens with them and without"
    should_take = evidence.stack.backend.takes_tools(model)
    if should_take is None and "tool-calling" in model.labels:
        return failed(f"{dropped}, though the model is labelled tool-calling", with_tools)
    if should_take:
        return failed(f"{dropped}, though this backend gives them to such a model", with_tools)
    if should_take is None:
        return skipped(f"{dropped}, so this model's template has no place for them")
    return skipped(f"{dropped}; this backend is known to give this model none")


def lacks_a_parser(evidence: Evidence, sent: list[Exchange]) -> Verdict | None:
    """DeepSeek-R1's template shows earlier calls but offers no tools, and llama.cpp cannot parse an imitation."""
    errors = [error.message for error in map(server_error, sent) if error]
    if not errors or not all(map(CANNOT_PARSE.match, errors)) or any(each.reply.tool_calls for each in sent):
        return None
    return dropped_tools(evidence)


def verdict(evidence: Evidence) -> Verdict:
    if not evidence.find(RESULT) and (dropped := dropped_tools(evidence)):
        return dropped
    evidence.step(RESULT)
    result = list(evidence.steps(RESULT))[-1]
    if refuses_tools(result):
        return skipped(f"the server refuses tools: {response_problem(result)}")
    calls, calls_again = list(evidence.steps(CALL)), list(evidence.steps(CALL_AGAIN))
    if no_parser := lacks_a_parser(evidence, [result, *calls]):
        return no_parser
    for exchange in (result, *calls, *calls_again):
        if problem := response_problem(exchange) or call_problem(exchange):
            return failed_in_all(evidence, [(exchange, problem)])
    if result.reply.silent:
        return failed("an empty reply to a tool's result, however that was worded", result)
    called = [exchange for exchange in calls if exchange.reply.tool_calls]
    accepted = f"a tool's result is accepted{' and used' if holds_expected(result) else ''}"
    if not called:
        unparsed = ["a call came as JSON in the content"] * any(map(is_bare_call, calls))
        no_call = passed(f"{accepted}; the model called no tool, so no call was checked", warnings=unparsed)
        return dropped_tools(evidence) or no_call
    others = [exchange for exchange in calls if exchange not in called and not exchange.at_cap]
    if others and others[0].reply.silent:
        return failed(f"{others[0].step}: nothing came, though the other mode returned a call", *calls)
    thinned = next(filter(lost_characters, called), None)
    if thinned and any(map(has_note, called)):
        said = f"the call's arguments are {quote(note_in(thinned))}, and {quote(NOTE)} in the other mode"
        return failed(f"{thinned.step}: {said}", *called)
    doubted, again = doubts(calls), doubts(calls_again)
    for doubt in filter(again.__contains__, doubted):
        seen = "".join(
            f", in {quote(f'{call.name}({call.arguments})', 120)}"
            for call in again[doubt].reply.tool_calls[:1]
        )
        mode, _, problem = doubt.partition(": ")
        twice = failed(f"twice, {doubt}{seen}", doubted[doubt], again[doubt])
        return twice.headed(f"{problem} ({mode}, twice)", [seen.removeprefix(", ")] if seen else [])
    cuts = list(evidence.steps(CUT))
    for exchange in cuts:
        if problem := response_problem(exchange):
            return failed_in_all(evidence, [(exchange, problem)])
    plain = evidence.find(WITHOUT)
    if plain and plain.reply.finish_reason == "stop":
        # This server says `stop` at any cut, which chat-limits judges.
        cuts = [cut for cut in cuts if not (cut.reply.tool_calls and cut.reply.finish_reason == "stop")]
    if problems := [(cut, problem) for cut in cuts if (problem := cut_problem(cut, note_asked_in(cut)))]:
        return evidence.lay_on("cut-call", failed_in_all(evidence, problems))
    warnings = [f"once, {doubt}" for doubt in doubted]
    for exchange in called:
        if exchange.reply.finish_reason == "stop":
            warnings.append(f"{exchange.step}: a call ended with 'stop' and not 'tool_calls'")
    intact = ", non-ASCII arguments intact" if all(has_note(exchange) for exchange in called) else ""
    modes = " and ".join(exchange.step.partition(", ")[2] for exchange in called)
    cut_shows = "; a cut call says so" if any(cut.reply.finish_reason == "length" for cut in cuts) else ""
    return passed(f"{accepted}; the call is well-formed {modes}{intact}{cut_shows}", warnings=warnings)


def refuses_tools(exchange: Exchange) -> bool:
    if refuses_a_role(exchange):
        return True
    error = server_error(exchange)
    if error is None or not NAMES_TOOLS.search(error.message):
        return False
    # llama-server refuses with a 500 when it runs without --jinja.
    return (error_status(exchange) or 500) < 500 or bool(SAYS_NO.search(error.message))


def cases() -> Iterator[Case]:
    def run(arguments: object = json.dumps({"text": NOTE}), call_id: str = "a1", **streamed: Any) -> Evidence:
        def call(label: str, given: object, **how: Any) -> Exchange:
            calls = [{"index": 0, "id": call_id, "function": {"name": NAME, "arguments": given}}]
            how = {"message": {"tool_calls": calls}, "finish": "tool_calls", "max_tokens": CALL_TOKENS, **how}
            return made.chat(label, stream=CALLS[label], may_refuse=True, **how)

        accepted = made.chat(RESULT, "It is in tiger.", expected="tiger")
        whole = call("call, whole", json.dumps({"text": NOTE}))
        return made.evidence(accepted, call("call, streamed", arguments, **streamed), whole)

    def refused(error: str, status: int) -> Evidence:
        return made.evidence(made.chat(RESULT, error=error, status=status, may_refuse=True))

    def pair(
        step: str, name: str = NAME, given: Any = None, whole: bool = True, **how: Any
    ) -> Iterator[Exchange]:
        arguments = given if isinstance(given, str) else json.dumps({"text": NOTE, **(given or {})})
        calls = [{"index": 0, "id": "a1", "function": {"name": name, "arguments": arguments}}]
        how = {"message": {"tool_calls": calls}, "finish": "tool_calls", "max_tokens": 30, **how}
        yield made.chat(f"{step}, streamed", **how)
        yield made.chat(f"{step}, whole", stream=False, **(how if whole else {"text": "Saved."}))

    def after_a_result(*pairs: Iterator[Exchange], **setting: Any) -> Evidence:
        return made.evidence(made.chat(RESULT, "Fine."), *(each for two in pairs for each in two), **setting)

    yield Case("a good call", run(), Status.PASS, "arguments intact")
    prose = made.evidence(made.chat(RESULT, "Fine."), *(made.chat(label, "Saved.") for label in CALLS))
    yield Case("a model that calls nothing", prose, Status.PASS, "called no tool")

    def sized(with_tools: int, *more: Exchange, **model: Any) -> Evidence:
        pair = made.chat(WITHOUT, "Hi", usage=(30, 1)), made.chat(WITH, "Hi", usage=(with_tools, 1))
        return made.evidence(*pair, *more, model=replace(made.NPU_MODEL, **model))

    talk = (made.chat(RESULT, "Fine.", usage=(70, 2)), *(made.chat(label, "Saved.") for label in CALLS))
    yield Case("the tools reach the prompt", sized(120, *talk), Status.PASS, "called no tool")
    yield Case("the tools are dropped", sized(30, *talk), Status.SKIP, "drops the tools")
    yield Case("as this family's are", sized(30, id="qwen2.5-it:3b"), Status.SKIP, "known to")
    yield Case("as this family's are not", sized(30, *talk, id="qwen3:8b"), Status.FAIL, "drops the tools")
    yield Case("against its label", sized(30, *talk, labels=("tool-calling",)), Status.FAIL, "labelled")
    unparsed = made.chat("call, whole", error="Failed to parse input at pos 29", status=500, may_refuse=True)
    yield Case("a call that no template taught", sized(30, talk[0], unparsed), Status.SKIP, "drops the tools")
    yield Case("an offered tool's call is not parsed", sized(120, talk[0], unparsed), Status.FAIL, "to parse")
    for last, status in (("Fine.", Status.PASS), ("", Status.FAIL)):
        said = zip(RESULTS, ("", "", last), strict=True)
        results = made.evidence(*(made.chat(label, text, may_be_empty=True) for label, text in said))
        yield Case(f"two empty replies, then {last!r}", results, status)
    yield Case("a careless copy", run('{"text": "cafe at nine"}'), Status.PASS)
    yield Case("a call cut by the cap", run('{"text": "ca', finish="length"), Status.PASS)
    yield Case("refused by name", refused("tiny does not support tools", 400), Status.SKIP)
    gemma = "Jinja Exception: Conversation roles must alternate user/assistant/user/assistant/..."
    yield Case("a template with no tool role", refused(gemma, 500), Status.SKIP, "must alternate")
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
    tagged = f"<tool_call>\n<function={NAME}>\n</function>\n</tool_call>"
    yield Case("the same in tags", run(text=tagged, message=None, finish="stop"), Status.FAIL, "as markup")
    yield Case("an unknown finish_reason", run(finish="tool_calling"), Status.FAIL, "clients look for")
    for name in (f'{NAME}"', NAME * 2, f"functions.{NAME}"):
        yield Case(f"the name {name}", after_a_result(pair(CALL, name)), Status.FAIL, "garbled")
    slips: dict[str, dict[str, Any]] = {
        "not offered": {"name": "write_file"},
        "no call came": {"whole": False},
        "integer 'priority' is turned": {"given": {"priority": "3"}},
        "object 'flags' is turned": {"given": {"flags": '{"pinned": true}'}},
        "boolean 'pinned' is turned": {"given": {"flags": {"pinned": "true"}}},
        "lacks its required argument": {"given": "{}"},
        "says that the cap cut it": {"finish": "length", "usage": (200, 12)},
    }
    for says, how in slips.items():
        yield Case(f"once: {says}", after_a_result(pair(CALL, **how), pair(CALL_AGAIN)), Status.PASS, says)
        twice = after_a_result(pair(CALL, **how), pair(CALL_AGAIN, **how))
        yield Case(f"twice: {says}", twice, Status.FAIL, says)
    in_words = after_a_result(*(pair(step, given={"priority": "high"}) for step in (CALL, CALL_AGAIN)))
    yield Case("a model that writes a word for a number", in_words, Status.PASS)

    def cut(given: str = '{"text": "ring the', model: Model = made.CPU_MODEL, **how: Any) -> Evidence:
        return after_a_result(pair(CALL), pair(CUT, given=given, usage=(200, 30), **how), model=model)

    yield Case("a cut call that says so", cut(finish="length"), Status.PASS, "a cut call says so")
    yield Case("a cut call given as finished", cut(), Status.FAIL, "given as finished")
    yield Case("the same on FastFlowLM", cut(model=made.NPU_MODEL), Status.FAIL, "issues/649")
    yield Case("a cut call with mended JSON", cut('{"text": "ring the"}'), Status.FAIL, "given as finished")
    says_stop = cut(finish="stop")
    yield Case("a cut call that says stop", says_stop, Status.FAIL, "given as finished")
    always = made.evidence(made.chat(WITHOUT, "Hi"), *says_stop.exchanges)
    yield Case("as every cut does on this server", always, Status.PASS)
    left = cut(text=markup[:40], message=None, finish="length")
    yield Case("a cut call left as markup", left, Status.FAIL, "left as markup")


ROW = Row(
    name="chat-tools",
    catches="a tool history that breaks the server, and calls with a wrong name, damaged arguments or a hidden cut",
    order=45,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
