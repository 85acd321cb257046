"""A failure's requests as a script that any POSIX shell runs. It is printable ASCII, so no format alters it."""

import re
import shlex
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import quote

from releasecheck.evidence.exchange import Exchange, Request
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Result, Status

_MOST_BLAMED, _MOST_LEADING_UP = 3, 4
# Linux takes 128 KiB in one argument; printf is built into the shell and has no such limit.
_LONGEST_ARGUMENT = 100_000
# Not every interactive shell takes `#` for a comment, so one holds nothing that a shell would act on.
_NOT_FOR_A_COMMENT = re.compile(r"[^A-Za-z0-9 ,.:+-]")


@dataclass(frozen=True)
class Sent:
    request: Request
    duration_s: float = 0.0
    abandoned: bool = False


def scripts(record: Record, results: Iterable[Result], limit: int) -> dict[str, str]:
    """By result name. A request whose command is longer than `limit` characters is only named."""
    blamed = {
        result.name: result.requests[:_MOST_BLAMED]
        for result in results
        if result.requests and result.status in (Status.FAIL, Status.WAIVED)
    }
    stories = _stories(record, {number for numbers in blamed.values() for number in numbers})
    found = {}
    for name, numbers in blamed.items():
        by_number = {each.request.number: each for number in numbers for each in stories.get(number, ())}
        sent = [by_number[number] for number in sorted(by_number)]
        if any(each.request.kind != "wait" for each in sent):
            found[name] = "\n".join(_script(sent, numbers, limit))
    return found


def command(request: Request, *, timeout_s: float | None = None) -> str:
    if request.kind == "wait":
        return f"sleep {request.timeout_s:g}"
    words = [f"curl -sS -N -g --noproxy '*' --max-time {timeout_s or request.timeout_s:g}"]
    if request.with_key:
        words.append('-H "Authorization: Bearer $LEMONADE_API_KEY"')
    words.append("--url " + shlex.quote(quote(request.url, safe=":/?#[]@!$&'()*+,;=%", errors="replace")))
    if request.method == "GET":
        return " ".join(words)
    words.append("-H 'Content-Type: application/json'")
    body = request.body
    if body.isascii() and body.isprintable() and len(body) < _LONGEST_ARGUMENT:
        return " ".join([*words, "--data-raw", shlex.quote(body)])
    spelt = "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b"\\%-" else f"\\{byte:03o}"
        for byte in body.encode("utf-8", "replace")
    )
    return " ".join(["printf", shlex.quote(spelt), "|", *words, "--data-binary @-"])


def _stories(record: Record, wanted: set[int]) -> dict[int, list[Sent]]:
    """Each wanted request, after those that led up to it."""
    stories = {}
    recent: deque[Sent] = deque(maxlen=_MOST_LEADING_UP)
    for request in record.in_flight.values():
        if request.number in wanted:
            one = record.rounds.get(request.row, {}).get(request.round)
            earlier = one.exchanges[-_MOST_LEADING_UP:] if one else ()
            stories[request.number] = [*map(_sent, earlier), Sent(request)]
    for exchange in record.exchanges:
        if len(stories) == len(wanted):
            break
        request = exchange.request
        if request.number in wanted:
            own = [
                each
                for each in recent
                if (each.request.row, each.request.round) == (request.row, request.round)
            ]
            # A fault in the last wait, or between two rows, is the work of what came before.
            borrowed = not own and (request.kind == "wait" or exchange.gap.records)
            stories[request.number] = [*(recent if borrowed else own), _sent(exchange)]
        recent.append(_sent(exchange))
    return stories


def _sent(exchange: Exchange) -> Sent:
    return Sent(exchange.request, exchange.duration_s, exchange.ending == "abandoned")


def _script(sent: list[Sent], blamed: tuple[int, ...], limit: int) -> Iterator[str]:
    in_background = False
    for each, following in zip(sent, [*sent[1:], None], strict=True):
        request = each.request
        label = _NOT_FOR_A_COMMENT.sub("_", request.label[:80])
        role = "failed" if request.number in blamed else "led up to the failure"
        yield f"# request {request.number}, {label}: {role}" + (
            ", hung up on purpose" if each.abandoned else ""
        )
        line = command(request, timeout_s=max(round(each.duration_s, 3), 0.001) if each.abandoned else None)
        if len(line) > limit:
            yield f"# its {len(request.body):,} characters are too many for this report. The record has them."
        elif following and following.request.sent_at_s < request.sent_at_s + each.duration_s - 0.001:
            in_background = True
            yield f"{line} &"
        else:
            yield line
            if in_background:
                in_background = False
                yield "wait"
