"""A file past the limits of a record is refused before it has cost much."""

import gzip
import tracemalloc

import pytest

from releasecheck.evidence import entries
from releasecheck.record import limits
from tests.in_process import releasecheck
from tests.report import records

START = (
    b'{"event":"run-started","format":"releasecheck-record","format_version":1,"tool_version":"1.0.0",'
    b'"at":"2030-06-15T00:00:00Z","options":{}}'
)


@pytest.fixture
def first_line(tmp_path):
    return records.write(tmp_path / "start", [records.entry_adapter().validate_json(START)]).read_bytes()


def assert_refused(path, says):
    releasecheck("judge", path.with_name("start"))  # So that imports are not measured.
    tracemalloc.start()
    try:
        ran = releasecheck("judge", path)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (ran.code, says in ran.err) == (2, True), ran
    assert peak < 200 * limits.MIB


@pytest.mark.parametrize(("filler", "says"), [(b" ", "unpacks to more than 32 MiB"), (b"\n", "lines")])
def test_a_gzip_that_expands_to_8_gb(tmp_path, first_line, monkeypatch, filler, says):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 32 * limits.MIB)  # The real limit takes seconds to reach.
    member = gzip.compress(filler * 8 * limits.MIB)
    (tmp_path / "bomb").write_bytes(gzip.compress(first_line) + member * 1024)
    assert_refused(tmp_path / "bomb", says)


@pytest.mark.parametrize(("unit", "count"), [(b"x", 60_000_000), (b"[],", 1_000_000)])
def test_a_huge_line(tmp_path, first_line, unit, count):
    (tmp_path / "long").write_bytes(first_line + b'{"event":"noted","value":[' + unit * count + b"]}\n")
    assert_refused(tmp_path / "long", "has a line of more than")


def test_notes_that_would_fill_the_memory(tmp_path, first_line):
    notes = (entries.Noted(row="chat", label=str(number), value=[0] * 400_000) for number in range(6))
    records.write(tmp_path / "notes", [records.entry_adapter().validate_json(START), *notes])
    ran = releasecheck("judge", tmp_path / "notes")
    assert (ran.code, "MiB of memory" in ran.err) == (2, True), ran
