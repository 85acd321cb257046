"""Errors of an NPU's driver that no signature knows."""

import re
import tomllib
from dataclasses import replace

import pytest

from releasecheck.board.kernel_log import KernelWatch
from releasecheck.evidence.exchange import Sample
from releasecheck.evidence.kernel import KernelRecord
from releasecheck.evidence.machine import Machine, Npu
from releasecheck.kernel import Rules, find_faults
from releasecheck.kernel.new_lines import allowing_entry
from releasecheck.report.safe_text import printable
from releasecheck.rowkit import made
from releasecheck.sim import Fault, SimulatedBoard
from tests.engine.simulated import gate
from tests.kernel.known_lines import HAILO
from tests.kernel.samples import ERROR, NPU, TDR, dmesg, kinds, scan

NEW = ERROR + "aie2_flux: capacitor 3 is empty, ret -5"
FAILS, WARNS = ["npu-error"], ["npu-error?"]


@pytest.mark.parametrize(
    ("text", "level", "expected"),
    [
        (HAILO + "the flux is odd", 3, FAILS),
        (HAILO + "the flux is odd", 4, []),
        (HAILO + "the flux failed", 4, WARNS),
        ("RKNPU: the flux is odd", 2, FAILS),
        ("vfio-pci 0000:c5:00.1: the flux of amdxdna is odd", 3, FAILS),
        # With no level, the words have to tell.
        (NEW, None, FAILS),
        (HAILO + "the flux failed", None, FAILS),
        (HAILO + "the flux is odd", None, []),
        (NPU + "[drm] aie2_flux: the flux failed", None, WARNS),
        ("amdxdna:flux:12: " + NPU + "the flux failed", None, WARNS),
        # These only mention an NPU.
        ("amdgpu 0000:c4:00.0: [drm] *ERROR* no buffer from amdxdna", 3, []),
        ("Modules linked in: amdxdna(E) hailo_pci", 0, []),
    ],
)
def test_an_error_fails_a_run(text, level, expected):
    assert kinds(find_faults([KernelRecord(text, level)], Rules(npu_addresses=("0000:c5:00.1",)))) == expected


def test_a_program_on_a_board_that_is_named_as_the_driver_is_not_the_driver():
    assert scan("Mar 03 08:15:02 hailo sshd[12]: error: the connection failed\n").faults == []


def test_in_a_log_from_the_past_only_a_hang_is_a_fault():
    lines = [NEW, ERROR + "aie2_flux: no answer, ret -110", ERROR + "aie2_flux: the gate is stuck"]
    assert kinds(find_faults(map(KernelRecord, lines), during_run=False)) == [*WARNS, *FAILS, *FAILS]


def test_errors_that_a_known_fault_brings_with_it_are_part_of_it():
    assert kinds(scan(dmesg(TDR, NEW, step_s=5)).faults) == ["tdr"]
    assert kinds(scan(dmesg(TDR, NEW, step_s=11)).faults) == ["tdr", *FAILS]
    assert kinds(scan(dmesg(TDR, NEW.replace("c5:", "c6:"))).faults) == ["tdr", *FAILS]


@pytest.mark.parametrize(
    ("harmless", "fault"),
    [
        (NEW.replace("-5", "-512"), NEW),
        (f"<6>{NPU}the flux is odd", f"<3>{NPU}the flux is odd"),
        ("RKNPU: failed to wait job, ret = -512, 9us", "RKNPU: failed to wait job, ret = -110, 9us"),
        ("remoteproc remoteproc0: recovering adsp", "remoteproc remoteproc1: recovering cdsp"),
    ],
)
def test_a_harmless_line_does_not_hide_one_that_differs_only_in_its_digits(harmless, fault):
    assert [fault.fatal for fault in scan(harmless + "\n", fault + "\n").faults] == [True]


def test_half_of_a_harmless_line_is_not_taken_for_a_new_one(tmp_path):
    log = tmp_path / "capture"
    log.write_text(dmesg("booted"))
    watch, faults = KernelWatch(str(log), Rules()), []
    for part in (f"[200.000000] {ERROR}aie2_hwctx_cfg_debug_bo: Get b", "o 4 failed\n"):
        with log.open("a") as file:
            file.write(part)
        faults += find_faults(watch.take().records)
    watch.close()
    assert faults == []


FIRST = made.BOARD.npus[0]
SECOND = replace(FIRST, address="0000:c5:00.1", node="/dev/accel/accel1")
CARD = Npu(address="0000:03:00.0", chip="Hailo-8", driver="hailo", node="/dev/hailo0")


@pytest.mark.parametrize(
    ("line", "npus", "opened", "options", "fails"),
    [
        (NEW, [SECOND], [], {}, True),
        (NEW, [FIRST], [], {}, False),
        (NEW, [], [], {}, True),
        (NEW, [SECOND], [], {"hardware": "skip"}, False),
        (NEW, [FIRST, SECOND], [], {}, True),
        (NEW, [FIRST, SECOND], [SECOND], {}, True),
        (NEW, [FIRST, SECOND], [FIRST], {}, False),
        ("hailo: the flux failed", [FIRST, CARD], [CARD], {}, True),
        ("hailo: the flux failed", [FIRST, CARD], [FIRST], {}, False),
    ],
)
def test_only_the_npu_under_test_fails_a_run(line, npus, opened, options, fails):
    backend = Sample(alive=True, pid=7, npu_nodes=tuple(npu.node for npu in opened))
    chat = made.chat("question", "Paris.", kernel=[line], before=backend, after=backend)
    timeline = made.evidence(chat, machine=Machine(npus=tuple(npus)), **options).timeline
    assert (len(timeline.faults), len(timeline.warnings)) == (fails, not fails)


@pytest.mark.parametrize(
    ("line", "again"),
    [
        (NEW, NEW.replace("c5:", "64:").replace(" 3 ", " 17 ")),
        (ERROR + "can't  map [0x7f00a] (50%)\tof a\\b é", ERROR + "can't map [0x1] (7%) of a\\b é"),
        (
            "RKNPU fdab0000.npu: job 00000000ab12cd34 failed",
            "RKNPU fde40000.npu: job ffffff80deadbeef failed",
        ),
        (ERROR + "failed " * 200, ERROR + "failed " * 100),
    ],
)
def test_the_entry_allows_that_wording_and_no_other(line, again):
    [pattern] = tomllib.loads(printable(allowing_entry([line, line])))["kernel_ignore"]
    others = (TDR, NEW.replace("-5", "-512"), NEW.replace("empty", "full"))
    assert [bool(re.search(pattern, text)) for text in (line, again, *others)] == [True, True, *[False] * 3]


def test_the_entry_in_the_message_makes_the_run_pass():
    def complain(state, turn):
        state.machine.log_npu(f"[drm] *ERROR* aie2_flux: capacitor {len(turn.tokens)} is empty")

    rows = ("--row", "chat-npu", "--row", "kernel-log")
    with SimulatedBoard(fault=Fault("new", "", "", "", complain)) as board:
        ran = gate(board, *rows)
        assert (ran.code, ran.failed) == (1, ["chat-npu", "kernel-log"]), ran
        assert "new to the gate" in ran.messages["chat-npu"]
        config = board.root / "site.toml"
        config.write_text(re.search(r"kernel_ignore = \[.*?'\]", ran.messages["kernel-log"])[0])
        (board.root / "run.jsonl").unlink()
        ran = gate(board, *rows, "--config", config)
    assert (ran.code, "before the run" in ran.out) == (0, False), ran
