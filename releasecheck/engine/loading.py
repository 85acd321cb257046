"""Loads a model before anything is timed. These requests are the evidence of the `models` row."""

from dataclasses import replace

from releasecheck.board.board import LOAD_TIMEOUT_S, Board
from releasecheck.evidence.machine import Model
from releasecheck.judge import catalogue
from releasecheck.judge.wire_checks import response_problem
from releasecheck.wire.loose_json import count_at, list_at, text_at


async def load(board: Board) -> tuple[Model, str | None]:
    """The model as it is afterwards, and why no row can run on it, if none can."""
    model = board.model
    if not model.listed:
        return model, f"{model.id} is not listed"
    if not model.chat:
        return model, f"{model.id} is not a local chat model"
    if not model.downloaded:
        # Any request for it would download it.
        return model, f"{model.id} is not {'known to be ' if model.downloaded is None else ''}downloaded"
    if board.server.kind == "lemonade":
        return await _load_on_lemonade(board, model)
    if model.loaded:
        return model, None
    # These servers load on the first request. If that one fails at once, the rows can tell more.
    patience = LOAD_TIMEOUT_S / board.options.timeout_s
    first = await board.chat(
        f"load {model.id}", "Hello.", max_tokens=4, stream=False, may_be_empty=True, patience=patience
    )
    if first.ending == "timeout":
        return model, f"{model.id} did not load"
    if board.server.kind == "ollama":
        running = list_at((await board.call(f"health {model.id}", "/api/ps")).json, "models")
        entry = next((entry for entry in running if text_at(entry, "name") == model.id), None)
        model = replace(model, context_tokens=count_at(entry, "context_length"))
    return replace(model, loaded=response_problem(first) is None), None


async def _load_on_lemonade(board: Board, model: Model) -> tuple[Model, str | None]:
    model = catalogue.with_health(model, (await board.call(f"health before {model.id}", "health")).json)
    # Loading a loaded model again restarts it if its options differ from the defaults.
    if not model.loaded:
        loading = await board.call(
            f"load {model.id}", "load", {"model_name": model.id}, timeout_s=LOAD_TIMEOUT_S
        )
        if response_problem(loading):
            return model, f"{model.id} did not load"
        model = catalogue.with_health(model, (await board.call(f"health {model.id}", "health")).json)
    return model, None
