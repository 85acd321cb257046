"""Waiting for a timeout that the driver logs long after the request whose job hung."""

import asyncio
import time

from releasecheck.board.kernel_log.watch import KernelWatch

USUAL_WAIT_S = 6.0
"""Long enough for the rest of an event's lines, and for the timeout of most drivers as they are shipped."""
# `fleet` gives a board up that stays silent for 300 s beyond a request's own timeout.
_LONGEST_WAIT_S = 240.0
_MOST_VAIN_WAITS = 2
_POLL_S = 1.0


class LateTimeouts:
    """Waits right after a request that did not finish, so that the line is laid on that request."""

    def __init__(self) -> None:
        self.least_s = 0.0
        """It always waits this long."""
        self.driver_s = 0.0
        """How long the driver may take. It waits on until then, unless the timeout comes sooner."""
        self._vain_waits = 0
        self._due_at = 0.0

    @property
    def owed_s(self) -> float:
        """For how much longer a timeout may yet come. The run's last wait has to cover this."""
        return max(0.0, self._due_at - time.monotonic())

    async def wait(self, log: KernelWatch, timeouts_before: int) -> None:
        """`timeouts_before` is the log's count when the request was sent."""
        due_at = time.monotonic() + min(self.driver_s, _LONGEST_WAIT_S)
        if self._vain_waits == _MOST_VAIN_WAITS:
            # This board's requests fail for another reason, and each would cost a minute more.
            self._due_at = max(self._due_at, due_at)
        elif self.driver_s > self.least_s:
            has_come = await _timeout_comes(log, timeouts_before, due_at - self.least_s)
            self._vain_waits += not has_come
        await asyncio.sleep(self.least_s)


async def _timeout_comes(log: KernelWatch, timeouts_before: int, until: float) -> bool:
    while (left_s := until - time.monotonic()) > 0:
        log.read_ahead()
        if log.timeout_count > timeouts_before:
            return True
        await asyncio.sleep(min(left_s, _POLL_S))
    return False
