"""Which models of an image get which rows, and which device each is held to."""

import pytest

from releasecheck.backends import dialect_named
from releasecheck.backends.catalogue import default_models
from releasecheck.engine.registry import load_rows
from releasecheck.evidence.machine import Server
from releasecheck.evidence.options import Options
from releasecheck.rowkit.plan import plan
from releasecheck.sim import SimulatedBoard
from releasecheck.sim.state import Hosted
from tests.engine.simulated import gate
from tests.in_process import releasecheck


def record(name, recipe, size=None, **options):
    return {"id": name, "recipe": recipe, "size": size, "labels": ["chat"], "recipe_options": options}


IMAGE = [
    record("vl-3b-NPU", "ryzenai-llm", 3.9),
    record("vl-7b-NPU", "ryzenai-llm", 8),
    record("big-Hybrid", "ryzenai-llm", 9),
    record("gemma3-12b-FLM", "flm"),
    record("qwen3-0.6b-FLM", "flm"),
    record("llama3.2-1b-FLM", "flm"),
    record("small-GGUF", "llamacpp", 0.2, llamacpp_backend="cpu"),
    record("other-GGUF", "llamacpp", 0.3, llamacpp_backend="cpu"),
    record("gpu-GGUF", "llamacpp", 4, llamacpp_backend="rocm-stable"),
    record("not-for-the-NPU-GGUF", "llamacpp", 0.1),
]
IN_FULL = {"qwen3-0.6b-FLM", "vl-3b-NPU", "big-Hybrid", "small-GGUF", "gpu-GGUF"}
LARGER = {"llama3.2-1b-FLM", "gemma3-12b-FLM", "vl-7b-NPU"}


def rows_by_model(image=IMAGE, **options):
    options = Options(**options)
    server = Server(
        origin="", kind="lemonade", models=tuple(map(dialect_named("lemonade").read_model, image))
    )
    found = {}
    for check in plan(list(load_rows().values()), default_models(server, options), options, listed=True):
        if check.model:
            found.setdefault(check.model.id, []).append(check.name)
    return found


def test_quick_takes_the_smallest_of_each_recipe_and_device():
    assert set(rows_by_model(profile="quick")) == IN_FULL


def test_standard_asks_each_other_npu_model_one_question():
    rows = rows_by_model()
    assert set(rows) == IN_FULL | LARGER
    assert all(rows[name] == [f"chat-npu[{name}]"] for name in LARGER)
    assert all(len(rows[name]) > 10 for name in IN_FULL)


def test_release_gives_them_the_quick_rows():
    rows = rows_by_model(profile="release")
    assert all(rows[name] == [f"chat-npu[{name}]", f"chat-npu-followup[{name}]"] for name in LARGER)


def test_the_smallest_models_keep_the_plain_names():
    rows = rows_by_model()
    assert (rows["qwen3-0.6b-FLM"][0], rows["small-GGUF"][0]) == ("chat-npu", "chat")


def test_a_row_can_name_a_larger_model():
    wanted = "chat-npu-tools[gemma3-12b-FLM]"
    assert rows_by_model(profile="quick", rows=(wanted,)) == {"gemma3-12b-FLM": [wanted]}


def test_a_plain_name_selects_the_npu_form_and_skips_only_its_own():
    assert set(rows_by_model(rows=("chat-followup",))) == IN_FULL
    assert set(rows_by_model(rows=("chat-proof",))) == IN_FULL - {"small-GGUF", "gpu-GGUF"}
    assert "chat-npu-tools" in rows_by_model(skips=("chat-tools",))["qwen3-0.6b-FLM"]


@pytest.fixture
def board():
    with SimulatedBoard() as board:
        yield board


def test_the_footer_names_what_was_not_tested(board):
    board.state.models += [
        Hosted("sim-8b-FLM", "fastflowlm", "npu", 5),
        Hosted("sim-7b-GGUF", "llama.cpp", "cpu", 4),
        Hosted("embed-FLM", "fastflowlm", "npu", 0.3, labels=("embeddings",)),
        Hosted("voice", "llama.cpp", "cpu", 0.3, labels=("tts",)),
    ]
    ran = gate(board, "--row", "chat")
    assert ran.statuses == dict.fromkeys(["chat-npu", "chat-npu[sim-8b-FLM]", "chat"], "PASS"), ran
    assert "note: tested only briefly (--all-models gives them every row): sim-8b-FLM\n" in ran.out
    assert "note: not tested: sim-7b-GGUF, embed-FLM\n" in ran.out
    assert "note: not tested, as the gate has no rows for their kind: voice\n" in ran.out


def test_a_plain_name_finds_that_the_npu_models_are_gone(board):
    del board.state.models[0]
    ran = gate(board, "--row", "chat")
    assert (ran.code, ran.failed) == (1, ["chat-npu"]), ran
    assert gate(board, "--row", "chat", "--model", "sim-135m-GGUF").statuses == {"chat": "PASS"}


@pytest.mark.parametrize("selection", ["--row chat-npu[nothing]", "--row chat --skip chat*", "--skip *"])
def test_a_selection_that_plans_nothing_is_a_usage_error(board, selection):
    ran = gate(board, *selection.split(), "--json", board.root / "json")
    assert ran.code == 2, ran
    assert f"{selection} leaves no check to run" in ran.err
    assert not board.state.loaded
    assert (board.root / "json").read_text() == ""


@pytest.mark.parametrize(
    ("devices", "complaint"),
    [
        (["gpu"], "sim-135m-GGUF should run on the GPU, but loaded on 'cpu'"),
        (["*-GGUF=gpu", "cpu"], "sim-135m-GGUF should run on the GPU"),
        (["sim-1b-FLM=gpu"], "sim-1b-FLM should run on the GPU, but loaded on 'npu'"),
        (["sim-135m-GGUF=npu"], "sim-135m-GGUF should run on the NPU"),
        (["gpu", "sim-135m-GGUF=cpu"], None),
        (["gpu", "cpu"], None),
        (["npu"], None),
    ],
)
def test_each_model_is_held_to_its_own_device(board, devices, complaint):
    ran = gate(board, "--row", "models", *(f"--device={device}" for device in devices))
    assert ran.code == (1 if complaint else 0), ran
    assert (complaint or "on the CPU") in ran.messages["models"]


def test_the_servers_own_settings_name_the_device(board):
    hosted = board.state.models[1]
    board.state.load(hosted, options={"llamacpp_backend": "vulkan"})
    arguments = ("--row", "models", "--model", hosted.id)
    assert "should run on the GPU, but loaded on 'cpu'" in gate(board, *arguments).messages["models"]
    hosted.device = "gpu"
    assert "has no GPU open" in gate(board, *arguments).messages["models"]
    hosted.process.open_file("/dev/dri/renderD128")
    assert gate(board, *arguments).code == 0


@pytest.mark.parametrize("value", ["tpu", "=gpu", "model=", "gpu=model"])
def test_a_device_that_is_none(value):
    ran = releasecheck("--self-test", "--device", value)
    assert (ran.code, f"not {value!r}" in ran.err) == (2, True), ran
