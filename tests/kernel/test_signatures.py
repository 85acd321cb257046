import re
import subprocess

import pytest

from releasecheck.evidence.kernel import KernelRecord
from releasecheck.kernel import Rules, Scanner, find_faults
from releasecheck.kernel.signatures import SIGNATURES
from scripts.devtools.bench.logs import grep_pattern
from tests.kernel import known_lines
from tests.kernel.known_lines import GPU, INTEL
from tests.kernel.samples import BANNER, CAPTURE, ERROR, IOMMU, NPU, OLD_TDR, STALLED, TDR, dmesg, kinds, scan

SEGFAULT = "{}[4321]: segfault at 0 ip 000055d0 sp 00007ffc error 4 in {}[1000,55d0+9000] likely on CPU 2"
OOM = "Out of memory: Killed process 4321 ({}) total-vm:900kB, anon-rss:800kB"

# One event each: every line counts by itself, and together they count once.
EVENTS = [
    ("tdr", [TDR, STALLED, CAPTURE]),
    ("tdr", [OLD_TDR, NPU + "aie2_dump_ctx: Firmware timeout state capture:"]),
    ("tdr", ["aie2_legacy_tdr_detect: TDR timeout detected"]),
    ("tdr", [INTEL + "ivpu_pm_trigger_recovery(): Recovery triggered by TDR"]),
    (
        "npu-recovery",
        [INTEL + "f(): Recovery triggered by IPC timeout", INTEL + "Recovering the NPU (reset #1)"],
    ),
    ("npu-recovery", ["qaic 0000:05:00.0: Fatal error received from device. Attempting to recover"]),
    ("job-timeout", ["RKNPU: failed to wait job, flags: 0x5, ret = 0, ", "RKNPU: job timeout, flags: 0x0:"]),
    ("job-timeout", ["rocket fdab0000.npu: NPU job timed out"]),
    ("power-cycle", [NPU + "Firmware unresponsive, power-cycling NPU", NPU + "unhealthy: power-cycling NPU"]),
    (
        "context-refused",
        [
            ERROR + "command opcode 0x2 failed, status 0x2000003",
            ERROR + "create context failed, ret -22",
            ERROR + "Allocate AIE resource failed, ret -22",
            ERROR + "Alloc hw resource failed, ret -22",
            ERROR + "Init hwctx failed, ret -22",
        ],
    ),
    ("firmware-silent", [NPU + "xdna_send_msg_wait: Wait for completion timeout"]),
    ("firmware-command", [ERROR + "command opcode 0x21 failed", NPU + "Destroy context failed, ret -62"]),
    (
        "mailbox",
        [
            NPU + "xdna_mailbox.99: Message callback ret -22",
            NPU + "xdna_mailbox.99: Unexpected ret -22, disable irq",
            NPU + "xdna_mailbox.99: Channel in bad state",
        ],
    ),
    (
        "npu-start",
        [
            ERROR + "smu cmd 4 failed, 0xff",
            ERROR + "Invalid mbox magic 0x0",
            ERROR + "firmware is not alive",
            ERROR + "Start hardware failed, -22",
            ERROR + "Resume failed: -22",
        ],
    ),
    (
        "probe",
        [
            ERROR + "Incompatible firmware protocol major 7 minor 3",
            ERROR + "Hardware init failed, ret -22",
            "amdxdna: probe of 0000:c5:00.1 failed with error -22",
        ],
    ),
    ("npu-start", [INTEL + "Failed to boot the firmware: -110", INTEL + "Failed to resume the FW: -110"]),
    ("npu-open", [ERROR + "SVA bind device failed, ret -95"]),
    ("array-error", [ERROR + "Row: 2, Col: 1, module 1, event ID 60, category 3"]),
    ("iommu", [NPU + IOMMU]),
    ("iommu", [INTEL + "ivpu_mmu_dump_event(): MMU EVTQ: 0x10 (Translation fault)"]),
    ("oops", ["BUG: kernel NULL pointer dereference, address: 0000000000000008", "Oops: 0000 [#1] SMP"]),
    ("oops", ["Unable to handle kernel paging request at 00ff", "Internal error: Oops: 96000004 [#1] SMP"]),
    ("oops", ["general protection fault, probably for non-canonical address 0xdead: 0000 [#1]"]),
    ("oops", ["BUG: scheduling while atomic: flm/99/0x00000002"]),
    ("npu-trace", ["RIP: 0010:aie2_run+0x1a/0x90 [amdxdna]", " amdxdna_submit+0x4/0x80 [amdxdna 5f0e]"]),
    ("panic", ["Kernel panic - not syncing: Fatal exception", "---[ end Kernel panic - not syncing ]---"]),
    ("lockup", ["watchdog: BUG: soft lockup - CPU#3 stuck for 26s! [kworker/3:1:77]"]),
    ("hung-task", ["INFO: task flm:4321 blocked for more than 122 seconds."]),
    ("hung-task?", ["INFO: task jbd2/sda1-8:301 blocked for more than 122 seconds."]),
    ("oom", ["Memory cgroup o" + OOM.format("flm-real")[1:]]),
    ("oom", [OOM.format("ollama_llama_se")]),
    ("oom?", [OOM.format("Web Content")]),
    ("segfault", [SEGFAULT.format("lemond", "libc.so.6")]),
    ("segfault", [SEGFAULT.format("worker-3", "llama-server")]),
    ("segfault?", [SEGFAULT.format("not-flm", "libc.so.6")]),
    ("crash", ["traps: llama-server[4321] trap invalid opcode ip:55d0 sp:7ffc error:0"]),
    ("crash?", ["traps: chrome[4321] general protection fault ip:55d0 sp:7ffc error:0"]),
    (
        "gpu-reset",
        [
            GPU + "ring comp_1.1.0 timeout, signaled seq=4, emitted seq=6",
            GPU + "Starting comp_1.1.0 ring reset",
            GPU + "Ring comp_1.1.0 reset failed",
            GPU + "GPU reset begin!",
            GPU + "GPU reset(1) succeeded!",
            GPU + "[drm] device wedged, but recovered through reset",
        ],
    ),
    ("gpu-page-fault", [GPU + "[gfxhub] page fault (src_id:0 ring:24 vmid:8 pasid:32770)"] * 2),
    ("gpu-firmware?", [GPU + "MES failed to respond to msg=MISC"]),
    ("reboot", [BANNER]),
    ("driver-load?", ["[drm] Initialized amdxdna_accel_driver 0.6.0 for 0000:c5:00.1 on minor 0"]),
    ("driver-load?", ["[drm] Initialized intel_vpu 1.0.0 for 0000:00:0b.0 on minor 0"]),
    ("npu-error", [ERROR + "aie2_new_thing: the flux is out of range"]),
    ("npu-error", [NPU + "aie2_new_thing: mapping failed, ret -12"]),
    *known_lines.EVENTS,
]

HARMLESS = [
    NPU + "enabling device (0000 -> 0002)",
    NPU + "Direct firmware load for amdnpu/17f0_10/npu.dev.sbin failed with error -2",
    "amdxdna: module verification failed: signature and/or required key missing - tainting kernel",
    ERROR + "aie2_hwctx_cfg_debug_bo: Get bo 9 failed",
    ERROR + "aie2_get_info: Not supported request parameter 4",
    ERROR + "PMF get npu data failed, ret -19",
    ERROR + "Failed to wait for bo, ret -512",
    ERROR + "aie2_set_cmd_timeout: \tFatal error type: 0x0",
    NPU + "TDR timer started, interval 2000 ms",
    NPU + "TDR timeout disabled, watchdog not started",
    "RKNPU: failed to wait job, task counter: 0, flags: 0x5, ret = -512, elapsed time: 10us",
    "Modules linked in: snd amdxdna(OE) gpu_sched",
    " ? amdxdna_drm_close+0xa5/0x130 [amdxdna]",
    "nvme 0000:02:00.0: " + IOMMU,
    "ath11k_pci 0000:03:00.0: Resume failed: -110",
    "i2c_hid i2c-ELAN:00: Wait for completion timeout",
    "igb 0000:03:00.0: TDR timeout detected",
    GPU + "[drm] *ERROR* dc_dmub_srv_log_diagnostic_data: DMCUB error",
    "oom_reaper: reaped process 4321 (flm), now anon-rss:0kB",
    "[Firmware Bug]: ACPI: BIOS _OSI(Linux) query ignored",
    "Kernel command line: root=/dev/sda1 oops=panic",
    "ramoops: using 0x100000@0x110000, ecc: 0",
    *known_lines.HARMLESS,
]


@pytest.mark.parametrize(("kind", "lines"), EVENTS)
def test_an_event_counts_once_whichever_of_its_lines_are_there(kind, lines):
    for first in range(len(lines)):
        assert kinds(scan(dmesg(lines[first])).faults) == [kind]
        assert kinds(scan(dmesg(*lines[first:])).faults) == [kind]
    twice = dmesg(*lines) + dmesg(*lines, start_s=200)
    assert kinds(scan(twice).faults) == [kind, kind]


def test_every_signature_has_an_example_that_grep_finds_too():
    lines = [line for kind, event in EVENTS if kind != "npu-error" for line in event]
    lines += [line for kind, line in known_lines.BY_ADDRESS if kind != "npu-error"]
    assert [s.pattern for s in SIGNATURES if not any(re.search(s.pattern, line) for line in lines)] == []
    grep = ["grep", "-vE", grep_pattern()]
    missed = subprocess.run(grep, input="\n".join([*lines, "calm"]), capture_output=True, text=True)
    assert (missed.stdout, missed.stderr) == ("calm\n", "")


@pytest.mark.parametrize("line", HARMLESS)
def test_a_harmless_line_is_not_even_a_warning(line):
    assert scan(dmesg(line), rules=Rules(npu_addresses=("0000:c5:00.1",))).faults == []


@pytest.mark.parametrize(
    ("log", "count"),
    [
        (dmesg(TDR, TDR, TDR, step_s=0), 3),
        (dmesg(OLD_TDR, CAPTURE, CAPTURE, OLD_TDR), 2),
        (dmesg(TDR, STALLED, STALLED), 2),
        (dmesg(CAPTURE, CAPTURE), 2),
        (dmesg(TDR, CAPTURE, CAPTURE, CAPTURE, step_s=5), 1),
        (dmesg(TDR, CAPTURE, step_s=60), 2),
        (dmesg(TDR, CAPTURE.replace("c5:", "c6:")), 2),
        (dmesg(TDR, TDR.replace("c5:", "c6:"), CAPTURE, CAPTURE.replace("c5:", "c6:")), 2),
        (dmesg(*known_lines.INTEL_HANG, INTEL + "Recovering the NPU (reset #1)", *known_lines.INTEL_HANG), 2),
        (f"Mar 03 23:59:59 h kernel: {TDR}\nMar 04 00:00:01 h kernel: {CAPTURE}\n", 1),
        (f"Mar 03 08:00:00 h kernel: {TDR}\nMar 03 08:01:00 h kernel: {CAPTURE}\n", 2),
    ],
)
def test_tdr_count(log, count):
    assert scan(log).scanner.tdr_count == count


@pytest.mark.parametrize(("kind", "line"), known_lines.BY_ADDRESS)
def test_a_line_of_a_shared_driver_counts_by_its_address(kind, line):
    known = Rules(npu_addresses=("0000:c5:00.1", known_lines.KNOWN_CDSP))
    of_another = line.replace("c5:", "c7:").replace("32300000", "30000000")
    assert scan(dmesg(line)).faults == []
    assert kinds(scan(dmesg(of_another, line), rules=known).faults) == [kind]


def test_an_iommu_fault_is_laid_on_the_npu_by_its_address():
    unprefixed = IOMMU.replace("domain", "device=c5:00.1 domain")
    intel = "DMAR: [DMA Read NO_PASID] Request device [c5:00.1] fault addr 0x7000"
    assert scan(dmesg(unprefixed, intel)).faults == []
    known = Rules(npu_addresses=("0000:C5:00.1",))
    assert kinds(scan(dmesg(unprefixed, intel), rules=known).faults) == ["iommu", "iommu"]
    assert kinds(scan(dmesg(NPU + "enabling device", unprefixed)).faults) == ["iommu"]


@pytest.mark.parametrize(
    "rules", [Rules(backend_pids=frozenset({4321})), Rules(backend_names=frozenset({"our-own-chat-server"}))]
)
def test_rules_name_further_backends(rules):
    log = dmesg(OOM.format("our-own-chat-se"))
    assert kinds(scan(log).faults) == ["oom?"]
    assert kinds(scan(log, rules=rules).faults) == ["oom"]


def test_site_patterns():
    rules = Rules(fail=(r"thermal zone[12]\b", "flux"), ignore=("amdgpu",))
    log = dmesg("thermal zone0 hot", "thermal zone1 hot", ERROR + "flux", GPU + "GPU reset begin! flux", TDR)
    assert kinds(scan(log, rules=rules).faults) == ["site", "site", "tdr"]


def test_a_line_from_user_space_is_a_warning_and_hides_nothing():
    scanner = Scanner()
    assert not scanner.feed(KernelRecord(TDR, from_kernel=False)).fatal
    assert scanner.tdr_count == 0
    assert scanner.feed(KernelRecord(CAPTURE)).fatal
    assert scanner.tdr_count == 1


def test_the_level_marks_an_error_that_has_no_telling_word():
    text = NPU + "the flux is out of range"
    assert kinds(find_faults([KernelRecord(text, level=3), KernelRecord(text, level=6)])) == ["npu-error"]


@pytest.mark.parametrize(("key", "expected"), [("fail", ["tdr", "tdr"]), ("ignore", ["tdr"])])
def test_a_pattern_that_runs_out_of_time_decides_nothing(key, expected, little_time):
    tally = scan(dmesg(f"{TDR} {'x' * 80}!", "x" * 80 + "!", TDR), rules=Rules(**{key: ("(x|xx)+$",)}))
    assert kinds(tally.faults) == expected
    assert "'(x|xx)+$' takes too long" in tally.scanner.gave_up


def test_a_line_that_drivers_share_belongs_to_its_own_vendors_event():
    probe = "intel_vpu 0000:00:0b.0: probe with driver intel_vpu failed with error -110"
    assert kinds(scan(dmesg(INTEL + "Failed to boot the firmware: -110", probe)).faults) == ["npu-start"]
