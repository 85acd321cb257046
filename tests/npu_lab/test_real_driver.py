"""The installed command on the real amdxdna. One guest plays every scene of docs/contributing/npu-lab.md."""

import pytest

from tests.npu_lab.lab import boot
from tests.npu_lab.npu_model import Fault

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("npu-lab")]

RUN = "releasecheck run --url $URL"
PROOF = "chat-npu-proof"
PROOF_ONLY = f"{RUN} --row {PROOF} --row kernel-log --settle 0"
IN_CONTAINER = f"unshare --pid --fork --mount-proc {PROOF_ONLY}"
AS_USER = f"su user -c '{PROOF_ONLY} --record /dev/null'"
NODE_CLOSED = f"chmod 600 /dev/accel/accel0; {AS_USER}"


@pytest.fixture(scope="module")
def lab(bundle, tmp_path_factory):
    with boot(bundle, tmp_path_factory.mktemp("npu-lab")) as lab:
        yield lab


def test_a_healthy_board_passes_the_default_run_beside_a_monitor(lab):
    ran = lab.play(RUN, monitor=True, grows_with_prompts=True)
    assert (ran.code, ran.statuses[PROOF], ran.statuses["npu-memory"]) == (0, "PASS", "PASS")
    assert "the backend ran 33 jobs on the NPU during 32 tokens" in ran.messages[PROOF]


def test_cpu_fallback_beside_a_monitor_fails_the_default_run(lab):
    ran = lab.play(RUN, monitor=True, on_cpu=True)
    assert (ran.code, ran.failed) == (1, [PROOF])
    assert "context ran no job" in ran.messages[PROOF]


def test_a_buffer_leak_fails_the_default_run(lab):
    ran = lab.play(RUN, leak_mb=2)
    assert (ran.code, ran.failed) == (1, ["npu-memory"])
    assert "by 2.0 MiB for each repeated" in ran.messages["npu-memory"]


def test_a_failed_job_fails_its_request_though_the_kernel_says_nothing(lab):
    ran = lab.play(f"{RUN} --profile quick", fault=Fault.FAIL_JOB)
    assert (ran.code, ran.failed) == (1, ["chat-npu"])
    assert "1 ended in error" in ran.messages["chat-npu"]


def test_a_tdr_fails_its_request_and_the_log(lab):
    ran = lab.play(f"{RUN} --profile quick", fault=Fault.SWALLOW_JOB, fault_at=4)
    assert (ran.code, ran.failed) == (1, ["chat-npu-followup", "kernel-log"])
    assert "TDR timeout detected" in ran.out


def test_a_healthy_npu_sleeps_in_the_idle_row_after_the_proof_has_asked_it(lab):
    ran = lab.play(f"{PROOF_ONLY} --row chat-npu-idle")
    assert (ran.code, ran.statuses[PROOF]) == (0, "PASS")
    assert "the NPU had suspended" in ran.messages["chat-npu-idle"]


def test_the_gate_does_not_wake_an_npu_that_sleeps_through_the_request(lab):
    asleep = "until grep -q suspended /sys/class/accel/accel0/device/power/runtime_status; do sleep 1; done"
    ran = lab.play(f"{asleep}; {PROOF_ONLY}", on_cpu=True, context="none")
    assert (ran.code, ran.failed) == (1, [PROOF])
    assert "stayed suspended" in ran.messages[PROOF]


PROOFS = {
    "a server whose child has the context": (PROOF_ONLY, {"dialect": "fastflowlm"}, "the backend ran"),
    "a context for each request": (
        PROOF_ONLY,
        {"dialect": "fastflowlm", "context": "each request"},
        "backend ran",
    ),
    "the backend in a container": (PROOF_ONLY, {"in_container": True}, "the backend ran"),
    "the gate in a container": (IN_CONTAINER, {"other_client": True}, "0 in the pause"),
    "another user": (AS_USER, {}, "the backend ran"),
    "a carveout, where each open logs an error": (PROOF_ONLY, {"carveout": True}, "the backend ran"),
}
DISPROOFS = {
    "no context, beside a monitor": (PROOF_ONLY, {"context": "none", "monitor": True}, "no context"),
    "beside another client": (PROOF_ONLY, {"context": "none", "other_client": True}, "only another process"),
    "the gate in a container, beside a monitor": (
        IN_CONTAINER,
        {"monitor": True},
        "no context",
    ),
    "a closed node, and an NPU that is awake": (
        f"echo on >/sys/class/accel/accel0/device/power/control; {NODE_CLOSED}",
        {},
        "0 interrupts",
    ),
}


@pytest.mark.parametrize("scene", PROOFS)
def test_work_is_proved(lab, scene):
    command, how, says = PROOFS[scene]
    ran = lab.play(command, **how)
    assert (ran.code, ran.statuses[PROOF]) == (0, "PASS")
    assert says in ran.messages[PROOF]


@pytest.mark.parametrize("scene", DISPROOFS)
def test_cpu_fallback_is_found(lab, scene):
    command, how, says = DISPROOFS[scene]
    ran = lab.play(command, on_cpu=True, **how)
    assert (ran.code, ran.failed) == (1, [PROOF])
    assert says in ran.messages[PROOF]


def test_a_gate_that_may_not_open_the_node_claims_nothing(lab):
    ran = lab.play(NODE_CLOSED)
    assert (ran.code, ran.statuses[PROOF]) == (0, "SKIP")
    assert "may not open /dev/accel/accel0" in ran.messages[PROOF]


@pytest.mark.parametrize("fault", [Fault.SMU_SILENT, Fault.SMU_REFUSES], ids=lambda fault: fault.name)
def test_a_power_controller_that_fails_at_suspend_fails_the_idle_row(lab, fault):
    ran = lab.play(f"{RUN} --row chat-npu-idle", fault=fault, fault_at=4, fault_after_jobs=True)
    assert (ran.code, ran.failed) == (1, ["chat-npu-idle"])
    assert "smu cmd" in ran.out


def test_firmware_that_falls_silent_under_the_gates_query_fails_the_run(lab):
    ran = lab.play(PROOF_ONLY, fault=Fault.FIRMWARE_SILENT, fault_after_jobs=True)
    assert (ran.code, ran.failed) == (1, [PROOF, "kernel-log"])
    assert "Wait for completion timeout" in ran.out
