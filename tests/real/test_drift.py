"""chat-drift on real llama.cpp, one server at a time. With -s it prints its part of docs/contributing/margins.md."""

import re
from dataclasses import replace
from functools import cache

import pytest

from releasecheck.engine.registry import load_rows
from releasecheck.judge.outcome import judge_checks
from releasecheck.record.reading import open_record
from scripts.devtools import servers
from scripts.devtools.downloads import SECOND_MODEL
from tests.in_process import releasecheck
from tests.programs import find_download, find_program
from tests.real import damage

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("drift")]

KERNELS = {
    "the same server": [],
    "no flash attention": ["--flash-attn", "off"],
    "batches of 8": ["--batch-size", 8, "--ubatch-size", 8],
    "an 8-bit KV cache": ["--cache-type-k", "q8_0", "--cache-type-v", "q8_0"],
    "no flash attention, and an 8-bit K cache": ["--flash-attn", "off", "--cache-type-k", "q8_0"],
}
WRONG_ROPE = ["--rope-freq-base", 10_000]
# The word alone is also in the name of a step, which a failure may print.
LOGPROBS_COMPARED = re.compile(r"the logprobs of \d+ of \d+ moved")


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    def run(model, server_options, *options):
        folder = tmp_path_factory.mktemp("drift")
        server_options = ["--threads", 1, "--ctx-size", 2048, *server_options]
        where = ["--hardware", "skip", "--kernel-log", "none", "--record", folder / "run.jsonl"]
        rows = ["--row", "chat", "--row", "chat-drift", "--speed-ratio", 0]
        with servers.llama(find_program("llama-server"), model, folder, server_options) as server:
            return releasecheck("--url", server.url, *where, *rows, *options), folder / "run.jsonl"

    return run


@pytest.fixture(scope="module")
def baseline_of(gate):
    @cache
    def record(model):
        ran, path = gate(model, [], "--seed", 0)
        assert "8 of 8 asked twice came back the same" in ran.messages["chat-drift"], ran
        return path

    return record


@pytest.fixture
def statuses(gate, baseline_of, request):
    """The row's status with logprobs, and by the text alone, as it is on FastFlowLM."""

    def against(healthy_model, model, server_options, seed=1):
        ran, path = gate(model, server_options, "--baseline", baseline_of(healthy_model), "--seed", seed)
        print(f"\n{request.node.name}: {ran.messages['chat-drift']}")
        assert "Paris" in ran.messages["chat"], ran
        assert LOGPROBS_COMPARED.search(ran.messages["chat-drift"]), ran
        return ran.statuses["chat-drift"], judged_without_logprobs(path)

    return against


def judged_without_logprobs(path):
    with open_record(str(path)) as saved:
        record = saved.journal.record
        (kept,) = record.options.baseline.replies
        kept = replace(kept, replies=tuple(replace(each, tokens=(), logprobs=()) for each in kept.replies))
        record.change_options(baseline=replace(record.options.baseline, replies=(kept,)))
        (result,) = (each for each in judge_checks(record, load_rows()) if each.name == "chat-drift")
    assert "differ from the baseline's" in result.in_full
    assert not LOGPROBS_COMPARED.search(result.in_full)
    return result.status


def test_a_wrong_rope_base_fails(statuses, model_file):
    assert statuses(model_file, model_file, WRONG_ROPE) == ("FAIL", "FAIL")


@pytest.mark.parametrize("harm", [damage.dead_heads, damage.dead_tile, damage.stale_block])
def test_damaged_weights_of_the_same_size_fail(statuses, model_file, tmp_path, harm):
    damaged = damage.damaged_copy(model_file, tmp_path / model_file.name, harm)
    assert statuses(model_file, damaged, []) == ("FAIL", "FAIL")


@pytest.mark.parametrize(("seed", "kernels"), list(enumerate([*KERNELS] * 2, 1)))
def test_healthy_builds_pass(statuses, model_file, seed, kernels):
    assert statuses(model_file, model_file, KERNELS[kernels], seed) == ("PASS", "PASS")


def test_another_quantisation_under_the_same_name_is_no_drift(
    gate, baseline_of, model_file, weak_model_file, tmp_path
):
    same_name = tmp_path / model_file.name
    same_name.hardlink_to(weak_model_file)
    ran, _ = gate(same_name, [], "--baseline", baseline_of(model_file))
    assert ran.code == 0, ran
    assert "the model file changed" in ran.messages["chat-drift"], ran


@pytest.mark.parametrize(
    ("server_options", "status"),
    [(KERNELS["no flash attention"] + KERNELS["batches of 8"], "PASS"), (WRONG_ROPE, "FAIL")],
    ids=["other kernels", "a wrong RoPE base"],
)
def test_a_second_model_to_which_nothing_was_tuned(statuses, server_options, status):
    model = find_download(SECOND_MODEL) / "smol-360m.gguf"
    assert statuses(model, model, server_options) == (status, status)
