"""Lemonade: a server that starts a backend for each model, by the model's recipe."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlsplit

from releasecheck import workloads
from releasecheck.backends import lemonade_log, ollama
from releasecheck.backends.lemonade_aliases import with_aliases
from releasecheck.backends.names import same_name
from releasecheck.backends.openai import KEY_REFUSALS, Backend, Caller, Dialect, Post
from releasecheck.evidence.exchange import Sample
from releasecheck.evidence.machine import OTHER_WORK, Model, Server
from releasecheck.evidence.server_log import Meaning
from releasecheck.wire.loose_json import count_at, dig, list_at, text_at

# The recipes of older releases, whose backend has no file here.
_OLD_NPU_RECIPES = ("oga-npu", "oga-hybrid")
_OLD_OTHER_RECIPES = ("oga-cpu", "oga-igpu")
_OTHER_WORK_RECIPE = re.compile(r"cloud|collection|sd-cpp|kokoro")
_SPEECH_RECIPE = re.compile(r"whisper|moonshine")
_OTHER_WORK_LABELS = {"tts", "speech", "image", "classification", "upscaling", "esrgan", "transcription"}


class Lemonade(Dialect):
    kind = owner = "lemonade"
    title = "Lemonade"
    processes = ("lemonade", "lemonade-router", "lemonade-server", "lemond")
    can_reload = True
    health_path = "health"
    tokenize_path, detokenize_path = "tokenize", "detokenize"
    no_npu_model = (
        "no NPU model is listed: Lemonade drops its FLM models when FastFlowLM or the NPU is not ready,"
        " so try `flm validate`"
    )

    def __init__(self, backend_of_recipe: Callable[[str], Backend]) -> None:
        self._backend_of_recipe = backend_of_recipe

    def gaps(self, server: Server) -> Mapping[str, str]:
        version = tuple(map(int, re.findall(r"[0-9]{1,9}", server.version or "")))
        if version < (11, 6):
            return {"error-status": "Lemonade before 11.6 sends a stream's error outside any event"}
        return {}

    async def recognises(self, board: Caller) -> bool:
        health = (await board.call("health", "health")).json
        return isinstance(health, dict) and ("all_models_loaded" in health or "model_loaded" in health)

    def read_model(self, record: dict[str, Any]) -> Model:
        model = replace(super().read_model(record), fingerprint=_fingerprint(record))
        recipe = text_at(record, "recipe")
        if not recipe:
            return model
        backend = self._backend_of_recipe(recipe)
        npu_by = model.npu_by
        if recipe in _OLD_OTHER_RECIPES:
            npu_by = None
        elif (backend.needs_npu or recipe in _OLD_NPU_RECIPES) and not _is_cpu_build(model):
            npu_by = "recipe"
        model = model.doing(_workload(recipe, model.labels))
        meant_for = backend.device_for(model.id, record.get("recipe_options"))
        return replace(model, backend=backend.name, recipe=recipe, npu_by=npu_by, meant_for=meant_for)

    async def learn(self, board: Caller, server: Server) -> Server:
        health = await board.call("health", "health")
        info = (await board.call("system info", "system-info")).json
        recipes = sorted({model.recipe for model in server.models if model.recipe})
        versions = {recipe: _backend_version(info, recipe) for recipe in recipes}
        available = dig(info, "devices", "amd_npu", "available")
        listed = await with_aliases(board, server.models)
        models = [self._with_default_device(model, info) for model in listed]
        return replace(
            server,
            usable=health.status not in KEY_REFUSALS,
            version=text_at(health.json, "version") or None,
            backend_versions={recipe: version for recipe, version in versions.items() if version},
            reports_npu=available if isinstance(available, bool) else None,
            power_mode=text_at(info, "devices", "amd_npu", "power_mode") or None,
            # Which models are tested must not depend on which happens to be loaded.
            models=tuple(
                replace(self._with_health(model, health.json), meant_for=model.meant_for) for model in models
            ),
            ollama_routes=await ollama.has_its_routes(board),
            log_urls=_log_urls(server.origin, health.json),
            loaded=await self.loaded_now(board, "health"),
        )

    async def look_up(self, board: Caller, name: str) -> Model | None:
        """This route knows aliases, and models that are not downloaded."""
        found = await board.call(f"look up {name}", f"models/{quote(name, safe='')}")
        if not found.ok or not text_at(found.json, "id"):
            return None
        return self.read_model({"downloaded": False, **found.json})

    async def before_load(self, board: Caller, model: Model) -> Model:
        # Loading a loaded model again would restart it, if its options differ from the defaults.
        return self._with_health(model, (await board.call(f"health before {model.id}", "health")).json)

    def load_post(self, model: Model) -> Post:
        return Post("load", {"model_name": model.id})

    async def after_load(self, board: Caller, model: Model) -> Model:
        health = (await board.call(f"health {model.id}", "health")).json
        if _health_entry(health, model.id) is None:
            # If the load of one name has loaded its look-alike, the name was an alias.
            loaded = (name for name in model.look_alikes if _health_entry(health, name))
            model = replace(model, alias_of=next(loaded, model.alias_of))
        return self._with_health(model, health)

    async def loaded_now(self, board: Caller, label: str) -> dict[str, dict[str, Any]] | None:
        entries = dig((await board.call(label, "health")).json, "all_models_loaded")
        if not isinstance(entries, list):
            return None
        oldest_first = sorted(entries, key=lambda entry: count_at(entry, "last_use") or 0)
        return {name: _load_options(each) for each in oldest_first if (name := text_at(each, "model_name"))}

    async def reload_posts(self, board: Caller, model: Model) -> tuple[Post, Post]:
        name = model.own_name
        # Health may spell the name with another prefix.
        entry = _health_entry((await board.call("options", "health")).json, name)
        return self.unload_post(name), self.load_again_post(name, _load_options(entry or {}))

    def unload_post(self, name: str) -> Post:
        return Post("unload", {"model_name": name})

    def load_again_post(self, name: str, options: dict[str, Any]) -> Post:
        return Post("load", options | {"model_name": name})

    def read_health(self, health: Any, name: str) -> Sample:
        entries = dig(health, "all_models_loaded")
        if not isinstance(entries, list):
            return Sample()
        entry = _health_entry(health, name)
        options = dig(entry, "recipe_options")
        # A sample is saved with every request, so its size is bounded.
        return Sample(
            alive=entry is not None,
            pid=count_at(entry, "pid") or None,
            device=text_at(entry, "device") or None,
            load_options=None if options is None else json.dumps(options, sort_keys=True)[:500],
            other_models=tuple(text_at(e, "model_name")[:200] for e in entries[:20] if e is not entry),
        )

    def log_meaning(self, line: str) -> Meaning | None:
        return lemonade_log.meaning_of(line)

    def _with_default_device(self, model: Model, info: Any) -> Model:
        """The list names no device. Until a model is loaded, only its recipe's default build tells where it runs."""
        if not model.recipe or model.meant_for:
            return model
        options = {f"{model.recipe}_backend": text_at(info, "recipes", model.recipe, "default_backend")}
        return replace(model, device=self._backend_of_recipe(model.recipe).device_for(model.id, options))

    def _with_health(self, model: Model, health: Any) -> Model:
        entry = _health_entry(health, model.own_name)
        if entry is None:
            return replace(model, loaded=False)
        device, options = text_at(entry, "device"), entry.get("recipe_options")
        if not model.on_npu and "npu" in device.lower().split("|") and not _is_cpu_build(model):
            model = replace(model, npu_by="health")
        # The list has only a model's own options. Health adds those that hold for the whole server.
        if model.recipe and not model.meant_for:
            model = replace(
                model, meant_for=self._backend_of_recipe(model.recipe).device_for(model.id, options)
            )
        context = count_at(options, "ctx_size") or model.context_tokens
        return replace(model, loaded=True, device=device or None, context_tokens=context)


def _log_urls(origin: str, health: Any) -> tuple[str, ...]:
    """Older releases take a WebSocket only on a port of its own."""
    to = urlsplit(origin.replace("http", "ws", 1))
    urls = [f"{to.geturl()}/logs/stream"]
    port = count_at(health, "websocket_port") or 0
    # TLS or a path means a proxy. The key must not go round it, in the clear.
    if 0 < port < 65536 and port != to.port and to.scheme == "ws" and not to.path:
        host = to.netloc.removesuffix(f":{to.port}")
        urls.append(f"ws://{host}:{port}/logs/stream")
    return tuple(urls)


def _workload(recipe: str, labels: tuple[str, ...]) -> str:
    if _OTHER_WORK_RECIPE.search(recipe):
        return OTHER_WORK
    if _SPEECH_RECIPE.search(recipe):
        return workloads.name_by_labels(["transcription"]) or OTHER_WORK
    # The label `chat` wins over the others, and release 10.7 gives a chat model none.
    return workloads.name_by_labels(labels) or (
        "chat" if _OTHER_WORK_LABELS.isdisjoint(labels) else OTHER_WORK
    )


def _is_cpu_build(model: Model) -> bool:
    """An NPU recipe may hold such models too, and health says `npu` for them all the same."""
    return model.id.upper().endswith("-CPU")


def _fingerprint(record: dict[str, Any]) -> str | None:
    checkpoint = text_at(record, "checkpoint")
    # A local path says nothing of what lies there, but such a model's size is that of its file.
    if checkpoint.startswith("/"):
        return f"{checkpoint} size={dig(record, 'size')}"
    return checkpoint or None


def _backend_version(info: Any, recipe: str) -> str | None:
    builds = dig(info, "recipes", recipe, "backends")
    if not isinstance(builds, dict):
        return None
    versioned = [build for build in builds.values() if text_at(build, "version")]
    installed = [build for build in versioned if text_at(build, "state") == "installed"]
    return next((text_at(build, "version") for build in installed + versioned), None)


def _health_entry(health: Any, name: str) -> dict[str, Any] | None:
    entries = [entry for entry in list_at(health, "all_models_loaded") if isinstance(entry, dict)]
    # An exact name first: a user's model can shadow a built-in one.
    entries.sort(key=lambda entry: text_at(entry, "model_name") != name)
    return next((entry for entry in entries if same_name(text_at(entry, "model_name"), name)), None)


def _load_options(entry: dict[str, Any]) -> dict[str, Any]:
    options = entry.get("recipe_options")
    options = dict(options) if isinstance(options, dict) else {}
    if entry.get("pinned") is True:
        options["pinned"] = True
    return options
