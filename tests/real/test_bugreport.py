"""From a real server's failure, with its own log, to a bug report."""

import json

import pytest

from tests.command import releasecheck


@pytest.mark.slow
def test_a_wrong_answer_is_reported_with_the_servers_own_words(start_llama, tmp_path):
    server, record = start_llama(), tmp_path / "run.jsonl"
    body = {"messages": [{"role": "user", "content": "Hello."}], "max_tokens": 4}
    (tmp_path / "wrong.json").write_text(json.dumps({"body": body, "expect": "Ulaanbaatar"}))
    board = ("--url", server.url, "--hardware", "skip", "--kernel-log", "none", "--timeout", 600)
    options = (*board, "--scenario", tmp_path / "wrong.json", "--server-log", server.log, "--record", record)
    planned = releasecheck(*options, "--dry-run")
    assert (planned.code, "scenario-wrong" in planned.out, record.exists()) == (3, True, False), planned
    ran = releasecheck(
        *options, "--row", "scenario-wrong", "--row", "chat-wear", "--fail-fast", timeout_s=900
    )
    assert ran.statuses == {"scenario-wrong": "FAIL", "chat-wear": "UNKNOWN"}, ran
    assert releasecheck("bugreport", record, "--out", tmp_path / "report").code == 0
    assert "stop processing" in (tmp_path / "report/server.log").read_text()
    assert "not recorded" not in (tmp_path / "report/ISSUE.md").read_text()
