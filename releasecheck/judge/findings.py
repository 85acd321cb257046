"""One pass over a row's exchanges that applies every shared check: wire, text, backend and kernel."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from releasecheck.evidence.exchange import Exchange, Sample
from releasecheck.evidence.machine import Model
from releasecheck.evidence.result import Status
from releasecheck.judge.gaps import known_gap
from releasecheck.judge.verdict import Verdict
from releasecheck.judge.wire_checks import (
    error_status,
    garbage_in,
    reply_problem,
    reply_warnings,
    says_too_long,
)
from releasecheck.kernel import Fault, Rules, Scanner

_MOST_WARNINGS = 4
# Low on purpose: it only decides whether a refusal as too long is believable.
_CHARACTERS_PER_TOKEN = 3


@dataclass
class Findings:
    problems: dict[int, Verdict] = field(default_factory=dict)
    """By request number, in the order of the exchanges."""
    faults: dict[int, list[Fault]] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)
    """One for each kind."""
    log_unknown: str | None = None
    first_tdr_count: int = 0
    tdrs: int = 0

    def warn(self, kind: str, warning: str) -> None:
        if len(self.warnings) < _MOST_WARNINGS:
            self.warnings.setdefault(kind, warning)


def examine(exchanges: Iterable[Exchange], model: Model | None, rules: Rules) -> Findings:
    findings = Findings()
    scanner = Scanner(rules)
    for index, exchange in enumerate(exchanges):
        if index == 0:
            findings.first_tdr_count = exchange.kernel.tdrs_before
        # The gap before a row's first request follows another row's last one.
        windows = (exchange.gap, exchange.kernel) if index else (exchange.kernel,)
        counted_before = findings.first_tdr_count + scanner.tdr_count
        seen = (scanner.feed(record) for window in windows for record in window.records)
        faults = [fault for fault in seen if fault and fault.fatal]
        findings.log_unknown = findings.log_unknown or next(filter(None, (w.unknown for w in windows)), None)

        reasons = list(_backend_reasons(exchange, findings))
        status = Status.FAIL
        if exchange.request.kind == "chat" and (reason := _reply_reason(exchange, model, findings)):
            if not (faults or reasons) and (excuse := _excuse(exchange, model)):
                status, reason = excuse[0], f"{excuse[1]}: {reason}"
            reasons.insert(0, reason)
        if faults:
            findings.faults[exchange.request.number] = faults
            words = kernel_words(faults, counted_before, findings.first_tdr_count + scanner.tdr_count)
            fine = exchange.request.kind == "chat" and not reasons and exchange.ending == "complete"
            reasons.append(f"the reply was fine, but {words}" if fine else words)
        if reasons:
            number = exchange.request.number
            findings.problems[number] = Verdict(status, "; ".join(reasons), requests=(number,))
    findings.tdrs = scanner.tdr_count
    return findings


def kernel_words(faults: list[Fault], tdrs_before: int, tdrs_after: int) -> str:
    first = next((fault for fault in faults if fault.kind == "tdr"), faults[0])
    others = len(faults) - 1 if first.kind != "tdr" else sum(fault.kind != "tdr" for fault in faults)
    count = f", TDR count {tdrs_before} -> {tdrs_after}" if tdrs_after > tdrs_before else ""
    return f"the kernel logged: {first.summary}{count}" + (f", and {others} more" if others else "")


def _reply_reason(exchange: Exchange, model: Model | None, findings: Findings) -> str | None:
    finish_optional = bool(known_gap("finish-reason", model, None))
    if reason := reply_problem(exchange, finish_optional=finish_optional):
        return reason
    for warning in reply_warnings(exchange):
        findings.warn(warning, f"{exchange.label}: {warning}")
    for finding in garbage_in(exchange):
        if finding.fatal:
            return f"the reply holds {finding.message}"
        findings.warn(finding.kind, f"{exchange.label} holds {finding.message}")
    return None


def _excuse(exchange: Exchange, model: Model | None) -> tuple[Status, str] | None:
    """Errors that say something about the set-up and nothing about the board."""
    if error_status(exchange) == 409:
        return Status.UNKNOWN, "another client holds the server's model slots"
    context = model and model.context_tokens
    if context and says_too_long(exchange):
        needed = len(str(exchange.request.fields.get("messages"))) // _CHARACTERS_PER_TOKEN
        if needed > context:
            return Status.SKIP, f"the request does not fit the model's context of {context} tokens"
    return None


def _backend_reasons(exchange: Exchange, findings: Findings) -> Iterator[str]:
    samples = (exchange.earlier or exchange.before, exchange.before, exchange.after)
    for when, (old, new) in zip(("before", "during"), pairwise(samples), strict=True):
        if change := backend_change(old, new):
            if cause := _other_client(old, new):
                findings.warn(cause, f"{when} {exchange.label}, {cause}")
            else:
                yield change + (" just before" if when == "before" else "")


def backend_change(old: Sample, new: Sample) -> str | None:
    if old.pid and new.pid and old.pid != new.pid:
        return f"the backend restarted (pid {old.pid} -> {new.pid})"
    if old.alive and new.alive is False:
        return f"the backend died (pid {old.pid} is gone)" if old.pid else "the backend died"
    return None


def _other_client(old: Sample, new: Sample) -> str | None:
    if not new.alive and (newcomers := set(new.other_models) - set(old.other_models)):
        return f"another client loaded {min(newcomers)}, which evicted this model"
    if (
        new.alive
        and None not in (old.load_options, new.load_options)
        and old.load_options != new.load_options
    ):
        return "another client loaded this model again with new options"
    return None
