"""The rows that a config adds. They are made from the record's own options, so judging needs no config."""

from releasecheck.evidence.options import Policy
from releasecheck.evidence.result import Check
from releasecheck.judge.row import Row
from releasecheck.judge.site import checks, expected_models, least_versions, speed_floor

RULE_ROWS = (expected_models.ROW, least_versions.FIRMWARE_ROW, least_versions.KERNEL_ROW, speed_floor.ROW)


def rule_rows(policy: Policy) -> list[Row]:
    """Those that the policy gives something to do."""
    rules = (policy.expected_models, policy.min_firmware, policy.min_kernel, policy.speed_floors)
    return [row for row, rule in zip(RULE_ROWS, rules, strict=True) if rule]


def row_for(check: Check, installed: Row | None, policy: Policy) -> Row | None:
    if own := next((each for each in policy.checks if each.name == check.row), None):
        return checks.row(own)
    rows = rule_rows(policy) if installed else RULE_ROWS
    return next((row for row in rows if row.name == check.row), installed)


def rows_for_self_test() -> list[Row]:
    return [*RULE_ROWS, *checks.EXAMPLE_ROWS]
