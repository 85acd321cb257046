"""The boards that an inventory and a limit name. No board is touched."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from releasecheck.errors import UsageError
from releasecheck.fleet.playbooks import Ansible


@dataclass(frozen=True, kw_only=True)
class Host:
    name: str
    options: tuple[str, ...]
    bundle: str
    tmpdir: str


def list_hosts(ansible: Ansible) -> list[Host]:
    """In the inventory's order, and never none."""
    for source in ansible.inventories:
        if "," not in source and not Path(source).expanduser().exists():
            hint = f"A list of hosts needs a comma, as in -i {source},"
            raise UsageError(f"there is no inventory {source}. {hint}")
    survey = ansible.play("survey.yml", {})
    for name, failure in survey.failures.items():
        raise UsageError(f"the inventory's variables for {name} cannot be used: {failure}")
    if not (survey.succeeded and survey.messages):
        chosen = ", ".join(ansible.inventories) + (f" with --limit {ansible.limit}" if ansible.limit else "")
        raise UsageError(f"Ansible found no boards to gate in {chosen}\n{survey.complaint}".strip())
    in_order = sorted(survey.messages.items(), key=lambda item: int(item[1]["place"]))
    return [_host(name, variables) for name, variables in in_order]


def _host(name: str, variables: dict[str, Any]) -> Host:
    bundle, tmpdir = str(variables["bundle"] or ""), str(variables["tmpdir"] or "")
    return Host(name=name, options=_words(name, variables["options"]), bundle=bundle, tmpdir=tmpdir)


def _words(name: str, options: Any) -> tuple[str, ...]:
    if isinstance(options, list) and all(type(word) in (str, int, float) for word in options):
        return tuple(map(str, options))
    if not isinstance(options, str | None):
        raise UsageError(f"releasecheck_options of {name} must be a string or a list of words")
    try:
        return tuple(shlex.split(options or ""))
    except ValueError as problem:
        raise UsageError(f"releasecheck_options of {name} cannot be split into words: {problem}") from None
