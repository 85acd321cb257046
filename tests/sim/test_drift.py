"""Drift from one saved run to another: live, under `judge` and under `compare`."""

import shutil

import pytest

from releasecheck.sim import FAULTS, SimulatedBoard
from tests.engine.simulated import gate
from tests.in_process import releasecheck
from tests.sim import stock

ROW = "chat-npu-drift"
pytestmark = pytest.mark.xdist_group("simulated drift")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    def run(*options, rows=("chat-npu", ROW), **planted):
        with SimulatedBoard(**planted) as board:
            ran = gate(board, "--model", "sim-1b-FLM", *(f"--row={row}" for row in rows), *options)
            return ran, shutil.copy(board.root / "run.jsonl", tmp_path_factory.mktemp("drift"))

    return run


@pytest.fixture(scope="module")
def healthy(run):
    return run()[1]


@pytest.fixture(scope="module")
def drifted(run, healthy):
    return run("--baseline", healthy, fault=FAULTS["drift"])


def test_a_run_fails_and_its_repeat_command_names_the_baseline(healthy, drifted):
    ran, _ = drifted
    assert ran.failed == [ROW, "baseline"], ran
    assert ran.out.count(f"--baseline {healthy}") == 2, ran


def test_the_baseline_of_judge_replaces_the_records_own(healthy, drifted):
    _, record = drifted
    assert releasecheck("judge", record, "--baseline", record).code == 0
    assert releasecheck("judge", healthy, "--baseline", record).failed == [ROW, "baseline"]


def test_compare_shows_the_first_differing_words(healthy, drifted):
    ran = releasecheck("compare", healthy, drifted[1])
    assert ran.code == 1, ran
    (line,) = (line for line in ran.out.splitlines() if line.startswith(f"drift: {ROW}: "))
    assert line.count(", and now '") == 3


@pytest.mark.parametrize(
    ("habit", "status", "says"),
    [
        pytest.param("rounds-unevenly", "PASS", "no drift of", marks=pytest.mark.slow),
        ("varies", "SKIP", "too noisy"),
    ],
)
def test_a_noisy_healthy_board_is_no_worse(run, healthy, habit, status, says):
    ran, _ = run("--baseline", healthy, "--speed-ratio", 0, habits=[habit])
    assert (ran.code, ran.statuses[ROW], says in ran.messages[ROW]) == (0, status, True), ran


def test_a_baseline_without_replies_is_named_and_fails_nothing(run, drifted):
    _, without = run(rows=["chat-npu"])
    ran = releasecheck("judge", drifted[1], "--baseline", without, "--speed-ratio", 0)
    assert (ran.code, "the baseline has no replies" in ran.messages[ROW]) == (0, True), ran


@pytest.mark.slow
def test_a_fastflowlm_model_that_cannot_stop_thinking_is_judged_by_its_thought(tmp_path):
    def drift_line(also=None, **keys):
        with stock.stock_board("lemonade", "deepseek-r1:8b", also) as board:
            outcome = stock.gate(board, row=[ROW], **keys)
        return next(result for result in outcome.results if result.name == ROW)

    old = tmp_path / "old.jsonl"
    drift_line(record=old)
    assert drift_line(baseline=old).message.startswith("no drift of")
    assert "no longer computes" in drift_line(FAULTS["drift"].act, baseline=old).message
