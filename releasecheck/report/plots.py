"""The speed plots. Points that fall on the same spot are drawn once, so a plot's size is bounded."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace

from releasecheck.evidence.exchange import Exchange
from releasecheck.report.axis import Axis

# Fewer chunks than this say more about the network's buffers than about the board.
_LEAST_CHUNKS = 8


@dataclass(frozen=True)
class Plot:
    title: str
    across: str
    x: Axis
    y: Axis
    path: str
    joined: bool
    """A line, not dots."""
    lowest: float
    highest: float


class SpeedPlots:
    """Of one model."""

    def __init__(self) -> None:
        self._sent_s, self._tokens_per_s = array("d"), array("d")
        self._prompt_tokens, self._first_token_s = array("d"), array("d")
        self._longest_s = array("d")
        """When each chunk of the longest reply came."""

    def feed(self, exchange: Exchange) -> None:
        reply = exchange.reply
        if len(reply.pieces) >= _LEAST_CHUNKS and (rate := exchange.tokens_per_s):
            self._sent_s.append(exchange.request.sent_at_s)
            self._tokens_per_s.append(rate)
            if len(reply.pieces) > len(self._longest_s):
                self._longest_s = array("d", (exchange.arrived_s(piece.end) for piece in reply.pieces))
        if (first_token_s := exchange.first_token_s) is not None:
            self._prompt_tokens.append(reply.usage.prompt_tokens or len(exchange.request.body) // 4)
            self._first_token_s.append(first_token_s)

    def plots(self, run: Axis) -> list[Plot]:
        """Leaves out a plot of a single point."""
        found = []
        if times := self._longest_s:
            x, chunks = Axis.from_zero(times[-1], "s"), range(1, len(times) + 1)
            found.append(_plot("Longest reply, chunks", "by time", x, times, chunks, joined=True))
        if self._sent_s[1:]:
            found.append(
                _plot(
                    "Tokens/s", "over the run", replace(run, most_steps=6), self._sent_s, self._tokens_per_s
                )
            )
        if (sizes := self._prompt_tokens)[1:]:
            x = Axis.from_zero(max(sizes))
            found.append(_plot("First token, s", "by prompt tokens", x, sizes, self._first_token_s))
        return found


def _plot(
    title: str, across: str, x: Axis, xs: Sequence[float], ys: Sequence[float], *, joined: bool = False
) -> Plot:
    y, digits = Axis.from_zero(max(ys)), 1 if joined else 0
    spots = dict.fromkeys(
        f"{x.percent(a):.{digits}f} {100 - y.percent(b):.{digits}f}" for a, b in zip(xs, ys, strict=True)
    )
    path = "M" + "L".join(spots) if joined else "".join(f"M{spot}h0" for spot in spots)
    return Plot(title, across, x, y, path, joined, min(ys), max(ys))
