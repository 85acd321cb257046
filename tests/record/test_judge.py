"""`judge` on whole, cut, damaged and foreign files."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from releasecheck.engine.registry import load_rows
from releasecheck.errors import UsageError
from releasecheck.evidence.entries import FORMAT_VERSION
from releasecheck.judge.outcome import judge_record
from releasecheck.record.journal import entry_adapter
from releasecheck.record.reading import open_record
from tests.command import releasecheck
from tests.report import records

CHECKOUT = Path(__file__).parents[2]
FORMATS = Path(__file__).with_name("formats")
ROWS = load_rows()


def exit_code(path, data):
    path.write_bytes(data)
    try:
        with open_record(str(path)) as saved:
            return judge_record(saved.journal.record, ROWS).exit_code
    except UsageError:
        return 2


@pytest.mark.parametrize(
    "options",
    [
        ("--fault", "followup-tdr"),
        ("--fault", "npu-unbound"),
        ("--dialect", "llama.cpp", "--profile", "standard"),
    ],
)
def test_a_fresh_record_gives_the_runs_own_results(options, tmp_path):
    record, live, again = (tmp_path / name for name in ("record", "live.json", "again.json"))
    ran = releasecheck("demo", *options, "--record", record, "--json", live)
    judged = releasecheck("judge", record, "--json", again)
    assert (judged.code, sorted(judged.out.splitlines())) == (ran.code, sorted(ran.out.splitlines()))
    assert live.read_text() == again.read_text()


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_record_of_each_format_opens_whole(version):
    path = FORMATS / f"{version}.jsonl.gz"
    with open_record(str(path)) as saved:
        record = saved.journal.record
        assert (record.started.format_version, record.trouble) == (version, None)
        assert len(record.exchanges) == gzip.decompress(path.read_bytes()).count(b'"event":"request-ended"')
        then = {name: result.status for name, result in record.results.items()}
    ran = releasecheck("judge", path)
    assert (ran.code, ran.statuses) == (1, then), ran
    assert "TDR count 0 -> 1" in ran.messages["chat-npu-followup"]


def test_the_saved_verdicts_are_not_believed(tmp_path):
    lines = gzip.decompress((FORMATS / "1.jsonl.gz").read_bytes()).replace(
        b'"status":"FAIL"', b'"status":"PASS"'
    )
    forged = records.write(tmp_path / "forged", map(entry_adapter().validate_json, lines.splitlines()))
    assert releasecheck("judge", forged).code == 1


@pytest.mark.parametrize(
    "save",
    [
        gzip.compress,
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        bytes.rstrip,
        lambda d: d + b"\n\n",
    ],
)
def test_a_record_may_be_packed_or_saved_by_an_editor(good_run, tmp_path, save):
    assert exit_code(tmp_path / "copy", save(good_run[1].read_bytes())) == 0


@given(st.floats(0, 1), st.sampled_from([b"", b"\0" * 100]))
def test_a_record_cut_anywhere_opens_and_is_no_pass(good_run, where, padding):
    data = good_run[1].read_bytes().rstrip()
    first = data.index(b"\n") + 1
    cut = data[: first + int(where * (len(data) - 1 - first))]
    assert exit_code(good_run[1].with_name("cut"), cut + padding) in (1, 3)


@given(st.floats(0, 1), st.integers(0, 7))
def test_one_changed_bit_is_no_pass(good_run, where, bit):
    data = bytearray(good_run[1].read_bytes().rstrip())
    data[int(where * (len(data) - 1))] ^= 1 << bit
    assert exit_code(good_run[1].with_name("changed"), bytes(data)) in (2, 3)


def test_a_missing_or_doubled_line_is_no_pass(good_run, tmp_path):
    lines = good_run[1].read_bytes().splitlines(keepends=True)
    for index in range(0, len(lines), 3):
        assert exit_code(tmp_path / "less", b"".join(lines[:index] + lines[index + 1 :])) != 0
        assert exit_code(tmp_path / "more", b"".join(lines[: index + 1] + lines[index:])) != 0
    assert exit_code(tmp_path / "twice", b"".join(lines * 2)) == 3


@pytest.mark.parametrize(
    ("change", "code", "says"),
    [
        (lambda _: b"", 2, "is empty"),
        (lambda _: b'{"result": "PASS"}\n', 2, "not a releasecheck record"),
        (lambda _: bytes(range(256)) * 9000, 2, "not a releasecheck record"),
        (lambda _: b"[" * 100_000, 2, "not a releasecheck record"),
        (lambda data: data[:100], 2, "damaged"),
        (lambda data: gzip.compress(data)[:-30], 2, "cannot read"),
        (lambda data: data.replace(b'"format_version":1', b'"format_version":99'), 2, "newer releasecheck"),
        (lambda data: data.replace(b"arm B", b"arm C"), 3, "damaged: line"),
    ],
)
def test_a_file_that_cannot_be_trusted_says_why(good_run, tmp_path, change, code, says):
    (tmp_path / "file").write_bytes(change(good_run[1].read_bytes()))
    ran = releasecheck("judge", tmp_path / "file")
    assert (ran.code, says in ran.out + ran.err) == (code, True), ran


def test_the_record_names_the_machine(good_run):
    entries = {entry["event"]: entry for entry in map(json.loads, good_run[1].read_text().splitlines())}
    machine = entries["machine-seen"]["machine"]
    assert all(machine[name] for name in ("kernel", "boot_id"))
    assert all(machine["npus"][0][name] for name in ("chip", "driver", "firmware"))
    assert f"seed {entries['run-started']['options']['seed']}" in good_run[0].out


def test_the_documented_schema_is_current_and_fits(good_run):
    command = [sys.executable, "-m", "scripts.devtools.record_schema"]
    documented = (CHECKOUT / "docs/record.schema.json").read_text()
    assert subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True).stdout == documented
    validator = jsonschema.Draft202012Validator(json.loads(documented))
    for line in good_run[1].read_text().splitlines():
        validator.validate(json.loads(line))
    assert not validator.is_valid({"event": "row-started", "crc": "00000000"})
