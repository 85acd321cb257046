"""The HTTP client against real sockets."""

import asyncio
import socket
import ssl
import subprocess
import threading
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from releasecheck.board.http import Http
from tests.programs import find_program
from tests.scripted import STREAM_END, STREAM_HEAD, chunk, event, scripted

BODY = event("café").replace(b"\\u00e9", "é".encode()) + event(finish="stop")
WIRE = STREAM_HEAD + chunk(BODY[:40]) + chunk(BODY[40:]) + STREAM_END


def fetch(url, timeout_s=30, **options):
    async def send():
        http = Http(None)
        try:
            return await http.send("POST", f"{url}/v1/chat/completions", "{}", timeout_s=timeout_s, **options)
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


@pytest.mark.parametrize(
    ("framed", "ending", "body"),
    [
        (b"A\r\n0123\r\n6\r\n9\r\n1\r\nx\r\n0\r\n\r\n", "complete", b"0123\r\n6\r\n9x"),
        (b"1\r\na\r\n01;name=value\r\nb\r\n1\r\nc\r\n0\r\nTrailer: 1\r\n\r\n", "complete", b"abc"),
        (b"0\r\n\r\n1\r\na\r\n", "complete", b""),
        (b"1\r\nab\r\n0\r\n\r\n", "cut", b"a"),
        (b"1\r\na110\r\n\r\n", "cut", b"a"),
        (b"1\r\na\r\n-1\r\nb\r\n0\r\n\r\n", "cut", b"a"),
        (b"1\r\na\r\n0\r\nno trailer\r\n\r\n", "cut", b"a"),
        (b"1\r\na\r\n0\r\n", "cut", b"a"),
        (b"ffffffff\r\nab", "cut", b"ab"),
        (b"data: {}\r\n", "cut", b""),
    ],
)
@pytest.mark.parametrize("hang_up_after", [None, 99], ids=["in bulk", "by httpcore alone"])
def test_odd_and_broken_chunks(framed, ending, body, hang_up_after):
    with scripted(b"HTTP/1.1 100 Continue\r\n\r\n" + STREAM_HEAD + framed) as server:
        response = fetch(server.url, hang_up_after=hang_up_after)
    assert (response.ending, bytes(response.body)) == (ending, body)


def test_reads_that_are_held_back_keep_their_own_times():
    def slowly(_):
        yield STREAM_HEAD
        for _ in range(4):
            time.sleep(0.05)
            yield chunk(event("word"))
        yield STREAM_END

    with scripted(slowly) as server:
        arrivals = fetch(server.url).arrivals
    assert len(arrivals) > 1
    assert arrivals[0][1] >= 0.05


def test_what_came_before_a_timeout_is_kept():
    release = threading.Event()

    def then_silence(_):
        yield STREAM_HEAD
        time.sleep(0.2)
        yield chunk(event("word"))
        release.wait(30)

    with scripted(then_silence) as server:
        response = fetch(server.url, timeout_s=1.15)
        release.set()
    assert (response.ending, bytes(response.body)) == ("timeout", event("word"))


def test_a_refused_name_with_several_addresses_says_why():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        response = fetch(f"http://localhost:{unused.getsockname()[1]}")
    assert (response.ending, "Errno" in response.detail) == ("unreachable", False)


def test_https_needs_a_trusted_certificate(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    command = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    names = ("subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate)
    subprocess.run([find_program("openssl"), *command.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with scripted(WIRE, tls=tls) as server:
        url = server.url.replace("http:", "https:")
        refused = fetch(url)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        trusted = fetch(url)
    assert (refused.ending, "certificate" in refused.detail) == ("unreachable", True)
    assert (trusted.ending, bytes(trusted.body)) == ("complete", BODY)
