"""The gate against a real kernel's log. The chat server always answers well, so only the log can fail it."""

import re

import pytest

from tests.system.virtual_machine import UTIL_LINUX, boot

# One worker boots the guest once. The tests share its log, as runs on one board do.
pytestmark = pytest.mark.xdist_group("qemu")
slow = pytest.mark.slow

TDR = "amdxdna 0000:c6:00.1: [drm] *ERROR* aie2_legacy_tdr_detect: TDR timeout detected"
LOG_TDR = f"echo '{TDR}' >/proc/kernel_says"
# 400 kB into a buffer of 128 kB.
FLOOD = "for line in $(seq 500); do printf 'chatter %0800d' $line >/proc/kernel_says; done"

GATES = {
    "kmsg": "releasecheck --kernel-log kmsg",
    "busybox-dmesg": "releasecheck --kernel-log dmesg",
    "util-linux-dmesg": f"PATH={UTIL_LINUX}:$PATH releasecheck --kernel-log dmesg",
}
EVERY_SOURCE = ["kmsg", *(pytest.param(source, marks=slow) for source in GATES if source != "kmsg")]


@pytest.fixture(scope="module")
def guest(bundle, tmp_path_factory):
    with boot(bundle, tmp_path_factory.mktemp("guest")) as guest:
        yield guest


def gate(guest, command, during_followup="true"):
    """The exit code, and the line of the follow-up row."""
    done = guest.sh(f"{command} --url {guest.url} --profile quick --settle 0", during_followup)
    assert done.saw_followup, done
    print(done.stdout, done.stderr)
    return done.returncode, re.search(r"^\w+ +chat-npu-followup .*", done.stdout, re.MULTILINE)[0]


@pytest.mark.parametrize("source", EVERY_SOURCE)
def test_a_tdr_during_the_followup_fails_it(guest, source):
    code, followup = gate(guest, GATES[source], LOG_TDR)
    assert (code, followup.split()[0]) == (1, "FAIL")
    assert "TDR" in followup


@pytest.mark.parametrize("source", EVERY_SOURCE)
def test_an_earlier_tdr_and_one_written_by_user_space_fail_nothing(guest, source):
    assert guest.sh(LOG_TDR).returncode == 0
    code, followup = gate(guest, GATES[source], f"echo '<3>{TDR}' >/dev/kmsg")
    assert (code, followup.split()[0]) == (0, "PASS")


@pytest.mark.parametrize("source", EVERY_SOURCE)
def test_an_overrun_that_swallows_a_tdr_is_unknown(guest, source):
    code, followup = gate(guest, GATES[source], f"{LOG_TDR}; {FLOOD}")
    assert "TDR" not in guest.sh("dmesg").stdout
    assert (code, followup.split()[0]) == (3, "UNKNOWN")
    assert "the TDR count is unknown" in followup


def test_clearing_the_log_hides_no_tdr(guest):
    code, followup = gate(guest, "releasecheck", f"{LOG_TDR}; {UTIL_LINUX}/dmesg -C")
    assert "TDR" not in guest.sh("dmesg").stdout
    assert (code, followup.split()[0]) == (1, "FAIL")


@slow
@pytest.mark.parametrize("source", ["busybox-dmesg", "util-linux-dmesg"])
def test_through_dmesg_a_cleared_log_is_unknown(guest, source):
    assert guest.sh("echo 'something to clear' >/proc/kernel_says").returncode == 0
    code, followup = gate(guest, GATES[source], f"{LOG_TDR}; {UTIL_LINUX}/dmesg -C")
    assert (code, followup.split()[0]) == (3, "UNKNOWN")
    assert "cleared" in followup


def test_a_user_who_may_not_read_the_log_gets_unknown_and_the_remedy(guest):
    assert guest.sh("sysctl -n kernel.dmesg_restrict").stdout == "1\n"
    code, followup = gate(guest, "su user -c 'releasecheck \"$@\"' -- sh", LOG_TDR)
    assert (code, followup.split()[0]) == (3, "UNKNOWN")
    assert "the TDR count is unknown" in followup
    assert "dmesg_restrict" in followup


def test_the_bundle_does_not_trust_a_folder_of_another_user(guest):
    done = guest.sh("mkdir -m 777 /open; su user -c 'mkdir /open/releasecheck-0'; TMPDIR=/open releasecheck")
    assert done.returncode == 3
    assert "/open/releasecheck-0 is not a folder of this user" in done.stderr
