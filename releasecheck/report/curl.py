"""A failure's requests as a script that any POSIX shell runs. It is printable ASCII, so no format alters it."""

import re
import shlex
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from releasecheck.evidence.exchange import Exchange, Request
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Outcome
from releasecheck.report.facts import failures
from releasecheck.report.story import overlaps, story_of

_MOST_BLAMED = 3
# Linux takes 128 KiB in one argument; printf is built into the shell and has no such limit.
_LONGEST_ARGUMENT = 100_000
# Not every interactive shell takes `#` for a comment, so one holds nothing that a shell would act on.
_NOT_FOR_A_COMMENT = re.compile(r"[^A-Za-z0-9 ,.:+-]")


def scripts(record: Record, outcome: Outcome, limit: int) -> dict[str, str]:
    """By result name. Commands that would take a script past `limit` characters are only named."""
    found = {}
    for result in failures(outcome):
        blamed = result.requests[:_MOST_BLAMED]
        stories = [story for number in sorted(blamed) if (story := story_of(record, number))]
        by_number = {each.request.number: each for story in stories for each in story.exchanges}
        sent = [by_number[number] for number in sorted(by_number)]
        if any(each.request.kind != "wait" for each in sent):
            earlier = "# The row sent more before these. The releasecheck command repeats it all.\n"
            found[result.name] = earlier * stories[0].begins_earlier + "\n".join(_script(sent, blamed, limit))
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


def _script(sent: Sequence[Exchange], blamed: Sequence[int], limit: int) -> Iterator[str]:
    commands: dict[int, str] = {}
    # The failing requests get the room first, then the newest.
    for each in sorted(sent, key=lambda each: (each.request.number not in blamed, -each.request.number)):
        hang_up_s = max(round(each.duration_s, 3), 0.001) if each.ending == "abandoned" else None
        if len(line := command(each.request, timeout_s=hang_up_s)) <= limit:
            commands[each.request.number] = line
            limit -= len(line)
    running: list[Exchange] = []
    for each, following in zip(sent, [*sent[1:], None], strict=True):
        request = each.request
        role = ": hung up on purpose" * (each.ending == "abandoned") + ": FAILED" * (request.number in blamed)
        yield f"# request {request.number}, {_NOT_FOR_A_COMMENT.sub('_', request.label[:80])}{role}"
        in_background = following is not None and overlaps(each, following)
        if request.number not in commands:
            yield f"# Its {len(request.body):,} characters are too many for this report. The record has them."
        elif in_background:
            running.append(each)
            yield f"{commands[request.number]} &"
            if following and (lead_s := following.request.sent_at_s - request.sent_at_s) >= 0.01:
                yield f"sleep {lead_s:.2f}"
        else:
            yield commands[request.number]
        if running and not (following and any(overlaps(other, following) for other in running)):
            running.clear()
            yield "wait"
