"""Made-up nightlies: the entries of a real run, with another day, label, speed or version."""

import gzip
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache

from releasecheck.evidence import entries
from releasecheck.record.journal import entry_adapter
from scripts.devtools.steps import CHECKOUT
from tests.report import records

SAVED = CHECKOUT / "tests/promises/release_1_0/records"
FIRST_NIGHT = datetime(2030, 6, 1, 2, tzinfo=UTC)
ROWS = ("lemonade", "npu", "models", "chat-npu", "chat-npu-followup", "kernel-log")


@cache
def _lines():
    return gzip.decompress((SAVED / "two-models.jsonl.gz").read_bytes()).decode().splitlines()


def nightly(folder, night, *swaps, tokens_per_s=20.0, label="n{}", change=lambda found: found):
    """Of the NPU model alone. Each of `swaps` is an old and a new text."""
    found = []
    for line in _lines():
        for old, new in swaps:
            line = line.replace(old, new)
        entry = entry_adapter().validate_json(line)
        if isinstance(entry, entries.RunStarted):
            options = replace(entry.options, label=label and label.format(night))
            entry = replace(entry, at=FIRST_NIGHT + timedelta(days=night), options=options)
        elif isinstance(entry, entries.RunPlanned):
            entry = replace(entry, checks=tuple(check for check in entry.checks if check.name in ROWS))
        if _row_of(entry) in (None, *ROWS):
            found.append(entry)
    found = records.retimed(found, pause_s=lambda: 1 / tokens_per_s)
    return records.write(folder / f"{night}.jsonl", change(found))


def _row_of(entry):
    if isinstance(entry, entries.RowJudged):
        return entry.result.name
    holder = getattr(entry, "exchange", entry)
    return getattr(getattr(holder, "request", holder), "row", None) or None
