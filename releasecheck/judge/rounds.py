"""Which rounds of a check still count, and the verdict on each.

A run can be resumed on a board that has changed. A FAIL on record stays. Anything else counts only for the very
model, server, backend, driver, firmware and rules that earned it.
"""

from dataclasses import dataclass, replace

from releasecheck.evidence.hardware import hardware_skip
from releasecheck.evidence.machine import Machine
from releasecheck.evidence.options import Options
from releasecheck.evidence.record import Leg, Record, Round
from releasecheck.evidence.result import Check, Status
from releasecheck.evidence.verdict import Verdict, failed, unknown
from releasecheck.judge.decide import decide, shared_verdict
from releasecheck.kernel.timeline import Timeline
from releasecheck.policy.versions import board_versions
from releasecheck.rowkit.evidence import Evidence
from releasecheck.rowkit.row import Row


@dataclass(frozen=True)
class Judged:
    verdict: Verdict
    sent: Evidence
    """The evidence of the requests that this round sent itself."""


def not_applicable(check: Check, row: Row | None, machine: Machine, options: Options) -> str | None:
    """Why a check is skipped without being run."""
    if not (check.npu or (row and row.hardware)):
        return None
    if reason := hardware_skip(machine, options):
        return reason
    if check.npu and check.model is None and options.models and options.hardware == "auto":
        return "--model names no NPU model"
    return None


def rounds_wanted(record: Record, row: Row | None) -> int:
    return record.options.repeat if row and row.per_model else 1


def rounds_owed(record: Record, check: Check, row: Row) -> int:
    """How many more times a check must run."""
    if not_applicable(check, row, record.machine, record.options):
        return 0
    if record.unanswered_request(check):
        return 0  # It hung the board once, and stays failed.
    finished = [each for each in record.rounds_of(check) if each.ended and not each.ended.not_run]
    return rounds_wanted(record, row) - sum(still_holds(record, each, row) for each in finished)


def still_holds(record: Record, earlier: Round, row: Row | None) -> bool:
    """Whether what a round saw says anything about the board as it is now."""
    if earlier.leg is record.leg:
        return True
    if earlier.ended and earlier.ended.not_run:
        return False
    # These cost the board next to nothing, and are made again in each leg.
    if only_looked_earlier(record, earlier) or (row and (row.phase or row.scope == "run")):
        return False
    return not changes_between(earlier.leg, record.leg, earlier.check)


def only_looked_earlier(record: Record, one: Round) -> bool:
    """Whether an earlier leg finished this round on nothing but what it knew of the machine and the server."""
    is_finished = one.ended is not None and not (one.ended.not_run or one.ended.broke)
    return is_finished and one.leg is not record.leg and not (one.exchanges or one.notes)


def changes_between(then: Leg, now: Leg, check: Check | None = None) -> list[str]:
    """The parts of the board, and of a check's model, that are no longer what they were."""
    before, after = _parts(then, check), _parts(now, check)
    if now.machine is None or now.server is None or not now.server.usable:
        # What could not be looked at again has not been seen to change. Such a leg never passes.
        after = before | after
    return [name for name, value in before.items() if after.get(name) != value]


def _parts(leg: Leg, check: Check | None) -> dict[str, object]:
    """Only what was seen."""
    rules = replace(leg.options.policy, folder="", option_keys=(), waivers=(), checks=())
    parts: dict[str, object] = {"host": leg.machine and leg.machine.hostname, "the config's rules": rules}
    parts |= board_versions(leg.machine or Machine(), leg.server)
    if check and (model := leg.model(check.key.model)) and model.listed:
        parts |= {
            "model": model.id,
            "recipe": model.recipe,
            "size": model.size_gb,
            "weights": model.fingerprint,
        }
    return {name: value for name, value in parts.items() if value}


def evidence_of(round: Round, timeline: Timeline) -> Evidence:
    leg = round.leg
    return Evidence(
        exchanges=round.exchanges,
        notes=round.notes,
        model=leg.model(round.check.key.model) or round.check.model,
        models=leg.models,
        server=leg.server,
        machine=leg.machine or Machine(),
        options=leg.options,
        whole_run=timeline,
    )


def judge_round(record: Record, round: Round, row: Row | None, timeline: Timeline) -> Judged | None:
    """None for a round that was interrupted before anything went wrong."""
    sent = evidence_of(round, timeline)
    evidence = replace(sent, exchanges=record.exchanges) if row and row.scope == "run" else sent
    ended = round.ended
    if row and ended and not (ended.not_run or ended.broke):
        return Judged(decide(row, evidence, sent), sent)

    if ended and ended.not_run:
        # The cause is reported once, by its own row. If that row was left out, it is reported here.
        reported = ended.cause is None or any(check.name == ended.cause for check in record.checks)
        reason = f"not run: {ended.not_run}"
        return Judged(unknown(reason) if reported else failed(reason), sent)
    # What had gone wrong in half a round stands. Only a row that judges a phase can judge half of one.
    seen = decide(row, evidence, sent) if row and row.phase else shared_verdict(sent)
    if seen and seen.status is Status.FAIL:
        return Judged(seen, sent)
    if row is None:
        reason = f"the row {round.check.row} is not installed here, so it cannot be judged"
        if paths := round.leg.options.row_files:
            reason += f"; the run had --rows {' --rows '.join(paths)}"
        return Judged(unknown(reason), sent)
    if ended:
        return Judged(unknown(f"the row's probe broke: {ended.broke}"), sent)
    return None
