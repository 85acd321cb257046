"""--dry-run, and the costs that it and `rows --json` give."""

import json
import re
from unittest import mock

import pytest

from releasecheck import UsageError, run_gate
from releasecheck.board.http import Http
from releasecheck.engine.registry import load_rows
from releasecheck.engine.surroundings import Site
from releasecheck.sim import SimulatedBoard
from tests.engine.simulated import gate
from tests.engine.test_plugins import EXAMPLE
from tests.in_process import releasecheck


def dry_run(board, *arguments):
    with mock.patch("releasecheck.engine.surroundings.Site", lambda _: Site("the-boards-key", board.root)):
        return releasecheck("--dry-run", "--url", board.url, "--kernel-log", board.kernel_log, *arguments)


def table(ran):
    return {
        name: cells.split()
        for name, cells in re.findall(r"^(?:  |(?=total))(\S+) +(.*)", ran.out, re.MULTILINE)
    }


def test_it_plans_what_a_run_does_and_touches_nothing(tmp_path):
    with SimulatedBoard() as board:
        options = ("--profile", "quick", "--model", "sim-1b-FLM", "--json", tmp_path / "report")
        real = gate(board, *options)
        files = {path: path.read_bytes() for path in (tmp_path / "report", board.root / "run.jsonl")}
        with mock.patch.object(Http, "send", autospec=True, side_effect=Http.send) as send:
            ran = dry_run(board, *options, "--record", board.root / "run.jsonl", "--junit", tmp_path / "new")
        assert {call.args[1] for call in send.call_args_list} == {"GET"}
        assert files == {path: path.read_bytes() for path in files}
    assert (ran.code, "PASS" in ran.out, (tmp_path / "new").exists()) == (3, False, False), ran
    assert set(table(ran)) == {*real.statuses, "total"}
    generated = sum(speed["generated_tokens"] for speed in json.loads(files[tmp_path / "report"])["speeds"])
    assert int(table(ran)["total"][1].replace(",", "")) == pytest.approx(generated, rel=0.3)


def test_repeats_and_soaks_multiply_and_a_sites_own_row_has_no_made_up_cost(tmp_path):
    (tmp_path / "lab.py").write_text(EXAMPLE)
    options = ("--model", "sim-135m-GGUF", "--row", "chat-wear", "--row", "chat-system", "--rows", tmp_path)
    with SimulatedBoard() as board:
        ran = dry_run(board, *options, "--soak", "2h", "--repeat", 3)
    assert table(ran)["chat-wear"][-2:] == ["6.0", "h"], ran
    assert table(ran)["chat-system"] == ["cost", "not", "known"]
    assert "the total lacks 1 row" in ran.out


def test_it_cannot_be_left_in_a_config():
    with pytest.raises(UsageError, match="give --dry-run on the command line"):
        run_gate(dry_run=True, url="no such place")


def test_rows_as_json():
    rows = {row["name"]: row for row in json.loads(releasecheck("rows", "--json").out)["rows"]}
    assert list(rows) == list(load_rows())
    assert (rows["chat"]["names"], rows["chat"]["profile"]) == (["chat", "chat-npu"], "quick")
    assert rows["chat-wear"]["cost"]["requests"] >= 200
    (one,) = json.loads(releasecheck("rows", "chat-npu", "--json").out)["rows"]
    assert {"PASS", "FAIL"} <= {case["status"] for case in one["cases"]}
