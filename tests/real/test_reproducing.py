"""`replay` and `shrink` on real llama.cpp, behind a proxy that plants a fault."""

import json
import socket
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from tests.command import releasecheck
from tests.scripted import STREAM_END, STREAM_HEAD, chunk, scripted

pytestmark = pytest.mark.slow


class Proxy:
    """A chat with a history gets an empty stream, if the request before it said "remember"."""

    def __init__(self, url):
        self.address, self.is_broken, self.previous = urlsplit(url), True, ""

    def chat(self, fields):
        previous, self.previous = self.previous, fields["messages"][-1]["content"]
        if self.is_broken and len(fields["messages"]) > 1 and "remember" in previous:
            return STREAM_HEAD + chunk(b"data: [DONE]\n\n") + STREAM_END
        return self.forward("POST /v1/chat/completions", json.dumps(fields).encode())

    def forward(self, line, body=b""):
        head = f"{line} HTTP/1.1\r\nHost: x\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
        with closing(socket.create_connection((self.address.hostname, self.address.port))) as upstream:
            upstream.sendall(head.encode() + body)
            yield from iter(lambda: upstream.recv(65536), b"")


def test_a_planted_fault_is_replayed_and_shrunk_to_its_trigger(llama_server, tmp_path):
    proxy, record, small = Proxy(llama_server.url), tmp_path / "run.jsonl", tmp_path / "small.json"
    routes = {path: lambda _, path=path: proxy.forward(f"GET {path}") for path in ("/v1/models", "/props")}
    with scripted(proxy.chat, **routes) as server:

        def run(*arguments):
            ran = releasecheck(*arguments, *server.options, "--timeout", 900, timeout_s=3000)
            print(ran)
            return ran.code

        assert run("run", "--row", "chat-state", "--seed", 1, "--record", record) == 1
        assert (run("replay", record), run("shrink", record, "--out", small), run("replay", small)) == (
            1,
            0,
            1,
        )
        proxy.is_broken = False
        assert (run("replay", small), run("replay", record)) == (0, 0)
    trigger, follower = (each["body"]["messages"] for each in json.loads(small.read_text())["requests"])
    assert [message["content"] for message in trigger] == ["remember"]
    assert [len(message["content"].split()) for message in follower] == [1, 1, 1]
