"""What was written or saved with release 1.0.0 keeps working. That release made all in release_1_0/."""

import gzip
import json
import re
from pathlib import Path

import pytest

from releasecheck.engine.registry import load_rows
from releasecheck.record.reading import open_record
from tests.command import releasecheck

SAVED = Path(__file__).with_name("release_1_0")
RECORDS = json.loads((SAVED / "records.json").read_text())
FLAGS = json.loads((SAVED / "flags.json").read_text())
WITH_THE_ROW_PACKAGE = {"PYTHONPATH": SAVED}


def saved_record(name):
    return SAVED / "records" / f"{name}.jsonl.gz"


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_opens_whole_and_is_judged_as_it_was(name):
    path = saved_record(name)
    with open_record(str(path)) as saved:
        record = saved.journal.record
        assert record.damage is None
        assert len(record.exchanges) == gzip.decompress(path.read_bytes()).count(b'"event":"request-ended"')
    ran = releasecheck("judge", path, env=WITH_THE_ROW_PACKAGE)
    assert {"exit_code": ran.code, "statuses": ran.statuses} == RECORDS[name], ran


def test_a_record_can_be_a_baseline():
    options = ("--baseline", saved_record("two-models"), "--speed-ratio", 0, "--settle", 0)
    ran = releasecheck("demo", *options)
    assert (ran.code, ran.statuses["baseline"]) == (0, "PASS"), ran


def test_a_stopped_run_can_be_finished(tmp_path):
    record = tmp_path / "record"
    record.write_bytes(gzip.decompress(saved_record("stopped").read_bytes()))
    ran = releasecheck("demo", "--resume", record)
    assert (ran.code, ran.statuses["chat-npu-followup"]) == (0, "PASS"), ran


def test_a_row_package_is_self_tested_and_runs():
    tested = releasecheck("--self-test", env=WITH_THE_ROW_PACKAGE)
    assert (tested.code, tested.statuses["lab-whole-run"]) == (0, "PASS"), tested
    ran = releasecheck("demo", "--seed", 1, "--settle", 0, env=WITH_THE_ROW_PACKAGE)
    assert {"exit_code": ran.code, "statuses": ran.statuses} == RECORDS["row-package"], ran


def test_the_rows_keep_their_names():
    in_standard = {name.replace("chat-npu", "chat") for name in RECORDS["standard"]["statuses"]}
    assert in_standard | {"chat-repeats", "chat-idle", "chat-wear", "chat-reload"} <= set(load_rows())


@pytest.mark.parametrize("command", FLAGS)
def test_the_commands_keep_their_flags(command):
    assert set(FLAGS[command]) <= set(re.findall(r"--[a-z-]+", releasecheck(command, "--help").out))


def shape(value, path=""):
    """Each place in a JSON document, with the type of what stands there."""
    yield path, type(value)
    if isinstance(value, dict):
        for key, item in value.items():
            yield from shape(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from shape(item, f"{path}[]")


def test_the_json_report_keeps_its_keys_and_their_types():
    ran = releasecheck("judge", saved_record("waived"), "--json", "-")
    assert set(shape(json.loads((SAVED / "report.json").read_text()))) <= set(shape(json.loads(ran.out)))
