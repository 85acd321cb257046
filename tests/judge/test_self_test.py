"""--self-test covers the whole way from evidence to the exit code."""

import sys
from dataclasses import replace

import pytest

from releasecheck.cli import self_test  # noqa: F401 (or it would import a broken function, and keep it)
from releasecheck.engine.registry import load_rows
from releasecheck.evidence import result
from releasecheck.evidence.result import Outcome, Status
from releasecheck.judge import answers, decide, outcome, results, rounds
from releasecheck.judge.made_runs import try_whole_runs
from tests.in_process import releasecheck

ROWS = load_rows()


def forced(value):
    if isinstance(value, list):
        return [forced(each) for each in value]
    return replace(value, status=Status.PASS)


def break_function(monkeypatch, function, change):
    """In every module that has imported it, as an edit of its source would."""
    for name, module in list(sys.modules.items()):
        if name.startswith("releasecheck") and vars(module).get(function.__name__) is function:
            monkeypatch.setattr(module, function.__name__, lambda *args: change(function(*args)))


@pytest.mark.parametrize(
    ("function", "change"),
    [
        (decide.decide, forced),
        (results.result_line, forced),
        (results.under_waivers, forced),
        (results.judge_check, forced),
        (outcome.judge_checks, forced),
        (outcome.baseline_line, forced),
        (outcome.tally, forced),
        (outcome.in_trouble, forced),
        (outcome.conclude, forced),
        (outcome.judge_record, forced),
        (answers.missing_answer, lambda _: None),
        (rounds.still_holds, lambda _: True),
    ],
    ids=lambda function: function.__name__,
)
def test_it_is_red_when_a_step_passes_everything(monkeypatch, function, change):
    break_function(monkeypatch, function, change)
    tried = try_whole_runs(ROWS)
    assert (tried.status, "should be" in tried.message) == ("FAIL", True), tried


def test_the_command_fails_with_every_result_forced_to_pass(monkeypatch):
    for function in (results.judge_check, outcome.tally, outcome.conclude):
        break_function(monkeypatch, function, forced)
    ran = releasecheck("--self-test")
    assert (ran.code, ran.failed) == (1, ["whole-run"]), ran


@pytest.mark.parametrize("status", [Status.UNKNOWN, None])
def test_it_is_red_when_the_exit_code_is_forced(monkeypatch, status):
    if status:
        monkeypatch.setitem(result.EXIT_CODES, status, 0)
    else:
        monkeypatch.setattr(Outcome, "exit_code", 0)
    ran = releasecheck("--self-test")
    assert (ran.code, ran.failed) == (1, ["whole-run"]), ran
