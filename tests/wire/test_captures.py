"""Replies captured from a real Lemonade, where that collection lies beside the checkout."""

import csv
from pathlib import Path

import pytest

from releasecheck.backends import catalogue, dialect_named
from releasecheck.checks.findings import examine
from releasecheck.checks.replies import response_problem
from releasecheck.evidence.exchange import Exchange, Request
from releasecheck.kernel.timeline import Timeline
from tests.board.test_transport import fetch
from tests.scripted import scripted

CAPTURES = Path(__file__).parents[3] / "shared/data/lemonade-captures"
FAILS_UNDER_200 = {
    "chat-stream-utf8-cut": "neither content nor reasoning",
    "malformed-no-messages-stream": "'messages' is required",
    "context-overflow-stream": "exceeds the available context",
    "kill-mid-stream": "backend_watchdog_reset",
    "kill-mid-stream-sigterm": "backend_watchdog_reset",
    "scripted-clean-end-no-done": "no finish_reason, though [DONE] came",
    "scripted-empty-stream": "0 chunks",
    "scripted-error-in-200-stream": "an error under HTTP 200",
    "scripted-max-length-stream": "Max length reached",
    "scripted-stall": "cut after 1 chunk",
    "scripted-dies-twice-stream": "backend_watchdog_reset",
    "frozen-mid-stream": "backend_watchdog_reset",
    "v10.7-context-overflow-stream": "exceeds the available context",
    "v10.7-kill-mid-stream": "no finish_reason",
    "v10.7-kill-before-stream": "streaming_error",
    "v10.7-scripted-error-in-200-stream": "an error under HTTP 200",
}
TEXTS = {
    "chat": "The capital of France is Paris.",
    "chat-stream": "The capital of France is Paris.",
    "chat-stream-utf8": "café 日本語 😀",
    "scripted-pause-inside-event": "Hello café",
}


def replay(name, body="", kind="call"):
    with scripted((CAPTURES / f"{name}.http").read_bytes()) as server:
        got = fetch(server.url)
    request = Request(label=name, kind=kind, body=body.replace('<"word " x 3000>', "word"), number=1)
    return Exchange(request=request, status=got.status, body=bytes(got.body), ending=got.ending)


if CAPTURES.is_dir():
    with (CAPTURES / "index.tsv").open(newline="") as index:
        ROWS = list(csv.DictReader(index, delimiter="\t", quoting=csv.QUOTE_NONE))

    @pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
    def test_a_capture_is_read_rightly(row):
        name, is_chat = row["file"].removesuffix(".http"), row["path"].endswith("chat/completions")
        exchange = replay(name, row["request_body"], "chat" if is_chat else "call")
        found = examine([exchange], None, Timeline()).problems.get(1)
        problem = (found and found.message) if is_chat else response_problem(exchange)
        if row["status"] != "200":
            assert f"HTTP {row['status']}" in problem
        elif name in FAILS_UNDER_200:
            assert FAILS_UNDER_200[name] in problem
        else:
            assert problem is None
        assert exchange.reply.content == TEXTS.get(name, exchange.reply.content)

    def test_usage_calls_and_logprobs():
        streamed = '{"stream": true}'
        assert replay("long-turn-stream", streamed).reply.usage.completion_tokens == 512
        assert replay("chat-stream-logprobs", streamed).reply.tokens[0].raw == b"The"
        for reply in (replay("chat-tools-call").reply, replay("chat-stream-tools-call", streamed).reply):
            assert [(call.name, "city" in call.arguments) for call in reply.tool_calls] == [
                ("get_weather", True)
            ]

    def test_health_and_model_lists():
        name = "smollm2-135m-q8"
        before, at_once, later = (
            dialect_named("lemonade").read_health(replay(f"kill-mid-stream-health-{when}").json, name)
            for when in ("before", "at-once", "later")
        )
        assert (before.alive, at_once.alive, later.alive) == (True, False, True)
        assert before.pid != later.pid
        for listing in ("models", "v10.7-models"):
            (record,) = catalogue.listed_records(replay(listing).json)
            model = dialect_named("lemonade").read_model(record)
            assert (model.id, model.chat, model.on_npu, model.backend) == (name, True, False, "llama.cpp")
        everything = catalogue.listed_records(replay("models-show-all").json)
        for record in everything:
            model = dialect_named("lemonade").read_model(record)
            assert model.chat == ("chat" in record["labels"] and record["recipe"] == "llamacpp"), record["id"]
