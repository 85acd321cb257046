"""Sends a scenario's requests to a board, with their pauses, overlaps and hang-ups."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from random import Random
from typing import Any

from releasecheck import workloads
from releasecheck.backends.catalogue import find_model
from releasecheck.checks import sentinel
from releasecheck.checks.replies import broken_ending
from releasecheck.evidence.exchange import Exchange
from releasecheck.rowkit.board import Board
from releasecheck.rowkit.row import Row
from releasecheck.scenario.answers import misses
from releasecheck.scenario.steps import MODEL_KEYS, Scenario, Step
from releasecheck.scenario.verdict import NOTE, Sent, judging_row, step_label


def scenario_row(name: str, scenario: Scenario, installed: Mapping[str, Row]) -> Row:
    row = judging_row(name, installed)
    judge = installed.get(scenario.row or "")
    return replace(
        row,
        catches=scenario.about or row.catches,
        workload=judge.workload if judge else scenario.workload,
        scope="npu-model" if judge and judge.scope == "npu-model" else "model",
        probe=partial(_probe, scenario, judge),
    )


async def _probe(scenario: Scenario, row: Row | None, board: Board) -> None:
    # A replay's requests had their room when they were first sent.
    if not board.options.replayed and any(step.is_chat and step.expect for step in scenario.requests):
        await board.learn_thinking()
    exchanges = await send(board, scenario, row)
    chats = [each for each in exchanges if each.request.kind == "chat"]
    # No run passes without an answer from its model, and a scenario may be nothing but hang-ups or refusals.
    if chats and not row and not any(each.reply.answer or board.problem(each) for each in chats):
        await board.chat(
            "easy question", sentinel.QUESTION, max_tokens=sentinel.MAX_TOKENS, expected=sentinel.ANSWER
        )


async def send(board: Board, scenario: Scenario, row: Row | None = None) -> list[Exchange]:
    """It stops at the first failure, and gives the exchanges of the last time. `row` is the one that it names."""
    steps = scenario.requests
    sent = Sent(
        requests=len(steps),
        overlaps=any(step.overlap for step in steps[1:]),
        hang_ups=any(step.hang_up_after is not None for step in steps),
        row=scenario.row,
        seed=scenario.seed,
        needs_kernel_log=scenario.needs_kernel_log,
        refusal=next(filter(None, (_harm_in(board, step) for step in steps)), None),
    )
    board.note(NOTE, asdict(sent))
    exchanges: list[Exchange] = []
    if sent.refusal:
        return exchanges
    for time in range(1, scenario.repeat + 1):
        sent = replace(sent, times=time)
        board.note(NOTE, asdict(sent))
        exchanges = await _send_once(board, scenario, time)
        closed_a_stream = any(each.ending == "abandoned" and each.request.streamed for each in exchanges)
        if closed_a_stream and not any(map(broken_ending, exchanges)):
            exchanges += await _give_slots_back(board)
        if _went_wrong(board, scenario, exchanges):
            return exchanges
    last_number = max((each.request.number for each in exchanges), default=0)
    board.note(NOTE, asdict(replace(sent, last_number=last_number)))
    if row and row.probe:
        board.random = Random(scenario.seed) if scenario.seed else board.random
        await row.probe(board)
    return exchanges


def _harm_in(board: Board, step: Step) -> str | None:
    if step.is_chat and "messages" not in step.fields:
        return board.lacks("malformed")
    if not step.keep_model:
        return None
    named = [
        find_model(board.server.models, str(step.fields[key])) for key in MODEL_KEYS if key in step.fields
    ]
    if absent := next((model for model in named if model and not model.downloaded), None):
        return f"{absent.id} is not known to be on the disk, and a request for it would download it"
    return board.lacks("unknown-model") if step.is_chat and not all(named) else None


def _went_wrong(board: Board, scenario: Scenario, exchanges: Sequence[Exchange]) -> bool:
    return any(board.problem(each) or (misses(each) and not scenario.row) for each in exchanges)


async def _send_once(board: Board, scenario: Scenario, time: int) -> list[Exchange]:
    groups: list[list[tuple[str, Step]]] = []
    for number, step in enumerate(scenario.requests, 1):
        if not (groups and step.overlap):
            groups.append([])
        groups[-1].append((step_label(number, time), step))
    exchanges: list[Exchange] = []
    for group in groups:
        label, first = group[0]
        newest = [await board.wait(f"pause before {label}", first.pause_s)] if first.pause_s else []
        newest += await _send_together(board, group)
        exchanges += newest
        if _went_wrong(board, scenario, newest):
            return exchanges
    if scenario.watch_s:
        exchanges.append(
            await board.wait(f"wait after {step_label(len(scenario.requests), time)}", scenario.watch_s)
        )
    return exchanges


async def _send_together(board: Board, group: Sequence[tuple[str, Step]]) -> list[Exchange]:
    tasks: list[asyncio.Task[Exchange]] = []
    answering = None
    async with asyncio.TaskGroup() as running:
        for (label, step), following in zip(group, [*group[1:], None], strict=True):
            if answering:
                await answering.wait()
            if tasks and step.pause_s:
                await asyncio.sleep(step.pause_s)
            is_awaited = following and following[1].overlap == "first-chunk" and step.is_chat
            answering = asyncio.Event() if is_awaited else None
            # A server may take them one at a time, so each can wait for all the others.
            queued = replace(step, patience=max(step.patience, len(group)))
            tasks.append(running.create_task(_send_one(board, label, queued, answering)))
    return [task.result() for task in tasks]


async def _send_one(board: Board, label: str, step: Step, answering: asyncio.Event | None) -> Exchange:
    body = _for_this_model(board, step)
    if step.is_chat:
        return await board.chat_as_given(
            label,
            body,
            headers=step.headers,
            expected=step.expect,
            may_refuse=bool(step.may_refuse),
            only_cleanly=step.may_refuse == "cleanly",
            may_be_empty=step.may_be_empty,
            patience=step.patience,
            hang_up_after=step.hang_up_after,
            first_event=answering,
        )
    # Servers differ in what they call a workload's route.
    routes = workloads.KNOWN[step.workload].paths if step.workload else ()
    for path in routes[routes.index(step.path) :] if step.path in routes else [step.path]:
        exchange = await board.call(
            label,
            path,
            body,
            timeout_s=None if step.restarts_backend else board.options.timeout_s * step.patience,
            restarts_backend=step.restarts_backend,
            headers=step.headers,
            files=step.files,
            checked=True,
            expected=step.expect,
            may_refuse=step.may_refuse is True,
        )
        if not workloads.is_detour(exchange):
            break
    return exchange


def _for_this_model(board: Board, step: Step) -> Any:
    if step.keep_model or not isinstance(step.body, dict):
        return step.body
    keys = [key for key in MODEL_KEYS if key in step.body] or MODEL_KEYS[:1]
    if step.workload in (None, workloads.of_model(board.model).name):
        return step.body | dict.fromkeys(keys, board.model.id)
    # It is other work beside the model's own. A model that is not on the disk would be downloaded.
    able = [model.id for model in board.server.models if model.workload == step.workload and model.downloaded]
    if step.body.get(keys[0]) in able:
        return step.body
    return step.body | dict.fromkeys(keys, able[0] if able else board.model.id)


async def _give_slots_back(board: Board) -> list[Exchange]:
    """A hang-up that a server passes on can cost its backend a slot until the next load."""
    if not board.stack.slots_per_load:
        return []
    posts = await board.stack.dialect.reload_posts(board, board.model)
    return [
        await board.call(f"{step} after the hang-ups", post.path, post.body, restarts_backend=True)
        for step, post in zip(("unload", "load"), posts, strict=True)
    ]
