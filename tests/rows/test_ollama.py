"""chat-ollama on the simulated board. The planted faults are in tests/sim."""

import pytest

from releasecheck.record.reading import open_record
from releasecheck.sim import FAULTS, SimulatedBoard
from releasecheck.wire.ollama import read_reply
from tests.engine.simulated import gate
from tests.sim.stock import stock_board

ROW = "chat-npu-ollama"
ONLY_IT = ("--row", "chat-npu-ollam*", "--device", "npu")


@pytest.mark.parametrize(
    ("dialect", "tag"),
    [
        ("lemonade", "llama3.2:1b"),
        ("fastflowlm", "deepseek-r1:8b"),
        *(
            pytest.param(dialect, tag, marks=pytest.mark.slow)
            for dialect in ("lemonade", "fastflowlm")
            for tag in ("qwen3:8b", "qwen3.5:4b", "nanbeige4.1:3b", "gpt-oss:20b")
        ),
    ],
)
def test_a_healthy_server_passes_within_60_tokens_besides_its_thoughts(dialect, tag):
    with stock_board(dialect, tag) as board:
        board.state.has_ollama_routes = True
        ran = gate(board, *ONLY_IT, "--row", "chat-npu")
        assert (ran.code, ran.statuses[ROW]) == (0, "PASS"), ran
        with open_record(str(board.root / "run.jsonl")) as saved:
            sent = [e.request for e in saved.journal.record.exchanges if e.request.row == ROW]
    bodies, room = [request.fields for request in sent], sent[0].room
    assert len(bodies) == 5
    assert sum(body.get("max_tokens") or body["options"]["num_predict"] for body in bodies) <= 60 + 5 * room
    assert bool(room) == tag.startswith(("deepseek", "nanbeige", "gpt-oss"))


def test_a_server_without_the_routes_gets_no_line_unless_the_row_is_named():
    with SimulatedBoard() as board:
        assert gate(board, *ONLY_IT, "--row", "chat-npu").statuses == {"chat-npu": "PASS"}
        assert "/api/chat" not in dict(board.state.requests)
    with SimulatedBoard() as board:
        assert gate(board, "--row", ROW).statuses == {ROW: "SKIP"}


def test_an_empty_stream_fails_on_a_model_that_only_thinks_too():
    with stock_board("fastflowlm", "deepseek-r1:8b") as board:
        FAULTS["ollama-stream-empty"].act(board.state)
        ran = gate(board, *ONLY_IT)
    assert "ends with no text" in ran.messages[ROW], ran
    assert "issues/436" in ran.out


def test_lemonades_two_last_lines_are_one_end():
    lines = b'{"message":{"content":"Hi"},"done":false}\n{"done":true,"done_reason":"length"}\n'
    reply = read_reply(lines + b'{"done":true,"done_reason":"stop","eval_count":12}\n', streamed=True)
    assert (reply.content, reply.finish_reason, reply.generated_tokens, reply.flaws) == (
        "Hi",
        "length",
        12,
        (),
    )


@pytest.mark.parametrize("body", [b"data: {}\n", b"\xff\n", b"[1]", b'{"message":'])
def test_what_is_no_json_line_is_a_flaw(body):
    assert read_reply(body, streamed=True).flaws
