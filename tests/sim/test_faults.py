"""Every planted fault fails the gate, in the row that should; the healthy boards pass."""

import json
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from releasecheck.evidence.options import PROFILES
from releasecheck.record.reading import open_record
from releasecheck.sim import FAULTS
from releasecheck.sim.work import WORKERS
from releasecheck.text.first_line import LONGEST
from scripts.devtools.cost_table import untrue_costs
from tests.command import releasecheck
from tests.fast import NEEDS

DIALECTS = ("lemonade", "lemonade-10.7", "fastflowlm", "llama.cpp")
# The runs mostly sleep, so one worker does them all, several at a time.
pytestmark = pytest.mark.xdist_group("faults")
AT_ONCE = 6
JARGON = re.compile(
    r"\b(?:arm [AB]|twins?|sentinel|fades|(?:and|when) whole|whole (?:repl|call)\w*)\b|, whole\b"
)
# The lines that are no PASS, as release 1.0.0 gave them for each fault.
RELEASED = json.loads((Path(__file__).parents[1] / "promises/release_1_0/faults.json").read_text())


def demo_fault(name, *options):
    """On the faulty model only: the healthy second one would double the time."""
    fault = FAULTS[name]
    if fault.workload and fault.dialect.startswith("lemonade"):
        options = ("--model", WORKERS[fault.workload].model, *options)
        return releasecheck("demo", "--fault", name, "--seed", 7, *options)
    one_model = fault.dialect.startswith("lemonade") and fault.row != "models" and not fault.needs_all_models
    return releasecheck(
        "demo", "--fault", name, "--seed", 7, *["--model", "sim-1b-FLM"] * one_model, *options
    )


def rows_that_matter(name):
    """The fault's row, and each that was no PASS in release 1.0.0. Some faults need the traffic of all the others."""
    fault = FAULTS[name]
    if fault.profile == "quick" or not fault.row.startswith("chat") or name in NEED_EARLIER_ROWS:
        return []
    pinned = " ".join(RELEASED.get(name, {}).values()).split()
    return [f"--row={row}" for row in dict.fromkeys([fault.row, *pinned, "kernel-log"])]


NEED_EARLIER_ROWS = {"worn-empty", "worn-salad", "slows-down"}


@pytest.fixture(scope="module")
def runs(request):
    """Starts the runs of the selected tests together. With --slow each is of its whole profile."""
    sys.audit(NEEDS, "a process")  # Here, since --fast cannot stop the threads that come next.
    tests = [item for item in request.session.items if item.originalname == "test_a_fault_fails_its_row"]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        names = [test.callspec.params["name"] for test in tests]
        in_full = request.config.getoption("--slow")
        yield {
            name: pool.submit(demo_fault, name, *([] if in_full else rows_that_matter(name)))
            for name in names
        }
        pool.shutdown(cancel_futures=True)


SAYS = {
    "followup-tdr": "follow-up with history: 0 chunks",
    "hang-at-513": "fine at 512 prompt tokens, hangs at 513",
    "garbage-past-900": "fine at 900 prompt tokens, fails at 901",
    "salad-past-1024": "fine at 1024 prompt tokens; at 1025",
    "tail-lost": "the last line is lost",
    "crash-past-2048": "fails at 2049",
    "hidden-restart": "the backend restarted",
    "late-decay": "word salad after 240 words",
    "late-tdr": "after chat-npu-followup next turn from the cache",
    "wrong-byte": "0x9C",
    "overlap-damage": "left the server damaged",
    "slot-leak": "with 10 streams closed",
    "stock-slot-leak": "issues/680",
    "resent-request-hangs": "sent again after a hang-up",
    "cached-turn-tdr": "next turn from the cache: 0 chunks",
    "first-chunk-lost": "in a second chunk of prefill",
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
    for failed in ran.failed:
        first_line = ran.first_lines[failed]
        assert " " in first_line and len(first_line) <= LONGEST and not first_line.endswith(" ..."), ran
    said = "\n".join(line for line in ran.out.splitlines() if not line.lstrip().startswith("repeat: "))
    assert not JARGON.findall(said), ran
    for status, names in RELEASED.get(name, {}).items():
        assert {each: ran.statuses[each] for each in names.split()} == dict.fromkeys(names.split(), status), (
            ran
        )


# `quick` catches these too. Their demos keep the rows that they had in release 1.0.0.
KEPT_IN_STANDARD = ("word-salad", "late-decay")


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [name for name, fault in FAULTS.items() if fault.profile != "quick" and name not in KEPT_IN_STANDARD],
)
def test_no_lower_profile_catches_it(name):
    ran = demo_fault(name, "--profile", PROFILES[PROFILES.index(FAULTS[name].profile) - 1])
    assert ran.code == 0, ran


def test_each_class_of_field_fault_has_three():
    kinds = Counter(
        fault.kind for fault in FAULTS.values() if fault.kind not in ("set-up", "other workloads")
    )
    assert len(kinds) == 13
    assert min(kinds.values()) >= 3, kinds


@pytest.mark.parametrize("dialects", [DIALECTS[::2], pytest.param(DIALECTS[1::2], marks=pytest.mark.slow)])
def test_healthy_boards_pass_the_release_profile(dialects):
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for ran in pool.map(lambda d: releasecheck("demo", "--dialect", d, "--profile", "release"), dialects):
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
            assert untrue_costs(saved.journal.record) == [], "run python -m scripts.devtools.cost_table"
            return [e for e in saved.journal.record.exchanges if e.request.kind == "chat"]

    with ThreadPoolExecutor(3) as pool:
        first, again, other = pool.map(requests, "abc", (5, 5, 6))
    bodies = [{exchange.request.body for exchange in run} for run in (first, again, other)]
    assert bodies[0] == bodies[1] != bodies[2]
    accepted = [exchange for exchange in first if not exchange.reply.error and exchange.status == 200]
    assert sum(exchange.reply.generated_tokens or 0 for exchange in accepted) <= 4000
    # The most that a board can be made to write: its model never ends a turn, and its server never cancels.
    caps = (e.request.fields.get("max_tokens") or e.reply.generated_tokens for e in accepted)
    assert sum(caps) <= 5500
    assert sum(exchange.reply.usage.prompt_tokens or 0 for exchange in accepted) <= 30_000


def test_the_fault_table_in_the_docs_is_current():
    checkout = Path(__file__).parents[2]
    made = subprocess.run(
        [sys.executable, "-m", "scripts.devtools.fault_table"], cwd=checkout, capture_output=True
    )
    assert made.stdout.decode() == (checkout / "docs/contributing/faults.md").read_text(), made.stderr
