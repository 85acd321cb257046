"""One run, looked at from all sides: 7 healthy boards, 2 faulty, 1 that loses power and 1 that is unreachable."""

import json
import re
import secrets
import time
from contextlib import suppress
from types import SimpleNamespace

import pytest
from junitparser import JUnitXml
from playwright.sync_api import sync_playwright

from releasecheck.sim import FAULTS
from tests import command
from tests.fleet.lab import QUICK, Board, Lab, descendants, read_proc
from tests.programs import find_program
from tests.report.jenkins import assert_jenkins_takes

pytestmark = pytest.mark.xdist_group("eleven-boards")

KEY = f"k{secrets.token_hex(8)} '$(x)\\n{{{{ y }}}}"
HEALTHY, FAULTY = [f"good{number}" for number in range(7)], ["bad0", "bad1"]
# What a board says is for no template, page or terminal to act on.
BAD_FIRMWARE = "1.1.2.9{{7*7}}<i>"
RESULTS = {
    "dies": "UNKNOWN",
    **dict.fromkeys(HEALTHY, "PASS"),
    **dict.fromkeys(FAULTY, "FAIL"),
    "away": "UNKNOWN",
}
FINDING = f"fails only on firmware {BAD_FIRMWARE} (2 of the 9 boards on which it was decided)"


def files_with_key(*folders):
    found = set()
    for folder in folders:
        # Files come and go while we look. The unpacked bundle is too large to read again and again.
        with suppress(OSError):
            for path in (path for pattern in ("*", "*/*", "*/*/*") for path in folder.glob(pattern)):
                if path.is_file() and path.stat().st_size < 2**22 and KEY[:17].encode() in path.read_bytes():
                    found.add(path)
    return found


YESTERDAYS_PASS = (
    '{"event":"run-started","format":"releasecheck-record"}\n{"event":"run-ended","status":"PASS"}\n'
)


@pytest.fixture(scope="module")
def run(tmp_path_factory, bundle, unpacked):
    with Lab(tmp_path_factory.mktemp("lab"), unpacked) as lab:
        lab.add_with_mishap("dies", Board.lose_power, key=KEY)
        for name in HEALTHY:
            lab.add(name, key=KEY)
        for name in FAULTY:
            lab.add(name, key=KEY, fault=FAULTS["followup-tdr"], firmware=BAD_FIRMWARE)
        lab.add_unreachable("away")
        lab.hosts["good0"]["releasecheck_bundle"] = str(bundle)
        (records := lab.folder / "kept records").mkdir()
        (records / "away.jsonl").write_text(YESTERDAYS_PASS)
        (records / "away.html").write_text("<!doctype html><title>PASS: releasecheck</title>")
        reports = ["--json", "fleet.json", "--junit", "fleet.xml", "--html", "fleet.html"]
        talkative = {"ANSIBLE_VERBOSITY": 5, "ANSIBLE_LOG_PATH": lab.folder / "ansible.log"}
        process = lab.start(
            *("--bundle", unpacked.path, "--forks", 4, "--records", records, *reports, "--", *QUICK),
            env={"LEMONADE_API_KEY": KEY, **talkative},
        )
        command_lines, with_key, most_at_once = set(), set(), 0
        parents = [process.pid, *(board.sshd.pid for board in lab.boards.values())]
        while process.poll() is None:
            now = [read_proc(pid, "cmdline") for parent in parents for pid in descendants(parent)]
            command_lines.update(now)
            most_at_once = max(most_at_once, sum(line.startswith(b"ssh\0") for line in now))
            artifacts = lab.folder.glob("tmp/*/artifacts")
            with_key |= files_with_key(lab.folder / "tmp", *artifacts)
            time.sleep(0.3)
        ran = command.finish(process)
        with_key |= files_with_key(lab.folder, lab.boards["dies"].root / "tmp")
        yield SimpleNamespace(
            lab=lab,
            ran=ran,
            records=records,
            command_lines=command_lines,
            with_key=with_key,
            most_at_once=most_at_once,
        )


def test_the_console_has_the_matrix_and_the_firmware_to_blame(run):
    ran = run.ran
    assert ran.code == 1, ran
    assert ran.out.splitlines()[-1] == "RESULT: FAIL (2 of 11 boards failed, 2 unknown)"
    lines = re.findall(r"^(PASS|FAIL|UNKNOWN) +(\w+) +([-.F? ]+)$", ran.out, re.MULTILINE)
    assert [(name, status) for status, name, _ in lines] == list(RESULTS.items())
    rows = {int(number): row for number, row in re.findall(r"  (\d) ([a-z-]+)", ran.out)}
    marks = {
        name: dict(zip(map(rows.get, sorted(rows)), m.replace(" ", ""), strict=True)) for _, name, m in lines
    }
    assert [row for row, mark in marks["bad0"].items() if mark != "."] == ["chat-npu-followup", "kernel-log"]
    assert set(marks["good0"].values()) == {"."}
    assert set(marks["away"].values()) == {"-"}
    assert f"row chat-npu-followup {FINDING}\n" in ran.out
    assert "TDR timeout detected" in ran.out
    assert re.search(r"board away is unknown: unreachable: .*Connection refused", ran.out)
    assert re.search(r"board dies is unknown: the connection was lost during .*chat-npu-followup", ran.out)
    assert not re.search(r"^ +\S+: not (run|finished)", ran.out, re.MULTILINE)


def test_progress_tells_of_each_board_and_of_a_failure_before_its_board_ends(run):
    err = run.ran.err
    assert dict(re.findall(r"^\[\d+/11\] (\w+): ([A-Z]+) ", err, re.MULTILINE)) == RESULTS
    assert err.index("bad0: chat-npu-followup failed") < err.index("bad0: FAIL")


def test_forks_caps_the_boards_at_work(run):
    assert 1 < run.most_at_once <= 4


def test_json(run):
    report = json.loads((run.lab.folder / "fleet.json").read_text())
    assert (report["result"], report["exit_code"]) == ("FAIL", 1)
    assert {board["name"]: board["result"] for board in report["boards"]} == RESULTS
    failure = report["failures"][0]
    assert (failure["row"], failure["only_on"]) == ("chat-npu-followup", [f"firmware {BAD_FIRMWARE}"])
    assert [(group["failing"], group["passing"]) for group in failure["groups"]] == [
        (FAULTY, []),
        ([], HEALTHY),
    ]


def test_junit_has_a_suite_for_each_board(run):
    assert_jenkins_takes((run.lab.folder / "fleet.xml").read_text("utf-8"))
    suites = {suite.name: suite for suite in JUnitXml.fromfile(str(run.lab.folder / "fleet.xml"))}
    seen = {name: "FAIL" if s.failures else "UNKNOWN" if s.errors else "PASS" for name, s in suites.items()}
    assert seen == RESULTS
    assert suites["good0"].tests == 8
    (failure,) = next(case for case in suites["bad0"] if case.name == "chat-npu-followup").result
    assert FINDING in failure.text


def test_the_page_has_the_matrix_and_leads_to_a_boards_own(run):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=find_program("chromium")).new_page()
        page.set_viewport_size({"width": 380, "height": 800})
        page.goto((run.lab.folder / "fleet.html").as_uri())
        table = [line.locator("th, td").all_text_contents() for line in page.locator(".matrix tr").all()]
        cells = {line[0]: dict(zip(table[0], line, strict=True)) for line in table[1:]}
        assert {name: line["result"].split()[1] for name, line in cells.items()} == RESULTS
        marks = [cells[name]["chat-npu-followup"] for name in ("good0", "bad0", "dies", "away")]
        assert marks == ["✓", "✕", "?", "·"]
        assert cells["bad0"]["firmware"] == BAD_FIRMWARE
        assert FINDING in page.inner_text("header")
        assert page.locator("i, script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 380

        page.locator(".cell.FAIL a").first.click()
        page.locator(":target").get_by_text("full report").click()
        page.wait_for_url("**/bad0.html")
        assert "2 of 8 checks failed" in page.inner_text("h1")


def test_each_record_is_brought_back_and_none_is_stale(run):
    assert {path.stem for path in run.records.iterdir()} == set(RESULTS) - {"away"}
    assert run.lab.report()["away"]["record"] is None
    assert command.releasecheck("judge", run.records / "good3.jsonl").code == 0
    judged = command.releasecheck("judge", run.lab.folder / run.lab.report()["bad1"]["record"])
    assert judged.failed == ["chat-npu-followup", "kernel-log"]


def test_all_boards_get_the_same_requests(run):
    first, second = (
        [body for path, body in run.lab.boards[name].sim.state.requests if "chat" in path]
        for name in HEALTHY[:2]
    )
    assert first
    assert first == second


def test_the_key_is_on_no_command_line_and_in_no_file(run):
    # The boards passed, so the key reached them; and we saw the programs that it went through.
    for program in (b"ansible.cli.playbook", b"ssh\0", b"/bin/python"):
        assert any(program in line for line in run.command_lines)
    assert "SSH: EXEC" in (run.lab.folder / "ansible.log").read_text()
    assert [line for line in run.command_lines if KEY[:17].encode() in line] == []
    assert run.with_key == set()
    assert KEY[:17] not in run.ran.out + run.ran.err


def test_nothing_is_left_behind(run):
    assert [left for name in (*HEALTHY, *FAULTY) for left in run.lab.boards[name].leftovers()] == []
    assert list((run.lab.folder / "tmp").iterdir()) == []
