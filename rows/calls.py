"""What can be wrong with a tool call that has come back. A part of the tools row."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from releasecheck.api import Exchange, find_mojibake, quote

NAME = "save_note"
NOTE = "café 歯医者 at nine"
PROPERTIES: dict[str, Any] = {
    "text": {"type": "string"},
    "priority": {"type": "integer"},
    "flags": {"type": "object", "properties": {"pinned": {"type": "boolean"}}},
}

_NOT_THE_NOTE = ("priority", "flags")
# Well-formed calls as Qwen3, Qwen3.5 and Mistral write them.
_CALL_AS_TEXT = re.compile(
    rf"""<tool_call>\s*{{\s*"name"\s*:\s*"{NAME}".*}}\s*</tool_call>
    | <tool_call>\s*<function={NAME}>.*</function>\s*</tool_call>
    | \[TOOL_CALLS\]\s*(?:{NAME}\[ARGS\]|\[{{"name":\s*"{NAME}").*}}""",
    re.DOTALL | re.VERBOSE,
)
_BARE_CALL = re.compile(rf'{{\s*"name"\s*:\s*"{NAME}"')
_START_OF_A_CALL = re.compile(
    rf"(<\|?tool_call\|?>|\[TOOL_CALLS\]|<function=|<\|python_tag\|>).*{NAME}", re.DOTALL
)


def call_problem(exchange: Exchange) -> str | None:
    """What no healthy backend gives, whatever the model wrote."""
    reply = exchange.reply
    if markup := _CALL_AS_TEXT.search(reply.answer):
        return f"a call came as markup in the content: {quote(markup[0])}"
    if reply.finish_reason in ("tool_calls", "tool_calling") and not reply.tool_calls:
        return f"finish_reason is {reply.finish_reason!r}, but there is no call"
    if reply.tool_calls and reply.finish_reason not in ("tool_calls", "stop", "length", None):
        return f"a call ends with finish_reason {quote(reply.finish_reason)}, where clients look for 'tool_calls'"
    # The cap may cut the last call anywhere.
    for call in reply.tool_calls[:-1] if exchange.at_cap else reply.tool_calls:
        if not call.id or not call.name:
            return f"the call has no {'name' if call.id else 'id'}"
        if _is_garbled(call.name):
            return f"the call's name is garbled: {quote(call.name)} for {quote(NAME)}"
        if call.arguments is None:
            return "the call's arguments are not a string of JSON"
        if (arguments := _parsed(call.arguments, dict)) is None:
            return f"the call's arguments are not a JSON object: {quote(call.arguments)}"
        if damaged := next(filter(_is_damaged, map(str, arguments.values())), None):
            return f"the call's arguments are damaged: {quote(damaged)} for {quote(NOTE)}"
    return None


def cut_problem(exchange: Exchange, note: str) -> str | None:
    """For a call that had no room for this note. A client must be able to tell that it was cut."""
    reply = exchange.reply
    if markup := _START_OF_A_CALL.search(reply.answer):
        return f"a call that the cap cut is left as markup in the content: {quote(markup[0])}"
    if not reply.tool_calls or reply.finish_reason == "length":
        return None
    arguments = reply.tool_calls[-1].arguments or ""
    # A server may mend the JSON, and then only its count shows the cut.
    used_it_all = (reply.usage.completion_tokens or 0) >= exchange.request.fields["max_tokens"]
    said = note_in(exchange)
    breaks_off = bool(said) and said != note and note.startswith(said)
    if _parsed(arguments, dict) is None or (used_it_all and breaks_off):
        return (
            f"a call that the cap cut is given as finished, with {reply.finish_reason!r}: {quote(arguments)}"
        )
    return None


def doubts(pair: Sequence[Exchange]) -> dict[str, Exchange]:
    """What a weak model may do once by itself, in a request that was sent in both modes. Twice is a failure."""
    found = {}
    for exchange in pair:
        mode = "streamed" if exchange.request.streamed else "unstreamed"
        for doubt in _doubts_about(exchange, pair):
            found[f"{mode}: {doubt}"] = exchange
    return found


def _doubts_about(exchange: Exchange, pair: Sequence[Exchange]) -> Iterator[str]:
    calls = exchange.reply.tool_calls
    if exchange.at_cap:
        used, cap = exchange.reply.usage.completion_tokens, exchange.request.fields.get("max_tokens")
        if calls and used and cap and used < cap * 3 // 4 and _parsed(calls[-1].arguments or "", dict):
            yield "a finished call says that the cap cut it"
        return
    if not calls and any(other.reply.tool_calls for other in pair):
        yield "no call came, though the other mode returned one"
    for call in calls:
        if call.name != NAME:
            yield "the call names a tool that was not offered"
        yield from _doubts_about_arguments(_parsed(call.arguments or "", dict) or {})


def _doubts_about_arguments(arguments: dict[str, Any]) -> Iterator[str]:
    priority, flags = arguments.get("priority"), arguments.get("flags")
    if "text" not in arguments:
        yield "the call lacks its required argument"
    if isinstance(priority, str) and _parsed(priority, int) is not None:
        yield "the integer 'priority' is turned into a string"
    if isinstance(flags, str) and flags.lstrip().startswith("{"):
        yield "the object 'flags' is turned into a string"
    if isinstance(flags, dict) and flags.get("pinned") in ("true", "false", "True", "False"):
        yield "the boolean 'pinned' is turned into a string"


def is_bare_call(exchange: Exchange) -> bool:
    """Llama 3's form of a call. Other models write it by mistake, and no server parses that."""
    return bool(_BARE_CALL.match(exchange.reply.answer))


def note_in(exchange: Exchange) -> str:
    given = (_parsed(call.arguments or "", dict) or {} for call in exchange.reply.tool_calls)
    return "".join(
        str(value) for arguments in given for key, value in arguments.items() if key not in _NOT_THE_NOTE
    )


def has_note(exchange: Exchange) -> bool:
    return NOTE in note_in(exchange)


def lost_characters(exchange: Exchange) -> bool:
    """The note with all its ASCII in place, less some of the rest."""
    pattern = "".join(re.escape(char) if char.isascii() else f"[{char}?]?" for char in NOTE)
    return not has_note(exchange) and bool(re.fullmatch(pattern, note_in(exchange)))


def _parsed(text: str, kind: type) -> Any:
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, kind) else None


def _is_garbled(name: str) -> bool:
    """A name that a model makes up is still a name. This one holds what no name may, or is doubled or broken off."""
    return (
        not re.fullmatch(r"[\w-]+", name, re.ASCII) or name.count(NAME) > 1 or name in (NAME[1:], NAME[:-1])
    )


def _is_damaged(value: str) -> bool:
    """A model that writes `cafe` or leaves a word out copies badly; these are the backend's doing."""
    return bool(re.search(r"\ufffd|<unk>|\\u00e9|[\ud800-\udfff]|\bcaf[ ?]", value) or find_mojibake(value))
