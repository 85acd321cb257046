"""Reads a server's model list, and chooses the models to test."""

import json
import re
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from releasecheck.evidence.exchange import Sample
from releasecheck.evidence.machine import Model, Server, ServerKind
from releasecheck.evidence.options import Options
from releasecheck.wire.loose_json import count_at, dig, list_at, number_at, text_at

_BACKENDS = {"flm": "fastflowlm", "ryzenai-llm": "ryzenai", "llamacpp": "llama.cpp"}
_NPU_RECIPES = ("flm", "ryzenai-llm", "oga-npu", "oga-hybrid")
_NPU_NAME = re.compile(r"(?<![A-Z])(NPU|FLM)(?![A-Z]{2})|(?<![A-Za-z])(?i:npu|flm)(?![a-z])")
_NOT_CHAT_LABELS = {"embeddings", "embedding", "reranking", "transcription", "tts", "speech", "image"}
_NOT_CHAT_LABELS |= {"classification", "upscaling", "esrgan"}
_NOT_CHAT_RECIPE = re.compile(r"cloud|collection|whisper|sd-cpp|kokoro|moonshine")
_NOT_CHAT_NAME = re.compile(r"embed|rerank|whisper|minilm|\bbge-|[:-]cloud$", re.IGNORECASE)
_KINDS: dict[str, ServerKind] = {"lemonade": "lemonade", "fastflowlm": "fastflowlm", "llamacpp": "llama.cpp"}


def listed_records(listing: Any) -> list[dict[str, Any]] | None:
    """The records of an OpenAI model list; None if this is no such list."""
    if not isinstance(listing, dict) or "data" not in listing:
        return None
    # ollama says `"data": null` when it has no model.
    if listing["data"] is not None and not isinstance(listing["data"], list):
        return None
    return [record for record in list_at(listing, "data") if text_at(record, "id")]


def kind_by_owner(records: list[dict[str, Any]]) -> ServerKind | None:
    return next(filter(None, (_KINDS.get(text_at(record, "owned_by").lower()) for record in records)), None)


def read_model(record: dict[str, Any], kind: ServerKind) -> Model:
    name, recipe = text_at(record, "id"), text_at(record, "recipe") or None
    labels = tuple(label for label in list_at(record, "labels") if isinstance(label, str))
    other: object
    if recipe:
        other = _NOT_CHAT_RECIPE.search(recipe) or ("chat" not in labels and _NOT_CHAT_LABELS & set(labels))
    else:
        other = _NOT_CHAT_NAME.search(name)
    # llama-server names a model by its path, and a folder's name says nothing.
    named_npu = _NPU_NAME.search(name.rsplit("/", 1)[-1]) and recipe not in ("oga-cpu", "oga-igpu")
    npu_by = "name" if named_npu else None
    if kind == "fastflowlm":
        npu_by = "server"
    elif recipe in _NPU_RECIPES and not name.upper().endswith("-CPU"):
        npu_by = "recipe"
    size_bytes = number_at(record, "meta", "size")
    return Model(
        id=name,
        backend=_BACKENDS.get(recipe or "", kind if kind not in ("lemonade", "openai") else "unknown"),
        recipe=recipe,
        npu_by=npu_by,
        size_gb=size_bytes / 1e9 if size_bytes else number_at(record, "size"),
        context_tokens=count_at(record, "context_length")
        or count_at(record, "meta", "n_ctx")
        or count_at(record, "max_model_len"),
        labels=labels,
        chat=not other,
        downloaded=None if kind == "fastflowlm" else record.get("downloaded") is not False,
        loaded=kind == "llama.cpp" and text_at(record, "status", "value") in ("", "loaded"),
    )


def is_health(health: Any) -> bool:
    return isinstance(health, dict) and ("all_models_loaded" in health or "model_loaded" in health)


def same_name(one: str, other: str) -> bool:
    def bare(name: str) -> str:
        return re.sub(r"^(user|extra|builtin)\.|:latest$", "", name)

    return bare(one) == bare(other)


def model_matches(model: str, pattern: str) -> bool:
    """A glob, or any name by which --model finds it."""
    return fnmatchcase(model, pattern) or same_name(model, pattern) or model.endswith(f"/{pattern}")


def health_entry(health: Any, name: str) -> dict[str, Any] | None:
    entries = [entry for entry in list_at(health, "all_models_loaded") if isinstance(entry, dict)]
    # An exact name first: a user's model can shadow a built-in one.
    entries.sort(key=lambda entry: text_at(entry, "model_name") != name)
    return next((entry for entry in entries if same_name(text_at(entry, "model_name"), name)), None)


def read_health(health: Any, name: str) -> Sample:
    if not isinstance(dig(health, "all_models_loaded"), list):
        return Sample()
    entry = health_entry(health, name)
    options = dig(entry, "recipe_options")
    return Sample(
        alive=entry is not None,
        pid=count_at(entry, "pid") or None,
        device=text_at(entry, "device") or None,
        load_options=None if options is None else json.dumps(options, sort_keys=True)[:500],
        other_models=tuple(
            text_at(other, "model_name")[:200]
            for other in list_at(health, "all_models_loaded")[:20]
            if other is not entry
        ),
    )


def with_health(model: Model, health: Any) -> Model:
    entry = health_entry(health, model.id)
    if entry is None:
        return replace(model, loaded=False)
    device = text_at(entry, "device") or None
    # ryzenai-llm says `npu` for its CPU models too.
    says_npu = "npu" in (device or "").lower().split("|") and not model.id.upper().endswith("-CPU")
    return replace(
        model,
        loaded=True,
        device=device,
        npu_by=model.npu_by or ("health" if says_npu else None),
        context_tokens=count_at(entry, "recipe_options", "ctx_size") or model.context_tokens,
    )


def find_model(models: tuple[Model, ...], name: str) -> Model | None:
    exact = (model for model in models if model.id == name)
    loose = (model for model in models if same_name(model.id, name) or model.id.endswith(f"/{name}"))
    return next(exact, None) or next(loose, None)


def missing_model(name: str, kind: ServerKind) -> Model:
    return replace(read_model({"id": name}, kind), listed=False, loaded=False, chat=True)


def with_device(model: Model, options: Options) -> Model:
    """--device speaks where the server does not, and for a model that the user named."""
    if options.device is None or (model.recipe and not options.models):
        return model
    if options.device == "npu":
        return replace(model, npu_by=model.npu_by or "--device")
    return replace(model, npu_by=None if model.npu_by == "name" else model.npu_by)


def default_models(server: Server, options: Options) -> list[Model]:
    models = [with_device(model, options) for model in server.models if model.chat and model.downloaded]
    # A model that is on the NPU by its name alone is the second choice.
    models.sort(key=lambda m: (not m.on_npu, m.npu_by == "name", m.size_gb is None, m.size_gb, m.id))
    if options.all_models:
        return models
    firsts = (next((model for model in models if model.on_npu is npu), None) for npu in (True, False))
    return [model for model in firsts if model]
