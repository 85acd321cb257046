"""The commands that the reports give are really run, against servers that these tests started."""

import html
import json
import re
import shlex
import socketserver
import subprocess
import threading
from dataclasses import replace

import pytest
from junitparser import JUnitXml
from markdown_it import MarkdownIt

from releasecheck.evidence.exchange import Request
from releasecheck.report import curl, markdown
from tests.command import environment, releasecheck
from tests.programs import find_program
from tests.report import hostile, records
from tests.scripted import good_reply, response, scripted


def from_markdown(text):
    fences = (token.content for token in MarkdownIt().parse(text) if token.info == "sh")
    return [script for script in fences if "curl " in script][-1]


def from_junit(text):
    (case,) = (
        case for suite in JUnitXml.fromstring(text.encode()) for case in suite if case.name == "chat-followup"
    )
    return case.result[0].text[case.result[0].text.index("\n# ") :]


def from_html(text):
    return html.unescape(re.findall('<pre class="command curl"[^>]*>(.*?)</pre>', text, re.DOTALL)[-1])


def run_script(script, folder, shell=("sh",)):
    find_program("curl")
    command = [find_program(shell[0]), *shell[1:]]
    env = environment(LEMONADE_API_KEY=hostile.KEY)
    done = subprocess.run(
        command, input=script.encode(), cwd=folder, env=env, capture_output=True, timeout=120
    )
    assert not list(folder.iterdir()), "outside text was run as a command"
    return done


@pytest.mark.parametrize(
    ("name", "extract", "shell"),
    [
        ("markdown", from_markdown, ["sh"]),
        ("junit", from_junit, ["bash"]),
        ("html", from_html, ["busybox", "sh"]),
    ],
)
def test_curl_sends_what_the_gate_sent(hostile_run, hostile_server, tmp_path, name, extract, shell):
    hostile_server.seen.clear()
    done = run_script(extract(getattr(hostile_run, name)), tmp_path, shell)
    assert (done.returncode, done.stderr) == (1, b"")
    assert done.stdout.startswith(b"FAIL: request ") and b"\x1b" not in done.stdout and len(done.stdout) < 400
    *followup, _after_the_first_failure, _closing_pulse = hostile_run.chats[-5:]
    assert [fields for _, fields, _ in hostile_server.seen] == followup
    assert hostile.MARKUP in followup[-1]["messages"][1]["content"]
    assert {headers["authorization"] for *_, headers in hostile_server.seen} == {f"Bearer {hostile.KEY}"}


class KeepsBytes(socketserver.StreamRequestHandler):
    def handle(self):
        head = b"".join(iter(self.rfile.readline, b"\r\n"))
        self.server.body = self.rfile.read(int(re.search(rb"Content-Length: (\d+)", head)[1]))
        self.wfile.write(response(b"{}"))


@pytest.mark.parametrize(
    "body",
    [hostile.MARKUP + hostile.UNSEEN + "é\n\n", "@file", "-n 100%", "", json.dumps("word " * 40_000)],
    ids=["any text", "an at sign", "an option", "empty", "too long for an argument"],
)
def test_a_body_arrives_byte_for_byte(tmp_path, body):
    with socketserver.TCPServer(("127.0.0.1", 0), KeepsBytes) as server:
        server.timeout = 60
        thread = threading.Thread(target=server.handle_request)
        thread.start()
        url = f"http://127.0.0.1:{server.server_address[1]}/a b'[1-2]$(touch planted)"
        command = curl.command(Request(label="x", url=url, body=body, timeout_s=60))
        run_script(command, tmp_path)
        thread.join()
    assert command.isascii() and command.isprintable()
    assert server.body == body.encode()


def test_requests_that_overlapped_overlap_again(hostile_run, hostile_server, tmp_path_factory):
    both = threading.Barrier(2, timeout=60)

    def chat(fields):
        if len(fields["messages"]) > 1:
            both.wait()
        return good_reply(fields)

    def change(exchange):
        return replace(exchange, duration_s=1000) if exchange.label == "arm B" else exchange

    with scripted(chat) as server:
        found = records.read(hostile_run.record, (hostile_server.url, server.url))
        path = records.write(
            tmp_path_factory.mktemp("overlap") / "record", records.with_exchanges(found, change)
        )
        done = run_script(from_markdown(records.rendered(path, markdown)), tmp_path_factory.mktemp("empty"))
    assert (done.returncode, len(server.seen), both.broken) == (0, 3 * 4, False)


def test_a_request_that_hung_the_board_is_repeated_after_those_before_it(hung_record):
    script = from_markdown(records.rendered(hung_record, markdown))
    assert re.findall(r"# request \d+, (.*)", script) == [
        "turn 1",
        "follow-up alone",
        "follow-up with history: FAILED",
    ]
    assert script.count("\ncurl ") == 3


def test_the_printed_command_fails_the_same_row_with_the_same_requests(hostile_run, hostile_server):
    command = re.findall("repeat: (.*)", hostile_run.ran.out)[-1]
    program, *words = shlex.split(command)
    assert program == "releasecheck" and hostile_server.url in words
    hostile_server.seen.clear()
    assert releasecheck(*words, env={"LEMONADE_API_KEY": hostile.KEY}).failed == ["chat-followup"]
    chats = [fields for _, fields, _ in hostile_server.seen if "messages" in fields]
    assert chats[-5:] == hostile_run.chats[-5:]
