"""A config's options and rules, in a run and over a saved one."""

import json
import shlex

import pytest

from releasecheck.sim import SimulatedBoard
from tests.command import gate_options, releasecheck

FAST = ("--settle", "0")


def test_the_command_line_beats_the_environment_beats_the_config(config, tmp_path):
    with SimulatedBoard() as board:
        path = config(f"""
            url = "{board.url}"
            kernel-log = "{board.kernel_log}"
            profile = "release"
            hardware = "skip"
            seed = 1
            settle = 0
            all_models = true
            skip = "chat*"
            json = "out.json"
        """)
        options = ("--config", path, "--seed", 2, "--model", "sim-135m-GGUF", "--row", "chat")
        ran = releasecheck(*options, env={"RELEASECHECK_PROFILE": "quick"}, cwd="/")
    assert (ran.code, ran.statuses) == (0, {"chat": "PASS"}), ran
    report = json.loads((tmp_path / "out.json").read_text())
    assert (report["profile"], report["seed"]) == ("quick", 2)


def test_a_config_is_not_picked_up_unasked(config, tmp_path):
    config("not TOML", "releasecheck.toml")
    assert releasecheck("demo", "--row", "npu", cwd=tmp_path).code == 0


def test_a_bad_config_stops_the_run_before_any_request(config):
    with SimulatedBoard() as board:
        ran = releasecheck(*gate_options(board), "--config", config('profle = "quick"\nseed = "x"'))
        assert (ran.code, board.state.requests) == (2, []), ran
    assert "Did you mean 'profile'?" in ran.err
    assert "seed should be" in ran.err


def test_the_self_test_checks_a_config_and_runs_nothing_of_it(config, tmp_path):
    text = 'junit = "board.xml"\nskip = "mark"\n[[check]]\nname = "mark"\ncommand = "touch mark"'
    ran = releasecheck("--self-test", "--config", config(text))
    assert (ran.code, ran.statuses["check-command"], ran.statuses["min-kernel"]) == (0, "PASS", "PASS"), ran
    assert [path.name for path in tmp_path.iterdir()] == ["gate.toml"]
    wrong = releasecheck("--self-test", "--config", config(text.replace('skip = "mark"', 'skip = "marc"')))
    assert (wrong.code, "Did you mean 'mark'?" in wrong.err) == (2, True), wrong


def test_demo_takes_a_config_but_keeps_its_own_board(config):
    path = config("""
        url = "no such place"
        kernel_log = "missing.log"
        profile = "standard"
        row = ["min-*", "expected-models", "chat-npu-speed", "kernel-log"]
        expected_models = ["sim-1b-FLM", "sim-135m-GGUF"]
        min_firmware = "1.1.2.9"
        min_kernel = "6.17"
        [[speed]]
        min_tokens_per_s = 1
        max_first_token_s = 60
        [[speed]]
        model = "misspelt"
        min_tokens_per_s = 1e9
    """)
    ran = releasecheck("demo", *FAST, "--config", path)
    rows = ("min-firmware", "min-kernel", "expected-models", "chat-npu-speed", "kernel-log")
    assert (ran.code, ran.statuses) == (0, dict.fromkeys(rows, "PASS")), ran
    assert "profile standard" in ran.out
    assert "warning: unused speed floor: no model that was tested in full matches 'misspelt'" in ran.out


STRICT = """
    expected_models = ["sim-1b-FLM", "sim-8b-FLM"]
    min_firmware = "1.1.2.100"
    min_kernel = "6.18-rc1"
    [[speed]]
    model = "sim-1b-FLM"
    min_tokens_per_s = 1e9
"""
BROKEN = {"min-firmware", "min-kernel", "expected-models", "chat-npu-speed"}


def test_rules_fail_their_rows_and_the_record_needs_no_config(config, tmp_path):
    path = config('record = "run.jsonl"\nhardware = "skip"\n' + STRICT)
    ran = releasecheck("demo", *FAST, "--config", path, "--hardware", "auto", "--skip", "*followup")
    assert (ran.code, set(ran.failed)) == (1, BROKEN), ran
    recorded = (tmp_path / "run.jsonl").read_bytes()

    repeat = next(line for line in ran.out.splitlines() if line.endswith("--row min-firmware"))
    assert releasecheck(*shlex.split(repeat)[2:]).statuses == {"min-firmware": "FAIL"}
    assert (tmp_path / "run.jsonl").read_bytes() == recorded

    path.unlink()
    judged = releasecheck("judge", tmp_path / "run.jsonl")
    assert (judged.code, judged.messages) == (1, ran.messages)


@pytest.fixture(scope="module")
def plain_run(tmp_path_factory):
    record = tmp_path_factory.mktemp("plain") / "run.jsonl"
    assert (ran := releasecheck("demo", *FAST, "--record", record)).code == 0, ran
    return record


def test_judge_lays_another_config_over_a_record_and_runs_nothing(plain_run, config, tmp_path):
    path = config(STRICT + '[[check]]\nname = "mark"\ncommand = "touch mark"')
    ran = releasecheck("judge", plain_run, "--config", path, "--html", tmp_path / "page.html")
    assert (ran.code, set(ran.failed)) == (1, BROKEN), ran
    assert "site checks not run, as `judge` runs nothing: mark" in ran.out
    assert not (tmp_path / "mark").exists()

    met = releasecheck("judge", plain_run, "--config", config("[speed]\nmin_tokens_per_s = 1"))
    assert (met.code, met.statuses["chat-npu-speed"], met.statuses["chat-speed"]) == (0, "PASS", "PASS"), met


@pytest.mark.parametrize(("chatter", "other_pattern_gives"), [(0, 0), (300, 3)])
def test_kernel_patterns(config, tmp_path, chatter, other_pattern_gives):
    record = tmp_path / "run.jsonl"
    with SimulatedBoard() as board:
        lines = "'usb 1-1: hello' " * chatter + "'fan 2 stalled' 'fan 3 stalled'"
        path = config(f"""
            kernel_fail = 'fan \\d stalled'
            kernel_ignore = 'fan 2'
            [[check]]
            name = "log"
            command = "printf '[ 99.0] %s\\\\n' {lines} >>{board.kernel_log}"
        """)
        options = ("--row", "log", "--row", "kernel-log", "--record", record)
        ran = releasecheck(*gate_options(board), "--config", path, *options)
        listed = releasecheck("log", board.kernel_log, "--config", path)
    for each in (ran, listed):
        assert (each.code, "fan 3 stalled" in each.out, "fan 2" in each.out) == (1, True, False), each
    other = releasecheck("judge", record, "--config", config("kernel_fail = 'overheated'"))
    assert other.code == other_pattern_gives, other
