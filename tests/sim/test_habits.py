"""No habit of a healthy model fails a row, and none hides a fault in the text."""

import pytest

from releasecheck.sim import FAULTS, SimulatedBoard
from releasecheck.sim.habits import HABITS
from tests.engine.simulated import gate
from tests.in_process import releasecheck

WORDING = [
    "declines",
    "abridges",
    "counts-under-headings",
    "counts-in-rows",
    "varies",
    "markdown",
    "curly-quotes",
]
TEXT_FAULTS = [
    name
    for name, fault in FAULTS.items()
    if fault.kind in ("garbage", "text decoding") and fault.dialect == "lemonade" and not fault.needs_baseline
]


def run(habits, *options, fault=None):
    models = ["--all-models"] if fault and FAULTS[fault].needs_all_models else ["--model", "sim-1b-FLM"]
    with SimulatedBoard(fault=fault and FAULTS[fault], habits=habits) as board:
        return gate(board, *models, "--seed", 7, "--idle", 0, *options)


def rows(*names):
    return [word for name in names for word in ("--row", f"chat-npu-{name}")]


def test_all_habits_of_wording_at_once_leave_the_text_rows_their_proof():
    ran = run(WORDING, *rows("followup", "sanity", "transcript", "bytes", "state", "repeats"))
    assert ran.code == 0, ran
    assert "the count held to 17" in ran.messages["chat-npu-sanity"]
    assert "64 of 64" in ran.messages["chat-npu-bytes"]
    assert ran.statuses["chat-npu-transcript"] == "PASS"
    assert "with no fault" in ran.messages["chat-npu-repeats"]


@pytest.mark.parametrize("fault", ["late-loop", "cut-says-stop", "last-chunk-lost"])
def test_declining_and_rewording_hide_no_fault_that_needs_a_known_reply(fault):
    ran = run(WORDING, "--row", FAULTS[fault].row, fault=fault)
    assert ran.failed == [FAULTS[fault].row], ran


def test_an_unknown_habit_is_a_usage_error():
    ran = releasecheck("demo", "--habit", "mumbles")
    assert (ran.code, "markdown" in ran.err) == (2, True), ran


@pytest.fixture(scope="module")
def plain():
    return run([], "--profile", "release")


@pytest.mark.slow
@pytest.mark.parametrize("habits", [*([name] for name in WORDING), WORDING], ids=" ".join)
def test_a_habit_passes_the_release_profile_with_no_more_skips(plain, habits):
    assert set(habits) <= set(HABITS)
    ran = run(habits, "--profile", "release")
    assert (ran.code, ran.statuses) == (0, plain.statuses), ran


@pytest.mark.slow
@pytest.mark.parametrize("habits", [WORDING, WORDING[2:], WORDING[3:]], ids=["all", "headings", "rows"])
@pytest.mark.parametrize("fault", TEXT_FAULTS)
def test_a_fault_in_the_text_is_caught_under_them(fault, habits):
    ran = run(habits, "--row", FAULTS[fault].row, fault=fault)
    assert FAULTS[fault].row in ran.failed, ran
