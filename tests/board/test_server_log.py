"""Reading a server's log: what counts, what is kept, and each way in which it can fail."""

import asyncio
import socket

import pytest

from releasecheck.backends.lemonade_log import meaning_of
from releasecheck.board.server_log import log_stream
from releasecheck.board.server_log.log_stream import LogStream
from releasecheck.board.server_log.watch import ServerLogWatch
from releasecheck.sim import SimulatedBoard
from releasecheck.sim.server_log import Log
from tests.scripted import response, scripted

CRASH = "flm backend marked unavailable: it exited"


def url_of(server):
    return f"{server.url.replace('http', 'ws')}/logs/stream"


def readings(urls, *steps, key=None):
    """Begins to watch, and reads once after each step."""

    async def watching():
        watch, taken = ServerLogWatch(LogStream(urls, key), meaning_of), []
        await watch.begin()
        for step in steps:
            step()
            taken.append(await watch.take())
        return taken

    return asyncio.run(watching())


def said(reading):
    return [line.partition(") ")[2] for line in reading.lines if "(WebSocket)" not in line]


@pytest.fixture
def board():
    with SimulatedBoard() as board:
        board.say = lambda *lines: [board.state.log.write("Error", "Router", line) for line in lines]
        yield board


def test_each_line_of_the_run_comes_once_and_no_earlier_one(board):
    board.say(CRASH)
    taken = readings(
        [url_of(board)], lambda: board.say("one", "two"), lambda: None, lambda: board.say("three")
    )
    assert [(said(each), each.unread) for each in taken] == [
        (["one", "two"], None),
        ([], None),
        (["three"], None),
    ]


def test_a_flood_is_cut_down_and_hides_no_crash(board):
    flood = ["Evicting model: other"] * 2000
    [taken] = readings([url_of(board)], lambda: board.say(*flood, "last words", CRASH, *["x" * 900] * 2000))
    assert said(taken)[said(taken).index(CRASH) - 1] == "last words"
    assert sum(map(len, taken.lines)) < 8000
    assert len(taken.lines) + taken.left_out == 4003


def test_lines_that_the_server_dropped_are_owned_up_to(board):
    [taken] = readings([url_of(board)], lambda: board.say(*["noise"] * 5100, CRASH))
    assert taken.unread == "102 lines were dropped before they could be read"
    assert CRASH in said(taken)


@pytest.mark.parametrize("earlier_lines", [0, 50])
def test_a_server_that_starts_again_is_read_from_its_first_line(board, earlier_lines):
    def restart():
        board.state.log = Log()
        board.say(CRASH)

    board.say(*["old"] * earlier_lines)
    first, second = readings([url_of(board)], restart, lambda: board.say("new"))
    assert (said(first), said(second), second.unread) == ([CRASH], ["new"], None)
    assert "started again" in first.unread


def test_a_reading_that_fails_is_made_up_for_by_the_next(board):
    def serve(is_served):
        board.state.log.is_served = is_served

    failed, later = readings([url_of(board)], lambda: (board.say(CRASH), serve(False)), lambda: serve(True))
    assert failed.unread.endswith("HTTP 404")
    assert CRASH in said(later)


def test_a_log_that_opens_late_is_not_read_as_its_old_lines_would_count(board):
    board.say(CRASH)
    board.state.log.is_served = False
    [taken] = readings([url_of(board)], lambda: setattr(board.state.log, "is_served", True))
    assert (taken.lines, bool(taken.unread)) == ((), True)


def test_the_second_address_is_used_where_the_first_has_no_log(board):
    with scripted() as old:
        [taken] = readings([url_of(old), url_of(board)], lambda: board.say(CRASH))
    assert (said(taken), taken.unread, len(old.seen)) == ([CRASH], None, 1)


@pytest.mark.parametrize(("key", "unread"), [("right-key", False), ("wrong-key", True), (None, True)])
def test_the_key_goes_as_a_bearer_token(key, unread):
    with SimulatedBoard(key="right-key") as board:
        [taken] = readings([url_of(board)], lambda: None, key=key)
    assert (taken.unread or "").endswith("HTTP 401") is unread


@pytest.mark.parametrize(
    ("answer", "says"),
    [
        (response(b"<html>"), "HTTP 200"),
        (response(b"", 302, "Location: /elsewhere\r\n"), "HTTP 302"),
        (b"SSH-2.0-OpenSSH\r\n\r\n", "no WebSocket"),
        (b"HTTP/1.1 101 X\r\n\r\n", "no WebSocket"),
        (b"", "closed without an answer"),
    ],
)
def test_what_is_no_log_is_named(answer, says):
    with scripted(**{"/logs/stream": answer}) as server:
        [taken] = readings([url_of(server)], lambda: None)
    assert says in taken.unread
    assert [path for path, _, _ in server.seen] == ["/logs/stream"]


def test_a_closed_port_and_a_silent_one(monkeypatch):
    monkeypatch.setattr(log_stream, "_TIMEOUT_S", 0.05)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        urls = [f"ws://127.0.0.1:{ours.getsockname()[1]}/logs/stream"]
        [closed] = readings(urls, lambda: None)
        ours.listen()
        [silent] = readings(urls, lambda: None)
    assert closed.unread.endswith("Connection refused")
    assert "no answer" in silent.unread
