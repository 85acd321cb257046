"""The rows on requests as clients send them, on the simulated board and in this process."""

import pytest

from releasecheck.sim import FAULTS, SimulatedBoard
from releasecheck.sim.faults import requests
from releasecheck.sim.habits import HABITS
from tests.engine.simulated import gate
from tests.sim import stock

ROWS = ("chat-sampling", "chat-messages", "chat-tools")
OURS = [name for name, fault in FAULTS.items() if fault.act.__module__ == requests.__name__]
slow = pytest.mark.slow


def results(board, *rows):
    chosen = [word for row in rows for word in ("--row", row)]
    ran = gate(board, "--model", board.state.models[0].id, "--seed", 3, *chosen)
    return ran, {name.replace("-npu", ""): status for name, status in ran.statuses.items()}


@pytest.mark.parametrize(
    ("dialect", "habits"),
    [
        ("llama.cpp", ()),
        # A slow reader takes minutes.
        ("lemonade", tuple(habit for habit in HABITS if habit != "reads-slowly")),
        *(pytest.param(dialect, (), marks=slow) for dialect in ("lemonade", "lemonade-10.7", "fastflowlm")),
        *(pytest.param("lemonade", (habit,), marks=slow) for habit in HABITS),
    ],
)
def test_a_healthy_board_passes(dialect, habits):
    with SimulatedBoard(dialect, habits=habits) as board:
        ran, statuses = results(board, *ROWS)
    assert [statuses[row] for row in ROWS] == ["PASS"] * len(ROWS), ran
    assert habits or "warning" not in ran.out, ran


@slow
@pytest.mark.parametrize("tag", ["llama3.2:1b", "deepseek-r1:8b", "qwen3.5:4b", "gemma3:4b", "gpt-oss:20b"])
@pytest.mark.parametrize("dialect", ["fastflowlm", "lemonade"])
def test_stock_fastflowlm_passes_after_a_greedy_client_and_is_left_with_its_defaults(dialect, tag):
    with stock.stock_board(dialect, tag) as board:
        hosted = board.state.models[0]
        flm, defaults = hosted.flm, dict(hosted.flm.settings)
        flm.settings["top_k"] = 1
        outcome = stock.gate(board, row=list(ROWS[:2]))
        assert (hosted.flm.settings, flm.lost_slots) == (defaults, 0)
    ours = [result for result in outcome.results if result.name.replace("-npu", "") in ROWS]
    assert [result.status for result in ours] == ["PASS", "PASS"], ours


@slow
@pytest.mark.parametrize("tag", ["sim:1b", "deepseek-r1:8b"])
@pytest.mark.parametrize("name", OURS)
def test_a_fault_is_caught_by_its_row_alone_and_under_a_model_that_thinks(name, tag):
    fault = FAULTS[name]
    if tag != "sim:1b" and ("tool" in name or "call" in name):
        pytest.skip("FastFlowLM gives this family no tools")
    with stock.stock_board("lemonade", tag, also=fault.act) as board:
        outcome = stock.gate(board, row=fault.row)
    assert {result.name: result.status for result in outcome.results}[fault.row] == "FAIL", outcome.results
