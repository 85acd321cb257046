"""Ctrl-C, SIGTERM and SIGHUP end a run's requests, and nothing else: its record and reports are still written."""

import asyncio
import signal
import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, Self

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_CANCEL_AGAIN_S = 5


class StopSignals:
    """While it is entered, no number of these signals kills the process."""

    def __init__(self, *, process_ends: bool = False) -> None:
        """With `process_ends` they stay harmless afterwards, so that the exit code is the run's."""
        self._process_ends = process_ends
        self._handlers: dict[signal.Signals, Any] = {}
        self.received = False
        self._work: asyncio.Task[None] | None = None

    def __enter__(self) -> Self:
        if _gets_signals():
            for stop in _STOP_SIGNALS:
                # nohup and a shell's `&` ignore one on purpose. None is a handler that Python could not put back.
                if signal.getsignal(stop) not in (signal.SIG_IGN, None):
                    self._handlers[stop] = signal.signal(stop, self._receive)
        return self

    def __exit__(self, *_: object) -> None:
        if _gets_signals():
            for stop, handler in self._handlers.items():
                signal.signal(stop, signal.SIG_IGN if self._process_ends else handler)

    async def until_stopped(self, work: Coroutine[Any, Any, None]) -> None:
        """Raises CancelledError if a signal ended the work."""
        self._work = asyncio.create_task(work)
        if self.received:
            self._work.get_loop().call_soon(self._cancel)
        await self._work

    def _receive(self, *_: object) -> None:
        # Only the first cancels: another would cut short the very code that saves the open request.
        is_first, self.received = not self.received, True
        if is_first and self._work:
            with suppress(RuntimeError):  # The loop has closed, and there is nothing left to stop.
                self._work.get_loop().call_soon_threadsafe(self._cancel)

    def _cancel(self) -> None:
        """A plugin's probe, or asyncio itself while it connects, can swallow a cancellation."""
        if self._work and self._work.cancel():
            self._work.get_loop().call_later(_CANCEL_AGAIN_S, self._cancel)


def _gets_signals() -> bool:
    return threading.current_thread() is threading.main_thread()
