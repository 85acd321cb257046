"""Finds the server, and learns what it is. These requests are the evidence of the `lemonade` row."""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from typing import Any, NamedTuple

from releasecheck import workloads
from releasecheck.backends import catalogue, dialect_named, dialects
from releasecheck.backends.openai import KEY_REFUSALS, AnyServer, Caller, Dialect
from releasecheck.board.address import Address
from releasecheck.board.http import Http
from releasecheck.evidence.exchange import Exchange, Upload
from releasecheck.evidence.machine import Model, Server
from releasecheck.evidence.options import Options
from releasecheck.rowkit.board import Board
from releasecheck.rowkit.plan import workloads_of_scenarios
from releasecheck.rowkit.row import Row
from releasecheck.wire.loose_json import decode, text_at

_POLL_S = 0.5
_NOT_JSON = '{"model": '
_QUESTION_S = 5
_SLOW_QUESTION_S = 30


class _Likeness(IntEnum):
    """How near a reply comes to being the server that we look for."""

    NOTHING = 0
    SOMETHING_ELSE = 1
    STARTING = 2
    REFUSING = 3
    READY = 4


class _Found(NamedTuple):
    likeness: _Likeness
    address: Address
    prefix: str


async def wait_for_server(
    http: Http, addresses: Sequence[Address], wait_s: float, on_waiting: Callable[[], None]
) -> tuple[Address, str, float]:
    """The likeliest address and API prefix, and how long the next question to it may take."""
    deadline = time.monotonic() + wait_s
    # A server that accepts and then says nothing must not delay the notice.
    notice = asyncio.get_running_loop().call_later(1, on_waiting)
    try:
        while True:
            found = []
            for address in addresses:
                patience_s = min(max(deadline - time.monotonic(), _QUESTION_S), _SLOW_QUESTION_S)
                found.append(await _try_address(http, address, patience_s))
                if found[-1].likeness is _Likeness.READY:
                    return address, found[-1].prefix, _SLOW_QUESTION_S
            best = max(found, key=lambda each: each.likeness)
            all_strangers = all(each.likeness is _Likeness.SOMETHING_ELSE for each in found)
            worth_waiting = best.likeness is not _Likeness.REFUSING and not all_strangers
            if wait_s and worth_waiting:
                on_waiting()
            if not worth_waiting or time.monotonic() >= deadline:
                return best.address, best.prefix, 1 if best.likeness is _Likeness.NOTHING else _QUESTION_S
            await asyncio.sleep(min(_POLL_S, deadline - time.monotonic()))
    finally:
        notice.cancel()


async def _try_address(http: Http, address: Address, timeout_s: float) -> _Found:
    best = _Found(_Likeness.NOTHING, address, address.prefixes[0])
    for prefix in address.prefixes:
        response = await http.send("GET", f"{address.origin}{prefix}/models", timeout_s=timeout_s)
        if response.status is None:
            break
        likeness = _likeness(response.status, bytes(response.body))
        if likeness is _Likeness.READY:
            return _Found(likeness, address, prefix)
        # A server that is still loading may refuse an unknown path for want of a key.
        if likeness > best.likeness and best.likeness is not _Likeness.STARTING:
            best = _Found(likeness, address, prefix)
    return best


def _likeness(status: int, body: bytes) -> _Likeness:
    if status == 200 and catalogue.listed_records(decode(body)) is not None:
        return _Likeness.READY
    if status in KEY_REFUSALS:
        return _Likeness.REFUSING
    if status >= 500 or status == 429:
        return _Likeness.STARTING
    return _Likeness.SOMETHING_ELSE


class _AskOnce:
    """Sends each label once, so that a dialect can recognise a server and learn from the same reply."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._replies: dict[str, Exchange] = {}

    async def call(
        self, label: str, path: str, body: Any = None, *, files: Mapping[str, Upload] | None = None
    ) -> Exchange:
        if label not in self._replies:
            self._replies[label] = await self._board.call(
                label, path, body, files=files, timeout_s=_SLOW_QUESTION_S
            )
        return self._replies[label]


async def identify(board: Board, timeout_s: float) -> Server:
    listing = await board.call("list models", "models", timeout_s=timeout_s)
    records = catalogue.listed_records(listing.json) if listing.ok else None
    if records is None:
        return replace(board.server, usable=False)
    caller = _AskOnce(board)
    dialect = await _recognise(caller, records)
    server = replace(board.server, kind=dialect.kind, models=tuple(map(dialect.read_model, records)))
    server = await dialect.learn(caller, server)
    if board.options.key_set and server.usable:
        server = replace(server, usable=await _takes_the_key(board))
    return server


async def _recognise(caller: Caller, records: list[dict[str, Any]]) -> Dialect:
    by_owner = {dialect.owner: dialect for dialect in dialects()}
    for record in records:
        if dialect := by_owner.get(text_at(record, "owned_by").lower()):
            return dialect
    for dialect in dialects():
        if await dialect.recognises(caller):
            return dialect
    return AnyServer()


async def _takes_the_key(board: Board) -> bool:
    bare = await board.call("without the key", "models", with_key=False, timeout_s=_SLOW_QUESTION_S)
    if bare.status in KEY_REFUSALS:
        return True

    async def try_lock(label: str, body: Any, *, with_key: bool) -> Exchange:
        return await board.call(label, "chat/completions", body, with_key=with_key, timeout_s=_QUESTION_S)

    # The model list is open, so a chat tries the lock. Broken JSON loads no model, and unlike `{}` crashes no server.
    body: Any = _NOT_JSON
    keyed = await try_lock("chat with the key", body, with_key=True)
    if keyed.status == 422:
        # A server built on FastAPI says so, and does that before it looks at the key.
        body = {"messages": []}
        keyed = await try_lock("empty chat with the key", body, with_key=True)
    await try_lock("chat without the key", body, with_key=False)
    return keyed.status not in KEY_REFUSALS


async def choose_models(board: Board, server: Server, rows: Collection[Row]) -> list[Model]:
    if not board.options.models:
        return catalogue.default_models(server, board.options)
    chosen: dict[str, Model] = {}
    for name in board.options.models:
        model = await _model_named(board, server, name)
        if model.recipe is None:
            model = model.doing(_workload_meant(model, rows, board.options))
        chosen[model.id] = catalogue.with_device(model, board.options)
    return sorted(chosen.values(), key=lambda model: (model.chat, not model.on_npu))


def _workload_meant(model: Model, rows: Collection[Row], options: Options) -> str:
    """Without a recipe the workload is a guess from the name. A user who picks its rows knows better."""
    picked = {name for pattern in options.rows if (name := workloads.name_by_row(pattern))}
    picked |= workloads_of_scenarios(rows, options)
    if len(picked) == 1 and len(options.models) == 1:
        return picked.pop()
    return workloads.of_model(model).name


async def _model_named(board: Board, server: Server, name: str) -> Model:
    if listed := catalogue.find_model(server.models, name):
        return listed
    if found := await dialect_named(server.kind).look_up(_AskOnce(board), name):
        return catalogue.find_model(server.models, found.id) or found
    return catalogue.missing_model(name, server.kind)
