"""The last phase: sees that the server still lives, and leaves it as the run found it."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from releasecheck.backends.catalogue import find_model
from releasecheck.board.live_board import LOAD_TIMEOUT_S
from releasecheck.checks import sentinel
from releasecheck.checks.replies import response_problem
from releasecheck.evidence.machine import Model
from releasecheck.judge.leaving import NOT_PUT_BACK, PULSE
from releasecheck.rowkit.board import Board

Loaded = dict[str, dict[str, Any]]

# An API key among a model's options reaches us only as its mask.
_MASK = "******"


async def ask_once_more(board: Board) -> None:
    await board.chat(
        PULSE, sentinel.QUESTION, max_tokens=sentinel.MAX_TOKENS, stream=False, expected=sentinel.ANSWER
    )


async def put_back(
    board_for: Callable[[Model | None], Board], found: Loaded | None, used: Sequence[Model]
) -> None:
    """`found` is what the server had loaded when the run began, and `used` the models that the run asked for."""
    board = board_for(None)
    sticky = [model for model in used if model.chat and board_for(model).stack.backend.keeps_settings]
    if found is None:
        left = [await board.stack.dialect.put_back(board_for(model), model) for model in sticky]
    elif used:
        left = [*await _load_as_found(board, found, used, sticky)]
    else:
        left = []
    board.note(NOT_PUT_BACK, [words for words in left if words])
    await board.call(f"{PULSE} of the model list", "models")


async def _load_as_found(
    board: Board, found: Loaded, used: Sequence[Model], sticky: Sequence[Model]
) -> list[str]:
    dialect = board.stack.dialect
    now = await dialect.loaded_now(board, "loaded at the end")
    if now is None:
        return ["the server no longer says which models are loaded"]
    left = []
    for name in list(now):
        # What another client loaded is none of ours. A sticky model forgets its settings only when it is unloaded.
        model = find_model(tuple(used), name)
        if model is None or (now[name] == found.get(name) and model not in sticky):
            continue
        if _MASK in json.dumps(found.get(name)):
            left.append(f"{name} is not loaded afresh, as its options hold the API key")
            continue
        post = dialect.unload_post(name)
        if problem := response_problem(await board.call(f"unload {name}", post.path, post.body)):
            left.append(f"{name} could not be unloaded: {problem}")
        else:
            del now[name]
    for name, options in found.items():
        if name in now:
            continue
        if _MASK in json.dumps(options):
            left.append(f"{name} is no longer loaded, and its options hold the API key")
            continue
        post = dialect.load_again_post(name, options)
        loading = await board.call(f"load {name} again", post.path, post.body, timeout_s=LOAD_TIMEOUT_S)
        if problem := response_problem(loading):
            left.append(f"{name} could not be loaded again: {problem}")
    if found and not left:
        # One load may have evicted another.
        at_last = await dialect.loaded_now(board, "loaded at last") or {}
        left += [f"{name} is no longer loaded" for name in found if name not in at_last]
    return left
