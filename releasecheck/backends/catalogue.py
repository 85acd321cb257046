"""Finds models in a server's list by name, and chooses those to test."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from releasecheck import workloads
from releasecheck.backends import dialect_named
from releasecheck.backends.names import same_name
from releasecheck.evidence.machine import Model, Server
from releasecheck.evidence.options import Options
from releasecheck.wire.loose_json import list_at, text_at

_PARAMETERS = re.compile(r"(?<![\d.])(\d{1,4}(?:\.\d{1,3})?)([bm])(?![a-z])", re.IGNORECASE)
# About what a billion parameters take in the four bits that NPUs use.
_GB_PER_BILLION = 0.7


def listed_records(listing: Any) -> list[dict[str, Any]] | None:
    """The records of an OpenAI model list; None if this is no such list."""
    if not isinstance(listing, dict) or "data" not in listing:
        return None
    # ollama says `"data": null` when it has no model.
    if not isinstance(listing["data"], list | None):
        return None
    return [record for record in list_at(listing, "data") if text_at(record, "id")]


def model_matches(model: str, pattern: str) -> bool:
    """A glob, or any name by which --model finds it."""
    return fnmatchcase(model, pattern) or _goes_by(model, pattern)


def find_model(models: tuple[Model, ...], name: str) -> Model | None:
    """An alias leads to its target."""
    exact = (model for model in models if model.id == name)
    loose = (model for model in models if _goes_by(model.id, name) or model.alias_of == name)
    found = next(exact, None) or next(loose, None)
    targets = (model for model in models if found and model.id == found.alias_of)
    return next(targets, found)


def _goes_by(model: str, name: str) -> bool:
    return same_name(model, name) or model.endswith(f"/{name}")


def missing_model(name: str, kind: str) -> Model:
    return replace(dialect_named(kind).read_model({"id": name}), listed=False, loaded=False)


def with_device(model: Model, options: Options) -> Model:
    """Of the values of --device that name this model the last counts, else the one that names none."""
    pairs = (each.rpartition("=") for each in options.devices)
    named = [device for pattern, _, device in pairs if pattern and model_matches(model.id, pattern)]
    device = named[-1] if named else options.device
    if device is None:
        return model
    # Beside its NPU models a server may have others, so a device for all does not move one to or from the NPU.
    server_knows = model.recipe and not named
    if device == "npu":
        if server_knows and not options.models:
            return model
        return replace(model, npu_by=model.npu_by or "--device", meant_for=None)
    if model.npu_by == "name" and not (server_knows and not options.models):
        model = replace(model, npu_by=None)
    if model.on_npu and not named:
        return model
    return replace(model, meant_for=device)


def default_models(server: Server, options: Options) -> list[Model]:
    """Chat comes last: the other workloads cost far less, and the last wait then watches a chat's backend."""
    on_disk = (model for model in server.models if model.downloaded and not model.alias_of)
    models = [with_device(model, options) for model in on_disk]
    chosen = []
    for workload in reversed(workloads.KNOWN):
        own = _smallest([model for model in models if model.workload == workload], options)
        # In `quick`, one model stands for all of a workload other than chat.
        takes_one = workload != "chat" and options.profile == "quick" and not options.all_models
        chosen += [
            model for model in own if not takes_one or model is own[0] or _is_named_in_a_row(model, options)
        ]
    return chosen


def _smallest(models: list[Model], options: Options) -> list[Model]:
    """The smallest model of each recipe and device, and the other NPU models, which those stand in for."""
    models.sort(key=lambda model: (not model.on_npu, model.npu_by == "name", _size_gb(model), model.id))
    if options.all_models:
        return models
    has_sure_npu_model = any(model.npu_by not in (None, "name") for model in models)
    smallest: dict[object, str] = {}
    chosen = []
    for model in models:
        # The word in its name is no reason to fail the board.
        misnamed = model.is_misnamed and has_sure_npu_model
        kind = (model.recipe, model.on_npu, model.meant_for)
        is_named = _is_named_in_a_row(model, options)
        if misnamed and not is_named:
            continue
        if smallest.setdefault(kind, model.id) == model.id or is_named:
            chosen.append(model)
        elif model.on_npu:
            chosen.append(replace(model, stand_in=smallest[kind]))
    return chosen


def _is_named_in_a_row(model: Model, options: Options) -> bool:
    patterns = (row.partition("[")[2].removesuffix("]") for row in options.rows)
    return any(fnmatchcase(model.id, pattern) for pattern in patterns)


def _size_gb(model: Model) -> float:
    """Where the server gives none, a name such as `qwen3-0.6b` tells enough to sort by."""
    if model.size_gb:
        return model.size_gb
    counts = [float(number) / (1 if unit in "bB" else 1000) for number, unit in _PARAMETERS.findall(model.id)]
    return _GB_PER_BILLION * max(counts, default=float("inf"))
