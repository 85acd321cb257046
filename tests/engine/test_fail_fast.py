"""--fail-fast saves the board's time, and nothing else that a run does."""

import json

from releasecheck.record.reading import open_record
from releasecheck.sim import SimulatedBoard, find_fault
from tests.engine.simulated import gate
from tests.in_process import releasecheck

WAIVER = '[[waiver]]\nrow = "*"\nreason = "known"\nexpires = 2999-01-01'
ROWS = [word for row in ("models", "chat", "chat-followup", "kernel-log") for word in ("--row", row)]


def rows_that_chatted(board):
    with open_record(str(board.root / "run.jsonl")) as saved:
        return [each.request.row for each in saved.journal.record.exchanges if each.request.kind == "chat"]


def test_it_stops_the_rows_and_still_reads_the_log_puts_the_board_back_and_reports(config, tmp_path):
    with SimulatedBoard(fault=find_fault("followup-tdr")) as board:
        ran = gate(board, *ROWS, "--fail-fast", "--repeat", 2, "--json", tmp_path / "report")
        assert (ran.code, set(ran.failed)) == (1, {"chat-npu-followup", "kernel-log"}), ran
        assert ran.statuses["chat"] == ran.statuses["chat-followup"] == "UNKNOWN"
        assert "--fail-fast stopped the run after chat-npu-followup failed" in ran.messages["chat"]
        assert "2 runs" not in ran.messages["chat-npu-followup"]
        assert set(rows_that_chatted(board)) == {"chat-npu", "chat-npu-followup", "server-pulse"}
        assert ("not put back" in ran.out, list(board.state.loaded)) == (False, [])
        assert json.loads((tmp_path / "report").read_text())["result"] == "FAIL"

        record = board.root / "run.jsonl"
        assert releasecheck("judge", record, "--config", config(WAIVER)).code == 3
        resumed = gate(board, "--resume")
        assert (resumed.code, resumed.statuses["chat-followup"]) == (1, "PASS"), resumed


def test_a_waived_failure_does_not_stop_it(config):
    with SimulatedBoard(fault=find_fault("followup-tdr")) as board:
        ran = gate(
            board,
            "--row",
            "chat-npu-followup",
            "--row",
            "chat-npu-proof",
            "--fail-fast",
            "--config",
            config(WAIVER),
        )
    assert (ran.code, ran.statuses["chat-npu-followup"], ran.statuses["chat-npu-proof"]) == (
        0,
        "WAIVED",
        "PASS",
    )


def test_a_model_that_is_missing_stops_it_before_the_next_is_loaded():
    with SimulatedBoard() as board:
        ran = gate(board, *ROWS, "--fail-fast", "--model", "absent-FLM", "--model", "sim-135m-GGUF")
        assert (ran.code, ran.failed, rows_that_chatted(board)) == (1, ["models"], []), ran
