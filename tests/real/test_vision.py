"""chat-vision on SmolVLM-256M under llama.cpp: with its own encoder, with a poorer one, and with damaged ones."""

import pytest

from releasecheck import run_gate
from scripts.devtools.downloads import VISION_MODEL
from tests.programs import find_download
from tests.real.damage import damaged_copy

pytestmark = pytest.mark.slow
SEEDS = (1, 2, 3, 4, 5)


@pytest.fixture(scope="module")
def folder():
    return find_download(VISION_MODEL)


def vision(server, seed):
    keys = {"hardware": "skip", "kernel_log": "none", "settle": 0, "timeout": 600, "seed": seed}
    # A pattern, since a row that is asked for by its name runs whatever the server says of the model.
    (result,) = run_gate(url=server.url, row=["chat-visio*"], **keys).results
    print(seed, result.status, result.message, *result.details, *result.warnings, sep="\n  ")
    return result


@pytest.mark.parametrize("encoder", ["encoder-small", "encoder"])
def test_a_healthy_model_passes(folder, start_llama, encoder):
    server = start_llama(folder / "smolvlm.gguf", ["--mmproj", folder / f"{encoder}.gguf", "--no-warmup"])
    results = [vision(server, seed) for seed in SEEDS]
    assert [result.status for result in results] == ["PASS"] * len(SEEDS), results


def no_pixels(weights):
    """Every picture is the same to it."""
    weights["v.patch_embd.weight"][:] = 0


def channels_swapped(weights):
    weights["v.patch_embd.weight"][:] = weights["v.patch_embd.weight"][:, ::-1].copy()


def projector_out_of_order(weights):
    """Valid numbers in the wrong places."""
    weights["mm.model.fc.weight"][:] = weights["mm.model.fc.weight"][::-1].copy()


def layers_out_of_order(weights):
    for name, matrix in weights.items():
        if name.endswith("attn_out.weight"):
            matrix[:] = matrix[::-1].copy()


@pytest.mark.parametrize("damage", [no_pixels, channels_swapped, projector_out_of_order, layers_out_of_order])
def test_a_damaged_encoder_fails(folder, start_llama, tmp_path, damage):
    encoder = damaged_copy(folder / "encoder-small.gguf", tmp_path / "encoder.gguf", damage)
    server = start_llama(folder / "smolvlm.gguf", ["--mmproj", encoder, "--no-warmup"])
    results = [vision(server, seed) for seed in SEEDS[:2]]
    assert [result.status for result in results] == ["FAIL"] * 2, results
