"""What a command was asked to do, gathered from its configs, the environment and its own arguments."""

import os
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from releasecheck.config import kinds
from releasecheck.config.table import OPTIONS, RECORDED, REPORTS
from releasecheck.errors import UsageError
from releasecheck.evidence.options import Options
from releasecheck.evidence.policy import Policy
from releasecheck.evidence.result import Check
from releasecheck.rowkit.plan import check_matches, without_model


@dataclass(frozen=True)
class Config:
    path: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    """By key."""
    policy: Policy = field(default_factory=Policy)


@dataclass(frozen=True)
class Settings:
    options: Options
    """Still without the baseline, which takes a judge to read."""
    values: Mapping[str, Any]
    """By key, every option that was set anywhere."""
    given: frozenset[str]
    """The keys of those that no config set."""
    configs: Sequence[Config]

    @property
    def record(self) -> str | None:
        return self.values.get("record")

    @property
    def reports(self) -> dict[str, str]:
        return {key: self.values[key] for key in REPORTS if key in self.values}

    @property
    def inputs(self) -> dict[str, str]:
        """The files that are read, by what they are."""
        found = {key: value for key, value in self.values.items() if OPTIONS[key].kind == "input"}
        for key, paths in self.values.items():
            if OPTIONS[key].kind == "inputs":
                found |= {f"{key} {path}": path for path in paths}
        if self.options.replayed:
            found["input"] = self.options.replayed
        if self.options.server_log:
            found["server log"] = self.options.server_log
        if os.path.isfile(self.options.kernel_log):  # noqa: PTH113 (never raises)
            found["kernel log"] = self.options.kernel_log
        return found | {f"config {config.path}": config.path for config in self.configs if config.path}


def read_configs(paths: Iterable[str]) -> list[Config]:
    configs = []
    for path in paths:
        # Only a config needs pydantic, which would double the self-test's time.
        from releasecheck.config.load import load_config

        configs.append(load_config(kinds.text("--config", path)))
    return configs


def policy_of(paths: Iterable[str] | None) -> Policy:
    return merged_policy(read_configs(paths or ()))


def gather(given: Mapping[str, Any], below: Sequence[Config] = (), above: Sequence[Config] = ()) -> Settings:
    """What is given beats the environment, which beats the configs, of which a later beats an earlier.

    `below` and `above` go before and after the configs that `given` names.
    """
    given = {key: value for key, value in given.items() if value not in (None, [], ())}
    configs = [*below, *read_configs(given.pop("config", ())), *above]
    given = _from_variables() | given
    values: dict[str, Any] = {}
    for layer in (*(config.options for config in configs), given):
        values = _without_what_contradicts(values, layer) | layer
    values = {key: kinds.checked(OPTIONS[key], value) for key, value in values.items()}
    if values.get("model") and values.get("all_models"):
        raise UsageError("give --model or --all-models, not both")

    recorded = {name: values[option.key] for name, option in RECORDED.items() if option.key in values}
    recorded.pop("baseline", None)
    recorded.setdefault("seed", random.SystemRandom().randrange(10**6))
    if "soak" in values:
        recorded["soak_requests"], recorded["soak_s"] = values["soak"]
    for_all = [device for device in values.get("device", ()) if "=" not in device]
    if for_all:
        recorded["device"] = for_all[-1]
    paths = tuple(config.path for config in configs if config.path)
    options = Options(
        **recorded, config=paths[-1] if paths else None, configs=paths, policy=merged_policy(configs)
    )
    return Settings(options, values, frozenset(given), configs)


def _from_variables() -> dict[str, Any]:
    found = {}
    for key, option in OPTIONS.items():
        if option.variable and (text := os.environ.get(option.variable)):
            found[key] = kinds.from_variable(option, text)
    return found


def _without_what_contradicts(lower: dict[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    kept = dict(lower)
    if upper.get("model"):
        kept.pop("all_models", None)
    if upper.get("all_models"):
        kept.pop("model", None)
    # A row that is named in full runs, even if a config skips it.
    names = [without_model(name) for name in upper.get("row", ()) if "*" not in name]
    named = [Check.of(name, npu=npu) for name in names for npu in (False, True)]
    if "skip" in kept:
        kept["skip"] = [
            glob
            for glob in kept["skip"]
            if glob not in upper.get("row", ()) and not any(check_matches(check, [glob]) for check in named)
        ]
    return kept


def merged_policy(configs: Iterable[Config]) -> Policy:
    """Lists add up. Of a single value, and of site checks with one name, the later counts."""
    merged = Policy()
    for config in configs:
        later = config.policy
        changes: dict[str, Any] = {}
        for name, value in vars(later).items():
            if isinstance(value, tuple):
                changes[name] = tuple(dict.fromkeys((*getattr(merged, name), *value)))
            elif value:
                changes[name] = value
        replaced = {check.name for check in later.checks}
        changes["checks"] = (*(check for check in merged.checks if check.name not in replaced), *later.checks)
        merged = replace(merged, **changes)
    return merged
