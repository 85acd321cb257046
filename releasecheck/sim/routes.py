"""The simulated server's routes other than chat, in each dialect."""

import re
from typing import Any
from urllib.parse import unquote

from releasecheck.sim.model import tokenize
from releasecheck.sim.state import CONTEXT_TOKENS, Hosted, State

Answer = tuple[int, Any]
NOT_FOUND: Answer = (
    404,
    {"error": {"message": "The requested endpoint does not exist", "type": "not_found"}},
)


def api_route(state: State, path: str) -> str | None:
    """The path without its API prefix, if it has one that this server knows."""
    match = re.match(r"(/api)?/v[01]/" if state.is_lemonade else "/v1/", path)
    return path[match.end() :] if match else None


def unknown_model(name: object) -> Answer:
    error = {
        "code": "model_not_found",
        "message": f"Model '{name}' was not found.",
        "type": "model_not_found",
    }
    return 404, {"error": error | {"param": "model", "requested_model": name}}


def load_failure(hosted: Hosted, cause: str) -> Answer:
    message = f"Failed to load model '{hosted.id}': {cause}"
    return 500, {"error": {"code": "model_load_error", "message": message, "type": "model_load_error"}}


def answer(state: State, path: str, body: dict[str, Any]) -> Answer:
    if state.is_lemonade:
        return _lemonade(state, api_route(state, path) or "", body)
    hosted = state.models[0]
    if state.dialect == "fastflowlm":
        tags = (hosted.id, "sim:8b")
        documents: dict[str, Any] = {
            "/v1/models": {"object": "list", "data": [{"id": tag, "owned_by": "FastFlowLM"} for tag in tags]},
            "/api/version": {"version": "0.9.45"},
            "/api/ps": {"models": [{"name": hosted.id, "model": hosted.id}]},
        }
    else:
        record = {"id": hosted.id, "owned_by": "llamacpp", "meta": {"size": int(hosted.size_gb * 1e9)}}
        documents = {
            "/v1/models": {"object": "list", "data": [record]},
            "/props": {"build_info": "b9222", "default_generation_settings": {"n_ctx": CONTEXT_TOKENS}},
            "/tokenize": _tokens(state, body),
        }
    return (200, documents[path]) if path in documents else NOT_FOUND


def _lemonade(state: State, route: str, body: dict[str, Any]) -> Answer:
    named = state.find(body.get("model_name"))
    loaded = [hosted for hosted in state.models if hosted.process]
    match route.partition("/"):
        case ("models", "", ""):
            return 200, {"object": "list", "data": [_record(state, h) for h in state.models if h.downloaded]}
        case ("models", _, name):
            hosted = state.find(unquote(name))
            return (200, _record(state, hosted)) if hosted else unknown_model(name)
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
            return 200, {"devices": {"amd_npu": npu}, "recipes": {"flm": flm}}
        case ("load", "", ""):
            if named is None:
                return unknown_model(body.get("model_name"))
            cause = state.load(named)
            return (
                load_failure(named, cause) if cause else (200, {"status": "success", "model_name": named.id})
            )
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
            return 400, {
                "error": {"message": "Tokenization is not supported", "type": "unsupported_operation"}
            }
    return NOT_FOUND


def _recipe(hosted: Hosted) -> str:
    return "flm" if hosted.backend == "fastflowlm" else "llamacpp"


def _record(state: State, hosted: Hosted) -> dict[str, Any]:
    return {
        "id": hosted.id,
        "object": "model",
        "owned_by": "lemonade",
        "recipe": _recipe(hosted),
        "downloaded": hosted.downloaded,
        "labels": ["chat"] if state.dialect == "lemonade" else [],
        "size": hosted.size_gb,
    }


def _health_entry(hosted: Hosted) -> dict[str, Any]:
    return {
        "model_name": hosted.id,
        "type": "llm",
        "recipe": _recipe(hosted),
        "device": hosted.device,
        "pid": hosted.process and hosted.process.pid,
        "recipe_options": {"ctx_size": CONTEXT_TOKENS},
    }


def _tokens(state: State, body: dict[str, Any]) -> dict[str, Any]:
    pieces = [token.encode("utf-8", "replace") for token in tokenize(str(body.get("content", "")))]
    lossy = ([byte for byte in piece if byte != state.lost_byte] for piece in pieces)
    return {"tokens": [{"id": sum(piece), "piece": piece} for piece in lossy]}
