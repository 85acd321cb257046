from dataclasses import asdict

import pytest
from pydantic import ValidationError

from releasecheck.api import Status, made
from releasecheck.config.schema import CheckTable, RulesTable
from releasecheck.evidence.site import NOTE, Seen, SiteCheck
from releasecheck.policy import site_checks

ENDLESS = r"^(\w+ ?)+:$"


@pytest.mark.parametrize(
    ("table", "keys"),
    [
        (RulesTable, {"kernel_fail": ENDLESS}),
        (RulesTable, {"kernel_ignore": ENDLESS}),
        (CheckTable, {"name": "x", "file": "f", "match": ENDLESS}),
    ],
)
def test_a_config_refuses_a_catastrophic_pattern(table, keys, little_time):
    with pytest.raises(ValidationError, match="takes too long"):
        table(**keys)


@pytest.mark.parametrize(("output", "status"), [(None, Status.UNKNOWN), ("absent", Status.FAIL)])
def test_a_match_that_runs_out_of_time_is_no_pass_and_hides_no_failure(output, status, little_time):
    check = SiteCheck(name="check-x", command=("true",), match="^(x|xx)+$", output=output)
    evidence = made.evidence(model=None, notes={NOTE: asdict(Seen(code=0, text="x" * 80 + "!"))})
    assert site_checks.row(check).verdict(evidence).status is status
