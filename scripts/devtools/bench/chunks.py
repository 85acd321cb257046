"""CPU for one streamed chunk, against the openai SDK. Ours includes parsing, the text checks and the record."""

import asyncio
import json
import multiprocessing
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from statistics import median
from typing import Any

from releasecheck.board.http import Http
from releasecheck.board.recorder import Recorder
from releasecheck.checks.findings import examine
from releasecheck.evidence.entries import RunStarted
from releasecheck.evidence.exchange import Request
from releasecheck.evidence.options import Options
from releasecheck.kernel.timeline import Timeline
from releasecheck.record.file import RecordFile
from releasecheck.record.journal import Journal

from .measure import Bench, Figure

TOKENS = 512
MESSAGES: Any = [{"role": "user", "content": "Write a long story about a lighthouse."}]
# Sampled, since a greedy 135M model only repeats itself.
SAMPLING = {"max_tokens": TOKENS, "temperature": 0.7, "seed": 1, "ignore_eos": True}


def figures(bench: Bench) -> Iterator[Figure]:
    with (
        closing(RecordFile(str(bench.folder / "chunks"))) as file,
        closing(Journal(file=file)) as journal,
        asyncio.Runner() as runner,
    ):
        journal.add(RunStarted(tool_version="", at=datetime.now(UTC), options=Options()))
        recorder = Recorder(Http(None), journal.add)

        async def ours(url: str) -> int:
            body = json.dumps({"model": "any", "messages": MESSAGES, "stream": True} | SAMPLING)
            exchange = await recorder.exchange(
                Request(label="", url=f"{url}/v1/chat/completions", body=body, timeout_s=600)
            )
            examine([exchange], None, Timeline())
            return len(exchange.reply.pieces)

        real = bench.llama().url
        yield compare(
            "CPU per chunk against the SDK, paced by llama.cpp", lambda: runner.run(ours(real)), real, 3
        )
        with all_at_once(journal.record.exchanges[-1].body) as url:
            yield compare("The same, with that stream in one burst", lambda: runner.run(ours(url)), url, 41)


def compare(measure: str, ours: Callable[[], int], url: str, rounds: int) -> Figure:
    import openai

    def theirs() -> int:
        stream = client.chat.completions.create(
            model="any", messages=MESSAGES, stream=True, extra_body=SAMPLING
        )
        return sum(bool(chunk.choices and chunk.choices[0].delta.content) for chunk in stream)

    direct = openai.DefaultHttpxClient(trust_env=False)
    with openai.OpenAI(base_url=f"{url}/v1", api_key="none", http_client=direct) as client:
        pairs = [(each_us(ours), each_us(theirs)) for _ in range(rounds + 1)][1:]
    mine, sdk = map(median, zip(*pairs, strict=True))
    return Figure(measure, f"{mine:.0f} µs against {sdk:.0f} µs", mine / sdk, 0.5)


def each_us(stream: Callable[[], int]) -> float:
    began = time.process_time()
    chunks = stream()
    return (time.process_time() - began) / chunks * 1e6


@contextmanager
def all_at_once(body: bytes) -> Iterator[str]:
    """Serves one stream, an HTTP chunk for each event, from a process whose CPU time is not ours."""
    events = b"".join(b"%x\r\n%s\n\n\r\n" % (len(event) + 2, event) for event in body.split(b"\n\n") if event)
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"

    def serve() -> None:
        while True:
            with listener.accept()[0] as client:
                client.sendall(head + events + b"0\r\n\r\n")
                while client.recv(65536):
                    pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = multiprocessing.get_context("fork").Process(target=serve)
        server.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.kill()
            server.join()
