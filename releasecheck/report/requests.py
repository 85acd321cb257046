"""One request and its reply, as the page shows them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape

from releasecheck.evidence.exchange import Exchange
from releasecheck.judge.verdict import counted
from releasecheck.report.facts import seconds
from releasecheck.report.kernel_events import log_line
from releasecheck.report.safe_text import one_line, visible
from releasecheck.report.story import NEVER_RETURNED, is_lost
from releasecheck.wire.loose_json import list_at, text_at

_LONGEST_TEXT, _LONGEST_FAILING_TEXT = 3000, 12_000
_MOST_TURNS, _MOST_KERNEL_LINES = 6, 20


@dataclass(frozen=True)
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
    words = (
        [f"HTTP {exchange.status}"]
        if exchange.status and (request.kind == "call" or exchange.status != 200)
        else []
    )
    if request.kind == "chat" and exchange.status == 200:
        reply = exchange.reply
        if reply.usage.completion_tokens and not reply.silent:
            words.append(counted(reply.usage.completion_tokens, "token"))
        elif request.streamed:
            words.append(counted(len(reply.pieces), "chunk"))
        else:
            words.append("no text" if reply.silent else "a whole reply")
        words += ["an error"] if reply.error else []
    if exchange.ending != "complete":
        return f"{', '.join([*words, exchange.ending])} after {took}"
    return f"{', '.join(words)} in {took}"


def show(exchange: Exchange, problem: str | None, *, in_full: bool) -> Shown:
    request = exchange.request
    label = request.label + (f", run {request.round + 1}" if request.round else "")
    line = (request.number, one_line(label, 200), gist(exchange), problem and one_line(problem, 300))
    if not in_full:
        return Shown(*line)
    about = [f"{request.method} {request.url}".strip(), f"at {request.sent_at_s:.2f} s into the run"]
    if request.kind == "chat" and not is_lost(exchange):
        first_token_s, rate = exchange.first_token_s, exchange.tokens_per_s
        about += [f"first token after {seconds(first_token_s)}"] if first_token_s is not None else []
        about += [f"{rate:.1f} tokens/s"] if rate else []
        about.append(f"finish_reason {exchange.reply.finish_reason or 'missing'}")
    pids = dict.fromkeys(filter(None, (exchange.before.pid, exchange.after.pid)))
    about += [f"backend pid {' -> '.join(map(str, pids))}"] if pids else []
    limit = _LONGEST_FAILING_TEXT if problem else _LONGEST_TEXT
    texts = [*_asked(exchange), *_answered(exchange, failing=problem is not None), *_logged(exchange)]
    return Shown(
        *line,
        about=one_line(" · ".join(filter(None, (*about, exchange.ending_detail))), 1000),
        texts=[(one_line(title, 60), visible(text, limit)) for title, text in texts if text],
    )


def _asked(exchange: Exchange) -> Iterator[tuple[str, str]]:
    request = exchange.request
    messages = list_at(request.fields, "messages")
    if not messages:
        yield "Request", request.body
        return
    if len(messages) > _MOST_TURNS:
        yield "Left out", f"{counted(len(messages) - _MOST_TURNS, 'earlier message')}; the record has them"
    for message in messages[-_MOST_TURNS:]:
        yield f"Sent: {text_at(message, 'role')}", text_at(message, "content") or json.dumps(message)
    yield (
        "Settings",
        json.dumps({name: value for name, value in request.fields.items() if name != "messages"}),
    )
    yield "Expected", request.expected or ""


def _answered(exchange: Exchange, *, failing: bool) -> Iterator[tuple[str, str]]:
    chat = exchange.request.kind == "chat"
    if chat:
        reply = exchange.reply
        yield "Thinking", reply.reasoning
        yield "Reply", reply.content
        yield "Tool calls", "\n".join(f"{call.name}({call.arguments})" for call in reply.tool_calls)
        yield "Error", reply.error.message if reply.error else ""
    if failing or not chat or exchange.reply.silent:
        # A stream goes wrong at its end more often than at its start.
        body, half = exchange.body, _LONGEST_TEXT // 2 - 50
        if len(body) > 2 * half:
            body = b"%s\n[... %d bytes]\n%s" % (body[:half], len(body) - 2 * half, body[-half:])
        yield "Raw reply", body.decode("utf-8", "backslashreplace").rstrip("\n")


def _logged(exchange: Exchange) -> Iterator[tuple[str, str]]:
    for title, window in (("Kernel, before", exchange.gap), ("Kernel, during", exchange.kernel)):
        lines = [log_line(record) for record in window.records[:_MOST_KERNEL_LINES]]
        more = len(window.records) - len(lines)
        yield title, "\n".join([*lines, *([f"and {counted(more, 'more line')}"] if more else [])])
