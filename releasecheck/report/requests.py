"""One request and its reply, as the page and `show` give them."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from typing import Any

from releasecheck import workloads
from releasecheck.evidence.exchange import Exchange
from releasecheck.report.abridging import both_ends, readable_body, readable_json
from releasecheck.report.facts import seconds
from releasecheck.report.kernel_events import log_line
from releasecheck.report.neighbours import NEVER_RETURNED, is_lost
from releasecheck.report.safe_text import one_line, visible
from releasecheck.speech.audio import phrases_of
from releasecheck.speech.phrases import text_of
from releasecheck.text.wording import counted
from releasecheck.wire.loose_json import list_at, text_at

_LONGEST_TEXT, _LONGEST_FAILING_TEXT = 3000, 12_000
_MOST_TURNS, _MOST_KERNEL_LINES = 6, 20
_RAW = "Raw reply"


@dataclass
class Shown:
    number: int
    label: str
    gist: str
    problem: str | None
    about: str = ""
    texts: list[tuple[str, str]] = field(default_factory=list)
    """By title. Empty for a request that gets only its one line."""

    @property
    def size(self) -> int:
        """The bytes that its texts take in a page."""
        return sum(len(escape(text).encode()) for _, text in self.texts)


def gist(exchange: Exchange) -> str:
    """What came back, in a few words."""
    request, took = exchange.request, seconds(exchange.duration_s)
    if is_lost(exchange):
        return NEVER_RETURNED
    if request.kind == "wait":
        return f"watched for {took}"
    words = []
    if request.kind == "chat" and exchange.status == 200:
        reply = exchange.reply
        if reply.usage.completion_tokens and not reply.silent:
            words.append(counted(reply.usage.completion_tokens, "token"))
        elif request.streamed:
            words.append(counted(len(reply.pieces), "chunk"))
        else:
            words.append("no text" if reply.silent else "an unstreamed reply")
        if reply.error:
            words.append("an error")
    elif (workload := workloads.of_request(request)) and workload.is_answered(exchange):
        words.append(workload.summary(exchange))
    elif exchange.status:
        words.append(f"HTTP {exchange.status}")
    if exchange.ending != "complete":
        return f"{', '.join([*words, exchange.ending])} after {took}"
    return f"{', '.join(words)} in {took}"


def show(exchange: Exchange, problem: str | None, *, in_full: bool, limit: int | None = None) -> Shown:
    """`limit` is the length of each text, if it is not the page's."""
    request = exchange.request
    label = request.step + (f", run {request.round + 1}" if request.round else "")
    shown = Shown(request.number, one_line(label, 200), gist(exchange), problem and one_line(problem, 300))
    if in_full:
        shown.about = one_line(" · ".join(filter(None, _about(exchange))), 1000)
        turns = sys.maxsize if limit == sys.maxsize else _MOST_TURNS
        texts = [
            *_asked(exchange, turns),
            *_answered(exchange, failing=problem is not None),
            *_logged(exchange),
        ]
        for title, text in texts:
            longest = limit or (_LONGEST_FAILING_TEXT if problem and title != _RAW else _LONGEST_TEXT)
            if text:
                shown.texts.append((one_line(title, 60), visible(both_ends(text, longest), sys.maxsize)))
    return shown


def _about(exchange: Exchange) -> Iterator[str]:
    request = exchange.request
    yield f"{request.method} {request.url}".strip()
    yield f"at {request.sent_at_s:.2f} s into the run"
    if request.kind == "chat" and not is_lost(exchange):
        if exchange.first_token_s is not None:
            yield f"first token after {seconds(exchange.first_token_s)}"
        if exchange.tokens_per_s:
            yield f"{exchange.tokens_per_s:.1f} tokens/s"
        yield f"finish_reason {exchange.reply.finish_reason or 'missing'}"
    pids = dict.fromkeys(str(sample.pid) for sample in (exchange.before, exchange.after) if sample.pid)
    if pids:
        yield f"backend pid {' -> '.join(pids)}"
    yield exchange.ending_detail


def _asked(exchange: Exchange, most_turns: int) -> Iterator[tuple[str, str]]:
    request = exchange.request
    messages = list_at(request.fields, "messages")
    yield "Headers", "\n".join(f"{name}: {value}" for name, value in request.headers.items())
    for name, file in request.files.items():
        yield f"Sent: {name}", f"{file.filename} ({file.content_type}, {counted(len(file.content), 'byte')})"
        yield "Spoken", text_of(phrases_of(file.speech))
    if not messages:
        yield "Request", readable_body(request.body.encode("utf-8", "backslashreplace"), "")
        yield "Expected", request.expected or ""
        return
    if len(messages) > most_turns:
        yield "Left out", f"{counted(len(messages) - most_turns, 'earlier message')}; the record has them"
    for message in messages[-most_turns:]:
        yield f"Sent: {text_at(message, 'role')}", _text_of(message)
    settings = {name: value for name, value in request.fields.items() if name != "messages"}
    yield "Settings", readable_json(settings)
    yield "Expected", request.expected or ""


def _text_of(message: Any) -> str:
    if parts := list_at(message, "content"):
        return "\n".join(text_at(part, "text") or readable_json(part) for part in parts)
    return text_at(message, "content") or readable_json(message)


def _answered(exchange: Exchange, *, failing: bool) -> Iterator[tuple[str, str]]:
    chat = exchange.request.kind == "chat"
    if chat:
        reply = exchange.reply
        yield "Thinking", reply.reasoning
        yield "Reply", reply.content
        yield "Tool calls", "\n".join(f"{call.name}({call.arguments})" for call in reply.tool_calls)
        yield "Error", reply.error.message if reply.error else ""
    if failing or not chat or exchange.reply.silent:
        yield _RAW, readable_body(exchange.body, exchange.content_type).rstrip("\n")


def _logged(exchange: Exchange) -> Iterator[tuple[str, str]]:
    for title, window in (("Kernel, before", exchange.gap), ("Kernel, during", exchange.kernel)):
        lines = [log_line(record) for record in window.records[:_MOST_KERNEL_LINES]]
        if len(window.records) > len(lines):
            lines.append(f"and {counted(len(window.records) - len(lines), 'more line')}")
        yield title, "\n".join(lines)
