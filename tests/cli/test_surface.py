"""What users' scripts and eyes depend on: lines, JSON, names, the terminal, and the manual's lists of them."""

import json
import os
import pty
import re
from contextlib import suppress
from pathlib import Path

import pytest

from releasecheck import api, text
from releasecheck.engine.registry import load_rows
from releasecheck.rowkit import made
from scripts.devtools.options_table import with_current_table
from tests.command import finish, releasecheck, start

DOCS = Path(__file__).parents[2] / "docs"
# Released names. Add to these; never take one away.
API = """Board Case Evidence Exchange Machine Model Npu Reply Row Sample Server Status Verdict counted error_status
    failed holds_expected made passed quote response_problem says_too_long server_error skipped unknown
    Tokens find_garbage find_mojibake spells Upload"""
MADE = "BOARD CPU_MODEL LEMONADE NPU_MODEL TDR call chat evidence wait"
ROWS = """lemonade npu models kernel-log chat chat-followup chat-proof chat-sanity chat-transcript chat-bytes
    chat-tokenizer chat-structured chat-reasoning chat-state chat-tools chat-limits chat-lengths chat-overlap
    chat-disconnect chat-repeats chat-idle chat-wear chat-reload chat-sampling chat-messages"""


@pytest.mark.parametrize(("module", "names"), [(api, API), (made, MADE), (text, "VocabMasks spells")])
def test_the_public_names(module, names):
    assert sorted(module.__all__) == sorted(names.split())
    assert all(hasattr(module, name) for name in module.__all__)


def test_every_row_is_listed_self_tested_and_in_the_manual():
    assert set(ROWS.split()) <= set(load_rows())
    listed, tested, manual = (
        releasecheck("rows").out,
        releasecheck("--self-test"),
        (DOCS / "rows.md").read_text(),
    )
    assert tested.code == 0, tested
    for name in ROWS.split():
        assert tested.statuses[name] == "PASS"
        assert name.replace("chat", "chat-npu") in listed
        assert f"`{name}`" in manual
    assert "history escaping" in releasecheck("rows", "chat-npu-followup").out


def test_every_option_of_run_is_in_the_manual():
    flags = set(re.findall(r"^  (--[a-z-]+)", releasecheck("run", "--help").out, re.MULTILINE)) - {"--help"}
    manual = (DOCS / "command-line.md").read_text()
    assert manual == with_current_table(manual), "run python -m scripts.devtools.options_table"
    assert len(flags) > 20
    assert {flag for flag in flags if f"`{flag}" not in manual} == set()


def test_piped_lines_the_log_and_the_json_agree(tmp_path):
    ran = releasecheck("demo", "--fault", "followup-tdr", "--json", tmp_path / "j", "--log", tmp_path / "l")
    assert "\x1b" not in ran.out
    assert ran.out.splitlines()[-1] == "RESULT: FAIL (2 of 8 checks failed)"
    assert sorted((tmp_path / "l").read_text().splitlines()) == sorted(ran.out.splitlines())
    report = json.loads((tmp_path / "j").read_text())
    assert {result["name"]: result["status"] for result in report["results"]} == ran.statuses
    assert (report["result"], report["exit_code"], report["simulated"]) == ("FAIL", ran.code, True)


def test_the_printed_command_repeats_the_failure():
    first = releasecheck("demo", "--fault", "followup-tdr")
    again = releasecheck(*re.search(r"repeat: releasecheck (.*)", first.out)[1].split())
    assert again.messages["chat-npu-followup"] == first.messages["chat-npu-followup"]
    assert "chat" not in again.statuses


def on_a_terminal(**env):
    ours, theirs = pty.openpty()
    options = ("--dialect", "fastflowlm", "--settle", 0)
    gate = start("demo", *options, stdout=theirs, env={"TERM": "xterm-256color", "COLUMNS": 120, **env})
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # Linux says EIO when the other side has closed.
        while data := os.read(ours, 65536):
            shown += data
    os.close(ours)
    assert finish(gate).code == 0
    return shown.decode()


def test_a_terminal_gets_colour_and_live_progress():
    shown = on_a_terminal()
    assert "\x1b[1;32mPASS" in shown
    assert re.search(r"turn 1, \d+ s, \d+ tokens, [\d.]+ tokens/s", shown)


def test_no_color():
    shown = on_a_terminal(NO_COLOR="1")
    assert "RESULT: PASS" in shown
    assert not re.search(r"\x1b\[[\d;]*m", shown)
