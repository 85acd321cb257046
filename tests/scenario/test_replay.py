"""`replay`, `shrink` and the curl script, on boards that are broken and then mended."""

import json
import os
import signal
import subprocess
from collections import defaultdict
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from releasecheck.engine import reproducing
from releasecheck.judge.made_runs import MadeRun
from releasecheck.report import markdown, shrinking
from releasecheck.rowkit import made
from releasecheck.sim import SimulatedBoard, find_fault
from releasecheck.sim.model import tokenize
from tests.in_process import releasecheck
from tests.programs import find_program
from tests.report import records
from tests.report.test_repeating import from_markdown
from tests.scenario.boards import broken_by, failed_run, mend, on

slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def in_a_folder_and_without_repeats(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("releasecheck.engine.replaying._MOST_REPEATED_REQUESTS", 1)
    monkeypatch.setattr("releasecheck.report.curl._TIMES", 1)


def curl_on(board, record):
    find_program("curl")
    script = from_markdown(records.rendered(record, markdown))
    done = subprocess.run(["sh"], input=script.encode(), capture_output=True, timeout=300)
    assert len(done.stdout + done.stderr) < 500
    return done.returncode


def customer(tmp_path, name, *texts):
    requests = [{"messages": [{"role": "user", "content": text}], "max_tokens": 16} for text in texts]
    (tmp_path / f"{name}.json").write_text(json.dumps(requests))
    return f"--scenario={name}.json"


def failed_scenarios(board, *scenarios):
    rows = ("--row", "scenario-*", "--row", "kernel-log")
    ran = on(board, "run", "--model", "sim-1b-FLM", "--record", "run", *rows, *scenarios)
    assert ran.code == 1, ran
    return "run"


def texts_in(path):
    requests = json.loads(path.read_text())["requests"]
    return [[message["content"] for message in each["body"]["messages"]] for each in requests]


def test_the_whole_way_from_a_failure_to_its_fix(tmp_path):
    def history_after_remembering(state, turn):
        if len(turn.messages) > 1 and turn.previous and "remember" in turn.previous.question:
            state.machine.log_tdr()

    with broken_by(history_after_remembering) as board:
        record = failed_run(board, tmp_path / "run.jsonl", "chat-npu-state")
        shown = releasecheck("show", record)
        assert "The NPU timed out" in shown.out and "What is my lucky word?" in shown.out, shown

        shrunk = on(board, "shrink", record, "--out", "tdr.json")
        assert (shrunk.code, "wrote tdr.json: 2 requests" in shrunk.out) == (0, True), shrunk
        trigger, follower = texts_in(tmp_path / "tdr.json")
        assert (trigger, [len(text.split()) for text in follower]) == (["remember"], [1, 1, 1])

        reported = releasecheck("bugreport", record, "--scenario", "tdr.json", "--out", "bug")
        issue = (tmp_path / "bug/ISSUE.md").read_text()
        assert (reported.code, "The NPU timed out" in issue, '"remember"' in issue) == (0, True, True), (
            reported
        )

        assert "waiver" not in issue and "each time" not in issue

        gate = ("run", "--model", "sim-1b-FLM", "--scenario", "tdr.json", "--row", "scenario-tdr")
        assert on(board, *gate).statuses == {"scenario-tdr": "FAIL"}
        # Only the kernel tells of this fault, so without its log nobody can say that it is gone.
        assert on(board, *gate, log="none").statuses == {"scenario-tdr": "UNKNOWN"}
        mend(board)
        passed = on(board, *gate)
    assert (passed.code, passed.statuses) == (0, {"scenario-tdr": "PASS"}), passed


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("iommu-fault", marks=slow),
        "dropped-accents",
        *(
            pytest.param(name, marks=slow)
            for name in [
                "prefill-error",
                "tdr-with-answer",
                "slashes",
                "usage-wrong",
                "prompt-leak",
                "warm-cache-forgets",
                "leftover-text",
                "tool-arguments-ascii",
                "last-chunk-lost",
                "garbage-past-900",
                "whole-abort-crash",
                "overflow-silent",
            ]
        ),
    ],
)
def test_replay_and_curl_fail_on_the_broken_board_and_pass_on_the_mended(name, tmp_path):
    fault = find_fault(name)
    with SimulatedBoard(fault=fault) as board:
        record = failed_run(board, tmp_path / "run.jsonl", fault.row)
        before = record.read_bytes()
        broken = on(board, "replay", record), curl_on(board, record)
        mend(board)
        mended = on(board, "replay", record), curl_on(board, record)
    assert [broken[0].code, broken[1], mended[0].code, mended[1]] == [1, 1, 0, 0], (broken, mended)
    assert record.read_bytes() == before


@pytest.mark.parametrize("name", ["embed-first-only", "embed-stale-tail"])
@slow
def test_another_workload_is_replayed_and_shrunk(name):
    fault = find_fault(name)
    with SimulatedBoard(fault=fault) as board:
        assert on(board, "run", "--row", fault.row, "--record", "run").code == 1
        shrunk = on(board, "shrink", "run", "--out", "small.json")
        broken = [on(board, "replay", file) for file in ("run", "small.json")]
        mend(board)
        mended = [on(board, "replay", file) for file in ("run", "small.json")]
    assert [ran.code for ran in (shrunk, *broken, *mended)] == [0, 1, 1, 0, 0], (shrunk, broken, mended)


def test_a_fault_that_needs_an_earlier_row_is_replayed_with_it(tmp_path):
    def armed_by_an_umbrella(state, turn):
        state.counts["armed"] += "umbrella" in turn.question
        if "Japan" in turn.question and state.counts.pop("armed"):
            turn.error = (500, "no memory")

    with broken_by(armed_by_an_umbrella) as board:
        record = failed_scenarios(
            board, customer(tmp_path, "a", "My umbrella"), customer(tmp_path, "b", "Japan")
        )
        ran = on(board, "replay", record)
    assert ran.failed == ["scenario-scenario-b-after-earlier-rows"], ran


@pytest.mark.parametrize(
    ("left", "fails"), [("France", "scenario-chat-npu"), ("umbrella", "scenario-scenario-chat-npu")]
)
def test_a_scenario_named_after_a_row_hides_neither_failure(tmp_path, left, fails):
    triggers = {"France", "umbrella"}

    def on_some_words(state, turn):
        if any(word in turn.question for word in triggers):
            turn.error = (500, "no memory")

    with broken_by(on_some_words) as board:
        record = failed_scenarios(board, "--row=chat-npu", customer(tmp_path, "chat-npu", "My umbrella"))
        triggers.intersection_update({left})
        ran = on(board, "replay", record)
    assert (ran.code, ran.failed) == (1, [fails]), ran


@slow
def test_the_request_between_the_tries_does_not_hide_that_it_is_the_trigger(tmp_path):
    def after_a_greeting(state, turn):
        if "Japan" in turn.question and turn.previous and "Hello" in turn.previous.question:
            turn.error = (500, "no memory")

    with broken_by(after_a_greeting) as board:
        record = failed_scenarios(board, customer(tmp_path, "a", "Hello you", "Japan"))
        shrunk = on(board, "shrink", record, "--out", "small.json")
    assert texts_in(tmp_path / "small.json") == [["Hello"], ["Japan"]], shrunk


def test_a_scenarios_own_expect_is_replayed_without_its_file(tmp_path):
    asked = [{"role": "user", "content": "What is the capital of Italy?"}]
    (tmp_path / "rome.json").write_text(json.dumps({"body": asked, "expect": "Rome"}))
    with broken_by(lambda state, turn: turn.say(turn.text.replace("Rome", "Milan"))) as board:
        record = failed_scenarios(board, "--scenario=rome.json")
        (tmp_path / "rome.json").unlink()
        broken = on(board, "replay", record)
        mend(board)
        assert (broken.code, on(board, "replay", record).code) == (1, 0), broken


def test_a_wedged_board_is_reset_between_tries(tmp_path):
    wedged = tmp_path / "wedged"

    def wedges(state, turn):
        if "ferry" in turn.question:
            wedged.touch()
        if wedged.exists():
            turn.error = (500, "the device is lost")

    with broken_by(wedges) as board:
        record = failed_scenarios(board, customer(tmp_path, "a", "Hello", "Night ferry"))
        still_wedged = on(board, "shrink", record, "--out", "small.json")
        assert (still_wedged.code, "--reset" in still_wedged.out) == (3, True), still_wedged
        bad_reset = on(board, "shrink", record, "--out", "small.json", "--reset", "echo no power; exit 4")
        assert (bad_reset.code, "exit code 4: no power" in bad_reset.out) == (3, True), bad_reset
        assert not (tmp_path / "small.json").exists()

        wedged.unlink()
        assert "may not be the smallest" in on(board, "shrink", record, "--out", "small.json").out
        assert texts_in(tmp_path / "small.json") == [["Night ferry"]]
        assert on(board, "shrink", record, "--out", "small.json", "--reset", "rm -f wedged").code == 0
    assert (texts_in(tmp_path / "small.json"), wedged.exists()) == ([["ferry"]], False)


def test_ctrl_c_and_the_budget_keep_the_best_so_far_and_a_mended_board_gives_nothing(tmp_path):
    def long_questions_fail(state, turn):
        if state.counts["interrupt"] and len(turn.question.split()) == 20:
            os.kill(os.getpid(), signal.SIGINT)
        if len(turn.question.split()) > 5:
            turn.error = (500, "too much")

    with broken_by(long_questions_fail) as board:
        record = failed_scenarios(board, customer(tmp_path, "a", "word " * 40))
        spent = on(board, "shrink", record, "--out", "spent.json", "--budget", 2)
        assert (spent.code, "after 2 requests" in spent.out, "budget" in spent.out) == (0, True, True), spent
        board.state.counts["interrupt"] = 1
        stopped = on(board, "shrink", record, "--out", "stopped.json")
        assert (stopped.code, "interrupted" in stopped.out) == (0, True), stopped
        assert 5 < len(texts_in(tmp_path / "stopped.json")[0][0].split()) < 40
        mend(board)
        gone = on(board, "shrink", record, "--out", "gone.json")
    assert (gone.code, (tmp_path / "gone.json").exists()) == (3, False), gone


def test_a_replay_whose_row_can_only_skip_is_no_pass(tmp_path):
    asked = [{"role": "user", "content": "Hi"}]
    (tmp_path / "json.json").write_text(json.dumps({"requests": [asked], "row": "chat-structured"}))
    with SimulatedBoard() as board:
        ran = on(board, "replay", "json.json", "--model", "sim-1b-FLM")
    assert (ran.code, ran.statuses["scenario-json"]) == (3, "SKIP"), ran


def test_the_record_is_never_overwritten(tmp_path):
    (tmp_path / "gate.toml").write_text('record = "run"')
    with SimulatedBoard(fault=find_fault("slashes")) as board:
        before = failed_run(board, tmp_path / "run", "chat-npu").read_bytes()
        (tmp_path / "link").hardlink_to("run")
        for words in ("replay run --record link", "replay run --json run", "shrink run --out link"):
            refused = on(board, *words.split())
            assert (refused.code, "would overwrite" in refused.err) == (2, True), refused
        assert on(board, "replay", "run", "--config", "gate.toml").code == 1
    assert (tmp_path / "run").read_bytes() == before


@slow
def test_a_replay_costs_fastflowlm_one_slot_at_most(tmp_path):
    with SimulatedBoard(fault=find_fault("stock-slot-leak")) as board:
        assert on(board, "run", "--row", "chat-npu-disconnect", "--record", "run").code == 1
        (tmp_path / "leaves.json").write_text(
            json.dumps(
                {
                    "requests": [{"body": [{"role": "user", "content": "A story"}], "hang_up_after": 2}],
                    "repeat": 12,
                }
            )
        )
        assert [on(board, "replay", file).code for file in ("leaves.json", "run")] == [0, 1]
        assert on(board, "run", "--row", "chat-npu-overlap").code == 0


@slow
def test_a_record_of_the_demo_gets_its_board_again_and_afresh_for_each_try(tmp_path):
    demo = ("demo", "--fault", "followup-tdr", "--settle", 0)
    assert releasecheck(*demo, "--record", "run").code == 1
    replayed = releasecheck("replay", "run")
    assert (replayed.code, "SIMULATED" in replayed.out) == (1, True), replayed
    assert releasecheck("shrink", "run", "--out", "tdr.json", "--record", "small").code == 0
    ((question, history, follow_up),) = texts_in(tmp_path / "tdr.json")
    assert (question, follow_up, len(tokenize(history))) == ("Write", "What", 393)
    assert releasecheck("judge", "small").statuses["scenario-tdr"] == "FAIL"
    assert releasecheck("demo", "--scenario", "tdr.json", "--row", "scenario-tdr").code == 0


@slow
def test_an_error_that_only_a_row_held_against_the_board_needs_no_row_in_its_scenario(tmp_path):
    error = [500, {"message": "prefill failed"}]

    def above_a_length(state, turn):
        if len(turn.question.split()) > 150:
            turn.error = tuple(error)

    with broken_by(above_a_length) as board:
        record = failed_run(board, tmp_path / "run.jsonl", "chat-npu-lengths")
        assert 'fault = "server-error"' in releasecheck("judge", record).out
        shrunk = on(board, "shrink", record, "--out", "small.json")
        scenario = json.loads((tmp_path / "small.json").read_text())
        assert ("row" in scenario, len(texts_in(tmp_path / "small.json")[0][0].split())) == (False, 151), (
            shrunk
        )
        codes = [on(board, "replay", "small.json").code]
        error[:] = 400, {"message": "the prompt is too long"}
        codes.append(on(board, "replay", "small.json").code)
    assert codes == [1, 0]


@slow
def test_a_fault_that_came_in_a_site_check_is_not_gone_while_that_check_is_missing(tmp_path):
    with SimulatedBoard() as board:
        command = ["sh", "-c", f'echo "[9999.1] {made.TDR}" >> "$0"', str(board.kernel_log)]
        (tmp_path / "site.toml").write_text(f'[[check]]\nname = "stress"\ncommand = {json.dumps(command)}')
        chosen = ("--row", "stress", "--row", "kernel-log")
        assert on(board, "run", "--config", "site.toml", "--record", "run", *chosen).code == 1
        replays = [on(board, "replay", "run", *more) for more in ([], ["--config", "site.toml"])]
    assert [ran.code for ran in replays] == [3, 1], replays


def test_a_second_fault_that_only_the_log_told_of_is_replayed_too(monkeypatch):
    record = MadeRun().ask(kernel=[made.TDR]).end(kernel=[made.TDR])
    saved = SimpleNamespace(journal=SimpleNamespace(record=record))
    monkeypatch.setattr(reproducing, "open_record", lambda _: nullcontext(saved))
    failures = reproducing.failures_in("run", defaultdict(lambda: None))
    assert [part.name for part in failures.parts] == ["chat-npu", "kernel-log"]


@pytest.mark.parametrize(("ending", "limit"), [("timeout", "--timeout 2 "), ("complete", "")])
def test_the_command_that_keeps_a_hang_fixed_has_the_limit_that_it_broke(ending, limit):
    line = shrinking.keep_it_fixed(["run"], "a.json", [made.chat("ask", "", ending=ending)], 2.0)
    assert line == f"keep it fixed: releasecheck run {limit}--scenario a.json"
