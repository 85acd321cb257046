"""Loads a model before anything is timed. These requests are the evidence of the `models` row."""

from dataclasses import replace

from releasecheck import workloads
from releasecheck.board.live_board import LOAD_TIMEOUT_S
from releasecheck.checks.replies import response_problem
from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.machine import Model
from releasecheck.rowkit.board import Board


async def load(board: Board) -> tuple[Model, str | None]:
    """The model as it is afterwards, and why no row can run on it, if none can."""
    model, dialect = board.model, board.stack.dialect
    if not model.listed:
        return model, f"{model.id} is not listed"
    if not workloads.can_test(model):
        return model, f"{model.id} is of a kind that cannot be tested"
    # Any request for a model that is not on the disk would download it.
    if model.downloaded is None:
        return model, f"{model.id} is not known to be downloaded"
    if not model.downloaded:
        return model, f"{model.id} is not downloaded"

    model = await dialect.before_load(board, model)
    if model.loaded:
        return model, None
    label = f"load {model.id}"
    if post := dialect.load_post(model):
        if response_problem(await board.call(label, post.path, post.body, timeout_s=LOAD_TIMEOUT_S)):
            return model, f"{model.id} did not load"
    else:
        first = await _first_request(board, label)
        # If the first request fails at once, the rows can tell more.
        if first.ending == "timeout":
            return model, f"{model.id} did not load"
        model = replace(model, loaded=response_problem(first) is None)
    return await dialect.after_load(board, model), None


async def _first_request(board: Board, label: str) -> Exchange:
    if not board.model.chat:
        return await workloads.of_model(board.model).ask_easy(board, label, timeout_s=LOAD_TIMEOUT_S)
    patience = LOAD_TIMEOUT_S / board.options.timeout_s
    return await board.chat(label, "Hello.", max_tokens=4, stream=False, may_be_empty=True, patience=patience)
