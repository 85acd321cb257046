"""Boards that hang, reboot, lie or cannot be trusted are UNKNOWN, and a run can be stopped."""

import os
import signal

import pytest

from releasecheck.sim import FAULTS, Fault
from tests import command
from tests.fleet.lab import QUICK, Board, descendants, new_key, read_proc, wait_until

JSON = ["--json", "fleet.json"]


def summaries(lab, result="UNKNOWN"):
    return {name: board["summary"] for name, board in lab.report().items() if board["result"] == result}


def test_a_frozen_board_holds_up_no_other(lab, quick_bundle):
    lab.add_with_mishap("frozen", Board.freeze, ansible_timeout=2)
    lab.add("good")
    lab.add_unreachable("away")
    ran = lab.fleet("--bundle", quick_bundle, *JSON, "--forks", 2, "--", *QUICK)
    assert ran.code == 3, ran
    assert ran.out.splitlines()[-1] == "RESULT: UNKNOWN (2 of 3 boards could not be decided)"
    assert list(summaries(lab, "PASS")) == ["good"]
    assert summaries(lab)["frozen"].startswith("the board hung during request")
    # It had to wait for a fork, and got the healthy board's.
    assert ran.err.index("away: UNKNOWN") < ran.err.index("frozen: UNKNOWN")


def test_host_keys_are_checked_as_ssh_is_set_to(lab, stand_in):
    lab.ssh_settings = "Match originalhost welcome\nStrictHostKeyChecking accept-new"
    new = lab.add("new", host_key="")
    changed = lab.add("changed", host_key=new_key(lab.folder / "other_key"))
    welcome = lab.add("welcome", host_key="", ansible_host="welcome")
    ran = lab.fleet("--bundle", stand_in(), *JSON, "--", *QUICK)
    assert ran.code == 3, ran
    assert (new.logins, changed.logins, welcome.logins) == (0, 0, 1)
    for name in ("new", "changed"):
        assert "Host key verification failed" in summaries(lab)[name]
    assert f":{new.port} " not in lab.known_hosts.read_text()


def test_only_a_whole_record_and_its_exit_code_make_a_pass(lab, stand_in):
    command.releasecheck("demo", "--settle", 0, "--record", good := lab.folder / "good.jsonl")
    said = "{{ 7*7 }} \033[2J\nRESULT: PASS (all is well)"
    scripts = {
        "whole": 'cat /good >"$record"',
        "no-record": "exit 0",
        "cut": 'head -n -1 /good >"$record"',
        "altered": 'sed s/Halo/Hall/ /good >"$record"',
        "other-code": 'cat /good >"$record"; exit 1',
        "no-json": 'echo RESULT: PASS | tee "$record"',
        "../talks <b>": f"echo '{said}' >&2; exit 127",
    }
    for number, (name, script) in enumerate(scripts.items()):
        board = lab.add(name, releasecheck_bundle=stand_in(script, f"stand-in{number}"))
        (board.root / "good").write_bytes(good.read_bytes())
    lab.add("no-room", releasecheck_bundle=stand_in(), releasecheck_tmpdir="/nowhere")
    ran = lab.fleet(*JSON, "--records", "records", "--", *QUICK)
    assert ran.code == 3, ran
    assert list(summaries(lab, "PASS")) == ["whole"]
    unknown = summaries(lab)
    assert len(unknown) == 7
    assert "checksum is wrong" in unknown["altered"]
    assert "/nowhere: cannot write there; set releasecheck_tmpdir" in unknown["no-room"]
    assert r"exit code 127: {{ 7*7 }} \x1b[2J" in ran.out
    assert "RESULT: PASS" not in ran.out + ran.err
    assert "\033" not in ran.out + ran.err


def start_and_reach_the_follow_up(lab, bundle):
    reached = []
    busy, waiting = lab.add_with_mishap("busy", reached.append), lab.add("waiting")
    process = lab.start("--bundle", bundle, *JSON, "--forks", 1, "--", *QUICK, start_new_session=True)
    wait_until(lambda: reached, "the follow-up is in flight")
    return process, descendants(process.pid), busy, waiting


@pytest.mark.parametrize("stop", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)])
def test_ctrl_c_stops_the_boards_and_keeps_what_was_seen(lab, quick_bundle, stop):
    process, helpers, busy, waiting = start_and_reach_the_follow_up(lab, quick_bundle)
    os.killpg(process.pid, stop)
    ran = command.finish(process)
    assert ran.code == 3, ran
    assert summaries(lab)["busy"].startswith("the fleet run was interrupted during request")
    assert summaries(lab)["waiting"] == "the fleet run was interrupted"
    assert lab.report()["busy"]["results"][0]["status"] == "PASS"
    assert waiting.logins == 0
    assert busy.leftovers() == []
    assert [pid for pid in helpers if read_proc(pid, "cmdline")] == []


@pytest.mark.slow
def test_a_killed_controller_leaves_no_gate_running_and_no_old_report(lab, quick_bundle):
    (lab.folder / "fleet.json").write_text('{"result": "PASS"}')
    process, helpers, busy, waiting = start_and_reach_the_follow_up(lab, quick_bundle)
    process.kill()
    wait_until(lambda: not busy.leftovers(), "the board is clean")
    wait_until(lambda: not any(read_proc(pid, "cmdline") for pid in helpers), "Ansible has gone")
    assert waiting.logins == 0
    assert (lab.folder / "fleet.json").read_text() == ""


@pytest.mark.slow
def test_a_gate_that_is_stuck_on_a_live_board_is_given_up(lab, quick_bundle):
    def stick(board):
        for pid in board.gate_processes():
            os.kill(pid, signal.SIGSTOP)

    board = lab.add_with_mishap("stuck", stick, ansible_timeout=1)
    ran = lab.fleet("--bundle", quick_bundle, *JSON, "--", *QUICK, "--timeout", 5)
    assert ran.code == 3, ran
    assert summaries(lab)["stuck"].startswith("the gate hung during request")
    wait_until(lambda: not board.leftovers(), "the board is clean")


def test_the_time_limit_ends_a_board_that_is_still_at_work(lab, stand_in):
    # Once it has a password, Ansible starts ssh in another session. The key logs in all the same.
    boards = [lab.add("slow"), lab.add("password", ansible_password="unused")]
    ran = lab.fleet("--bundle", stand_in("sleep 500"), *JSON, "--time-limit", 4, "--", *QUICK, timeout_s=120)
    assert ran.code == 3, ran
    assert summaries(lab) == dict.fromkeys(("slow", "password"), "still not done at the time limit of 4 s")
    assert [board.leftovers() for board in boards] == [[], []]


def test_a_reboot_is_unknown_though_the_server_goes_first(lab, quick_bundle):
    def stop_the_server(_, turn):
        if turn.number == 3:
            turn.mishap = ("crash", 0)

    board = lab.add("reboots", fault=Fault("reboot", "", "", "", stop_the_server, dialect="fastflowlm"))
    process = lab.start("--bundle", quick_bundle, *JSON, "--", *QUICK, "--settle", 8)
    assert any("reboots: chat-npu-followup failed" in line for line in process.stderr)
    board.lose_power()
    ran = command.finish(process)
    assert ran.code == 3, ran
    assert "as the board was lost" in ran.out


@pytest.mark.slow
def test_a_failure_stands_though_the_board_is_lost_later(lab, quick_bundle):
    board = lab.add("faulty", fault=FAULTS["followup-tdr"])
    process = lab.start("--bundle", quick_bundle, *JSON, "--", *QUICK, "--settle", 8)
    assert any("faulty: chat-npu-followup failed" in line for line in process.stderr)
    board.lose_power()
    ran = command.finish(process)
    assert ran.code == 1, ran
    assert "the connection was lost" in ran.out


@pytest.mark.slow
def test_what_a_power_cut_left_is_removed_and_never_read(lab, stand_in):
    board = lab.add("back")
    (left := board.root / f"tmp/releasecheck-fleet.0123456789ab.{2**22 + 1}").mkdir()
    command.releasecheck("demo", "--settle", 0, "--record", left / "record")
    assert lab.fleet("--bundle", stand_in("exit 0"), "--", *QUICK).code == 3
    assert board.leftovers() == []
