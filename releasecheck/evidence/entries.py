"""The events of a run. A record is these, one to a line, in the order in which they happened."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from releasecheck.evidence.exchange import Exchange, Request
from releasecheck.evidence.machine import Machine, Model, Server
from releasecheck.evidence.options import Options
from releasecheck.evidence.result import Check, Result, Status

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class RunStarted:
    event: Literal["run-started"] = "run-started"
    format: Literal["releasecheck-record"] = "releasecheck-record"
    format_version: int = FORMAT_VERSION
    tool_version: str
    at: datetime
    options: Options


@dataclass(frozen=True, kw_only=True)
class RunResumed:
    event: Literal["run-resumed"] = "run-resumed"
    at: datetime
    options: Options
    """They hold from here on."""


@dataclass(frozen=True, kw_only=True)
class MachineSeen:
    event: Literal["machine-seen"] = "machine-seen"
    machine: Machine


@dataclass(frozen=True, kw_only=True)
class ServerSeen:
    event: Literal["server-seen"] = "server-seen"
    server: Server


@dataclass(frozen=True, kw_only=True)
class RunPlanned:
    """The last plan holds: it is made again as the server is found and as each model loads."""

    event: Literal["run-planned"] = "run-planned"
    checks: tuple[Check, ...]
    models: tuple[Model, ...] = ()


@dataclass(frozen=True, kw_only=True)
class RowStarted:
    event: Literal["row-started"] = "row-started"
    row: str
    round: int = 0


@dataclass(frozen=True, kw_only=True)
class RequestSent:
    """Written before the request goes out, so that a board that hangs leaves its name behind."""

    event: Literal["request-sent"] = "request-sent"
    request: Request


@dataclass(frozen=True, kw_only=True)
class RequestEnded:
    event: Literal["request-ended"] = "request-ended"
    exchange: Exchange


@dataclass(frozen=True, kw_only=True)
class Noted:
    event: Literal["noted"] = "noted"
    row: str
    round: int = 0
    label: str
    value: Any


@dataclass(frozen=True, kw_only=True)
class RowEnded:
    event: Literal["row-ended"] = "row-ended"
    row: str
    round: int = 0
    duration_s: float = 0.0
    not_run: str | None = None
    """Why the probe was not started."""
    cause: str | None = None
    """The row that reports the reason for `not_run`."""
    broke: str | None = None
    """The probe's own exception."""
    log_lines: int | None = None
    """Of a row that sent no request: how many lines the kernel had logged since the last request, by its end."""


@dataclass(frozen=True, kw_only=True)
class RowJudged:
    event: Literal["row-judged"] = "row-judged"
    result: Result


@dataclass(frozen=True, kw_only=True)
class RunEnded:
    event: Literal["run-ended"] = "run-ended"
    status: Status
    duration_s: float
    trouble: str | None = None
    """Why the run stopped early."""


Entry = (
    RunStarted
    | RunResumed
    | MachineSeen
    | ServerSeen
    | RunPlanned
    | RowStarted
    | RequestSent
    | RequestEnded
    | Noted
    | RowEnded
    | RowJudged
    | RunEnded
)
