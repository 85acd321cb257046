"""chat-vision on the simulated board, which decodes the pictures. The planted faults are in tests/sim."""

import asyncio
import struct
import zlib

import pytest

from releasecheck.api import Model, Server, made
from releasecheck.backends.flm import FlmServe
from releasecheck.backends.llamacpp import LlamaServer
from releasecheck.backends.ollama import Ollama
from releasecheck.sim import SimulatedBoard, sight
from releasecheck.sim.faults.pictures import SEEING_MODEL, with_a_seeing_model
from releasecheck_rows.pictures import png
from releasecheck_rows.vision import EASY_SIZE, OTHER_SIZES
from tests.engine.simulated import gate

ROW = f"chat-npu-vision[{SEEING_MODEL}]"


def gated(*arguments, habits=(), **how):
    """The run, and how many pictures it sent."""
    with SimulatedBoard(habits=habits) as board:
        with_a_seeing_model(board.state, **how)
        ran = gate(board, "--row", "chat-visio*", "--seed", 1, *arguments)
        return ran, sum("image_url" in str(body) for _, body in board.state.requests)


@pytest.mark.parametrize(("profile", "pictures"), [("quick", 1), ("standard", 7)])
def test_a_larger_model_gets_the_row_if_the_smallest_cannot_see(profile, pictures):
    ran, sent = gated("--profile", profile)
    assert (ran.code, ran.statuses, sent) == (0, {ROW: "PASS"}, pictures), ran
    assert "warning" not in ran.out


@pytest.mark.slow
@pytest.mark.parametrize("habit", ["varies", "markdown", "curly-quotes", "thinks"])
def test_a_healthy_habit_passes(habit):
    ran, _ = gated(habits=[habit])
    assert ran.statuses == {ROW: "PASS"}, ran


def test_a_board_that_cannot_see_gets_no_line_and_no_picture():
    with SimulatedBoard() as board:
        ran = gate(board, "--row", "chat-visio*", "--row", "chat-npu")
        assert ran.statuses == {"chat-npu": "PASS"}
        assert "image_url" not in str(board.state.requests)


def test_one_stale_picture_is_shown_to_be_no_chance():
    def only_a_tiny_one_is_stale(image, last):
        return last if image.width < 100 else image

    ran, _ = gated(distort=only_a_tiny_one_is_stale)
    assert ran.statuses == {ROW: "FAIL"}, ran
    assert "answers for the picture before" in ran.messages[ROW]


def test_a_model_that_lacks_one_colour_is_only_weak():
    ran, _ = gated(distort=lambda image, last: None if image.colour == "yellow" else image)
    assert ran.statuses == {ROW: "PASS"}, ran
    assert "called a yellow circle" in ran.out


@pytest.mark.parametrize("size", [EASY_SIZE, *OTHER_SIZES], ids=str)
def test_each_picture_is_a_small_and_valid_png(size):
    data, place, kinds = png("green", size), 8, []
    assert data.startswith(b"\x89PNG\r\n\x1a\n")
    assert len(data) < 10_000
    while place < len(data):
        length, kind = struct.unpack_from(">I4s", data, place)
        end = place + 8 + length
        assert struct.unpack_from(">I", data, end) == (zlib.crc32(data[place + 4 : end]),)
        place, kinds = end + 4, [*kinds, kind]
    assert kinds == [b"IHDR", b"IDAT", b"IEND"]
    image = sight.decode(data)
    assert (image.width, image.height, image.colour) == (*size, "green")


def test_which_of_fastflowlms_models_see():
    seeing = ["gemma3:4b", "medgemma:4b", "gemma4-it:e2b", "qwen2.5vl-it:3b", "qwen3vl-it:4b", "qwen3.5:0.8b"]
    others = ["gemma3:1b", "gemma3:270m", "gemma3", "qwen3:4b", "qwen2.5-it:3b", "embed-gemma:300m"]
    assert [tag for tag in seeing + others if FlmServe().read_model({"id": tag}).sees] == seeing


@pytest.mark.parametrize("modality", ["image", "audio"])
def test_llama_cpps_router_tells_in_its_list(modality):
    record = {"id": "a", "status": {"value": "unloaded"}, "architecture": {"input_modalities": [modality]}}
    assert LlamaServer().read_model(record).sees is (modality == "image")


def test_ollama_tells_before_any_model_is_loaded():
    class Caller:
        async def call(self, label, path, body=None):
            return made.call(label, {"capabilities": ["vision"] if body == {"model": "eye"} else []})

    listed = Server(origin="", models=(Model(id="eye"), Model(id="text")))
    server = asyncio.run(Ollama().learn(Caller(), listed))
    assert [model.sees for model in server.models] == [True, False]
