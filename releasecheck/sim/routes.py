"""The simulated server's routes other than chat, in each dialect."""

import re
from typing import Any
from urllib.parse import unquote

from releasecheck.sim.model import tokenize
from releasecheck.sim.state import RECIPES, Hosted, State
from releasecheck.sim.turn import CONTEXT_TOKENS

Answer = tuple[int, Any]


def error(status: int, message: str, kind: str, **more: object) -> Answer:
    return status, {"error": {"message": message, "type": kind, **more}}


NOT_FOUND = error(404, "The requested endpoint does not exist", "not_found")


def api_route(state: State, path: str) -> str | None:
    """The path without its API prefix, if it has one that this server knows."""
    match = re.match(r"(/api)?/v[01]/" if state.is_lemonade else "/v1/", path)
    return path[match.end() :] if match else None


def unknown_model(name: object) -> Answer:
    details = {"code": "model_not_found", "param": "model", "requested_model": name}
    return error(404, f"Model '{name}' was not found.", "model_not_found", **details)


def load_failure(hosted: Hosted, cause: str) -> Answer:
    message = f"Failed to load model '{hosted.id}': {cause}"
    return error(500, message, "model_load_error", code="model_load_error")


def answer(state: State, path: str, body: dict[str, Any]) -> Answer:
    if state.is_lemonade and path == "/internal/aliases":
        return _aliases(state)
    if state.is_lemonade:
        return _lemonade(state, api_route(state, path) or "", body)
    hosted = state.models[0]
    record = {"id": hosted.id, "owned_by": "llamacpp", "meta": {"size": int(hosted.size_gb * 1e9)}}
    documents = {
        "/v1/models": {"object": "list", "data": [record]},
        "/props": {"build_info": "b9222", "default_generation_settings": {"n_ctx": CONTEXT_TOKENS}},
        "/tokenize": _tokens(state, body),
    }
    return (200, documents[path]) if path in documents else NOT_FOUND


def _lemonade(state: State, route: str, body: dict[str, Any]) -> Answer:
    named = state.find(body.get("model_name"))
    loaded = sorted(state.loaded, key=lambda hosted: -hosted.last_use)
    match route.partition("/"):
        case ("models", "", ""):
            names = [*(hosted.id for hosted in state.models), *sorted(state.aliases)]
            found = ((name, state.find(name)) for name in names)
            listed = [
                _list_entry(state, name, hosted) for name, hosted in found if hosted and hosted.downloaded
            ]
            return 200, {"object": "list", "data": listed}
        case ("models", _, rest) if rest.endswith("/files"):
            name = unquote(rest.removesuffix("/files"))
            is_model = state.lists_files and state.find(name) and name not in state.aliases
            return (200, {"model_id": name, "files": []}) if is_model else unknown_model(name)
        case ("models", _, name):
            hosted = state.find(unquote(name))
            return (200, _list_entry(state, unquote(name), hosted)) if hosted else unknown_model(name)
        case ("health", "", ""):
            return 200, {
                "status": "ok",
                "version": "11.7.0" if state.dialect == "lemonade" else "10.7.0",
                "model_loaded": loaded[0].id if loaded else None,
                "all_models_loaded": [_health_entry(hosted) for hosted in loaded],
            }
        case ("system-info", "", ""):
            flm = {"backends": {"npu": {"state": "installed", "version": "v1.0.2"}}}
            npu = {"available": state.machine.node.exists(), "family": "XDNA2", "power_mode": "default"}
            recipes = {"flm": flm, "llamacpp": {"default_backend": state.default_build}}
            return 200, {"devices": {"amd_npu": npu}, "recipes": recipes}
        case ("load", "", ""):
            if named is None:
                return unknown_model(body.get("model_name"))
            state.log.write("Info", "Server", f"Ensuring model loaded: {named.id}")
            options = {key: value for key, value in body.items() if key != "model_name"}
            if cause := state.load(named, options=options):
                return load_failure(named, cause)
            return 200, {"status": "success", "model_name": named.id}
        case ("unload", "", ""):
            if "model_name" in body and not (named and named.process):
                return 404, {"error": f"Model not loaded: {body['model_name']}"}
            for hosted in [named] if named else loaded:
                state.unload(hosted)
            state.trigger("unload")
            return 200, {"status": "success"}
        case ("tokenize", "", ""):
            if loaded and loaded[0].backend == "llama.cpp":
                return 200, _tokens(state, body)
            return error(400, "Tokenization is not supported", "unsupported_operation")
    return NOT_FOUND


def _aliases(state: State) -> Answer:
    if state.aliases_status != 200:
        return state.aliases_status, {"error": "Not for this client"}
    return 200, {"aliases": [{"alias": alias, "target": target} for alias, target in state.aliases.items()]}


def _list_entry(state: State, name: str, hosted: Hosted) -> dict[str, Any]:
    return {
        "id": name,
        "checkpoint": hosted.checkpoint or f"simulated/{hosted.id}",
        "object": "model",
        "owned_by": "lemonade",
        "recipe": RECIPES[hosted.backend],
        "downloaded": hosted.downloaded,
        "labels": [label for label in hosted.labels if label != "chat" or state.dialect == "lemonade"],
        "size": hosted.size_gb,
    }


def _health_entry(hosted: Hosted) -> dict[str, Any]:
    return {
        "model_name": hosted.id,
        "type": hosted.type,
        "recipe": RECIPES[hosted.backend],
        "device": hosted.device,
        "pid": hosted.process and hosted.process.pid,
        "recipe_options": hosted.options,
    }


def _tokens(state: State, body: dict[str, Any]) -> dict[str, Any]:
    pieces = [token.encode("utf-8", "replace") for token in tokenize(str(body.get("content", "")))]
    lossy = ([byte for byte in piece if byte != state.lost_byte] for piece in pieces)
    return {"tokens": [{"id": sum(piece), "piece": piece} for piece in lossy]}
