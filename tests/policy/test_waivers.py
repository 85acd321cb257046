"""Waivers, on the record of a board whose second turn brings a TDR."""

from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, date, datetime

import pytest

from releasecheck.engine.registry import load_rows
from releasecheck.evidence.entries import RequestEnded
from releasecheck.evidence.kernel import KernelRecord
from releasecheck.evidence.policy import Policy, Waiver
from releasecheck.judge.outcome import judge_record
from releasecheck.record.reading import open_record
from releasecheck.rowkit import made
from tests.command import releasecheck
from tests.scripted import response, scripted

BOTH = ("chat-npu-followup", "kernel-log")
DAY = date(2030, 6, 15)
IN_A_CONFIG = f"""
    [[waiver]]
    row = {list(BOTH)}
    reason = "known"
    expires = "2999-01-01"
    message = "NPU timeout (TDR)"
"""


@pytest.fixture(scope="module")
def tdr_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tdr")
    (folder / "gate.toml").write_text('record = "run.jsonl"\nmodel = "sim-1b-FLM"\nsettle = 0' + IN_A_CONFIG)
    ran = releasecheck("demo", "--fault", "followup-tdr", "--config", folder / "gate.toml")
    return ran, folder / "run.jsonl"


@contextmanager
def under(path, *, on=DAY, rows=BOTH, **scope):
    """The saved run, as if it had run on that day with that waiver."""
    with open_record(str(path)) as saved:
        record = saved.journal.record
        waivers = tuple(Waiver(row=row, reason="known", expires=DAY, **scope) for row in rows)
        record.change_options(policy=Policy(waivers=waivers))
        record.leg.began = datetime(on.year, on.month, on.day, 23, 59, tzinfo=UTC)
        yield saved.journal


def judged(journal):
    outcome = judge_record(journal.record, load_rows())
    statuses = {result.name: result.status for result in outcome.results}
    return [statuses[name] for name in BOTH], "\n".join(outcome.notes)


def test_a_waived_row_runs_and_judge_agrees(tdr_run, config):
    ran, record = tdr_run
    assert (ran.code, [ran.statuses[name] for name in BOTH]) == (0, ["WAIVED", "WAIVED"]), ran
    assert ran.messages[BOTH[0]].startswith(
        "waived until 2999-01-01 (known): The NPU timed out on the second"
    )
    assert "warning" not in ran.out
    again = releasecheck("judge", record)
    assert (again.code, again.messages) == (0, ran.messages)
    assert releasecheck("judge", record, "--config", config("")).failed == list(BOTH)


@pytest.mark.parametrize(
    "terms",
    [
        {},
        {"rows": ["*"]},
        {"rows": ["chat-npu-followup[sim-1b-FLM]", "kernel-log"]},
        {"model": "sim-1b-FLM", "firmware": "1.1.2.65", "kernel": "6.17.*"},
        {"message": "aie2_legacy_tdr_detect"},
        {"message": "arm B"},
    ],
)
def test_it_applies_through_its_last_day(tdr_run, terms):
    with under(tdr_run[1], **terms) as journal:
        statuses, notes = judged(journal)
    assert statuses == ["WAIVED", "WAIVED"]
    assert "warning" not in notes


@pytest.mark.parametrize(
    ("terms", "says"),
    [
        ({"on": date(2030, 6, 16)}, "warning: expired waiver for kernel-log"),
        ({"on": date(1970, 1, 1)}, "clock says 1970-01-01"),
        ({"firmware": "1.1.2.6"}, "this board's is 1.1.2.65"),
        ({"kernel": "6.17"}, "this board's is 6.17.0-simulated"),
        ({"model": "sim-135m-GGUF"}, "does not cover"),
        ({"message": "IOMMU"}, "does not cover"),
        ({"rows": ["chat-npu"]}, "unused waiver for chat-npu, until 2030-06-15 (known): the row passed"),
        ({"rows": ["chat-followup"]}, "the row did not run"),
    ],
)
def test_outside_its_scope_it_warns_and_the_rows_fail(tdr_run, terms, says):
    with under(tdr_run[1], **terms) as journal:
        statuses, notes = judged(journal)
    assert statuses == ["FAIL", "FAIL"]
    assert says in notes


def test_an_unknown_firmware_is_in_no_scope(tdr_run):
    with under(tdr_run[1], firmware="*") as journal:
        machine = journal.record.machine
        journal.record.machine = replace(machine, npus=(replace(machine.npu, firmware=None),))
        assert judged(journal)[0] == ["FAIL", "FAIL"]


@pytest.mark.parametrize(
    ("message", "late", "status"),
    [
        ("TDR", {"records": (KernelRecord("Oops: general protection fault: 0000 [#1] SMP"),)}, "FAIL"),
        ("TDR", {"records": (KernelRecord(made.TDR),)}, "WAIVED"),
        ("during chat-npu-followup", {}, "WAIVED"),
        ("during chat-npu-followup", {"records": (KernelRecord(made.TDR),)}, "FAIL"),
        (None, {"unknown": "9 records were lost"}, "UNKNOWN"),
    ],
)
def test_the_first_fault_hides_no_later_one(tdr_run, message, late, status):
    with under(tdr_run[1], message=message) as journal:
        settle = journal.record.exchanges[-1]
        journal.add(RequestEnded(exchange=replace(settle, kernel=replace(settle.kernel, **late))))
        assert judged(journal)[0][1] == status


def test_each_run_of_a_repeat_needs_cover(config):
    errors = iter(["known trouble", "new trouble"])
    path = config('[[waiver]]\nrow = "chat"\nreason = "r"\nexpires = 2999-01-01\nmessage = "known"')
    with scripted(lambda _: response({"error": next(errors)}, 500)) as server:
        ran = releasecheck(*server.options, "--config", path, "--row", "chat", "--repeat", 2)
    assert ran.failed == ["chat"], ran
    assert "new trouble" in ran.messages["chat"]


def test_unknown_cannot_be_waived(config, tmp_path):
    path = config('[[waiver]]\nrow = "*"\nreason = "r"\nexpires = 2999-01-01')
    with scripted() as server:
        options = ("--kernel-log", tmp_path / "absent", "--hardware", "require", "--row", "kernel-log")
        ran = releasecheck(*server.options, "--config", path, *options, "--settle", 0)
    assert (ran.code, ran.statuses) == (3, {"kernel-log": "UNKNOWN"}), ran
    assert "UNKNOWN cannot be waived" in ran.out
