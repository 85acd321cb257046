"""However Ansible is set up, Ctrl-C and the time limit leave no gate, ssh or worker behind.

Ansible has `worker_session_isolation` since 2.21, which needs Python 3.12. An older one ignores the setting.
"""

import os
import signal

import pytest

from releasecheck.fleet.job import JOBS_VARIABLE
from tests import command
from tests.fleet.lab import QUICK, descendants, read_proc, wait_until

JSON = ["--json", "fleet.json"]
SLOW = pytest.mark.slow
SETTINGS = [("config", "true"), ("config", "false"), ("environment", "false"), ("inventory", "false")]


@pytest.fixture(params=SETTINGS, ids="=".join)
def isolation(request, lab):
    """What must be given for each host, and what to the command."""
    where, value = request.param
    if where == "config":
        with (lab.folder / "ansible.cfg").open("a") as config:
            config.write(f"[defaults]\nworker_session_isolation = {value}\n")
    variables = {"ansible_worker_session_isolation": value} if where == "inventory" else {}
    return variables, {"ANSIBLE_WORKER_SESSION_ISOLATION": value} if where == "environment" else {}


def running(pids):
    return [line for pid in pids if (line := read_proc(pid, "cmdline"))]


@SLOW
def test_a_question_from_ssh_holds_up_nothing(lab, stand_in, isolation):
    variables, env = isolation
    lab.add("new", host_key="", **variables)
    slow = lab.add("slow", **variables)
    process = lab.start("--bundle", stand_in("sleep 500"), *JSON, "--time-limit", 4, "--", *QUICK, env=env)
    wait_until(slow.processes, "the gate runs")
    helpers = descendants(process.pid)
    ran = command.finish(process, 60)
    assert ran.code == 3, ran
    assert "Host key verification failed" in lab.report()["new"]["summary"]
    assert lab.report()["slow"]["summary"] == "still not done at the time limit of 4 s"
    assert (slow.leftovers(), running(helpers)) == ([], [])


@SLOW
def test_ctrl_c_leaves_nothing_running(lab, quick_bundle, isolation):
    variables, env = isolation
    reached = []
    lab.add("new", host_key="", **variables)
    boards = [
        lab.add_with_mishap("key", reached.append, **variables),
        lab.add_with_mishap("password", reached.append, ansible_password="unused", **variables),
    ]
    process = lab.start("--bundle", quick_bundle, *JSON, "--", *QUICK, env=env, start_new_session=True)
    wait_until(lambda: len(reached) == 2, "both follow-ups are in flight")
    helpers = descendants(process.pid)
    os.killpg(process.pid, signal.SIGINT)
    ran = command.finish(process)
    assert ran.code == 3, ran
    assert "Host key verification failed" in lab.report()["new"]["summary"]
    assert lab.report()["key"]["summary"].startswith("the fleet run was interrupted during request")
    assert ([board.leftovers() for board in boards], running(helpers)) == ([[], []], [])


@pytest.mark.parametrize(
    "when", ["true", pytest.param(f'[ -n "${JOBS_VARIABLE}" ]', marks=SLOW)], ids=["survey", "gate"]
)
def test_ctrl_c_ends_a_lookup_that_hangs(lab, stand_in, when):
    """A password manager that waits to be unlocked."""
    script = f'if {when}; then touch "$TMPDIR/asked"; sleep 300; fi'
    lab.add("locked", ansible_password=f"{{{{ lookup('pipe', '{script}') }}}}")
    process = lab.start("--bundle", stand_in(), "--", *QUICK, start_new_session=True)
    wait_until((lab.folder / "tmp/asked").exists, "the lookup runs")
    helpers = descendants(process.pid)
    os.killpg(process.pid, signal.SIGINT)
    assert command.finish(process).code == 3
    wait_until(lambda: not running(helpers), "Ansible's worker has gone", limit_s=10)
