"""The checks that every chat reply must pass, whichever row asked for it."""

import re
from collections.abc import Iterator
from typing import Any

from releasecheck.evidence.exchange import Exchange
from releasecheck.text.garbage import Finding, find_garbage
from releasecheck.text.wording import counted, quote
from releasecheck.wire import ServerError
from releasecheck.wire.chat import is_web_page
from releasecheck.wire.errors import error_in
from releasecheck.wire.frames import ends_in_a_ping

KEY_VARIABLE = "LEMONADE_API_KEY"

_PROPER_ENDS = {"stop", "length", "tool_calls", "tool_calling", "function_call", "content_filter"}
_TOO_LONG = re.compile(
    r"context[ _](size|length|window)|max(imum)? (prompt |model |sequence )?length|too (long|many tokens)",
    re.I,
)
_PROMPT_LIMIT = re.compile(r"\b1,?024 tokens|max_?prompt_?len", re.I)
# No request, however bad, excuses these.
_BACKEND_DOWN = re.compile(
    r"ERT_CMD_STATE|DEVICE_LOST|failed to submit|watchdog|backend_unavailable|network_error|streaming_error"
)


def server_error(exchange: Exchange) -> ServerError | None:
    """The error that the server reported: in the body under any status, or by the status alone."""
    if exchange.status is None:
        return None
    if 200 <= exchange.status < 300:
        return exchange.reply.error if exchange.request.kind == "chat" else error_in(exchange.json)
    if error := error_in(exchange.json) or exchange.reply.error:
        return error
    text = "a web page" if is_web_page(exchange.body) else exchange.body[:300].decode("utf-8", "replace")
    return ServerError(text.strip())


def error_status(exchange: Exchange) -> int | None:
    """The status of an error, which in a stream stands inside an event under HTTP 200."""
    error = server_error(exchange)
    if error is None:
        return None
    return error.status if exchange.status == 200 else exchange.status


def says_not_loaded(exchange: Exchange) -> bool:
    error = server_error(exchange)
    return bool(error and re.search("not[ _]loaded", f"{error.code} {error.message}"))


def says_too_long(exchange: Exchange) -> bool:
    error = server_error(exchange)
    return bool(error and _TOO_LONG.search(f"{error.code} {error.message}"))


def names_a_prompt_limit(exchange: Exchange) -> bool:
    """Some NPU runtimes take only 1,024 prompt tokens by default, whatever context their server tells."""
    error = server_error(exchange)
    return bool(error and _PROMPT_LIMIT.search(f"{error.code} {error.message}"))


def response_problem(exchange: Exchange) -> str | None:
    """What went wrong with any HTTP request: its connection, or an error from the server."""
    error, ending = _error_words(exchange), broken_ending(exchange)
    if error and ending:
        return f"{error}; then {ending}"
    return error or ending


def is_endless_error(exchange: Exchange) -> bool:
    """An error refuses a request only if its reply ends. Else the client waits for ever, or gets a broken read."""
    return bool(broken_ending(exchange) and server_error(exchange))


def is_excused_refusal(exchange: Exchange) -> bool:
    error = server_error(exchange)
    if error is None or not exchange.request.may_refuse or broken_ending(exchange):
        return False
    if exchange.request.only_cleanly and is_breakdown(exchange):
        return False
    return not _BACKEND_DOWN.search(f"{error.code} {error.message}")


def is_breakdown(exchange: Exchange) -> bool:
    """An error that lays no blame on the request, and does not ask the client to come back later."""
    status = error_status(exchange) or 500
    is_refusal = status < 500 or status == 503 or says_too_long(exchange) or names_a_prompt_limit(exchange)
    return server_error(exchange) is not None and not is_refusal


def reply_problem(exchange: Exchange, *, finish_optional: bool = False) -> str | None:
    request, reply = exchange.request, exchange.reply
    if server_error(exchange):
        return None if is_excused_refusal(exchange) else response_problem(exchange)
    if ending := broken_ending(exchange):
        return ending
    if exchange.ending != "complete":
        return None
    if reply.flaws:
        return f"the reply holds {reply.flaws[0]}"
    marker = ", though [DONE] came" if reply.done else ""
    if reply.silent and not request.may_be_empty:
        ended = f"finish_reason {quote(reply.finish_reason)}" if reply.finish_reason else "no finish_reason"
        size = "0 chunks of text" if request.streamed else "an empty reply"
        return f"{size}: neither content nor reasoning, and {ended}{marker}"
    if reply.finish_reason is None:
        if finish_optional and reply.usage.completion_tokens is not None:
            return None
        return f"the reply was cut{_after(exchange)}: no finish_reason{marker}"
    # A request that names itself may be cancelled by that name.
    proper = _PROPER_ENDS | {"cancel"} if "request_id" in request.fields else _PROPER_ENDS
    if improper := next((reason for reason in reply.finish_reasons if reason not in proper), None):
        return f"the reply ended{_after(exchange)} with finish_reason {quote(improper)}"
    if _stopped_in_a_thought(exchange):
        thought = quote(reply.reasoning or reply.content)
        return f"the reply ended by itself, far below its cap, with a thought and no answer: {thought}"
    return None


def _stopped_in_a_thought(exchange: Exchange) -> bool:
    """A model that needs more room thinks up to its cap. This is a server that takes the answer for a thought."""
    request, reply = exchange.request, exchange.reply
    cap = request.fields.get("max_tokens")
    if not (reply.only_thought and reply.finish_reason == "stop" and isinstance(cap, int)):
        return False
    if request.may_be_empty or "stop" in request.fields:
        return False
    # Some backends say `stop` at the cap and give no count. No token is shorter than two characters, on the whole.
    tokens = reply.usage.completion_tokens or len(reply.reasoning + reply.content) // 2
    return tokens <= cap // 2


def reply_warnings(exchange: Exchange) -> Iterator[str]:
    reply = exchange.reply
    yield from reply.oddities
    if exchange.request.streamed and exchange.ok and reply.finish_reason and not reply.done:
        yield "the stream ended without [DONE]"


def garbage_in(exchange: Exchange) -> list[Finding]:
    reply = exchange.reply
    sent = "\n".join(_strings(exchange.request.fields.get("messages")))
    cut = exchange.at_cap or reply.finish_reason is None
    findings = find_garbage(reply.reasoning, sent=sent, cut=cut, thinking=True) if reply.reasoning else []
    return findings + (find_garbage(reply.content, sent=sent, cut=cut) if reply.content else [])


def _strings(messages: Any) -> Iterator[str]:
    for message in messages if isinstance(messages, list) else ():
        if isinstance(message, dict) and message.get("content"):
            yield str(message["content"])


def _after(exchange: Exchange) -> str:
    if exchange.request.streamed:
        return f" after {counted(len(exchange.reply.pieces), 'chunk')}"
    return ""


def _error_words(exchange: Exchange) -> str | None:
    error = server_error(exchange)
    if error is None or exchange.status is None:
        return None
    if 300 <= exchange.status < 400:
        return f"HTTP {exchange.status}, a redirect to {quote(exchange.location, 120)}, which is not followed"
    said = quote(_ends(error.message), 400) if error.message else "no message"
    said += f" ({quote(error.code)[1:-1]})" if error.code else ""
    if exchange.status in (401, 403):
        state = "was refused" if exchange.request.with_key else "is missing"
        return f"the API key {state} (HTTP {exchange.status}: {said}); set {KEY_VARIABLE} to the server's key"
    if exchange.status >= 300:
        return f"HTTP {exchange.status}: {said}"
    return f"an error under HTTP {exchange.status}{_after(exchange)}: {said}"


def _ends(message: str) -> str:
    """Lemonade puts the real cause at the end of a long message."""
    return message if len(message) <= 300 else f"{message[:150]} ... {message[-150:]}"


def broken_ending(exchange: Exchange) -> str | None:
    """How the reply failed to come or to end, unless it was we who left."""
    match exchange.ending:
        case "unreachable":
            return f"cannot reach the server: {exchange.ending_detail}"
        case "cut" if exchange.status is None:
            return f"the connection ended with no HTTP reply: {exchange.ending_detail}"
        case "cut":
            return f"the connection was cut{_after(exchange) or ' inside the body'}: {exchange.ending_detail}"
        case "overflow":
            return f"the reply never ended: {exchange.ending_detail}"
        case "timeout":
            return f"timeout after {exchange.request.timeout_s:g} s: {_state_at_timeout(exchange)}"
    return None


def _state_at_timeout(exchange: Exchange) -> str:
    if exchange.status is None:
        return "no HTTP reply"
    if server_error(exchange):
        return "the reply with that error never ended"
    reply = exchange.reply
    if not exchange.request.streamed:
        return f"the body stopped after {counted(len(exchange.body), 'byte')}"
    pings = " (only keep-alive pings)" if ends_in_a_ping(exchange.body) else ""
    if not reply.pieces:
        return f"0 chunks{pings}"
    chunks = counted(len(reply.pieces), "chunk")
    if reply.finish_reason or reply.done:
        return f"the reply finished after {chunks}, but the HTTP response never ended"
    quiet_s = exchange.duration_s - exchange.arrived_s(reply.pieces[-1].end)
    speed = exchange.tokens_per_s
    if speed and quiet_s < max(3 / speed, exchange.duration_s / 20):
        cap = exchange.request.fields.get("max_tokens")
        if isinstance(cap, int) and len(reply.pieces) > cap + 1:
            return f"{chunks} and still going, far past max_tokens {cap}"
        return (
            f"{chunks} and still going at {speed:.1f} tokens/s; if this board is that slow, raise --timeout"
        )
    return f"{chunks}, then {quiet_s:.1f} s of silence{pings}"
