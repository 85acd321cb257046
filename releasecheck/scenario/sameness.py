"""Whether a try has failed in the same way as the record."""

from collections.abc import Mapping
from dataclasses import replace

from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.result import Status
from releasecheck.rowkit.evidence import Evidence
from releasecheck.rowkit.row import Row
from releasecheck.scenario.answers import misses
from releasecheck.scenario.recorded import FailingPart
from releasecheck.scenario.steps import Scenario
from releasecheck.scenario.symptoms import symptoms_in
from releasecheck.scenario.verdict import by_row, step_label, verdict


def fails_alike(part: FailingPart, tried: Scenario, evidence: Evidence, rows: Mapping[str, Row]) -> bool:
    """The evidence is that of sending it once."""
    seen = symptoms_in(evidence)
    if part.symptoms is not None:
        log_is_read = evidence.options.kernel_log != "none" and not evidence.findings.log_unknown
        return any(part.symptoms.show_in(each, log_is_read=log_is_read) for each in seen.values())
    if seen:
        return False
    if tried.row:
        return verdict(rows, evidence).status is Status.FAIL
    if part.scenario.row is None:
        return any(map(misses, evidence.steps("step ")))
    by_label = {each.label: each for each in evidence.steps("step ")}
    again = {
        step.origin: by_label.get(step_label(number, 1)) for number, step in enumerate(tried.requests, 1)
    }
    return _row_blames(part, {origin: each for origin, each in again.items() if each}, rows)


def _row_blames(part: FailingPart, again: Mapping[int, Exchange], rows: Mapping[str, Row]) -> bool:
    """The row judges its recorded evidence, with the new replies in place of those that it had blamed."""
    exchanges: list[Exchange] = []
    for old in part.evidence.exchanges:
        if old.request.number not in part.culprits:
            exchanges.append(old)
        elif new := again.get(old.request.number):
            request = replace(
                old.request, body=new.request.body, expected=new.request.expected or old.request.expected
            )
            exchanges.append(replace(new, request=request))
    found = by_row(str(part.scenario.row), rows, replace(part.evidence, exchanges=exchanges))
    return found.status is Status.FAIL and any(n in again and n in part.culprits for n in found.requests)
