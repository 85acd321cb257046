"""Which machine is this? Device trees come from umockdev, so pyudev and libudev are the real ones."""

import os
import textwrap

import pytest

from releasecheck.sim import FAULTS, Fault, SimulatedBoard
from tests.command import gate_options, releasecheck
from tests.programs import find_program

DEVICE = "/devices/pci0000:00/0000:65:00.1"


def pci(driver=None, device="17f0", revision="10", vendor="1022"):
    text = f"P: {DEVICE}\nE: SUBSYSTEM=pci\nA: vendor=0x{vendor}\\n\nA: device=0x{device}\\n\n"
    text += f"A: revision=0x{revision}\\n\nA: class=0x118000\\n\n"
    if driver:
        text += (
            f"E: DRIVER={driver}\nL: driver=../../../bus/pci/drivers/{driver}\nA: fw_version=1.1.2.64\\n\n"
        )
    return text


NODE = f"P: {DEVICE}/accel/accel0\nN: accel/accel0\nE: SUBSYSTEM=accel\nE: DEVNAME=/dev/accel/accel0\n\n"
BOUND = NODE + pci("amdxdna")
# Another function of the same chip, with the NPU's PCI class.
NO_NPU = pci("pcie_mp2_amd", device="164a")


@pytest.fixture
def gate(tmp_path):
    """Gates a simulated server on a machine with these devices."""

    def run(devices, *options, virtual=False, fault=None, before="", env=None):
        (tmp_path / "tree").write_text(devices)
        detector = tmp_path / "systemd-detect-virt"
        detector.write_text("#!/bin/sh\n" + ("echo kvm" if virtual else "echo none; exit 1"))
        detector.chmod(0o755)
        shell = ["sh", "-c", f'{before or ":"}; exec "$@"', "sh"]
        with SimulatedBoard(fault=fault) as board:
            return releasecheck(
                *("--url", board.url, "--kernel-log", board.kernel_log, "--profile", "quick", "--settle", 0),
                *("--skip", "*followup", *options),
                prefix=[find_program("umockdev-run"), "-d", tmp_path / "tree", "--", *shell],
                env={"PATH": f"{tmp_path}:{os.environ['PATH']}"} | (env or {}),
            )

    return run


@pytest.mark.parametrize("virtual", [False, True])
def test_a_bound_npu_is_tested_in_a_vm_or_not(gate, virtual):
    ran = gate(BOUND, virtual=virtual)
    assert (ran.code, set(ran.statuses.values())) == (0, {"PASS"}), ran
    assert ran.messages["npu"].startswith(
        "Strix Point at 0000:65:00.1, driver amdxdna, firmware 1.1.2.64, node /dev/"
    )
    assert "logs no TDRs" in ran.messages["kernel-log"]


def test_a_driver_with_a_timeout_gets_no_note(gate):
    folder = '"$UMOCKDEV_DIR/sys/module/amdxdna/parameters"'
    ran = gate(BOUND, before=f"mkdir -p {folder}; echo 2 > {folder}/timeout_in_sec")
    assert ran.code == 0, ran
    assert "note" not in ran.messages["kernel-log"]


def with_patch(tmp_path, code):
    (tmp_path / "sitecustomize.py").write_text(textwrap.dedent(code))
    return {"PYTHONPATH": tmp_path}


def test_without_libudev_sysfs_gives_the_same(gate, tmp_path):
    no_library = "import ctypes.util; ctypes.util.find_library = lambda name: None"
    assert gate(BOUND, env=with_patch(tmp_path, no_library)).messages["npu"] == gate(BOUND).messages["npu"]


def test_no_permission_is_only_a_warning(gate, tmp_path):
    # Root may open anything, and the tests may run as root.
    denied = "import os; real = os.access; os.access = lambda p, *a, **k: 'accel' not in str(p) and real(p, *a, **k)"
    ran = gate(BOUND, env=with_patch(tmp_path, denied))
    assert (ran.code, ran.statuses["npu"]) == (0, "PASS"), ran
    assert "warning: this user has no permission to open /dev/accel/accel0" in ran.messages["npu"]


@pytest.mark.parametrize(
    ("devices", "virtual", "says"),
    [
        (NO_NPU, False, "no NPU found"),
        (pci(), False, "has no driver bound"),
        (pci(), True, "has no driver bound"),
        (pci("vfio-pci"), False, "held by vfio-pci"),
        (pci("amdxdna"), True, "no device node"),
    ],
    ids=["absent", "unbound", "passed through", "vfio", "no node"],
)
def test_a_broken_npu_fails_and_names_the_cause(gate, devices, virtual, says):
    ran = gate(devices, virtual=virtual)
    assert (ran.code, ran.failed) == (1, ["npu"]), ran
    assert says in ran.messages["npu"]


@pytest.mark.parametrize(
    ("devices", "chip"),
    [
        (pci("amdxdna", "1502", "00"), "Phoenix"),
        (pci("amdxdna", revision="20"), "Krackan"),
        (pci("amdxdna", "1fff"), "AMD NPU"),
        (pci("intel_vpu", "643e", vendor="8086"), "Intel Lunar Lake"),
    ],
    ids=["phoenix", "krackan", "a future chip", "intel"],
)
def test_other_chips(gate, devices, chip):
    assert gate(NODE + devices, "--row", "npu").messages["npu"].startswith(chip)


@pytest.mark.parametrize("fault", [None, FAULTS["npu-model-vanished"]], ids=["listed", "not listed"])
def test_a_vm_skips_the_hardware_rows_and_runs_the_rest(gate, fault):
    ran = gate(NO_NPU, virtual=True, fault=fault)
    assert ran.code == 0, ran
    assert [name for name, status in ran.statuses.items() if status == "SKIP"] == ["npu", "chat-npu"]
    assert ran.statuses["chat"] == "PASS"
    assert "hardware rows skipped: npu, chat-npu\n" in ran.out


def test_require_fails_in_a_vm(gate):
    assert gate(NO_NPU, "--hardware", "require", virtual=True).failed == ["npu"]


def test_a_run_in_which_nothing_ran_is_no_pass(gate):
    ran = gate(NO_NPU, "--row", "*npu*", virtual=True)
    assert (ran.code, ran.out.splitlines()[-1]) == (3, "RESULT: UNKNOWN (no check ran)")


def test_an_npu_without_its_model_fails(gate):
    ran = gate(BOUND, fault=FAULTS["npu-model-vanished"])
    assert (ran.failed, ran.statuses["chat-npu"]) == (["models"], "UNKNOWN"), ran
    assert gate(BOUND, "--row", "chat-npu", fault=FAULTS["npu-model-vanished"]).code == 1


def test_an_unreadable_log_leaves_the_npu_rows_unknown(gate, tmp_path):
    ran = gate(BOUND, "--kernel-log", tmp_path / "missing")
    assert (ran.code, ran.statuses["chat"]) == (3, "PASS"), ran
    for row in ("chat-npu", "kernel-log"):
        assert ran.statuses[row] == "UNKNOWN"
        assert "the TDR count is unknown" in ran.messages[row]
    in_vm = gate(NO_NPU, "--kernel-log", tmp_path / "missing", virtual=True)
    assert (in_vm.code, in_vm.statuses["kernel-log"]) == (0, "SKIP"), in_vm


def test_no_log_means_the_wire_alone(gate):
    ran = gate(BOUND, "--kernel-log", "none")
    assert (ran.code, ran.statuses["chat-npu"]) == (0, "PASS"), ran
    assert "judged on the wire alone" in ran.out


def test_a_fault_from_before_the_run_only_warns():
    with SimulatedBoard() as board:
        board.state.machine.log_tdr()
        ran = releasecheck(*gate_options(board), "--model", "sim-1b-FLM")
    assert ran.code == 0, ran
    assert "TDR 1 -> 1" in ran.messages["chat-npu-followup"]
    assert "warning: 1 fault from before the run" in ran.messages["kernel-log"]


def test_a_late_tdr_is_laid_on_the_request_that_did_not_finish():
    def hang_then_log(state, turn):
        import threading

        if state.once():
            turn.error = (200, "runlist failed")
            threading.Timer(0.3, state.machine.log_tdr).start()

    with SimulatedBoard(fault=Fault("late", "", "", "", hang_then_log)) as board:
        ran = releasecheck(*gate_options(board), "--settle", 1.5, "--row", "chat-npu")
    assert "TDR count 0 -> 1" in ran.messages["chat-npu"], ran


class TestAnotherMachine:
    """The server is still ours, on loopback; the gate is told that it cannot bind that address."""

    @pytest.fixture
    def afar(self, tmp_path):
        cannot_bind = """
            import socket
            def bind(self, address):
                raise OSError(99, "Cannot assign requested address")
            socket.socket.bind = bind
        """
        return with_patch(tmp_path, cannot_bind)

    def test_the_local_log_and_devices_are_no_evidence(self, gate, afar):
        ran = gate(BOUND, "--kernel-log", "auto", env=afar)
        assert ran.code == 3, ran
        assert [name for name, status in ran.statuses.items() if status != "PASS"] == [
            "npu",
            "chat-npu",
            "kernel-log",
        ]

    def test_its_own_log_is(self, gate, afar):
        assert gate(NO_NPU, env=afar).code == 0
        assert gate(NO_NPU, "--kernel-log", "none", env=afar).code == 0
        assert gate(NO_NPU, env=afar, fault=FAULTS["iommu-fault"]).failed[0] == "chat-npu"
