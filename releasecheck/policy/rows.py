"""The rows that a config adds. They are made from the record's own options, so judging needs no config."""

from collections.abc import Mapping

from releasecheck.evidence.policy import Policy
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import SCENARIO_PREFIX, Check
from releasecheck.policy import expected_models, least_versions, site_checks, speed_floor
from releasecheck.rowkit.row import Row
from releasecheck.scenario.verdict import judging_row

RULE_ROWS = (expected_models.ROW, least_versions.FIRMWARE_ROW, least_versions.KERNEL_ROW, speed_floor.ROW)


def rule_rows(policy: Policy) -> list[Row]:
    """Those that the policy gives something to do."""
    rules = (policy.expected_models, policy.min_firmware, policy.min_kernel, policy.speed_floors)
    return [row for row, rule in zip(RULE_ROWS, rules, strict=True) if rule]


def row_for(check: Check, installed: Mapping[str, Row], record: Record) -> Row | None:
    """A site check stays known after a resumed run's config has dropped it."""
    for leg in reversed(record.legs):
        for own in leg.options.policy.checks:
            if own.name == check.row:
                return site_checks.row(own)
    if check.row.startswith(SCENARIO_PREFIX) and check.model and check.row not in installed:
        return judging_row(check.row, installed)
    # A plugin may have the name of a rule's row, as long as the config sets no such rule.
    rules = rule_rows(record.options.policy) if check.row in installed else RULE_ROWS
    return next((row for row in rules if row.name == check.row), installed.get(check.row))


def rows_for_self_test() -> list[Row]:
    return [*RULE_ROWS, *site_checks.EXAMPLE_ROWS, judging_row(f"{SCENARIO_PREFIX}STEM", {})]
