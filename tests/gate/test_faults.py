"""Every planted fault fails the gate, in the row that should; the healthy boards pass."""

import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from releasecheck.engine.saved import open_record
from releasecheck.evidence.options import PROFILES
from releasecheck.sim import FAULTS
from tests.command import releasecheck

DIALECTS = ("lemonade", "lemonade-10.7", "fastflowlm", "llama.cpp")
# The runs mostly sleep, so one worker does them all, several at a time.
pytestmark = pytest.mark.xdist_group("faults")
AT_ONCE = 6


def demo_fault(name, *options):
    """On the faulty model only: the healthy second one would double the time."""
    fault = FAULTS[name]
    one_model = fault.dialect.startswith("lemonade") and fault.row != "models"
    return releasecheck(
        "demo", "--fault", name, "--seed", 7, *["--model", "sim-1b-FLM"] * one_model, *options
    )


@pytest.fixture(scope="module")
def runs(request):
    """Starts the runs of the selected tests together."""
    tests = [item for item in request.session.items if item.originalname == "test_a_fault_fails_its_row"]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        yield {name: pool.submit(demo_fault, name) for name in (t.callspec.params["name"] for t in tests)}
        pool.shutdown(cancel_futures=True)


SAYS = {
    "followup-tdr": "arm B (with history): 0 chunks",
    "hang-at-513": "fine at 512 prompt tokens, hangs at 513",
    "garbage-past-900": "fine at 900 prompt tokens, fails at 901",
    "salad-past-1024": "fine at 1024 prompt tokens; at 1025",
    "tail-lost": "the last line is lost",
    "crash-past-2048": "fails at 2049",
    "hidden-restart": "the backend restarted",
    "late-decay": "token 281",
    "late-tdr": "after chat-npu-followup arm B, whole",
    "wrong-byte": "0x9C",
    "overlap-damage": "left the server damaged",
    "slot-leak": "with 10 streams closed",
    "one-in-three": "of 10 runs",
    "npu-unbound": "request_firmware",
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_fails_its_row(runs, name):
    ran, row = runs[name].result(), FAULTS[name].row
    assert ran.code == 1, ran
    assert ran.failed[0] == row, ran
    assert SAYS.get(name, "") in ran.messages[row], ran
    assert "SIMULATED" in ran.out.splitlines()[0]


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, fault in FAULTS.items() if fault.profile != "quick"])
def test_no_lower_profile_catches_it(name):
    ran = demo_fault(name, "--profile", PROFILES[PROFILES.index(FAULTS[name].profile) - 1])
    assert ran.code == 0, ran


def test_each_class_of_field_fault_has_three():
    kinds = Counter(fault.kind for fault in FAULTS.values() if fault.kind != "set-up")
    assert len(kinds) == 13
    assert min(kinds.values()) >= 3, kinds


def test_healthy_boards_pass_the_release_profile():
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for ran in pool.map(lambda d: releasecheck("demo", "--dialect", d, "--profile", "release"), DIALECTS):
            assert ran.code == 0, ran
            assert "warning" not in ran.out, ran
            assert "0 faults in 200 requests" in ran.out


def test_standard_is_repeatable_and_within_its_budget(tmp_path):
    def requests(name, seed):
        options = (
            "--dialect",
            "llama.cpp",
            "--profile",
            "standard",
            "--seed",
            seed,
            "--record",
            tmp_path / name,
        )
        assert (ran := releasecheck("demo", *options)).code == 0, ran
        with open_record(str(tmp_path / name)) as saved:
            return [e for e in saved.journal.record.exchanges if e.request.kind == "chat"]

    with ThreadPoolExecutor(3) as pool:
        first, again, other = pool.map(requests, "abc", (5, 5, 6))
    bodies = [{exchange.request.body for exchange in run} for run in (first, again, other)]
    assert bodies[0] == bodies[1] != bodies[2]
    accepted = [exchange for exchange in first if not exchange.reply.error and exchange.status == 200]
    # Even for a model that never stops by itself, on a server that never cancels.
    assert sum(exchange.request.fields["max_tokens"] for exchange in accepted) <= 4000
    assert sum(exchange.reply.usage.prompt_tokens or 0 for exchange in accepted) <= 30_000


def test_the_fault_table_in_the_docs_is_current():
    checkout = Path(__file__).parents[2]
    made = subprocess.run(
        [sys.executable, "-m", "scripts.devtools.fault_table"], cwd=checkout, capture_output=True
    )
    assert made.stdout.decode() == (checkout / "docs/faults.md").read_text(), made.stderr
