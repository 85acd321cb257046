"""Models that do not chat, through the whole gate on the simulated board."""

import json

import pytest

from releasecheck.sim import FAULTS, SimulatedBoard
from releasecheck.sim.state import Hosted
from releasecheck.sim.work import WORKERS
from tests.engine.simulated import gate
from tests.in_process import releasecheck

QUICK = ("--profile", "quick", "--skip", "*followup")
ROUTES = ("embeddings", "rerank", "reranking", "transcriptions")


def work_sent(board):
    return [route for path, _ in board.state.requests if (route := path.rpartition("/")[2]) in ROUTES]


def test_a_board_with_chat_alone_pays_nothing_and_sees_no_new_line():
    with SimulatedBoard() as board:
        ran = gate(board, *QUICK)
        assert (ran.code, work_sent(board)) == (0, []), ran
    assert list(ran.statuses) == ["lemonade", "npu", "chat-npu", "models", "chat", "kernel-log"]


def test_quick_sends_one_request_for_each_workload_and_leaves_nothing_loaded():
    with SimulatedBoard(workloads=WORKERS) as board:
        board.state.models.append(Hosted("large-embed-FLM", "fastflowlm", "npu", 4, labels=("embeddings",)))
        ran = gate(board, *QUICK)
        assert ran.code == 0, ran
        assert sorted(work_sent(board)) == ["embeddings", "rerank", "transcriptions"]
        assert board.state.loaded == []
    assert {"embed-npu", "rerank", "transcribe-npu", "chat-npu"} <= set(ran.statuses)
    assert "note: not tested: large-embed-FLM\n" in ran.out


@pytest.mark.parametrize("dialect", ["lemonade", "lemonade-10.7", "fastflowlm"])
def test_the_healthy_twins_pass_every_row(dialect):
    with SimulatedBoard(dialect, workloads=["embedding", "reranking"]) as board:
        ran = gate(board, "--row", "embed*", "--row", "rerank*")
    assert (ran.code, set(ran.statuses.values())) == (0, {"PASS"}), ran
    assert {"embed-npu-proof", "embed-npu-lengths"} <= set(ran.statuses)
    assert ("rerank-order" in ran.statuses) == (dialect != "fastflowlm")


def test_all_models_finds_a_broken_second_embedding_model():
    with SimulatedBoard(workloads=["embedding"]) as board:
        board.state.models.append(Hosted("dead-FLM", "fastflowlm", "npu", 4, labels=("embeddings",)))
        ran = gate(board, "--all-models", "--row", "embed")
    assert ran.statuses == {"embed-npu": "PASS", "embed-npu[dead-FLM]": "FAIL"}, ran


def test_flm_serve_is_asked_which_routes_are_on():
    with SimulatedBoard("fastflowlm") as board:
        assert "embed-npu" not in gate(board, *QUICK).statuses
        named = gate(board, *QUICK, "--model", "embed-gemma:300m")
    assert named.failed == ["embed-npu"], named
    assert "null" in named.out


@pytest.mark.parametrize("row", ["embed", "embed-npu", "rerank-order"])
def test_a_row_that_is_asked_for_and_has_no_model_is_no_pass(row):
    with SimulatedBoard() as board:
        ran = gate(board, "--row", "chat", "--row", row)
    assert (ran.code, ran.statuses[row]) == (3, "UNKNOWN"), ran


def test_a_hang_fails_and_costs_the_later_rows_no_timeout_each():
    with SimulatedBoard(workloads=["embedding"]) as board:
        board.state.faulty_workload = "embedding"
        board.state.plant("work", lambda state, job: setattr(job, "hangs", True))
        ran = gate(board, "--row", "embed*", "--timeout", 2)
        assert len(work_sent(board)) == 2
    assert ran.failed == ["embed-npu"], ran


@pytest.mark.parametrize("name", ["embed-stale-tail", "rerank-score-leaks", "embed-other-vectors"])
def test_replay_fails_until_the_board_is_mended(name, tmp_path):
    fault = FAULTS[name]
    with SimulatedBoard(fault=fault) as board:
        hook, rows = board.state.hooks.pop("work"), ("--row", fault.row)
        assert gate(board, *rows).code == 0
        baseline = (board.root / "run.jsonl").rename(tmp_path / "baseline.jsonl")
        board.state.hooks["work"] = hook
        assert gate(board, *rows, *["--baseline", baseline] * fault.needs_baseline).code == 1
        record = (board.root / "run.jsonl").rename(tmp_path / "failed.jsonl")
        where = ("--url", board.url, "--kernel-log", board.kernel_log, "--settle", 0, "--hardware", "require")
        again = (*where, "--record", tmp_path / "again.jsonl")
        assert releasecheck("replay", record, *again).code == 1
        del board.state.hooks["work"]
        assert releasecheck("replay", record, *again).code == 0


def test_a_call_has_headers_and_files_and_is_checked_only_if_it_asks(tmp_path):
    (tmp_path / "lab.py").write_text(
        "from releasecheck.api import *\n"
        "def row(name, **how):\n"
        "    async def probe(board):\n"
        "        files = {'file': Upload('a.bin', 'application/octet-stream', bytes(range(256)))}\n"
        "        await board.call('post', 'nowhere', {'word': 'x'}, files=files, headers={'X-Lab': '1'}, **how)\n"
        "    verdict = lambda _: passed('')\n"
        "    return Row(name=name, scope='machine', catches='', cases=tuple, probe=probe, verdict=verdict)\n"
        "ROWS = [row('lab-plain'), row('lab-checked', checked=True)]\n"
    )
    with SimulatedBoard() as board:
        where = ("--url", board.url, "--kernel-log", "none", "--record", board.root / "run.jsonl")
        ran = releasecheck(*where, "--rows", tmp_path / "lab.py", "--row", "lab-*")
        assert ("/v1/nowhere", {"word": "x", "file": bytes(range(256))}) in [
            (path.removeprefix("/api"), body) for path, body in board.state.requests
        ]
        entries = map(json.loads, (board.root / "run.jsonl").read_text().splitlines())
        assert {"X-Lab": "1"} in [entry["request"]["headers"] for entry in entries if "request" in entry]
    assert ran.statuses == {"lab-checked": "FAIL", "lab-plain": "PASS"}, ran
