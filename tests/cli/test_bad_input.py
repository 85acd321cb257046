"""Whatever is at the URL, the gate gives a clear line and the right exit code."""

import itertools
import json
import os
import re
import signal
import socket
import threading
import time

import pytest

from releasecheck.sim import SimulatedBoard
from tests.command import finish, gate_options, releasecheck, start
from tests.scripted import STREAM_END, STREAM_HEAD, chunk, event, good_reply, response, scripted


@pytest.fixture
def closed_port():
    """Bound and not listening, so that nothing else can take it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def when_streamed(reply):
    return lambda fields: reply() if fields.get("stream") else good_reply(fields)


def endless(data, pause_s=0.0, head=STREAM_HEAD):
    yield head
    for _ in itertools.count():
        yield data
        time.sleep(pause_s)


def test_nothing_listens(closed_port):
    ran = releasecheck("--url", f"127.0.0.1:{closed_port}", "--ready-wait", 0.2, "--kernel-log", "none")
    assert (ran.code, ran.failed) == (1, ["lemonade"]), ran
    assert "Connection refused" in ran.messages["lemonade"]
    assert ran.statuses["chat"] == "UNKNOWN"
    assert "releasecheck demo" in ran.err
    assert "--self-test" in ran.err


def test_a_dead_server_fails_the_chosen_row_when_its_own_is_left_out(closed_port):
    ran = releasecheck("--url", f"127.0.0.1:{closed_port}", "--ready-wait", 0, "--row", "chat")
    assert (ran.code, ran.statuses) == (1, {"chat": "FAIL"}), ran


def test_a_server_that_is_still_loading_is_waited_for():
    listing = response({"data": [{"id": "tiny", "owned_by": "llamacpp"}]})
    answers = itertools.chain(
        [response({"error": {"message": "Loading model"}}, 503)] * 2, itertools.repeat(listing)
    )
    with scripted(**{"/v1/models": lambda _: next(answers)}) as server:
        ran = releasecheck(*server.options)
    assert ran.code == 0, ran
    assert "waiting up to 120 s" in ran.err


@pytest.mark.parametrize(
    ("answer", "says"),
    [
        (response(b"<!doctype html><title>Router</title>"), "a web page"),
        (response({"data": "none"}), "not a model list"),
        (b"SSH-2.0-OpenSSH_9.2\r\n", "no HTTP reply"),
    ],
)
def test_something_else_is_at_the_url(answer, says):
    with scripted(**{"*": answer, "/v1/models": answer}) as server:
        ran = releasecheck(*server.options, "--ready-wait", 0)
    assert (ran.code, ran.failed) == (1, ["lemonade"]), ran
    assert says in ran.messages["lemonade"]


def test_a_redirect_is_not_followed():
    with scripted() as elsewhere:
        moved = response(b"", 307, f"Location: {elsewhere.url}/v1/chat/completions\r\n")
        with scripted(moved) as server:
            ran = releasecheck(*server.options)
        assert elsewhere.seen == []
    assert ran.code == 1
    assert "not followed" in ran.messages["chat"]


def test_a_proxy_in_the_environment_is_ignored():
    with scripted() as proxy, scripted() as server:
        names = ("HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy")
        ran = releasecheck(
            *server.options, env=dict.fromkeys(names, proxy.url) | {"NO_PROXY": "", "no_proxy": ""}
        )
        assert (ran.code, proxy.seen) == (0, []), ran


@pytest.mark.parametrize(
    ("reply", "says"),
    [
        (
            lambda: (
                STREAM_HEAD
                + chunk(event("a").replace(b'"a"', b'"\xc3("') + event(finish="stop"))
                + STREAM_END
            ),
            "invalid UTF-8",
        ),
        (lambda: STREAM_HEAD + chunk(event("Once")), "the connection was cut after 1 chunk"),
        (lambda: endless(chunk(b"x" * 65536)), "limit of 4 MiB"),
        (lambda: endless(chunk(event("word ") * 500)), "limit of 4 MiB"),
        (lambda: endless(b"X-Header: more\r\n" * 500, head=b"HTTP/1.1 200 OK\r\n"), "no HTTP reply"),
    ],
    ids=["utf-8", "cut", "endless line", "endless stream", "endless headers"],
)
def test_a_broken_reply_fails(reply, says):
    with scripted(when_streamed(reply)) as server:
        ran = releasecheck(*server.options)
    assert (ran.code, ran.failed) == (1, ["chat-followup"]), ran
    assert says in ran.messages["chat-followup"]


def test_pings_do_not_extend_the_timeout():
    with scripted(lambda _: endless(chunk(b": ping\n\n"), 0.05)) as server:
        ran = releasecheck(*server.options, "--timeout", 0.4, "--row", "chat-followup")
    assert ran.code == 1
    assert "timeout after 0.4 s: 0 chunks (only keep-alive pings)" in ran.messages["chat-followup"]


def test_a_server_cannot_forge_a_line_or_an_escape(tmp_path):
    forged = "[bold red]x[/] \x1b[2J\x9b\u202e\r\nPASS  chat : fine\u2028\nRESULT: PASS (9 checks, no failures)\ud800"
    listing = response({"data": [{"id": forged, "owned_by": "llamacpp"}]})
    with scripted(response({"error": forged}, 500), **{"/v1/models": listing}) as server:
        ran = releasecheck(*server.options, "--log", tmp_path / "log", "--json", tmp_path / "json")
    assert ran.code == 1, ran
    for text in (ran.out, (tmp_path / "log").read_text()):
        assert "[bold red]x[/]" in text
        assert "RESULT: PASS" not in text
        assert "PASS  chat " not in text
        assert all(line.isprintable() for line in text.split("\n"))
    assert json.loads((tmp_path / "json").read_text())["result"] == "FAIL"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_is_unknown_and_still_reports(stop, tmp_path):
    streaming = threading.Event()

    def stall():
        streaming.set()
        return endless(chunk(b": ping\n\n"), 0.05)

    with scripted(when_streamed(stall)) as server:
        process = start(*server.options, "--json", tmp_path / "json")
        assert streaming.wait(120)
        process.send_signal(stop)
        ran = finish(process)
    assert (ran.code, ran.statuses["chat"], ran.statuses["chat-followup"]) == (3, "PASS", "UNKNOWN"), ran
    assert ran.out.endswith("RESULT: UNKNOWN (the run was interrupted)\n")
    assert json.loads((tmp_path / "json").read_text())["exit_code"] == 3


def test_ctrl_c_during_the_ready_wait(closed_port):
    process = start("--url", f"127.0.0.1:{closed_port}", "--kernel-log", "none")
    assert "waiting" in process.stderr.readline()
    process.send_signal(signal.SIGINT)
    assert finish(process).code == 3


def test_a_closed_pipe_changes_no_result(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with scripted() as server:
        ran = releasecheck(*server.options, "--json", tmp_path / "json", stdout=writer)
    os.close(writer)
    assert (ran.code, ran.err, json.loads((tmp_path / "json").read_text())["result"]) == (0, "", "PASS")


def test_an_ascii_locale_prints_any_reply():
    with scripted(lambda fields: good_reply(fields, "Paris, 巴黎")) as server:
        ran = releasecheck(*server.options, env={"PYTHONIOENCODING": "ascii"})
    assert ran.code == 0, ran
    assert "Paris, \\u5df4" in ran.out


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--row", "chat-folowup"], "Did you mean 'chat-followup'"),
        (["--skip", "nothing*"], "matches no row"),
        (["--url", "ftp://board"], "not of the form"),
        (["--url", "board:99999"], "port"),
        (["--url", "http://me:secret@board"], "LEMONADE_API_KEY"),
        (["--url", ""], "is empty"),
        (["--timeout", "0"], "--timeout takes more than 0"),
        (["--timeout", "nan"], "--timeout takes"),
        (["--settle", "-1"], "--settle takes"),
        (["--soak", "soon"], "--soak takes"),
        (["--profile", "thorough"], "quick"),
        (["--model", "a", "--all-models"], "not both"),
        (["--json", "no/such/folder/x"], "there is no folder"),
        (["--json", "."], "it is a folder"),
        (["--json", "same", "--log", "./same"], "would overwrite"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_usage_error_comes_before_the_first_request(options, says, tmp_path):
    with scripted() as server:
        ran = releasecheck(*server.options, *options, cwd=tmp_path)
        assert server.seen == []
    assert (ran.code, ran.out) == (2, ""), ran
    assert says in ran.err
    assert "secret" not in ran.err


def test_a_report_that_cannot_be_written_is_no_pass():
    with scripted() as server:
        ran = releasecheck(*server.options, "--json", "/dev/full")
    assert ran.code == 3
    assert re.search(r"RESULT: UNKNOWN \(--json: .*No space left", ran.out)


@pytest.mark.parametrize("dialect", ["lemonade", "llama.cpp"])
@pytest.mark.parametrize(
    ("needed", "given", "status", "says"),
    [
        ("right-key", "right-key\n", "PASS", "a request without it is refused"),
        ("right-key", "", "FAIL", "the API key is missing"),
        ("right-key", "wrong-key", "FAIL", "the API key was refused"),
        (None, "right-key", "FAIL", "without the API key is not refused"),
    ],
)
def test_the_api_key(dialect, needed, given, status, says):
    with SimulatedBoard(dialect, key=needed) as board:
        ran = releasecheck(*gate_options(board), "--row", "lemonade", env={"LEMONADE_API_KEY": given})
    assert ran.statuses == {"lemonade": status}, ran
    assert says in ran.messages["lemonade"]
    assert "-key" not in ran.out + ran.err
