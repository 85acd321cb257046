"""One baseline for a whole fleet."""

import pytest

from releasecheck.sim import FAULTS
from tests import command


@pytest.mark.slow
def test_only_the_board_that_drifted_fails(lab, quick_bundle):
    healthy, _ = lab.add("healthy"), lab.add("drifted", fault=FAULTS["drift"])
    rows = ["--model", "sim-1b-FLM", "--row", "chat-drift", "--settle", "0", "--speed-ratio", "0"]
    command.releasecheck(*command.gate_options(healthy.sim), *rows, "--record", lab.folder / "old.jsonl")
    ran = lab.fleet("--bundle", quick_bundle, "--records", "records", "--", *rows, "--baseline", "old.jsonl")
    assert ran.code == 1, ran
    assert "no longer computes" in ran.out, ran
    for board, status in (("healthy", "PASS"), ("drifted", "FAIL")):
        judged = command.releasecheck("judge", lab.folder / "records" / f"{board}.jsonl")
        assert judged.statuses["chat-npu-drift"] == status, judged
