"""A record's failure as a folder that can be posted."""

import json
from functools import partial
from pathlib import Path
from unittest import mock

import pytest
from markdown_it import MarkdownIt

from releasecheck.engine.surroundings import Site
from releasecheck.record.reading import open_record
from tests.in_process import releasecheck
from tests.report import hostile
from tests.scripted import STREAM_END, STREAM_HEAD, chunk, event, good_reply, response, scripted

OLD_RECORDS = Path(__file__).parents[1] / "promises/release_1_0/records"
SECRETS = ("wren-07", "corp.example", "quillon", "hunter2hunter2", "hf_abcdefghij0123456789", "192.168.7.31")
LOGGED = (
    "Dec  1 10:00:00 wren-07 server[7]: error in /home/quillon/x, on WREN-07.lab.corp.example, for 192.168.7.31\n"
    "started with --api-key hunter2hunter2 HF_TOKEN=hf_abcdefghij0123456789\n"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def gate(server, *options, host="wren-07"):
    files = {"proc/sys/kernel/hostname": host, "etc/os-release": "PRETTY_NAME='Ubuntu 25.10'"}
    for name, text in files.items():
        Path("root", name).parent.mkdir(parents=True, exist_ok=True)
        Path("root", name).write_text(text)
    with mock.patch("releasecheck.engine.surroundings.Site", partial(Site, root=Path("root"))):
        ran = releasecheck(*server.options, "--row", "chat-followup", "--record", "run", *options)
    assert ran.code == 1, ran


def report(*options, record="run"):
    ran = releasecheck("bugreport", record, "--out", "out", *options)
    assert ran.code == 0, ran
    original, attached = releasecheck("judge", record), releasecheck("judge", "out/record.jsonl")
    assert (attached.code, list(attached.statuses.values())) == (
        original.code,
        list(original.statuses.values()),
    )
    return Path("out/ISSUE.md").read_text()


def all_text():
    """Of every file, and of the replies, which a record holds encoded and in pieces."""
    texts = [path.read_text() for path in Path("out").iterdir()]
    with open_record("out/record.jsonl") as saved:
        texts += (each.body.decode() + each.reply.content for each in saved.journal.record.exchanges)
    return "\n".join(texts).lower()


def leaky(fields):
    if len(fields["messages"]) > 1:
        with Path("server.log").open("a") as log:
            log.write(LOGGED)
        return response(rb'{"error": {"message": "no \/home\/quillon\/m on\nwren-07"}}', 500)
    if not fields.get("stream"):
        return good_reply(fields)
    pieces = b"".join(map(event, ("Paris, says qui", "llon of wr", "en-07.")))
    return STREAM_HEAD + chunk(pieces + event(finish="stop") + b"data: [DONE]\n\n") + STREAM_END


def test_it_holds_the_failure_and_no_name_or_key():
    models = response({"data": [{"id": "/home/quillon/tiny.gguf", "owned_by": "llamacpp"}]})
    with scripted(leaky, **{"/v1/models": models}) as server:
        Path("server.log").touch()
        gate(server, "--server-log", "server.log")
    issue = report()
    assert [secret for secret in SECRETS if secret in all_text()] == []
    for words in (
        "Ubuntu 25.10",
        "/home/*******/tiny.gguf",
        "HTTP 500",
        "server[7]: error in",
        "**Expected:**",
    ):
        assert words in issue
    assert "error in /home/*******/x" in Path("out/server.log").read_text()
    assert (
        json.loads(Path("out/reply.txt").read_text())["error"]["message"] == "no /home/*******/m on\n*******"
    )
    with scripted(leaky) as server:
        assert releasecheck("replay", "out/scenario.json", *server.options).code == 1

    Path("out/ISSUE.md").write_text("my own words")
    again = releasecheck("bugreport", "run", "--out", "out")
    assert (again.code, Path("out/ISSUE.md").read_text()) == (2, "my own words"), again


@pytest.mark.parametrize("host", ["ubuntu", "content", "complete", "delta"])
def test_a_host_named_by_an_ordinary_word_spoils_nothing(host):
    with scripted(hostile.chat) as server:
        gate(server, host=host)
    assert "Ubuntu 25.10" in report()
    with open_record("out/record.jsonl") as saved:
        assert set(saved.journal.record.machine.hostname) == {"*"}


def test_outside_text_stays_text_and_a_shrunk_scenario_is_the_reproduction():
    with scripted(hostile.chat, **hostile.ROUTES) as server:
        gate(server)
    messages = [{"role": "user", "content": f"see /home/quillon {hostile.MARKUP}"}]
    Path("small.json").write_text(json.dumps({"requests": [{"body": {"messages": messages}}], "repeat": 4}))
    issue = report("--scenario", "small.json")
    assert "The smallest reproduction is 1 request, sent up to 4 times" in issue
    assert f"--url {server.url}/v1/chat/completions" in issue
    assert "quillon" not in all_text()
    assert issue.replace("\n", "").isprintable()
    tokens = MarkdownIt("commonmark").enable("table").parse(issue)
    parts = [*tokens, *(child for token in tokens for child in token.children or ())]
    assert not {"html_block", "html_inline", "link_open", "image"} & {part.type for part in parts}
    assert not [
        part for part in parts if part.type == "text" and ("@some" in part.content or "tiny" in part.content)
    ]
    assert sum(part.type == "heading_open" for part in parts) == 8


@pytest.mark.parametrize("name", ["npu-unbound", "killed"])
def test_a_record_of_1_0_says_what_it_lacks(name):
    issue = report(record=OLD_RECORDS / f"{name}.jsonl.gz")
    assert "| Distribution | not recorded |" in issue
    assert "--server-log PATH" in issue


def test_a_pass_or_a_row_that_passed_is_no_bug():
    for record, options, says in (
        ("no-npu", (), "no row of that run failed"),
        ("killed", ("--row", "npu"), "did not fail"),
    ):
        ran = releasecheck("bugreport", OLD_RECORDS / f"{record}.jsonl.gz", "--out", "out", *options)
        assert (ran.code, says in ran.err, Path("out").exists()) == (2, True, False), ran


def test_a_waived_fault_is_reported_by_its_cause():
    issue = report(record=OLD_RECORDS / "waived.jsonl.gz")
    assert issue.startswith("# `The NPU timed out") and "waive" not in issue
