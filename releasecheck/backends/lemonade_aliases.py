"""Tells Lemonade's aliases from its models. The list gives an alias the record of its target, under its own id."""

from collections import Counter
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from releasecheck.backends.names import same_name
from releasecheck.backends.openai import Caller
from releasecheck.evidence.machine import Model
from releasecheck.wire.loose_json import dig, list_at, text_at

# The context is that of the loaded model, which is looked up by the id.
_FIELDS_THAT_DIFFER = ("id", "context_length")


async def with_aliases(board: Caller, models: tuple[Model, ...]) -> tuple[Model, ...]:
    """The models, with `alias_of` set where that is known, and `look_alikes` where it cannot be."""
    sharers = Counter((model.recipe, model.fingerprint) for model in models if model.fingerprint)
    if max(sharers.values(), default=0) < 2:
        return models
    # This route wants the admin's key, and may be closed to other machines.
    told = dig((await board.call("aliases", "/internal/aliases")).json, "aliases")
    if isinstance(told, list):
        targets = {text_at(pair, "alias"): text_at(pair, "target") for pair in told}
        return tuple(replace(model, alias_of=_final_target(model, targets, models)) for model in models)

    records = list_at((await board.call("list models again", "models")).json, "data")
    by_id = {model.id: model for model in models}
    for names in _groups_alike(records):
        group = [by_id[name] for name in names if name in by_id]
        told_apart = await _by_their_files(board, group) or _by_their_order(group)
        by_id |= {model.id: model for model in told_apart}
    return tuple(by_id.values())


def _final_target(model: Model, targets: dict[str, str], models: tuple[Model, ...]) -> str | None:
    if model.id not in targets:
        return None
    # An alias may point to an alias.
    name, passed = model.id, set()
    while name in targets and name not in passed:
        passed.add(name)
        name = targets[name]
    # A model keeps its name against an alias that is called the same. It then has other weights than the target.
    alike = [other.id for other in models if other is not model and other.fingerprint == model.fingerprint]
    if name in alike:
        return name
    return next((other for other in alike if same_name(other, name)), None)


def _groups_alike(records: list[dict[str, Any]]) -> list[list[str]]:
    """The ids of records that differ in nothing else, in the order of the list."""
    groups: dict[str, list[str]] = {}
    for record in records:
        if text_at(record, "checkpoint"):
            rest = {field: value for field, value in record.items() if field not in _FIELDS_THAT_DIFFER}
            groups.setdefault(repr(sorted(rest.items())), []).append(text_at(record, "id"))
    return [names for names in groups.values() if len(names) > 1]


async def _by_their_files(board: Caller, group: list[Model]) -> list[Model] | None:
    """The route that lists a model's files knows no alias. None if the server has no such route."""
    real, others = [], []
    for model in group:
        files = await board.call(f"files of {model.id}", f"models/{quote(model.id, safe='')}/files")
        if text_at(files.json, "model_id") == model.id:
            real.append(model.id)
        else:
            others.append((model, files.ok or files.status == 404))
    if not real:
        return None
    return [
        replace(model, alias_of=real[0]) if is_sure else replace(model, look_alikes=tuple(real))
        for model, is_sure in others
    ]


def _by_their_order(group: list[Model]) -> list[Model]:
    """The models are listed by name, and the aliases after them. So a name that is out of order is an alias."""
    names = [model.id for model in group]
    told_apart = []
    for model in group:
        if model.id < names[0]:
            told_apart.append(replace(model, alias_of=names[0]))
        else:
            told_apart.append(replace(model, look_alikes=tuple(name for name in names if name != model.id)))
    return told_apart
