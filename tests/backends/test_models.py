"""Which models are chosen, and that nothing is downloaded or disturbed."""

import pytest

from releasecheck.backends import catalogue, dialect_named
from releasecheck.board.address import parse_address
from releasecheck.evidence.machine import Server
from releasecheck.evidence.options import Options
from releasecheck.sim import FAULTS, Fault, SimulatedBoard
from releasecheck.sim.state import Hosted
from tests.command import gate_options, releasecheck
from tests.scripted import good_reply, response, scripted


@pytest.mark.parametrize(
    "typed",
    [
        "board:81",
        "http://board:81/",
        "HTTP://board:81/v1",
        " board:81/api/v1/ ",
        "board:81/v1/chat/completions",
    ],
)
def test_a_url_in_any_form(typed):
    assert parse_address(typed).origin == "http://board:81"


def test_a_url_behind_a_path_or_ipv6():
    assert parse_address("https://[::1]/npu/api/v1").origin == "https://[::1]/npu"


@pytest.mark.parametrize(
    ("record", "npu_by"),
    [
        ({"id": "llama", "recipe": "flm"}, "recipe"),
        ({"id": "Qwen-Hybrid", "recipe": "ryzenai-llm"}, "recipe"),
        ({"id": "Qwen-CPU", "recipe": "ryzenai-llm"}, None),
        ({"id": "Phi-NPU2"}, "name"),
        ({"id": "qwen3-flm"}, "name"),
        ({"id": "QwenNPU"}, "name"),
        ({"id": "long-input-7b"}, None),
        ({"id": "LONG-INPUT"}, None),
        ({"id": "/home/npu/tiny.gguf"}, None),
    ],
)
def test_what_counts_as_an_npu_model(record, npu_by):
    assert dialect_named("lemonade").read_model(record).npu_by == npu_by


def test_the_default_is_the_smallest_downloaded_local_model_of_each_kind():
    records = [
        {"id": "big-FLM", "recipe": "flm", "size": 8},
        {"id": "small-FLM", "recipe": "flm", "size": 1},
        {"id": "absent-FLM", "recipe": "flm", "size": 0.5, "downloaded": False},
        {"id": "whisper-FLM", "recipe": "flm", "size": 0.4, "labels": ["transcription"]},
        {"id": "embed", "recipe": "llamacpp", "size": 0.1, "labels": ["embeddings"]},
        {"id": "far", "recipe": "cloud", "size": 0},
        {"id": "omni", "recipe": "collection.omni", "size": 0},
        {"id": "unsized", "recipe": "llamacpp"},
        {"id": "gguf", "recipe": "llamacpp", "size": 2},
    ]
    server = Server(
        origin="", models=tuple(dialect_named("lemonade").read_model(record) for record in records)
    )
    chosen = [(model.id, model.stand_in) for model in catalogue.default_models(server, Options())]
    chats = [("small-FLM", None), ("big-FLM", "small-FLM"), ("gguf", None)]
    assert dict(chosen[:2]) == {"whisper-FLM": None, "embed": None}
    assert chosen[2:] == chats
    assert len(catalogue.default_models(server, Options(all_models=True))) == 6


def sent_to(board, name):
    return [path for path, body in board.state.requests if name in str(body)]


def test_all_models_and_their_row_names():
    with SimulatedBoard() as board:
        board.state.models.append(Hosted("sim-8b-FLM", "fastflowlm", "npu", 8))
        ran = releasecheck(*gate_options(board), "--all-models", "--skip", "*followup")
        assert [name for name in ran.statuses if "chat" in name] == [
            "chat-npu",
            "chat-npu[sim-8b-FLM]",
            "chat",
        ], ran
        assert ran.code == 0
        one = releasecheck(*gate_options(board), "--all-models", "--row", "chat-npu[sim-8b-FLM]")
        assert one.statuses == {"chat-npu[sim-8b-FLM]": "PASS"}


def test_health_can_make_a_model_an_npu_model():
    with SimulatedBoard() as board:
        board.state.models[:] = [Hosted("plain", "llama.cpp", "cpu|npu", 1)]
        ran = releasecheck(*gate_options(board), "--skip", "*followup")
    assert ran.statuses == dict.fromkeys(("lemonade", "models", "chat-npu", "kernel-log"), "PASS"), ran


def test_device_speaks_for_a_plain_server():
    with SimulatedBoard("llama.cpp") as board:
        assert releasecheck(*gate_options(board), "--row", "models").failed == ["models"]
        ran = releasecheck(*gate_options(board), "--device", "npu", "--skip", "*followup")
    assert (ran.code, ran.statuses["chat-npu"]) == (0, "PASS"), ran


def test_a_model_that_is_not_downloaded_is_never_asked_for():
    with SimulatedBoard() as board:
        board.state.models.append(Hosted("huge-FLM", "fastflowlm", "npu", 40, downloaded=False))
        ran = releasecheck(*gate_options(board), "--model", "huge-FLM", "--model", "sim-1b-FLN")
        assert sent_to(board, "huge") == sent_to(board, "FLN") == []
    assert ran.failed == ["models"], ran
    assert "huge-FLM is not downloaded" in ran.messages["models"]
    assert "did you mean sim-1b-FLM?" in ran.messages["models"]


def test_flm_serve_is_asked_only_for_the_model_that_it_has_loaded():
    with SimulatedBoard("fastflowlm") as board:
        assert releasecheck(*gate_options(board), "--model", "sim:8b").code == 3
        assert releasecheck(*gate_options(board), "--model", "sim:2b").code == 1
        assert releasecheck(*gate_options(board), "--row", "chat-npu-limits", "--all-models").code == 0
        assert {body["model"] for _, body in board.state.requests if "model" in (body or {})} == {"sim:1b"}


def test_a_loaded_model_is_not_loaded_again_and_reload_touches_no_other():
    with SimulatedBoard() as board:
        board.state.load(board.state.faulty)
        ran = releasecheck(*gate_options(board), "--model", "sim-1b-FLM", "--row", "chat-npu-reload")
        cycles = [(path, body) for path, body in board.state.requests if path.endswith("load")]
    assert ran.code == 0, ran
    named = {"model_name": "sim-1b-FLM"}
    # The row's three cycles, and the one that makes FastFlowLM forget the gate's settings.
    assert cycles == [("/v1/unload", named), ("/v1/load", {"ctx_size": 4096} | named)] * 4


def test_an_eviction_by_another_client_is_no_crash():
    def evict(state, turn):
        if state.once():
            state.load(state.models[1])

    with SimulatedBoard(fault=Fault("evict", "", "", "", evict)) as board:
        ran = releasecheck(*gate_options(board), "--row", "chat-npu")
    assert ran.code == 0, ran
    assert "another client loaded sim-135m-GGUF" in ran.messages["chat-npu"]


def test_a_server_that_loads_on_demand_is_not_timed_while_it_does():
    import time

    def slow_at_first(fields):
        time.sleep(1.5 if len([seen for seen in server.seen if seen[1]]) == 1 else 0)
        return good_reply(fields)

    with scripted(slow_at_first, **{"/v1/models": response({"data": [{"id": "tiny"}]})}) as server:
        ran = releasecheck(*server.options, "--timeout", 1.2)
    assert ran.code == 0, ran


def test_the_follow_up_sends_what_a_chat_page_would():
    story = 'She said "hi".\nC:\\ferry\t€'
    with scripted(lambda fields: good_reply(fields, story)) as server:
        ran = releasecheck(*server.options, "--row", "chat-followup")
    does_it_think, *sent, _pulse = [fields for _, fields, _ in server.seen if fields]
    assert does_it_think["max_tokens"] == 32
    shapes = [(len(fields["messages"]), fields["max_tokens"], fields["stream"]) for fields in sent]
    assert shapes[:4] == [(1, 512, True), (1, 48, True), (3, 48, True), (3, 48, False)]
    assert shapes[4:] == [(1, 512, True), (3, 48, True)]
    assert 60 <= len(sent[0]["messages"][0]["content"].split()) <= 80
    assert sent[2]["messages"] == [
        *sent[0]["messages"],
        {"role": "assistant", "content": story},
        *sent[1]["messages"],
    ]
    assert not any("reasoning_effort" in fields or fields["temperature"] != 0 for fields in sent)
    assert "turn 1 was short" in ran.messages["chat-followup"]


def test_once_the_server_is_gone_later_rows_say_so():
    ran = releasecheck("demo", "--fault", "oom-kill", "--profile", "standard")
    assert ran.failed == ["chat-npu-followup", "kernel-log"], ran
    later = [name for name in ran.statuses if name.startswith("chat-npu-") and name != "chat-npu-followup"]
    assert len(later) > 10
    for name in later:
        if ran.statuses[name] != "SKIP":
            assert ran.messages[name] == "not run: the server has been gone since chat-npu-followup (turn 1)"


def test_damage_is_laid_on_the_row_that_did_it():
    with SimulatedBoard(fault=FAULTS["overlap-damage"]) as board:
        ran = releasecheck(*gate_options(board), "--row", "chat-npu-overlap", "--row", "chat-npu-disconnect")
    assert ran.statuses == {"chat-npu-overlap": "FAIL", "chat-npu-disconnect": "UNKNOWN"}, ran
    assert "since chat-npu-overlap" in ran.messages["chat-npu-disconnect"]


def test_repeat_gives_the_rate():
    def second_is_empty(state, turn):
        if turn.number == 2:
            turn.say("")

    with SimulatedBoard(fault=Fault("flaky", "", "", "", second_is_empty)) as board:
        ran = releasecheck(*gate_options(board), "--row", "chat-npu", "--repeat", 4)
    assert ran.code == 1
    assert "; failed 1 of 4 runs (25%); this is the first" in ran.messages["chat-npu"]


def test_soak_takes_a_count_or_a_time():
    for soak, says in (("12", "0 faults in 12 requests: under 23%"), ("0.5s", "0 faults in ")):
        ran = releasecheck("demo", "--row", "chat-npu-wear", "--soak", soak)
        assert ran.messages["chat-npu-wear"].startswith(says), ran
