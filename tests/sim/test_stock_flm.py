"""FastFlowLM as it ships: the gate names its defects, hides nothing behind them, and leaves it as it was."""

import socket
from itertools import dropwhile

import httpx
import pytest

from releasecheck.backends.flm_families import family_of
from releasecheck.evidence.machine import Model
from releasecheck.report.lines import result_lines
from releasecheck.sim.flm import SLOTS
from tests.sim.stock import gate, stock_board

slow = pytest.mark.slow
DISCONNECT, STATE = "chat-npu-disconnect", "chat-npu-state"


def lines(outcome, status="FAIL"):
    return {result.name: result.in_full for result in outcome.results if result.status == status}


def paste(outcome, folder):
    """A config of what the console showed, from each failure's advice on."""
    pasted = []
    for result in outcome.results:
        pasted += dropwhile(lambda line: "# To ship with this defect" not in line, result_lines(result))
    (folder / "gate.toml").write_text("\n".join(pasted))
    return folder / "gate.toml"


def plain_client(board):
    """What a client that sets nothing gets, but for the first word, which is sampled."""
    messages = [{"role": "user", "content": "Count from 1 to 30."}]
    body = {"model": board.state.models[0].id, "messages": messages, "max_tokens": 200}
    message = httpx.post(f"{board.url}/v1/chat/completions", json=body, trust_env=False).json()["choices"][0][
        "message"
    ]
    return [message.get(part, "").partition(",")[2] for part in ("reasoning_content", "content")]


@pytest.mark.parametrize(
    ("dialect", "tag", "profile"),
    [
        ("fastflowlm", "qwen3:8b", "quick"),
        ("lemonade", "qwen3:8b", "quick"),
        *(
            pytest.param(dialect, tag, profile, marks=slow)
            for dialect, tag in (("fastflowlm", "qwen3.5:4b"), ("lemonade", "qwen3:8b"))
            for profile in ("standard", "release")
        ),
    ],
)
def test_after_a_run_the_board_answers_as_it_did_before(dialect, tag, profile):
    with stock_board(dialect, tag) as board:
        hosted = board.state.models[0]
        before = plain_client(board), dict(hosted.flm.settings)
        outcome = gate(board, profile=profile, idle=0.1, soak=20)
        assert (plain_client(board), hosted.flm.settings) == before
        assert hosted.flm.lost_slots == (dialect == "fastflowlm" and profile != "quick")
    assert all("known defect" in message for message in lines(outcome).values()), lines(outcome)
    assert not lines(outcome, "UNKNOWN")
    assert not [note for note in outcome.notes if "put back" in note]


def test_settings_that_cannot_be_put_back_are_named():
    with stock_board("fastflowlm", "novel:1b") as board:
        outcome = gate(board, row="chat")
        assert board.state.models[0].flm.settings["temperature"] > 0
    assert any("the defaults of novel:1b are not known" in note for note in outcome.notes)


@pytest.mark.parametrize(
    "dialect", ["lemonade", *(pytest.param(each, marks=slow) for each in ("fastflowlm", "lemonade-10.7"))]
)
def test_the_printed_waiver_lets_the_slot_leak_pass(dialect, tmp_path):
    with stock_board(dialect) as board:
        first = gate(board, row=DISCONNECT)
        assert "issues/680" in lines(first)[DISCONNECT]
        second = gate(board, row=DISCONNECT, config=paste(first, tmp_path))
        assert (second.exit_code, list(lines(second, "WAIVED"))) == (0, [DISCONNECT])
        assert board.state.models[0].flm.lost_slots == (2 if dialect == "fastflowlm" else 0)


def spills_after_an_abandoned_whole_request(state, turn):
    if turn.previous and turn.previous.hung_up and not turn.previous.stream:
        turn.say("3, 4, 5")


def tdr_on_the_replay(state, turn):
    if state.counts["loads"] == 2 and state.once():
        state.machine.log_tdr()


def crashes_at_the_third_hang_up(state, turn):
    if state.faulty.flm.lost_slots == 3:
        turn.mishap = ("crash", 0)


@pytest.mark.parametrize(
    ("dialect", "also"),
    [
        pytest.param("fastflowlm", spills_after_an_abandoned_whole_request, marks=slow),
        pytest.param("lemonade", spills_after_an_abandoned_whole_request, marks=slow),
        ("lemonade", tdr_on_the_replay),
        ("lemonade", crashes_at_the_third_hang_up),
    ],
)
def test_another_fault_beside_the_leak_gets_no_waiver(dialect, also):
    with stock_board(dialect, also=also) as board:
        (result,) = (each for each in gate(board, row=DISCONNECT).results if each.name == DISCONNECT)
    assert result.status == "FAIL"
    assert "known defect" not in result.in_full
    assert result.waiver_to_paste is None


@slow
def test_repeats_and_later_runs_never_use_up_the_slots():
    with stock_board("fastflowlm") as board:
        flm = board.state.models[0].flm
        gate(board, row=DISCONNECT, repeat=3)
        assert flm.lost_slots == 1
        flm.lost_slots = 4
        assert "only 6 of 10" in lines(gate(board, row=DISCONNECT))[DISCONNECT]
        assert flm.lost_slots == 4


def test_a_timeout_costs_no_slot():
    def is_slow(state, turn):
        turn.slowness = 20 if turn.max_tokens > 100 else 1

    with stock_board("fastflowlm", also=is_slow) as board:
        assert "timeout" in lines(gate(board, row="chat-followup", timeout=1))["chat-npu-followup"]
        assert board.state.models[0].flm.lost_slots == 0


def test_the_simulated_server_dies_as_the_real_one_does():
    body = (
        b'{"model": "x", "stream": true, "messages": [{"role": "user", "content": "Count from 1 to 400."}]}'
    )
    request = b"POST /v1/chat/completions HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    with stock_board("fastflowlm") as board:
        for _ in range(SLOTS):
            with socket.create_connection(("127.0.0.1", httpx.URL(board.url).port)) as client:
                client.sendall(request)
                assert client.recv(1)
        with pytest.raises(httpx.TransportError):
            httpx.get(f"{board.url}/v1/models", trust_env=False)


def test_the_key_check_does_not_crash_it(monkeypatch):
    monkeypatch.setenv("LEMONADE_API_KEY", "a-key-that-nobody-asks-for")
    with stock_board("fastflowlm") as board:
        outcome = gate(board, row=["lemonade", "chat", "chat-limits"])
    assert list(lines(outcome)) == ["lemonade"]
    assert "is not refused" in lines(outcome)["lemonade"]
    assert set(lines(outcome, "PASS")) == {"chat-npu", "chat-npu-limits"}


def test_a_server_with_no_model_is_not_asked_what_it_has_loaded():
    with stock_board("fastflowlm") as board:
        board.state.started_with_model = False
        assert "has no model loaded" in lines(gate(board, profile="quick"))["models"]
        assert "/api/ps" not in dict(board.state.requests)


@pytest.mark.parametrize(
    ("tag", "row", "status", "says"),
    [
        ("deepseek-r1:8b", "chat", "PASS", "answered 'It is cold.'"),
        ("nanbeige4.1:3b", "chat", "PASS", "answered 'It is cold.'"),
        ("deepseek-r1:8b", "chat-transcript", "PASS", ""),
        pytest.param("deepseek-r1:8b", "chat-state", "FAIL", "keeps a request's settings", marks=slow),
        ("qwen3:8b", "chat-reasoning", "PASS", "in the reasoning field"),
        ("qwen3.5:4b", "chat-reasoning", "FAIL", "issues/739"),
        ("qwen2.5-it:3b", "chat-tools", "SKIP", "drops the tools"),
        ("qwen2.5-it:3b", "chat-sanity", "PASS", "the count held"),
        ("gemma3:4b", "chat-transcript", "FAIL", "spells out the bytes"),
    ],
)
def test_each_family_gets_its_own_result(tag, row, status, says, tmp_path):
    name = row.replace("chat", "chat-npu")
    with stock_board("fastflowlm", tag) as board:
        outcome = gate(board, row=row)
        assert says in lines(outcome, status)[name]
        if status == "FAIL":
            assert name in lines(gate(board, row=row, config=paste(outcome, tmp_path)), "WAIVED")


def test_a_defect_of_replies_hides_no_other_fault_in_them():
    def leaks_a_channel(state, turn):
        if turn.thought and not turn.stream:
            turn.tokens.append("<|channel|>")

    with stock_board("fastflowlm", "qwen3.5:4b", also=leaks_a_channel) as board:
        assert "known defect" not in lines(gate(board, row="chat-reasoning"))["chat-npu-reasoning"]


@pytest.mark.parametrize(
    ("name", "temperature", "thinks", "takes_tools"),
    [
        ("qwen3:0.6b", 0.8, False, False),
        ("qwen3-1.7b-FLM", 0.8, True, False),
        ("qwen3:8b", 0.8, True, True),
        ("qwen3-it:4b", 0.8, None, True),
        ("qwen3vl-it:4b", 0.8, None, True),
        ("qwen3.5-0.8b-FLM", 0.7, False, False),
        ("qwen3.6-moe:35b-a3b", 0.7, False, True),
        ("gemma4-it:e2b", 1, False, True),
        ("lfm2.5-tk:1.2b", 0.1, None, False),
        ("lfm2.5-it:1.2b", 0.3, None, False),
    ],
)
def test_a_tag_finds_its_family(name, temperature, thinks, takes_tools):
    for model in (Model(id=name), Model(id="my-assistant", fingerprint=name)):
        family = family_of(model)
        assert (family.temperature, family.thinks, family.takes_tools) == (temperature, thinks, takes_tools)
