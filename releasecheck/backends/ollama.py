"""ollama, which is both the server and the backend."""

from dataclasses import replace
from typing import Any

from releasecheck.backends.openai import Backend, Caller, Dialect, Post, seeing_if
from releasecheck.evidence.machine import OTHER_WORK, Model, Server
from releasecheck.wire.loose_json import count_at, dig, list_at, number_at, text_at

BACKEND = Backend(
    name="ollama",
    processes=("ollama", "ollama-runner", "ollama_llama_server"),
    gaps={
        "tokenize": "ollama has no tokenize route",
        "refuse-long": "ollama shortens an over-long prompt",
    },
)


class Ollama(Dialect):
    kind = title = "ollama"
    backend = BACKEND
    can_reload = True

    async def recognises(self, board: Caller) -> bool:
        return bool(await _version(board)) and await has_its_routes(board)

    async def learn(self, board: Caller, server: Server) -> Server:
        tags = _by_name((await board.call("tags", "/api/tags")).json)
        tagged = (_with_tag(model, tags.get(model.id)) for model in server.models)
        models = tuple([await _with_capabilities(board, model) for model in tagged])
        loaded = await self.loaded_now(board, "loaded models")
        return replace(
            server, version=await _version(board), models=models, loaded=loaded, ollama_routes=True
        )

    async def after_load(self, board: Caller, model: Model) -> Model:
        running = _by_name((await board.call(f"health {model.id}", "/api/ps")).json)
        entry = running.get(model.id)
        model = replace(model, context_tokens=count_at(entry, "context_length"))
        gpu_bytes = count_at(entry, "size_vram")
        # It tells only whether a GPU is used, so it cannot speak against a model that is said to be on the NPU.
        if gpu_bytes is None or model.on_npu:
            return model
        return replace(model, device="gpu" if gpu_bytes else "cpu")

    async def loaded_now(self, board: Caller, label: str) -> dict[str, dict[str, Any]] | None:
        running = (await board.call(label, "/api/ps")).json
        if not isinstance(dig(running, "models"), list):
            return None
        return {name: _load_options(entry) for name, entry in _by_name(running).items()}

    def unload_post(self, name: str) -> Post:
        return Post("/api/generate", {"model": name, "keep_alive": 0})

    def load_again_post(self, name: str, options: dict[str, Any]) -> Post:
        return Post("/api/generate", options | {"model": name})


async def has_its_routes(board: Caller) -> bool:
    """Other servers imitate them. Of all the routes, the model list is the one that is safe to try."""
    tags = await board.call("tags", "/api/tags")
    return isinstance(dig(tags.json, "models"), list)


async def _with_capabilities(board: Caller, model: Model) -> Model:
    """This reads the model's file, and loads nothing."""
    if not model.chat:
        return model
    shown = await board.call(f"capabilities of {model.id}", "/api/show", {"model": model.id})
    return seeing_if("vision" in list_at(shown.json, "capabilities"), model)


def _load_options(entry: Any) -> dict[str, Any]:
    context = count_at(entry, "context_length")
    return {"options": {"num_ctx": context}} if context else {}


async def _version(board: Caller) -> str:
    return text_at((await board.call("version", "/api/version")).json, "version")


def _by_name(listing: Any) -> dict[str, Any]:
    return {text_at(entry, "name"): entry for entry in list_at(listing, "models")}


def _with_tag(model: Model, tag: Any) -> Model:
    size_bytes = number_at(tag, "size")
    if text_at(tag, "remote_host"):
        model = model.doing(OTHER_WORK)
    elif "bert" in text_at(tag, "details", "family"):
        model = model.doing("embedding")
    elif model.workload not in ("chat", "embedding"):
        model = model.doing(OTHER_WORK)  # It has no route for any other work.
    return replace(
        model,
        size_gb=size_bytes and size_bytes / 1e9,
        fingerprint=text_at(tag, "digest") or None,
    )
