"""Which of the server's models a run did not test, for the footer."""

from collections.abc import Iterator

from releasecheck import workloads
from releasecheck.backends.catalogue import model_matches
from releasecheck.evidence.record import Record
from releasecheck.judge.answers import models_asked
from releasecheck.text.wording import first_few

_MOST_NAMED = 20


def models_left_out(record: Record) -> Iterator[str]:
    asked = {model.id for model in models_asked(record)}
    if not (asked and record.server):
        return
    if brief := [model.id for model in record.models if model.stand_in and model.id in asked]:
        yield f"tested only briefly (--all-models gives them every row): {first_few(brief, _MOST_NAMED)}"
    asked |= {model.own_name for model in record.models if model.id in asked}
    listed = (model for model in record.server.models if model.downloaded and not model.alias_of)
    others = [model for model in listed if model.id not in asked]
    if untested := [model.id for model in others if workloads.can_test(model)]:
        yield f"not tested: {first_few(untested, _MOST_NAMED)}"
    if other_kinds := [model.id for model in others if not workloads.can_test(model)]:
        yield f"not tested, as the gate has no rows for their kind: {first_few(other_kinds, _MOST_NAMED)}"
    for each in record.options.devices:
        pattern, _, _ = each.rpartition("=")
        if pattern and not any(model_matches(model.id, pattern) for model in record.models):
            yield f"warning: unused --device: no model that was tested matches {pattern!r}"
