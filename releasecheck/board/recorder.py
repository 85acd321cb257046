"""The one path by which a row's request reaches the board, so every request is bracketed by the kernel log."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from releasecheck.board.http import Http, Response
from releasecheck.board.kernel_log import KernelWatch
from releasecheck.board.kernel_log.late_timeouts import LateTimeouts
from releasecheck.board.sampler import Sampler
from releasecheck.board.server_log.watch import ServerLogWatch
from releasecheck.checks.replies import server_error
from releasecheck.evidence.entries import RequestEnded, RequestSent
from releasecheck.evidence.exchange import Exchange, Request, Sample
from releasecheck.evidence.kernel import KernelWindow

Progress = Callable[[Request, int], None]
"""Told the request and how many events of its reply have come."""

_PULSE_TIMEOUT_S = 5


class ServerGone(BaseException):
    """Ends a probe that could only wait out more timeouts. Not an Exception, so that no probe catches it."""

    def __init__(self, reason: str, cause: str) -> None:
        super().__init__(reason)
        self.cause = cause


class Recorder:
    def __init__(
        self,
        http: Http,
        emit: Callable[[Any], Any],
        *,
        progress: Progress | None = None,
        no_log_reason: str | None = None,
        last_number: int = 0,
        elapsed_s: float = 0.0,
    ) -> None:
        """`emit` stores an entry and returns it as stored, which is with the API key masked."""
        self.http, self.emit = http, emit
        self.log: KernelWatch | None = None
        self.server_log: ServerLogWatch | None = None
        self.sampler: Sampler | None = None
        self.pulse_url: str | None = None
        self.late_timeouts = LateTimeouts()
        self._no_log_reason, self._progress = no_log_reason, progress
        self._number = last_number
        self._zero = time.monotonic() - elapsed_s
        self._broken: Request | None = None
        self._frozen: ServerGone | None = None

    def now_s(self) -> float:
        return round(time.monotonic() - self._zero, 5)

    async def exchange(
        self,
        request: Request,
        *,
        sampled: bool = True,
        hang_up_after: int | None = None,
        first_event: asyncio.Event | None = None,
        parts_gently: bool = False,
    ) -> Exchange:
        if request.kind != "wait":
            await self._check_pulse()
        if self.server_log:
            await self.server_log.begin()
        sampler = self.sampler if sampled else None
        earlier, before = await sampler.before() if sampler else (None, Sample())
        gap = self._take_window()
        timeouts_before = self.log.timeout_count if self.log else 0
        self._number += 1
        request = replace(request, number=self._number, sent_at_s=self.now_s())
        self.emit(RequestSent(request=request))
        response, after = Response(), Sample()
        heard = server_log = None
        try:
            await self._perform(request, response, hang_up_after, first_event, parts_gently)
            heard = _exchange_of(request, response)
            if self.log and _unfinished(heard):
                await self.late_timeouts.wait(self.log, timeouts_before)
            if sampler:
                after = await sampler.now()
            if self.server_log:
                server_log = await self.server_log.take()
            if self.log and self.log.lag_s:
                await asyncio.sleep(self.log.lag_s)
        finally:
            # Also on Ctrl-C: what had come by then is evidence.
            heard = heard or _exchange_of(request, response)
            exchange = replace(
                heard,
                gap=gap,
                kernel=self._take_window(),
                earlier=earlier,
                before=before,
                after=after,
                server_log=server_log,
            )
            if "reply" in vars(heard):
                # `replace` drops the cached reply, and parsing is most of our CPU time.
                vars(exchange)["reply"] = heard.reply
            stored: Exchange = self.emit(RequestEnded(exchange=exchange)).exchange
        if self._broken is None and exchange.ending in ("unreachable", "cut", "timeout"):
            self._broken = request
        return stored

    async def _perform(
        self,
        request: Request,
        response: Response,
        hang_up_after: int | None,
        first_event: asyncio.Event | None,
        parts_gently: bool,
    ) -> None:
        def on_event(so_far: Response) -> None:
            if first_event:
                first_event.set()
            if self._progress:
                self._progress(request, so_far.events)

        if self._progress:
            self._progress(request, 0)
        if request.kind == "wait":
            await asyncio.sleep(request.timeout_s)
            response.ending, response.duration_s = "complete", request.timeout_s
            return
        try:
            await self.http.send(
                request.method,
                request.url,
                request.body,
                timeout_s=request.timeout_s,
                files=request.files,
                headers=request.headers,
                with_key=request.with_key,
                hang_up_after=hang_up_after,
                parts_gently=parts_gently,
                on_event=on_event if first_event or self._progress else None,
                into=response,
            )
        finally:
            if first_event:
                first_event.set()

    def _take_window(self) -> KernelWindow:
        if self.log is None:
            return KernelWindow(unknown=self._no_log_reason, read_at_s=self.now_s())
        return replace(self.log.take(), read_at_s=self.now_s())

    async def _check_pulse(self) -> None:
        """After a broken request, asks for the model list before anything waits for a long timeout."""
        if self._frozen:
            raise self._frozen
        if self._broken is None or self.pulse_url is None:
            return
        broken = self._broken
        pulse = await self.http.send("GET", self.pulse_url, timeout_s=_PULSE_TIMEOUT_S)
        if pulse.status == 200:
            self._broken = None
            return
        states = {"timeout": "has not answered", "complete": f"has said HTTP {pulse.status}"}
        state = states.get(pulse.ending, "has been gone")
        gone = ServerGone(f"the server {state} since {broken.row} ({broken.step})", broken.row)
        if pulse.ending == "timeout":
            self._frozen = gone  # Asking again would cost each later row the same wait.
        raise gone


def _exchange_of(request: Request, response: Response) -> Exchange:
    return Exchange(
        request=request,
        status=response.status,
        content_type=response.content_type,
        location=response.location,
        body=bytes(response.body),
        arrivals=tuple(response.arrivals),
        ending=response.ending,
        ending_detail=response.detail,
        duration_s=round(response.duration_s, 5),
    )


def _unfinished(exchange: Exchange) -> bool:
    """Whether the backend may have left a job on the NPU."""
    request = exchange.request
    if not request.asks_for_work or exchange.ending in ("abandoned", "unreachable"):
        return False
    if server_error(exchange):
        return not request.may_refuse
    if exchange.ending != "complete":
        return True
    return request.kind == "chat" and exchange.reply.finish_reason is None
