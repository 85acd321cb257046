"""Records for these tests: a real run's, changed entry by entry, so that no test depends on a clock."""

import re
import zlib
from dataclasses import replace

from releasecheck.engine.registry import load_rows
from releasecheck.evidence import entries
from releasecheck.judge.outcome import judge_record
from releasecheck.record.journal import entry_adapter
from releasecheck.record.reading import open_record

FORMATS = ("json", "junit", "markdown", "html", "log")


def report_options(folder):
    return [word for name in (*FORMATS, "record") for word in (f"--{name}", folder / name)]


def read(path, *swaps):
    """The entries, after each (old, new) pair of texts is swapped."""
    text = path.read_text()
    for old, new in swaps:
        assert old in text
        text = text.replace(old, new)
    return [entry_adapter().validate_json(line) for line in text.splitlines()]


def write(path, found):
    crc = 0
    with path.open("wb") as file:
        for text in map(entry_adapter().dump_json, found):
            crc = zlib.crc32(text, crc)
            file.write(b'%s,"crc":"%08x"}\n' % (text[:-1], crc))
    return path


def rendered(path, report, change=lambda outcome: outcome):
    with open_record(str(path)) as saved:
        record = saved.journal.record
        return report.render(record, change(judge_record(record, load_rows())))


def with_exchanges(found, change):
    return [
        replace(entry, exchange=change(entry.exchange)) if isinstance(entry, entries.RequestEnded) else entry
        for entry in found
    ]


def cut_during(found, label):
    """As a hang leaves it."""
    sent = (n for n, e in enumerate(found) if isinstance(e, entries.RequestSent) and e.request.label == label)
    return found[: next(sent) + 1]


def retimed(found, first_token_s=lambda: 0.4, pause_s=lambda: 0.05):
    """Each event of each reply comes `pause_s()` after the last."""

    def change(exchange):
        at_s, arrivals = first_token_s(), []
        for event in re.finditer(rb"\n\n|\Z", exchange.body):
            arrivals.append((event.end(), at_s))
            at_s += pause_s()
        request = replace(exchange.request, sent_at_s=1000.0 * exchange.request.number)
        return replace(exchange, request=request, arrivals=tuple(arrivals), duration_s=at_s)

    return with_exchanges(found, change)


def with_soak(found, label, count):
    """The first request of that label is sent `count` times more, a second apart, before the run ends."""
    exchange = next(
        e.exchange for e in found if isinstance(e, entries.RequestEnded) and e.exchange.label == label
    )
    first = max(e.request.number for e in found if isinstance(e, entries.RequestSent)) + 1
    yield from found[:-1]
    for number in range(first, first + count):
        request = replace(exchange.request, number=number, sent_at_s=float(number))
        gap, kernel = (
            replace(exchange.gap, read_at_s=number),
            replace(exchange.kernel, read_at_s=number + 0.9),
        )
        yield entries.RequestSent(request=request)
        yield entries.RequestEnded(exchange=replace(exchange, request=request, gap=gap, kernel=kernel))
    yield found[-1]
