"""The HTTP client against real sockets."""

import asyncio
import time

from hypothesis import given, settings
from hypothesis import strategies as st

from releasecheck.board.http import Http
from tests.scripted import STREAM_END, STREAM_HEAD, chunk, event, scripted

BODY = event("café").replace(b"\\u00e9", "é".encode()) + event(finish="stop")
WIRE = STREAM_HEAD + chunk(BODY[:40]) + chunk(BODY[40:]) + STREAM_END


def fetch(url, **options):
    async def send():
        http = Http(None)
        try:
            return await http.send("POST", f"{url}/v1/chat/completions", "{}", timeout_s=30, **options)
        finally:
            await http.close()

    return asyncio.run(send())


@settings(max_examples=15)
@given(st.sets(st.integers(1, len(WIRE) - 1), max_size=6))
def test_a_reply_may_be_split_anywhere(cuts):
    def in_parts(_):
        for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), len(WIRE)], strict=True):
            yield WIRE[start:end]
            time.sleep(0.002)

    with scripted(in_parts) as server:
        response = fetch(server.url)
    assert (response.ending, bytes(response.body), response.arrivals[-1][0]) == ("complete", BODY, len(BODY))
    assert response.arrivals == sorted(response.arrivals)


@settings(max_examples=15)
@given(st.integers(0, len(WIRE) - 3))
def test_a_reply_cut_anywhere_is_not_complete(cut):
    with scripted(WIRE[:cut]) as server:
        response = fetch(server.url)
    assert response.ending == "cut"
    assert BODY.startswith(response.body)
