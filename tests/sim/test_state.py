"""The simulated Lemonade loads and evicts as the real one does."""

import pytest

from releasecheck.sim import routes
from releasecheck.sim.machine import Machine
from releasecheck.sim.state import Hosted, State


@pytest.fixture
def state(tmp_path):
    state = State(Machine(tmp_path, npu=True), "lemonade", None)
    state.models += [
        Hosted("other-FLM", "fastflowlm", "npu", 2),
        Hosted("embed-FLM", "fastflowlm", "npu", 0.3, labels=("embeddings",)),
        Hosted("whole-NPU", "ryzenai", "npu", 2),
        Hosted("big-GGUF", "llama.cpp", "gpu", 4),
    ]
    return state


def load(state, *names, **options):
    """What health lists afterwards, by name."""
    for name in names:
        routes.answer(state, "/v1/load", {"model_name": name, **options})
    _, health = routes.answer(state, "/v1/health", {})
    return {entry["model_name"]: entry for entry in health["all_models_loaded"]}


@pytest.mark.parametrize(
    ("max_models", "loads", "left"),
    [
        (1, "sim-1b-FLM big-GGUF", "big-GGUF"),
        (1, "sim-1b-FLM embed-FLM", "sim-1b-FLM embed-FLM"),
        (2, "sim-1b-FLM other-FLM", "other-FLM"),
        (2, "sim-1b-FLM big-GGUF sim-135m-GGUF", "big-GGUF sim-135m-GGUF"),
        (3, "sim-1b-FLM embed-FLM big-GGUF whole-NPU", "big-GGUF whole-NPU"),
        (3, "whole-NPU embed-FLM", "embed-FLM"),
    ],
)
def test_eviction(state, max_models, loads, left):
    state.max_models = max_models
    assert set(load(state, *loads.split())) == set(left.split())


def test_only_other_options_restart_a_backend(state):
    first = load(state, "big-GGUF", ctx_size=8192)["big-GGUF"]
    assert first["recipe_options"] == {"ctx_size": 8192}
    assert load(state, "big-GGUF", ctx_size=8192)["big-GGUF"]["pid"] == first["pid"]
    assert load(state, "big-GGUF")["big-GGUF"]["pid"] != first["pid"]


def test_a_failed_load_evicts_everything_and_is_tried_again(state):
    def first_start_fails(state):
        state.load_error = "aborted" if state.once(state.faulty.id) else None

    new = Hosted("new-NPU", "ryzenai", "npu", 1)
    state.plant("load", first_start_fails, new, state.find("big-GGUF"))
    assert set(load(state, "embed-FLM", "big-GGUF")) == {"big-GGUF"}
    assert load(state, "new-NPU")["new-NPU"]["recipe"] == "ryzenai-llm"
    assert (new.process.name, state.counts["loads"]) == ("ryzenai-server", 4)
