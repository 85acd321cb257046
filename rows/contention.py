"""Chats on the NPU while another model of the image is at work. Queueing and evicting are fine; a hang is not."""

import asyncio
from collections.abc import Iterator
from typing import Any

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Model,
    Row,
    Status,
    Verdict,
    error_status,
    failed,
    holds_expected,
    made,
    passed,
    response_problem,
    server_error,
    skipped,
    workloads,
)

from .counting import holds_count, is_salad, talks_of_counting
from .partners import partners_of, place_of
from .prompts import COUNTING
from .replies import fault, is_busy

ALONE, COUNT_ALONE = "question alone", "count alone, after"
# Each of these is followed by the partner's name.
COUNT, QUESTION = "count beside", "question beside"
LOAD, UNLOAD, RESTORE = "load", "unload", "load again after"
PARTNER_ALONE, PARTNER = "request alone to", "request beside the chat to"
LOADED, STILL_LOADED = "loaded with", "loaded after"
PARTNERS = "partners"
TOKENS = 48
# The partner is kept at work until the chat is over, or for this many requests.
MOST_REQUESTS = 24
# A request may wait for the other one, and then for a load.
PATIENCE = 3


async def probe(board: Board) -> None:
    # By partner: where it runs, and whether it stayed loaded beside the model.
    met: dict[str, dict[str, Any]] = {}
    partners = partners_of(board.model, board.server)
    if not partners:
        board.note(PARTNERS, met)
        return
    if board.problem(await workloads.chat.WORKLOAD.ask_easy(board, ALONE)):
        return
    for partner in partners:
        meeting = Meeting(board, partner)
        await meeting.run()
        met[partner.id] = {"on": place_of(partner), "together": meeting.together}
        board.note(PARTNERS, met)
        if any(fault(board, each) and not is_excused(each, meeting.together) for each in meeting.sent):
            return


class Meeting:
    """Of the model under test with one partner. It leaves both as loaded as they were."""

    def __init__(self, board: Board, partner: Model) -> None:
        self._board, self._partner, self._dialect = board, partner, board.stack.dialect
        self.sent: list[Exchange] = []
        self.together: bool | None = None
        """Whether the server keeps both loaded. None if it never came to that."""

    async def run(self) -> None:
        board, name = self._board, self._board.model.own_name
        before = await self._dialect.loaded_now(board, self._label("loaded before"))
        was_loaded = before is None or self._partner.id in before
        if was_loaded or await self._load_partner():
            now = await self._dialect.loaded_now(board, self._label(LOADED))
            self.together = now is None or name in now
            if await self._ask_partner(PARTNER_ALONE):
                await self._work_at_once()
                await self._count_alone_if_in_doubt()
        if before is None:
            return
        after = await self._dialect.loaded_now(board, self._label(STILL_LOADED)) or {}
        if not was_loaded and self._partner.id in after:
            await self._post(UNLOAD, *self._dialect.unload_post(self._partner.id))
        # A request that loads an evicted model gives it the default options.
        if name in before and after.get(name) != before[name]:
            await self._post(RESTORE, *self._dialect.load_again_post(name, before[name]))

    async def _load_partner(self) -> bool:
        post = self._dialect.load_post(self._partner)
        return post is None or await self._post(LOAD, *post)

    async def _work_at_once(self) -> None:
        is_at_work, is_over = asyncio.Event(), asyncio.Event()

        async def keep_partner_at_work() -> None:
            # Where the two take turns, each further request would cost two loads.
            for _ in range(MOST_REQUESTS if self.together else 1):
                if not await self._ask_partner(PARTNER, is_at_work) or is_over.is_set():
                    return

        async def chat() -> None:
            await is_at_work.wait()
            how: dict[str, Any] = {"may_refuse": True, "patience": PATIENCE}
            if not self.together or self._is_sound(
                await self._board.chat(self._label(COUNT), COUNTING, max_tokens=TOKENS, **how)
            ):
                self._is_sound(
                    await workloads.chat.WORKLOAD.ask_easy(self._board, self._label(QUESTION), **how)
                )
            is_over.set()

        async with asyncio.TaskGroup() as both:
            both.create_task(keep_partner_at_work())
            both.create_task(chat())

    async def _count_alone_if_in_doubt(self) -> None:
        """A model may decline to count. Only the same request alone tells that from a wrong reply."""
        counts = [each for each in self.sent if each.label == self._label(COUNT)]
        is_all_served = not any(map(response_problem, self.sent))
        if is_all_served and any(each.reply.answer and not holds_count(each.reply.answer) for each in counts):
            self._is_sound(await self._board.chat(self._label(COUNT_ALONE), COUNTING, max_tokens=TOKENS))

    async def _ask_partner(self, step: str, is_at_work: asyncio.Event | None = None) -> bool:
        board, partner, label = self._board, self._partner, self._label(step)
        if partner.chat:
            roles = ("user", "assistant", "user")
            turns = [{"role": role, "content": text} for role, text in zip(roles, COUNTING, strict=True)]
            body = {
                "model": partner.id,
                "messages": turns,
                "max_tokens": TOKENS,
                "temperature": 0,
                "stream": True,
            }
            asking = board.chat_as_given(
                label, body, patience=PATIENCE, first_event=is_at_work, may_refuse=True
            )
            return self._is_sound(await asking)
        # Other work shows nothing until it is done.
        if is_at_work:
            is_at_work.set()
        how: dict[str, Any] = {"model": partner, "timeout_s": PATIENCE * board.options.timeout_s}
        return self._is_sound(
            await workloads.of_model(partner).ask_easy(board, label, may_refuse=True, **how)
        )

    async def _post(self, step: str, path: str, body: Any) -> bool:
        return self._is_sound(await self._board.call(self._label(step), path, body, restarts_backend=True))

    def _is_sound(self, exchange: Exchange) -> bool:
        self.sent.append(exchange)
        return not fault(self._board, exchange)

    def _label(self, step: str) -> str:
        return f"{step} {self._partner.id}"


def is_excused(exchange: Exchange, together: bool | None) -> bool:
    """A server may say that it is busy or has no room, and one that evicts may do so just before a request's turn."""
    error = server_error(exchange)
    was_evicted = not together and error is not None and "not loaded" in error.message.replace("_", " ")
    return is_busy(exchange) or error_status(exchange) == 409 or was_evicted


def verdict(evidence: Evidence) -> Verdict:
    if evidence.notes.get(PARTNERS) == {}:
        return skipped("the image has no downloaded model on the GPU, and no second one on the NPU")
    evidence.step(ALONE)
    meetings = [of_one(evidence, name, **met) for name, met in evidence.notes.get(PARTNERS, {}).items()]
    if failure := next((each for each in meetings if each.status is Status.FAIL), None):
        return failure
    message = "; ".join(each.message for each in meetings)
    return passed(message) if any(each.status is Status.PASS for each in meetings) else skipped(message)


def of_one(evidence: Evidence, partner: str, *, on: str, together: bool | None) -> Verdict:
    def sent(*steps: str) -> list[Exchange]:
        labels = [f"{step} {partner}" for step in steps]
        return [each for each in evidence.exchanges if each.label in labels and not workloads.is_detour(each)]

    beside = f"{partner} on the {on}"
    for exchange in sent(LOAD, PARTNER_ALONE, UNLOAD, RESTORE):
        if (problem := response_problem(exchange)) and not is_excused(exchange, together):
            if (
                together is False
                and exchange.label.startswith(PARTNER_ALONE)
                and has_own_rows(evidence, partner)
            ):
                return skipped(
                    f"{beside} fails with no other model loaded, which is for its own rows to judge"
                )
            return failed(f"The request {exchange.label!r} fails", exchange, details=[problem])
    at_once = sent(COUNT, QUESTION, PARTNER)
    for exchange in at_once:
        if (problem := response_problem(exchange)) and not is_excused(exchange, together):
            cause = f"A request gets an error while a chat runs beside {beside}"
            return failed(cause, exchange, details=[f"{exchange.label}: {problem}"])
    served = [each for each in at_once if not response_problem(each)]
    for exchange in served:
        is_partners = exchange.label.startswith(PARTNER)
        alone = sent(PARTNER_ALONE)[-1] if is_partners else evidence.step(ALONE)
        went_wrong = is_right(alone) and not is_right(exchange)
        if exchange.label.startswith(COUNT) and sent(COUNT_ALONE) and not went_wrong:
            alone = sent(COUNT_ALONE)[-1]
            went_wrong = holds_count(alone.reply.answer) and not talks_of_counting(exchange.reply.answer)
        if went_wrong:
            who = (
                f"{beside} goes wrong beside a chat"
                if is_partners
                else f"The chat goes wrong beside {beside}"
            )
            details = [f"{each.label}: {summary(each)}" for each in (alone, exchange)]
            return failed(f"{who}, and is right alone", exchange, details=details)
    healths = sent(LOADED, STILL_LOADED)
    pids = [evidence.stack.dialect.read_health(each.json, partner).pid for each in healths if each.ok]
    if together and len(set(pids)) > 1 and pids[0]:
        fate = f"pid {pids[0]} -> {pids[-1]}" if pids[-1] else f"pid {pids[0]} is gone"
        return failed(f"The backend of {beside} died beside a chat ({fate})", healths[-1])

    if all(each.label.startswith(PARTNER) for each in served):
        return skipped(f"the server had no room for a chat beside {beside}")
    if not together:
        return passed(f"took turns with {beside}, as the server keeps only one of the two loaded")
    refused = f", less {len(at_once) - len(served)} refused as busy" if len(served) < len(at_once) else ""
    return passed(f"answered beside {beside}, in {len(at_once)} requests to the two{refused}")


def has_own_rows(evidence: Evidence, partner: str) -> bool:
    is_narrowed = evidence.options.rows or evidence.options.skips
    return not is_narrowed and any(model.id == partner for model in evidence.models)


def is_right(exchange: Exchange) -> bool:
    if exchange.request.kind == "chat":
        return holds_expected(exchange) if exchange.request.expected else not is_salad(exchange.reply.answer)
    workload = workloads.of_request(exchange.request)
    return workload is not None and workload.is_right(exchange)


def summary(exchange: Exchange) -> str:
    workload = workloads.of_request(exchange.request) or workloads.chat.WORKLOAD
    is_mistaken = exchange.request.kind != "chat" and workload.mistake(exchange)
    return is_mistaken or workload.summary(exchange)


def cases() -> Iterator[Case]:
    def health(step: str, pid: int) -> Exchange:
        return made.call(f"{step} big", {"all_models_loaded": [{"model_name": "big", "pid": pid}]})

    def chat(step: str, text: str = "1, 2, 3", **how: Any) -> Exchange:
        expected = "Paris" if step == QUESTION else None
        return made.chat(f"{step} big", [text], expected=expected, may_refuse=True, **how)

    healthy = [made.chat(ALONE, "Paris", expected="Paris"), chat(PARTNER_ALONE), health(LOADED, 7)]
    healthy += [chat(PARTNER), chat(COUNT), chat(QUESTION, "Paris"), health(STILL_LOADED, 7)]

    def run(*changed: Exchange, together: bool = True, **setting: Any) -> Evidence:
        steps = {each.label: each for each in (*healthy, *changed)}
        return made.evidence(
            *steps.values(), notes={PARTNERS: {"big": {"on": "GPU", "together": together}}}, **setting
        )

    yield Case("both answer", run(), Status.PASS, "answered beside big on the GPU")
    yield Case("one is busy", run(chat(PARTNER, error="busy", status=503)), Status.PASS, "1 refused")
    evicted = chat(PARTNER, error="Model not loaded: big", status=404)
    yield Case("they take turns", run(evicted, together=False), Status.PASS, "took turns")
    yield Case("an error", run(evicted), Status.FAIL, "gets an error")
    yield Case("a hang", run(chat(COUNT, finish=None, ending="timeout")), Status.FAIL, "timeout")
    yield Case("a TDR", run(chat(COUNT, kernel=[made.TDR])), Status.FAIL, "TDR")
    yield Case("a wrong answer", run(chat(QUESTION, "Blue")), Status.FAIL, "right alone")
    no_count = chat(COUNT, "London.")
    yield Case(
        "it counts only alone",
        run(no_count, chat(COUNT_ALONE, "1, 2, 3, 4, 5, 6")),
        Status.FAIL,
        "right alone",
    )
    yield Case("it never counts", run(no_count, chat(COUNT_ALONE, "London.")), Status.PASS)
    weak = made.chat(ALONE, "Blue", expected="Paris")
    yield Case("a weak model", run(weak, chat(QUESTION, "Blue")), Status.PASS)
    yield Case("the partner restarts", run(health(STILL_LOADED, 8)), Status.FAIL, "pid 7 -> 8")
    no_load = made.call(f"{LOAD} big", {"error": "no context"}, status=500)
    yield Case("the partner does not load", run(no_load), Status.FAIL, "no context")
    broken = chat(PARTNER_ALONE, error="no buffer", status=500)
    tested = [Model(id="big")]
    yield Case("it fails beside a loaded model", run(broken, models=tested), Status.FAIL, "no buffer")
    yield Case("it fails all alone", run(broken, together=False), Status.FAIL, "no buffer")
    yield Case("and has rows of its own", run(broken, together=False, models=tested), Status.SKIP, "own rows")
    pinned = made.call(f"{LOAD} big", {"error": "all slots are pinned"}, status=409)
    no_room = {PARTNERS: {"big": {"on": "GPU", "together": None}}}
    yield Case("no room for it", made.evidence(healthy[0], pinned, notes=no_room), Status.SKIP, "no room")
    yield Case("no partner, by name", made.evidence(notes={PARTNERS: {}}), Status.SKIP)


ROW = Row(
    name="chat-contention",
    catches="a hang, a fault or a wrong answer that comes only beside a model on the GPU, or a second one on the NPU",
    scope="npu-model",
    order=99,
    stressful=True,
    applies=lambda model, server: bool(partners_of(model, server)),
    probe=probe,
    verdict=verdict,
    cases=cases,
)
