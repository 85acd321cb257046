"""Which rows run on which models, and what a pattern of --row, --skip or a waiver picks."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from fnmatch import fnmatchcase

from releasecheck import workloads
from releasecheck.errors import UsageError
from releasecheck.evidence.machine import Model, Server
from releasecheck.evidence.options import PROFILES, Options, Profile
from releasecheck.evidence.result import SCENARIO_PREFIX, Check
from releasecheck.rowkit.row import Row

_NO_SERVER = Server(origin="")


def plan(
    rows: Sequence[Row],
    models: Sequence[Model],
    options: Options,
    *,
    listed: bool,
    has_npu: bool = False,
    server: Server = _NO_SERVER,
) -> tuple[Check, ...]:
    """`listed` says whether the server gave its model list, and `has_npu` whether an NPU model is to be expected."""
    ordered = sorted(rows, key=lambda row: (row.order, row.name))
    checks = [Check.of(row.name) for row in ordered if row.scope == "machine"]
    targets = {row.name: _models_for(row, models, server, options) for row in ordered}
    for index, model in enumerate(models):
        # Of each workload, the first NPU model and the first other one get the plain names.
        is_first = all(_kind(earlier) != _kind(model) for earlier in models[:index])
        due = [row for row in ordered if model in targets[row.name]]
        own = _on_model(due, model, npu=model.on_npu)
        checks += own if is_first else [check.with_model_in_name() for check in own]
    # A row that is asked for by name gets a line, so that a missing model cannot go unnoticed.
    unmet = [row for row in ordered if row.workload != "chat" and not targets[row.name]]
    for row in unmet:
        asked = (Check.of(row.name, npu=npu) for npu in (False, True))
        checks += [
            check for check in asked if check.name in options.rows or row.name.startswith(SCENARIO_PREFIX)
        ][:1]
    always = [row for row in ordered if row.workload == "chat" and row.applies is None]
    # Rows without their model still get a line: a missing NPU model is how a dead NPU looks.
    if not any(model.on_npu for model in models):
        missing = _on_model(always, None, npu=True)
        if options.rows and (options.models or not has_npu):
            # Here a plain name does not ask for a model that nobody expects.
            missing = [
                check for check in missing if check_matches(check, options.rows) or _only_npu(check, rows)
            ]
        checks += missing
    if not listed:
        checks += _on_model(always, None, npu=False)
    checks += [Check.of(row.name) for row in ordered if row.scope == "run"]
    checks = _with_names_apart(checks)
    profiles = {row.name: row.profile for row in rows}
    return tuple(check for check in checks if is_chosen(check, profiles[check.row], options))


def _with_names_apart(checks: Iterable[Check]) -> list[Check]:
    """A scenario has no name of its own for the NPU. Its first model gets the plain one, and a missing model none."""
    by_name: dict[str, Check] = {}
    for check in checks:
        named = check.with_model_in_name() if check.name in by_name else check
        by_name.setdefault(named.name, named)
    return list(by_name.values())


def with_a_row(
    rows: Collection[Row], models: Sequence[Model], server: Server, options: Options
) -> list[Model]:
    """The models, less the larger ones on which no row is due."""
    due = {model.id for row in rows if row.per_model for model in _models_for(row, models, server, options)}
    return [model for model in models if model.id in due or not model.stand_in]


def _kind(model: Model) -> tuple[str, bool]:
    return workloads.of_model(model).name, model.on_npu


def _models_for(row: Row, models: Sequence[Model], server: Server, options: Options) -> list[Model]:
    models = [model for model in models if workloads.of_model(model).name == row.workload]
    fitting = [model for model in models if row.applies is None or row.applies(model, server)]
    if not fitting and any(name in options.rows for name in names_of(row)):
        # Whoever asks for a row by its name may know more than the server tells.
        fitting = list(models)
    chosen: list[Model] = []
    for model in fitting:
        is_stood_in_for = any(model.stand_in == (each.stand_in or each.id) for each in chosen)
        takes_its_place = not is_stood_in_for and (options.profile != "quick" or row.profile == "quick")
        if not model.stand_in or takes_its_place or _runs_on_larger_models(row, options):
            chosen.append(model)
    return chosen


def _runs_on_larger_models(row: Row, options: Options) -> bool:
    """A model that a smaller one stands in for gets only some of the quick rows."""
    if options.profile == "quick" or row.profile != "quick":
        return False
    return row.on_larger_models in ("standard", options.profile)


def _only_npu(check: Check, rows: Iterable[Row]) -> bool:
    return any(row.name == check.row and row.scope == "npu-model" for row in rows)


def _on_model(rows: Iterable[Row], model: Model | None, *, npu: bool) -> list[Check]:
    scopes = ("model", "npu-model") if npu else ("model",)
    return [Check.of(row.name, model, npu=npu) for row in rows if row.scope in scopes]


def is_chosen(check: Check, profile: Profile, options: Options) -> bool:
    """By --row, --skip and --profile. `profile` is the lowest that holds the check's row."""
    if check_matches(check, options.skips):
        return False
    if options.rows:
        # Only --row takes a plain name for the NPU form too. In --skip or a waiver that would hide more than it says.
        return check_matches(check, options.rows) or check_matches(replace(check, npu=False), options.rows)
    return PROFILES.index(profile) <= PROFILES.index(options.profile)


def check_matches(check: Check, patterns: Iterable[str]) -> bool:
    """A pattern is a glob, in which `[MODEL]` stands for itself. Without that, it covers every model."""
    plain, in_full = check.key.name, check.with_model_in_name().name
    return any(
        fnmatchcase(plain, pattern) or fnmatchcase(in_full, pattern.replace("[", "[[]", 1))
        for pattern in patterns
    )


def names_of(row: Row) -> tuple[str, ...]:
    if row.scope == "npu-model":
        return (row.npu_name,)
    return tuple(dict.fromkeys((row.name, row.npu_name))) if row.per_model else (row.name,)


def is_named_by(row: Row, pattern: str) -> bool:
    return any(_may_match(name, pattern) for name in (row.name, *names_of(row)))


def workloads_of_scenarios(rows: Iterable[Row], options: Options) -> set[str]:
    """Of those that --row picks. The name of any other row tells its workload."""
    scenarios = (row for row in rows if row.name.startswith(SCENARIO_PREFIX))
    return {row.workload for row in scenarios if any(is_named_by(row, pattern) for pattern in options.rows)}


def check_patterns(rows: Collection[Row], options: Options) -> None:
    for flag, pattern, names in patterns_to_check(rows, options):
        require_match(names, pattern, flag)


def patterns_to_check(rows: Collection[Row], options: Options) -> Iterator[tuple[str, str, set[str]]]:
    """Each pattern with its flag, and the names that it may pick."""
    shown = {name for row in rows for name in names_of(row)}
    for pattern in options.rows:
        yield "--row", pattern, shown | {row.name for row in rows}
    for pattern in options.skips:
        yield "--skip", pattern, shown


def require_match(names: Collection[str], pattern: str, flag: str) -> None:
    """A pattern that matches nothing is a mistake: it would silently run or leave out the wrong rows."""
    if any(_may_match(name, pattern) for name in names):
        return
    close = get_close_matches(pattern, sorted(names), n=1)
    close = close or sorted(name for name in names if pattern.strip("*") in name)
    hint = f"Did you mean {close[0]!r}? " if close else ""
    raise UsageError(f"{flag} {pattern!r} matches no row. {hint}`releasecheck rows` lists them.")


def without_model(pattern: str) -> str:
    return pattern.partition("[")[0] if pattern.endswith("]") and not pattern.startswith("[") else pattern


def _may_match(name: str, pattern: str) -> bool:
    """Whether the pattern picks this row on some model."""
    return fnmatchcase(name, pattern) or fnmatchcase(name, without_model(pattern))
