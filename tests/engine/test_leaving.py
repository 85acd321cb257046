"""A run leaves the server as it found it, and never passes one that it left dead."""

import pytest

from releasecheck.sim import SimulatedBoard
from releasecheck.sim.state import Hosted
from tests.engine.simulated import gate

WAIVE_ALL = '[[waiver]]\nrow = "*"\nreason = "known"\nexpires = 2999-01-01\n'


@pytest.fixture
def board():
    with SimulatedBoard() as board:
        yield board


def loaded(board):
    return {hosted.id: dict(hosted.options) for hosted in board.state.loaded}


def test_what_the_gate_loaded_is_unloaded(board):
    assert gate(board, "--row", "chat").code == 0
    assert loaded(board) == {}


def test_what_it_evicted_comes_back_with_its_options(board):
    users = Hosted("sim-7b-GGUF", "llama.cpp", "cpu", 4)
    embedder = Hosted("embed-FLM", "fastflowlm", "npu", 0.3, labels=("embeddings",))
    board.state.models += [users, embedder]
    board.state.load(users, options={"ctx_size": 8192, "llamacpp_args": "-t 1"})
    board.state.load(embedder)
    found, untouched = loaded(board), embedder.process
    ran = gate(board, "--row", "chat")
    assert (ran.code, loaded(board)) == (0, found), ran
    assert embedder.process is untouched
    assert "not put back" not in ran.out


@pytest.mark.parametrize(("name", "is_restarted"), [("sim-1b-FLM", True), ("sim-135m-GGUF", False)])
def test_only_a_backend_that_keeps_settings_is_loaded_afresh(board, name, is_restarted):
    hosted = board.state.find(name)
    board.state.load(hosted, options={"ctx_size": 8192})
    process = hosted.process
    assert gate(board, "--row", "chat", "--model", name).code == 0
    assert loaded(board) == {name: {"ctx_size": 8192}}
    assert (hosted.process is not process) == is_restarted


def test_a_model_that_will_not_load_again_fails_the_run(board):
    users = Hosted("sim-7b-GGUF", "llama.cpp", "cpu", 4)
    board.state.load(users)
    board.state.plant("load", lambda state: setattr(state, "load_error", "out of memory"), users)
    ran = gate(board, "--row", "chat")
    assert (ran.code, ran.failed) == (1, ["server-pulse"]), ran
    assert "note: not put back: sim-7b-GGUF could not be loaded again" in ran.out


def test_a_refusal_is_only_told(board):
    users = Hosted("sim-7b-GGUF", "llama.cpp", "cpu", 4)
    board.state.models.append(users)
    board.state.load(users)
    board.state.hooks["chat"] = lambda state, turn: users in state.models and state.models.remove(users)
    ran = gate(board, "--row", "chat")
    assert ran.code == 0, ran
    assert "note: not put back: sim-7b-GGUF could not be loaded again" in ran.out


@pytest.mark.parametrize("dialect", ["lemonade-10.7", "llama.cpp"])
def test_no_waiver_passes_a_server_that_is_left_dead(dialect, config):
    def die_on_the_second(state, turn):
        if turn.number == 2:
            turn.mishap = ("crash", 0)

    with SimulatedBoard(dialect) as board:
        board.state.hooks["chat"] = die_on_the_second
        model = board.state.faulty.id
        ran = gate(board, "--row", "chat", "--repeat", 2, "--model", model, "--config", config(WAIVE_ALL))
    assert (ran.code, list(ran.statuses.values())) == (1, ["WAIVED", "FAIL"]), ran
    assert "the run left the server" in ran.messages["server-pulse"]


def test_a_death_that_a_row_saw_is_told_once():
    with SimulatedBoard("llama.cpp") as board:
        board.state.hooks["chat"] = lambda state, turn: setattr(turn, "mishap", ("crash", 0))
        assert gate(board, "--row", "chat").failed == ["chat"]
