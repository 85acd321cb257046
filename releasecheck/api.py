"""The row interface: all that a row needs, built-in or not. These names keep working in every release."""

# The built-in rows share with the gate what is not in `__all__`. That is no part of the stable interface.
from releasecheck import workloads as workloads
from releasecheck.checks.replies import error_status, response_problem, says_too_long, server_error
from releasecheck.checks.replies import names_a_prompt_limit as names_a_prompt_limit
from releasecheck.checks.sentinel import holds_expected
from releasecheck.evidence.exchange import Exchange, Sample, Upload
from releasecheck.evidence.machine import Machine, Model, Npu, Server
from releasecheck.evidence.result import Status
from releasecheck.evidence.verdict import Verdict, failed, passed, skipped, unknown
from releasecheck.rowkit import made
from releasecheck.rowkit.board import Board
from releasecheck.rowkit.evidence import Evidence
from releasecheck.rowkit.row import Case, Row
from releasecheck.text.characters import find_mojibake
from releasecheck.text.garbage import find_garbage
from releasecheck.text.loops import Tokens
from releasecheck.text.spelling import spells
from releasecheck.text.wording import counted, quote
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
    "Tokens",
    "Upload",
    "Verdict",
    "counted",
    "error_status",
    "failed",
    "find_garbage",
    "find_mojibake",
    "holds_expected",
    "made",
    "passed",
    "quote",
    "response_problem",
    "says_too_long",
    "server_error",
    "skipped",
    "spells",
    "unknown",
]
