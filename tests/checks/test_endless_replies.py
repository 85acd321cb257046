"""A reply that never ends is no SKIP and no refusal, in any row. Pings do not make one end, or begin."""

import asyncio
import time
from dataclasses import replace

import pytest

from releasecheck import run_gate
from releasecheck.api import Status, made, server_error, skipped
from releasecheck.board.http import Http
from releasecheck.engine.registry import load_rows
from releasecheck.judge.decide import decide
from releasecheck.wire import read_reply
from tests.scripted import STREAM_END, STREAM_HEAD, chunk, event, good_reply, response, scripted

ROWS = load_rows()
ENDINGS = ("timeout", "cut", "overflow")
PING = chunk(b'event: ping\ndata: {"type": "ping"}\n\n')


def with_ending(evidence, exchange, ending):
    exchanges = [replace(each, ending=ending) if each is exchange else each for each in evidence.exchanges]
    return replace(evidence, exchanges=exchanges)


@pytest.mark.parametrize("ending", ENDINGS)
def test_no_row_takes_an_endless_error_for_a_refusal(ending):
    tried = set()
    for row in ROWS.values():
        for case in row.cases():
            if row.scope == "run":
                continue
            for exchange in filter(server_error, case.evidence.exchanges):
                verdict = decide(row, with_ending(case.evidence, exchange, ending))
                assert verdict.status is Status.FAIL, (row.name, case.name, verdict)
                tried.add(row.name)
    assert tried >= {"chat-limits", "chat-structured", "chat-tokenizer", "chat-tools", "lemonade", "models"}


@pytest.mark.parametrize(
    ("error", "status", "if_it_ends"), [("too long", 200, Status.SKIP), ("pinned", 409, Status.UNKNOWN)]
)
def test_the_set_up_excuses_only_an_error_that_ends(error, status, if_it_ends):
    exchange = made.chat("x", error=error, status=status, messages=["word " * 5000])
    assert decide(ROWS["chat"], made.evidence(exchange)).status is if_it_ends
    for ending in ENDINGS:
        assert decide(ROWS["chat"], made.evidence(replace(exchange, ending=ending))).status is Status.FAIL


def test_a_site_row_cannot_skip_on_a_request_that_hangs():
    row = replace(ROWS["chat"], verdict=lambda _: skipped("the server has no such route"))
    assert decide(row, made.evidence(made.call("ask", {"error": "no"}, status=404))).status is Status.SKIP
    hung = decide(row, made.evidence(made.call("ask", b"", status=None, ending="timeout")))
    assert (hung.status, hung.message) == (Status.FAIL, 'No reply came within 120 s on the request "ask".')
    assert hung.details == ("ask: timeout after 120 s: no HTTP reply",)


def pinging():
    while True:
        yield PING
        time.sleep(0.05)


@pytest.mark.parametrize(("last_words", "status"), [("end", "PASS"), ("close", "FAIL"), ("hang", "FAIL")])
def test_an_over_long_prompt_is_refused_by_a_stream_that_ends(last_words, status):
    def chat(fields):
        if not fields.get("messages") or fields["model"] != "tiny":
            yield response({"error": "bad request"}, 400)
        elif len(str(fields["messages"])) < 5000:
            yield good_reply(fields, "Paris")
        elif not fields["stream"]:
            yield response({"error": "the prompt is too long"}, 400)
        else:
            yield STREAM_HEAD + PING + chunk(b'data: {"error": "the prompt is too long"}\n\n')
            yield from {"end": [STREAM_END], "close": [], "hang": pinging()}[last_words]

    timeout_s = 3 if last_words == "hang" else 60
    with scripted(chat, **{"/props": response({"default_generation_settings": {"n_ctx": 2048}})}) as server:
        ran = run_gate(
            url=server.url, row=["chat-limits"], hardware="skip", kernel_log="none", timeout=timeout_s
        )
    (limits,) = (result for result in ran.results if result.name == "chat-limits")
    assert limits.status == status, limits
    assert "over-long prompt" in limits.message


def test_pings_do_not_count_towards_a_hang_up():
    async def hang_up(url):
        return await Http(None).send("POST", f"{url}/v1/chat/completions", timeout_s=60, hang_up_after=2)

    with scripted(STREAM_HEAD + (PING * 3 + chunk(event("a"))) * 4 + STREAM_END) as server:
        left = asyncio.run(hang_up(server.url))
    assert (left.ending, read_reply(bytes(left.body), streamed=True).content) == ("abandoned", "aa")
