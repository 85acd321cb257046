"""Which rows run on which models, under which names, and which apply to this machine."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from fnmatch import fnmatchcase

from releasecheck.errors import UsageError
from releasecheck.evidence.machine import Machine, Model
from releasecheck.evidence.options import PROFILES, Options, Profile
from releasecheck.evidence.result import Check
from releasecheck.judge.row import Row


def hardware_skip(machine: Machine, options: Options) -> str | None:
    """Why the hardware rows do not apply here, if they do not."""
    if options.hardware == "skip":
        return "--hardware skip"
    if options.hardware == "auto" and machine.virtual and not machine.npus:
        return f"no NPU in this VM or container ({machine.virtual})"
    return None


def check_patterns(rows: Sequence[Row], options: Options) -> None:
    for flag, patterns in (("--row", options.rows), ("--skip", options.skips)):
        for pattern in patterns:
            rows_matching(rows, pattern, flag)


def rows_matching(rows: Sequence[Row], pattern: str, flag: str) -> list[Row]:
    """A pattern that matches nothing is a mistake: it would silently run or leave out the wrong rows."""
    globs = (pattern, _without_model(pattern))
    if found := [r for r in rows if any(fnmatchcase(name, glob) for name in names_of(r) for glob in globs)]:
        return found
    names = sorted(name for row in rows for name in names_of(row))
    close = get_close_matches(pattern, names, n=1) or [name for name in names if pattern.strip("*") in name]
    hint = f"Did you mean {close[0]!r}? " if close else ""
    raise UsageError(f"{flag} {pattern!r} matches no row. {hint}`releasecheck rows` lists them.")


def plan(
    rows: Sequence[Row], models: Sequence[Model], options: Options, *, listed: bool
) -> tuple[Check, ...]:
    """`listed` says whether the server gave its model list."""
    ordered = sorted(rows, key=lambda row: (row.order, row.name))
    per_model = [row for row in ordered if row.per_model]
    checks = [Check(name=row.name, row=row.name) for row in ordered if row.scope == "machine"]
    for index, model in enumerate(models):
        further = any(earlier.on_npu is model.on_npu for earlier in models[:index])
        named = _on_model(per_model, model, npu=model.on_npu)
        checks += (replace(check, name=f"{check.name}[{model.id}]") if further else check for check in named)
    # Rows without their model still get a line: a missing NPU model is how a dead NPU looks.
    if not any(model.on_npu for model in models):
        checks += _on_model(per_model, None, npu=True)
    if not listed:
        checks += _on_model(per_model, None, npu=False)
    checks += (Check(name=row.name, row=row.name) for row in ordered if row.scope == "run")
    profiles = {row.name: row.profile for row in rows}
    return tuple(check for check in checks if is_chosen(check, profiles[check.row], options))


def is_chosen(check: Check, profile: Profile, options: Options) -> bool:
    """By --row, --skip and --profile. `profile` is the lowest that holds the check's row."""
    if check_matches(check, options.skips):
        return False
    if options.rows:
        return check_matches(check, options.rows)
    return PROFILES.index(profile) <= PROFILES.index(options.profile)


def name_matches(name: str, pattern: str) -> bool:
    """A glob, in which `[MODEL]` stands for itself. Without it, the pattern covers every model."""
    literal = pattern.replace("[", "[[]", 1)
    return fnmatchcase(name, literal) or fnmatchcase(_without_model(name), pattern)


def check_matches(check: Check, patterns: Iterable[str]) -> bool:
    names = [check.name]
    if check.model:
        names.append(f"{_without_model(check.name)}[{check.model.id}]")
    return any(name_matches(name, pattern) for name in names for pattern in patterns)


def _on_model(rows: Iterable[Row], model: Model | None, *, npu: bool) -> list[Check]:
    return [
        Check(name=row.npu_name if npu else row.name, row=row.name, model=model, npu=npu)
        for row in rows
        if npu or row.scope == "model"
    ]


def names_of(row: Row) -> tuple[str, ...]:
    if row.scope == "npu-model":
        return (row.npu_name,)
    return (row.name, row.npu_name) if row.per_model else (row.name,)


def _without_model(name: str) -> str:
    return name.split("[", 1)[0] if name.endswith("]") and not name.startswith("[") else name
