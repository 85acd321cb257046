"""Real embedding and reranking models on llama.cpp: healthy on five seeds, and with damaged weights."""

import pytest

from releasecheck import run_gate
from scripts.devtools.downloads import bert_model
from tests.programs import find_download

pytestmark = pytest.mark.slow

MINILM, E5 = "sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"


@pytest.fixture
def gate_of(start_llama):
    def serve(repository, *options):
        [file] = find_download(bert_model(repository, *options)).glob("*.gguf")
        flag = "--reranking" if repository == RERANKER else "--embeddings"
        url = start_llama(model=file, extra_args=[flag, "--alias", file.stem]).url
        return lambda **more: run_gate(url=url, hardware="skip", kernel_log="none", settle=0, **more)

    return serve


def said(outcome, status):
    return {result.name: result.message for result in outcome.results if result.status == status}


@pytest.mark.parametrize(
    ("repository", "rows"),
    [
        (MINILM, {"embed", "embed-batch", "embed-state", "embed-lengths"}),
        (E5, {"embed", "embed-batch", "embed-state", "embed-lengths"}),
        (RERANKER, {"rerank", "rerank-order"}),
    ],
)
def test_a_healthy_model_passes_on_five_seeds(gate_of, repository, rows):
    gate = gate_of(repository)
    for seed in range(1, 6):
        outcome = gate(seed=seed)
        assert outcome.exit_code == 0, outcome
        assert rows <= set(said(outcome, "PASS"))


@pytest.mark.parametrize(
    ("repository", "damage"),
    [(MINILM, "feed-forward"), (E5, "feed-forward"), (RERANKER, "feed-forward"), (RERANKER, "attention")],
)
def test_damaged_weights_fail(gate_of, repository, damage):
    outcome = gate_of(repository, "--damage", damage)(seed=1)
    assert outcome.exit_code == 1, outcome


def test_a_baseline_tells_mild_damage_from_another_quantisation(gate_of, tmp_path):
    record = str(tmp_path / "baseline.jsonl")
    assert gate_of(MINILM)(row=["embed"], record=record).exit_code == 0
    assert gate_of(MINILM, "--encoding", "Q4_0")(row=["embed"], baseline=record).exit_code == 0
    for damage in ("one-layer", "attention"):
        outcome = gate_of(MINILM, "--damage", damage)(row=["embed"], baseline=record)
        assert "not those of the baseline" in said(outcome, "FAIL")["embed"]
