"""The one path by which a row's request reaches the board, so every request is bracketed by the kernel log."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from releasecheck.board.http import Http, Response
from releasecheck.board.kernel_log import KernelWatch
from releasecheck.board.key_mask import KeyMask
from releasecheck.board.sampler import Sampler
from releasecheck.evidence.entries import Entry, RequestEnded, RequestSent
from releasecheck.evidence.exchange import Exchange, Request, Sample
from releasecheck.evidence.kernel import KernelWindow
from releasecheck.judge.wire_checks import server_error

Progress = Callable[[Request, int], None]
"""Told the request and how many events of its reply have come."""

_PULSE_TIMEOUT_S = 5


class ServerGone(BaseException):
    """Ends a probe that could only wait out more timeouts. Not an Exception, so that no probe catches it."""

    def __init__(self, reason: str, cause: str) -> None:
        super().__init__(reason)
        self.cause = cause


class Tap:
    def __init__(
        self,
        http: Http,
        emit: Callable[[Entry], None],
        *,
        progress: Progress | None = None,
        no_log_reason: str | None = None,
        last_number: int = 0,
        elapsed_s: float = 0.0,
    ) -> None:
        self.http, self.emit, self.mask = http, emit, KeyMask(http.key)
        self.log: KernelWatch | None = None
        self.sampler: Sampler | None = None
        self.pulse_url: str | None = None
        self.unfinished_watch_s = 0.0
        """How long to keep reading the log after a request that did not finish: a TDR comes late."""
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
    ) -> Exchange:
        if request.kind != "wait":
            await self._check_pulse()
        sampler = self.sampler if sampled else None
        earlier, before = await sampler.before() if sampler else (None, Sample())
        gap = self._take_window()
        self._number += 1
        request = replace(request, number=self._number, sent_at_s=self.now_s())
        self.emit(RequestSent(request=request))
        response, after = Response(), Sample()
        exchange = None
        try:
            await self._perform(request, response, hang_up_after, first_event)
            exchange = self._from_response(request, response)
            if _unfinished(exchange) and self.log:
                await asyncio.sleep(self.unfinished_watch_s)
            after = await sampler.now() if sampler else after
            if self.log and self.log.lag_s:
                await asyncio.sleep(self.log.lag_s)
        finally:
            # Also on Ctrl-C: what had come by then is evidence.
            parsed = exchange or self._from_response(request, response)
            exchange = replace(
                parsed, gap=gap, kernel=self._take_window(), earlier=earlier, before=before, after=after
            )
            if "reply" in vars(parsed):
                vars(exchange)["reply"] = parsed.reply  # Parsing is most of our CPU time, so do it once.
            self.emit(RequestEnded(exchange=exchange))
        if exchange.ending in ("unreachable", "cut", "timeout"):
            self._broken = self._broken or request
        return exchange

    async def _perform(
        self,
        request: Request,
        response: Response,
        hang_up_after: int | None,
        first_event: asyncio.Event | None,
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
                with_key=request.with_key,
                hang_up_after=hang_up_after,
                on_event=on_event if first_event or self._progress else None,
                into=response,
            )
        finally:
            if first_event:
                first_event.set()

    def _from_response(self, request: Request, response: Response) -> Exchange:
        exchange = Exchange(
            request=request,
            status=response.status,
            content_type=self.mask.in_text(response.content_type),
            location=self.mask.in_text(response.location),
            body=self.mask.in_body(bytes(response.body), response.status),
            arrivals=tuple(response.arrivals),
            ending=response.ending,
            ending_detail=self.mask.in_text(response.detail),
            duration_s=round(response.duration_s, 5),
        )
        if self.http.key and request.streamed:
            body = self.mask.across_chunks(exchange.body, exchange.reply.reasoning + exchange.reply.content)
            return exchange if body is exchange.body else replace(exchange, body=body)
        return exchange

    def _take_window(self) -> KernelWindow:
        if self.log is None:
            return KernelWindow(unknown=self._no_log_reason, read_at_s=self.now_s())
        window = self.log.take()
        records = tuple(replace(record, text=self.mask.in_text(record.text)) for record in window.records)
        return replace(window, records=records, read_at_s=self.now_s())

    async def _check_pulse(self) -> None:
        """After a broken request, asks for the model list before anything waits for a long timeout."""
        if self._frozen:
            raise self._frozen
        if (broken := self._broken) is None or self.pulse_url is None:
            return
        pulse = await self.http.send("GET", self.pulse_url, timeout_s=_PULSE_TIMEOUT_S)
        if pulse.status == 200:
            self._broken = None
            return
        state = {"timeout": "has not answered", "complete": f"has said HTTP {pulse.status}"}.get(
            pulse.ending, "has been gone"
        )
        gone = ServerGone(f"the server {state} since {broken.row} ({broken.label})", broken.row)
        self._frozen = gone if pulse.ending == "timeout" else None
        raise gone


def _unfinished(exchange: Exchange) -> bool:
    if exchange.request.kind != "chat" or exchange.ending in ("abandoned", "unreachable"):
        return False
    if server_error(exchange):
        return not exchange.request.may_refuse
    return exchange.reply.finish_reason is None or exchange.ending != "complete"
