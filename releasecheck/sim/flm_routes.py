"""The routes of a simulated `flm serve`, other than chat."""

from typing import Any

from releasecheck.sim.state import State

_NOT_ON_THE_DISK = "sim:8b"


def crashes_on(state: State, path: str, body: dict[str, Any]) -> bool:
    """FastFlowLM looks these up without a check."""
    if path == "/api/ps":
        return not state.started_with_model
    needed = {"/v1/chat/completions": "messages", "/v1/completions": "prompt"}
    return path in needed and needed[path] not in body


def answer(state: State, path: str, body: dict[str, Any]) -> tuple[int, Any]:
    hosted = state.models[0]
    match path:
        case "/v1/models":
            listed = [{"id": tag, "owned_by": "FastFlowLM"} for tag in (hosted.id, _NOT_ON_THE_DISK)]
            return 200, {"object": "list", "data": listed}
        case "/api/version":
            return 200, {"version": "0.9.45"}
        case "/api/ps":
            return 200, {"models": [{"name": hosted.id, "model": hosted.id}]}
        case "/api/npu/status":
            return 200, {"npu_available": not hosted.running}
        case "/api/cancel":
            wanted = body.get("request_id")
            is_running = any(turn.fields.get("request_id") == wanted for turn in hosted.running)
            if is_running and hosted.flm:
                hosted.flm.cancelled.add(str(wanted))
            return 200, {"cancelled": is_running}
        case "/v1/completions":
            # Only its refusals are simulated.
            message = "[json.exception.type_error.302] type must be number, but is null"
            if not state.started_with_model:
                message = "Model model-faker is not supported."
            return 200, {"error": {"message": message, "type": "server_error", "code": 500}}
    return 404, {"error": "Not Found"}
