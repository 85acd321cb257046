"""The row interface: all that a row needs, built-in or not. These names keep working in every release."""

from releasecheck.board.board import Board
from releasecheck.evidence.exchange import Exchange, Sample
from releasecheck.evidence.machine import Machine, Model, Npu, Server
from releasecheck.evidence.result import Status
from releasecheck.judge import made
from releasecheck.judge.evidence import Evidence
from releasecheck.judge.row import Case, Row
from releasecheck.judge.sentinel import holds_expected
from releasecheck.judge.verdict import Verdict, counted, failed, passed, quote, skipped, unknown
from releasecheck.judge.wire_checks import error_status, response_problem, says_too_long, server_error
from releasecheck.wire import Reply

__all__ = [
    "Board",
    "Case",
    "Evidence",
    "Exchange",
    "Machine",
    "Model",
    "Npu",
    "Reply",
    "Row",
    "Sample",
    "Server",
    "Status",
    "Verdict",
    "counted",
    "error_status",
    "failed",
    "holds_expected",
    "made",
    "passed",
    "quote",
    "response_problem",
    "says_too_long",
    "server_error",
    "skipped",
    "unknown",
]
