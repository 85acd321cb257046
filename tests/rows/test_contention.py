"""chat-contention on healthy simulated boards, and what it leaves behind. The planted faults are in tests/sim."""

import pytest

from releasecheck.sim import SimulatedBoard
from releasecheck.sim.faults.contention import with_a_gpu_model
from releasecheck.sim.state import Hosted
from tests.engine.simulated import gate

ROW = "chat-npu-contention"
slow = pytest.mark.slow


def contend(board, model="sim-1b-FLM"):
    """The row must leave the same models loaded as it found, with the same options."""

    def loaded():
        return {hosted.id: dict(hosted.options) for hosted in board.state.loaded}

    board.state.load(board.state.models[0], options={"ctx_size": 8192})
    before = loaded()
    ran = gate(board, "--model", model, "--row", "chat-npu-contentio*", "--row", "chat-npu")
    assert loaded() == before
    return ran


def assert_passes(ran, words):
    assert (ran.code, ran.statuses[ROW]) == (0, "PASS"), ran
    assert words in ran.messages[ROW], ran
    assert "warning" not in ran.out, ran


@pytest.mark.parametrize("dialect", ["lemonade", pytest.param("lemonade-10.7", marks=slow)])
@pytest.mark.parametrize(("max_models", "words"), [(2, "answered beside"), (1, "took turns with")])
def test_beside_a_model_on_the_gpu(dialect, max_models, words):
    with SimulatedBoard(dialect) as board:
        with_a_gpu_model(board.state, max_models=max_models)
        assert_passes(contend(board), f"{words} sim-3b-GGUF on the GPU")


@pytest.mark.parametrize(
    ("dialect", "model"), [("lemonade", "sim-1b-FLM"), pytest.param("fastflowlm", "sim:1b", marks=slow)]
)
def test_beside_another_workload(dialect, model):
    with SimulatedBoard(dialect, workloads=["embedding"]) as board:
        assert_passes(contend(board, model), "answered beside ")


@slow
@pytest.mark.parametrize("habits", [[], ["thinks"], ["declines", "varies"]])
def test_a_second_npu_chat_model_evicts_the_first(habits):
    with SimulatedBoard(habits=habits) as board:
        board.state.models.append(Hosted("sim-8b-FLM", "fastflowlm", "npu", 5.6))
        assert_passes(contend(board), "took turns with sim-8b-FLM on the NPU")


@slow
def test_vectors_that_are_wrong_only_beside_a_chat_fail():
    def spoil(state, job):
        if state.models[0].running:
            for item in job.reply["data"]:
                item["embedding"] = job.reply["data"][0]["embedding"]

    with SimulatedBoard(workloads=["embedding"]) as board:
        board.state.faulty_workload, board.state.hooks["work"] = "embedding", spoil
        board.state.plant("chat", lambda state, turn: setattr(turn, "slowness", 8))
        ran = contend(board)
    assert "goes wrong beside a chat, and is right alone" in ran.messages[ROW], ran


def test_a_model_on_the_cpu_and_one_that_is_not_downloaded_are_no_partners():
    with SimulatedBoard() as board:
        board.state.models.append(Hosted("sim-8b-FLM", "fastflowlm", "npu", 5.6, downloaded=False))
        assert contend(board).statuses == {"chat-npu": "PASS"}
        assert "sim-8b-FLM" not in str(board.state.requests)


def test_a_model_whose_device_is_told_only_once_it_is_loaded_is_a_partner():
    with SimulatedBoard() as board:
        with_a_gpu_model(board.state)
        board.state.default_build = None
        assert_passes(contend(board), "answered beside sim-3b-GGUF on the GPU or CPU")
