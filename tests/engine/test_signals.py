import asyncio
import signal
from contextlib import suppress

import pytest

from releasecheck.engine import signals


def test_work_that_swallows_the_cancellation_is_still_stopped(monkeypatch):
    monkeypatch.setattr(signals, "_CANCEL_AGAIN_S", 0.01)

    async def work():
        with suppress(asyncio.CancelledError):
            signal.raise_signal(signal.SIGTERM)
            await asyncio.sleep(5)
        await asyncio.sleep(5)

    with signals.StopSignals() as stop, pytest.raises(asyncio.CancelledError):
        asyncio.run(stop.until_stopped(work()))
