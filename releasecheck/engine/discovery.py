"""Finds the server, and learns what it is. These requests are the evidence of the `lemonade` row."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from urllib.parse import quote

from releasecheck.board.address import Address
from releasecheck.board.board import Board
from releasecheck.board.http import Http
from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.machine import Model, Server
from releasecheck.judge import catalogue
from releasecheck.wire.loose_json import decode, dig, list_at, number_at, text_at

_POLL_S = 0.5
_QUESTION_S = 5
_SLOW_QUESTION_S = 30
_REFUSALS = (401, 403)
# How near a reply comes to being the server that we look for.
_NOTHING, _SOMETHING_ELSE, _STARTING, _REFUSING, _READY = range(5)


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
                nearness, prefix = await _knock(http, address, patience_s)
                if nearness == _READY:
                    return address, prefix, _SLOW_QUESTION_S
                found.append((nearness, address, prefix))
            nearness, address, prefix = max(found, key=lambda each: each[0])
            settled = nearness == _REFUSING or all(each[0] == _SOMETHING_ELSE for each in found)
            if wait_s and not settled:
                on_waiting()
            if settled or time.monotonic() >= deadline:
                return address, prefix, _QUESTION_S if nearness else 1
            await asyncio.sleep(min(_POLL_S, deadline - time.monotonic()))
    finally:
        notice.cancel()


async def _knock(http: Http, address: Address, timeout_s: float) -> tuple[int, str]:
    best = (_NOTHING, address.prefixes[0])
    for prefix in address.prefixes:
        response = await http.send("GET", f"{address.origin}{prefix}/models", timeout_s=timeout_s)
        if response.status is None:
            break
        if response.status == 200 and catalogue.listed_records(decode(bytes(response.body))) is not None:
            return _READY, prefix
        starting = response.status >= 500 or response.status == 429
        nearness = _REFUSING if response.status in _REFUSALS else _STARTING if starting else _SOMETHING_ELSE
        # llama-server refuses an unknown path for want of a key while it is still loading.
        if nearness > best[0] and best[0] != _STARTING:
            best = (nearness, prefix)
    return best


async def identify(board: Board, timeout_s: float) -> Server:
    listing = await board.call("list models", "models", timeout_s=timeout_s)
    records = catalogue.listed_records(listing.json) if listing.ok else None
    if records is None:
        return replace(board.server, usable=False)
    kind = catalogue.kind_by_owner(records)
    health = None
    if kind in (None, "lemonade"):
        health = await _ask(board, "health", "health")
        kind = "lemonade" if catalogue.is_health(health.json) else kind
    server = replace(board.server, kind=kind or "openai")
    server = replace(server, models=tuple(catalogue.read_model(record, server.kind) for record in records))
    if health and kind == "lemonade":
        server = await _learn_lemonade(board, server, health)
    elif kind == "llama.cpp":
        server = await _learn_llama_cpp(board, server)
    else:
        server = await _learn_others(board, server)
    if board.options.key_set and server.usable:
        server = replace(server, usable=await _try_key(board))
    return server


async def choose_models(board: Board, server: Server) -> list[Model]:
    if not board.options.models:
        return catalogue.default_models(server, board.options)
    chosen: dict[str, Model] = {}
    for name in board.options.models:
        model = catalogue.find_model(server.models, name)
        if model is None and server.kind == "lemonade":
            # This knows aliases, and models that are not downloaded.
            found = await _ask(board, f"look up {name}", f"models/{quote(name, safe='')}")
            if found.ok and text_at(found.json, "id"):
                model = catalogue.find_model(server.models, text_at(found.json, "id"))
                model = model or catalogue.read_model({"downloaded": False, **found.json}, server.kind)
        model = model or catalogue.missing_model(name, server.kind)
        # Without a recipe, "not a chat model" was a guess from the name, and the user knows better.
        model = replace(model, chat=model.chat or model.recipe is None)
        chosen[model.id] = catalogue.with_device(model, board.options)
    return sorted(chosen.values(), key=lambda model: not model.on_npu)


async def _ask(board: Board, label: str, path: str) -> Exchange:
    return await board.call(label, path, timeout_s=_SLOW_QUESTION_S)


async def _learn_lemonade(board: Board, server: Server, health: Exchange) -> Server:
    info = (await _ask(board, "system info", "system-info")).json
    versions: dict[str, str] = {}
    for recipe in sorted({model.recipe for model in server.models if model.recipe}):
        backends = dig(info, "recipes", recipe, "backends")
        usable = [b for b in backends.values() if text_at(b, "version")] if isinstance(backends, dict) else []
        usable.sort(key=lambda backend: text_at(backend, "state") != "installed")
        versions |= {recipe: text_at(usable[0], "version")} if usable else {}
    available = dig(info, "devices", "amd_npu", "available")
    return replace(
        server,
        usable=health.status not in _REFUSALS,
        version=text_at(health.json, "version") or None,
        backend_versions=versions,
        reports_npu=available if isinstance(available, bool) else None,
        power_mode=text_at(info, "devices", "amd_npu", "power_mode") or None,
        models=tuple(catalogue.with_health(model, health.json) for model in server.models),
    )


async def _learn_llama_cpp(board: Board, server: Server) -> Server:
    props = await _ask(board, "properties", "/props")
    context = number_at(props.json, "default_generation_settings", "n_ctx")
    return replace(
        server,
        # Its model list is open to all, so a missing key shows only here.
        usable=props.status not in _REFUSALS,
        version=text_at(props.json, "build_info") or None,
        models=tuple(replace(m, context_tokens=int(context)) if context else m for m in server.models),
    )


async def _learn_others(board: Board, server: Server) -> Server:
    version = text_at((await _ask(board, "version", "/api/version")).json, "version") or None
    if server.kind == "fastflowlm":
        # Its list is a catalogue: only the model that it has loaded is known to be on the disk.
        running = list_at((await _ask(board, "loaded models", "/api/ps")).json, "models")
        names = {text_at(entry, "name") or text_at(entry, "model") for entry in running}
        names = names or {model.id for model in server.models if len(server.models) == 1}
        models = (replace(m, loaded=True, downloaded=True) if m.id in names else m for m in server.models)
        return replace(server, version=version, models=tuple(models))
    tags = (await _ask(board, "tags", "/api/tags")).json if version else None
    if not isinstance(dig(tags, "models"), list):
        return server
    by_name = {text_at(tag, "name"): tag for tag in list_at(tags, "models")}
    models = (_with_ollama_tag(model, by_name.get(model.id)) for model in server.models)
    return replace(server, kind="ollama", version=version, models=tuple(models))


def _with_ollama_tag(model: Model, tag: object) -> Model:
    size_bytes = number_at(tag, "size")
    other = text_at(tag, "remote_host") or "bert" in text_at(tag, "details", "family")
    return replace(
        model, backend="ollama", size_gb=size_bytes and size_bytes / 1e9, chat=model.chat and not other
    )


async def _try_key(board: Board) -> bool:
    """Whether the key is accepted. Where the model list is open, an empty chat request tries the lock."""
    bare = await board.call("without the key", "models", with_key=False, timeout_s=_SLOW_QUESTION_S)
    if bare.status in _REFUSALS:
        return True
    await board.call("chat without the key", "chat/completions", {}, with_key=False, timeout_s=_QUESTION_S)
    keyed = await board.call("chat with the key", "chat/completions", {}, timeout_s=_QUESTION_S)
    return keyed.status not in _REFUSALS
