"""The text of a file as a scenario, or a UsageError that says where it is wrong."""

import base64
import json
import re
from collections.abc import Callable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple, NoReturn

from releasecheck.errors import UsageError
from releasecheck.evidence.exchange import Upload
from releasecheck.scenario.steps import CHAT_PATH, Scenario, Step
from releasecheck.workloads import embedding, reranking

_LONGEST_PAUSE_S = 86400
_MOST_REPEATS = 10_000
_DEEPEST = 100
_API_PREFIX = re.compile(r"^/?(api/)?v[01]/|^/(?=chat/completions$)")
_PATHS_BY_KEY = {
    "messages": CHAT_PATH,
    "documents": reranking.WORKLOAD.paths[0],
    "input": embedding.WORKLOAD.paths[0],
}
_SET_BY_THE_GATE = {"authorization", "x-api-key", "host", "content-length", "transfer-encoding"}
_FORMS = 'a scenario is {"requests": [{"body": ...}]}, one request body, a list of messages, or JSON Lines of these'


class _Kind(NamedTuple):
    words: str
    fits: Callable[[Any], Any]


def _matches(pattern: str, value: Any) -> bool:
    return isinstance(value, str) and re.fullmatch(pattern, value) is not None


def _are_headers(value: Any) -> bool:
    return isinstance(value, dict) and all(
        _matches(r"[A-Za-z0-9_-]+", name) and _matches(r"[!-~]([ -~]*[!-~])?", text)
        for name, text in value.items()
    )


# Half a surrogate pair could not be saved in the record.
_TEXT = _Kind("text in quotes", lambda value: _matches(r"[^\ud800-\udfff]*", value))
_WORDS = _Kind("text in quotes that is not empty", lambda value: _TEXT.fits(value) and value.strip())
_SWITCH = _Kind("true or false", lambda value: isinstance(value, bool))
_SECONDS = _Kind(
    f"0 to {_LONGEST_PAUSE_S} seconds",
    lambda value: type(value) in (int, float) and 0 <= value <= _LONGEST_PAUSE_S,
)
_TOP_KEYS = {
    "requests": _Kind("a list of requests", lambda value: isinstance(value, list) and value),
    "about": _TEXT,
    "repeat": _Kind(
        f"1 to {_MOST_REPEATS}", lambda value: type(value) is int and 1 <= value <= _MOST_REPEATS
    ),
    "watch_s": _SECONDS,
    "needs_kernel_log": _SWITCH,
    "row": _WORDS,
    "seed": _TEXT,
}
_STEP_KEYS = {
    "body": _Kind("a request body", lambda value: isinstance(value, dict | list) or _TEXT.fits(value)),
    "path": _Kind(
        "a path on the server, such as embeddings", lambda value: _matches(r"(?!.*//)[!-~]+", value)
    ),
    "expect": _WORDS,
    "pause_s": _SECONDS,
    "overlap": _Kind(
        'true, false or "first-chunk"', lambda value: _SWITCH.fits(value) or value == "first-chunk"
    ),
    "hang_up_after": _Kind("a number of chunks", lambda value: type(value) is int and value >= 0),
    "headers": _Kind("an object of header names and ASCII texts", _are_headers),
    "files": _Kind("an object of files by the name of their field", lambda value: isinstance(value, dict)),
    "may_refuse": _Kind('true, false or "cleanly"', lambda value: _SWITCH.fits(value) or value == "cleanly"),
    "may_be_empty": _SWITCH,
    "patience": _Kind("1 to 1000", lambda value: type(value) in (int, float) and 1 <= value <= 1000),
    "keep_model": _SWITCH,
    "restarts_backend": _SWITCH,
    "label": _TEXT,
}
_SPEECH = _Kind(
    "a list of phrases and seconds of silence",
    lambda value: isinstance(value, list) and all(type(part) in (str, int, float) for part in value),
)
_FILE_KEYS = {"filename": _WORDS, "content_type": _WORDS, "base64": _TEXT, "speech": _SPEECH}


def from_text(text: str, name: str) -> Scenario:
    """`name` stands before a complaint."""
    values = list(_values_in(text, name))
    if not values:
        raise UsageError(f"{name} is empty; {_FORMS}")
    first = values[0][1]
    if len(values) > 1:
        return Scenario(requests=_steps([(f"{name}: line {line}", value) for line, value in values]))
    if isinstance(first, dict) and "requests" in first:
        top = _checked(first, _TOP_KEYS, name, needs=("requests",))
        top["requests"] = _steps(_numbered(top["requests"], name))
        return Scenario(**top)
    if isinstance(first, list) and first:
        return Scenario(requests=_steps(_numbered(first, name)))
    return Scenario(requests=_steps([(name, first)]))


def _values_in(text: str, name: str) -> Iterator[tuple[int, Any]]:
    """Each JSON value with its line. One document is JSON Lines too, as is what `jq` prints."""
    decoder = json.JSONDecoder(parse_constant=_refuse_constant, object_pairs_hook=_without_twins)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    start, line, value_begins = 0, 1, re.compile(r"\S")
    end = 0
    while found := value_begins.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
            _refuse_depth(value, _DEEPEST)
        except json.JSONDecodeError as problem:
            place = f"line {problem.lineno}, column {problem.colno}"
            there = text[problem.pos : problem.pos + 20].partition("\n")[0]
            seen = f"at {there!a}" if there else "at its end"
            raise UsageError(f"{name} is not valid JSON: {place}, {seen}: {problem.msg}") from None
        except RecursionError:
            raise UsageError(f"{name}: line {line}: it is nested more than {_DEEPEST} deep") from None
        except ValueError as problem:
            raise UsageError(f"{name}: in the value that begins on line {line}, {problem}") from None
        yield line, value


def _refuse_constant(word: str) -> NoReturn:
    raise ValueError(f"{word} is no JSON number")


def _without_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key[:60]!r} stands twice in one object")
        found[key] = value
    return found


def _refuse_depth(value: Any, room: int) -> None:
    if room < 0:
        raise RecursionError
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            _refuse_depth(part, room - 1)


def _numbered(values: list[Any], name: str) -> list[tuple[str, Any]]:
    noun = "message" if _is_message(values[0]) else "request"
    return [(f"{name}: {noun} {number}", value) for number, value in enumerate(values, 1)]


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("role"), str)


def _steps(placed: list[tuple[str, Any]]) -> tuple[Step, ...]:
    """Each value comes with its place in the file. If they are messages, together they are one request."""
    if not _is_message(placed[0][1]):
        return tuple(_step(value, place) for place, value in placed)
    for place, value in placed:
        if not _is_message(value):
            raise UsageError(f'{place} is no message, as it has no "role"')
    return (_step([value for _, value in placed], placed[0][0]),)


def _step(value: Any, place: str) -> Step:
    if isinstance(value, dict) and "body" in value:
        item = _checked(value, _STEP_KEYS, place)
    elif value and (
        isinstance(value, list) or (isinstance(value, dict) and value.keys() & _PATHS_BY_KEY.keys())
    ):
        item = {"body": value}
    elif isinstance(value, dict) and value.get("format") == "releasecheck-record":
        raise UsageError(f"{place} begins a record. `releasecheck shrink` makes a scenario of its failure")
    else:
        raise UsageError(f'{place} has neither "body" nor "messages"; {_FORMS}')

    body = item.get("body")
    if isinstance(body, list):
        body = {"messages": body}
    if isinstance(body, dict) and (misplaced := body.keys() & {"expect", "pause_s", "hang_up_after"}):
        key = min(misplaced)
        raise UsageError(f'{place}: {key!r} goes beside the body, as in {{"body": {{...}}, "{key}": ...}}')
    path = _API_PREFIX.sub("", item.get("path") or _path_for(body, place))
    # A request that is there to be refused may be as wrong as it likes.
    if path == CHAT_PATH and not item.get("may_refuse"):
        body = _chat_body(body, place)
    if taken := _SET_BY_THE_GATE & {name.lower() for name in item.get("headers", ())}:
        raise UsageError(f"{place}: leave out the header {min(taken)}; a key comes from LEMONADE_API_KEY")
    files = {name: _upload(file, f"{place}: file {name!a}") for name, file in item.get("files", {}).items()}
    item.update(body=body, path=path, files=files)
    step = Step(**item)
    if files and (step.is_chat or not isinstance(body, dict)):
        raise UsageError(f'{place}: "files" need a "path", and a body that holds the fields of the form')
    if step.hang_up_after is not None and not step.is_chat:
        raise UsageError(f'{place}: only a chat request takes "hang_up_after"')
    if step.hang_up_after is not None and step.expect:
        raise UsageError(f'{place}: a request that hangs up has no answer for "expect"')
    return step


def _path_for(body: Any, place: str) -> str:
    for key, path in _PATHS_BY_KEY.items():
        if isinstance(body, dict) and key in body:
            return path
    if body is None:
        raise UsageError(f'{place}: a request with no body needs a "path"')
    return CHAT_PATH


def _chat_body(body: Any, place: str) -> dict[str, Any]:
    messages = body.get("messages") if isinstance(body, dict) else None
    if not (isinstance(messages, list) and messages):
        raise UsageError(f'{place}: a chat request needs a list of "messages"; give any other a "path"')
    for number, message in enumerate(messages, 1):
        if not _is_message(message):
            raise UsageError(f'{place}: message {number} has no "role"')
        # The server's refusal of a slip in the file would be held against the board.
        if not _matches("[a-z_]+", message["role"]):
            raise UsageError(
                f"{place}: message {number} has the role {message['role'][:40]!a}, and not one like 'user'"
            )
        if message["role"] != "assistant" and not isinstance(message.get("content"), str | list):
            raise UsageError(f'{place}: message {number} has no text as its "content"')
    if isinstance(body.get("max_tokens"), str):
        raise UsageError(
            f"{place}: 'max_tokens' takes a number without quotes, not {body['max_tokens'][:40]!a}"
        )
    if body.keys() != {"messages"}:
        return dict(body)
    # This is a saved conversation. Its last answer is the one to ask for again, as a chat page would.
    messages = list(messages)
    while messages and messages[-1]["role"] == "assistant":
        messages.pop()
    if not messages:
        raise UsageError(f"{place}: the conversation asks nothing, as every message is the assistant's")
    return {"messages": messages, "stream": True}


def _upload(value: Any, place: str) -> Upload:
    if not isinstance(value, dict):
        raise UsageError(f"{place} must be an object with the keys {', '.join(_FILE_KEYS)}")
    file = _checked(value, _FILE_KEYS, place, needs=("filename", "content_type"))
    if ("speech" in file) == ("base64" in file):
        raise UsageError(f"{place}: either 'base64' or 'speech' is required")
    if "speech" in file:
        try:
            return Upload(file["filename"], file["content_type"], speech=tuple(file["speech"]))
        except ValueError as problem:
            raise UsageError(f"{place}: {problem}") from None
    try:
        data = base64.b64decode("".join(file["base64"].split()), validate=True)
    except ValueError:
        raise UsageError(f"{place}: its data is not base64") from None
    return Upload(file["filename"], file["content_type"], data)


def _checked(
    given: dict[str, Any], kinds: Mapping[str, _Kind], place: str, needs: tuple[str, ...] = ()
) -> dict[str, Any]:
    """The keys that are not null. An unknown one is refused, since a misspelt `expect` would pass any answer."""
    for key, value in given.items():
        if key not in kinds:
            close = get_close_matches(key.lower(), kinds, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"The keys here are {', '.join(kinds)}."
            raise UsageError(f"{place}: unknown key {key[:60]!a}. {hint}")
        if value is not None and not kinds[key].fits(value):
            raise UsageError(f"{place}: {key!r} takes {kinds[key].words}, not {json.dumps(value)[:60]}")
    for key in needs:
        if given.get(key) is None:
            raise UsageError(f"{place}: {key!r} is required")
    return {key: value for key, value in given.items() if value is not None}
