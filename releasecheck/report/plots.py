"""The speed plots. Points that fall on the same spot are drawn once, so a plot's size is bounded."""

from array import array
from collections.abc import Sequence
from dataclasses import replace

from releasecheck.evidence.exchange import Exchange
from releasecheck.report.axis import Axis

# Fewer chunks than this say more about the network's buffers than about the board.
_LEAST_CHUNKS = 8
_Values = Sequence[float]


class Plot:
    def __init__(self, title: str, across: str, x: Axis, xs: _Values, ys: _Values, *, joined: bool = False):
        """One that is `joined` is a line, and any other is dots."""
        self.title, self.across, self.joined = title, across, joined
        self.lowest, self.highest = min(ys), max(ys)
        self.x, self.y = x, Axis.from_zero(self.highest)
        digits = 1 if joined else 0
        points = zip(map(self.x.percent, xs), map(self.y.percent, ys), strict=True)
        spots = dict.fromkeys(f"{left:.{digits}f} {100 - up:.{digits}f}" for left, up in points)
        self.path = "M" + "L".join(spots) if joined else "".join(f"M{spot}h0" for spot in spots)


class SpeedPlots:
    """Of one model."""

    def __init__(self) -> None:
        self._sent_s, self._tokens_per_s = array("d"), array("d")
        self._prompt_sizes, self._waits_s = array("d"), array("d")
        self._longest_s = array("d")
        """When each chunk of the longest reply came."""

    def feed(self, exchange: Exchange) -> None:
        reply = exchange.reply
        if len(reply.pieces) >= _LEAST_CHUNKS and exchange.tokens_per_s:
            self._sent_s.append(exchange.request.sent_at_s)
            self._tokens_per_s.append(exchange.tokens_per_s)
            if len(reply.pieces) > len(self._longest_s):
                self._longest_s = array("d", (exchange.arrived_s(piece.end) for piece in reply.pieces))
        if exchange.first_token_s is not None:
            self._prompt_sizes.append(reply.usage.prompt_tokens or len(exchange.request.body) // 4)
            self._waits_s.append(exchange.first_token_s)

    def plots(self, run: Axis) -> list[Plot]:
        """Leaves out a plot of a single point."""
        found = []
        if self._longest_s:
            x, chunks = Axis.from_zero(self._longest_s[-1], "s"), range(1, len(self._longest_s) + 1)
            found.append(Plot("Longest reply, chunks", "by time", x, self._longest_s, chunks, joined=True))
        if len(self._sent_s) > 1:
            x = replace(run, most_steps=6)
            found.append(Plot("Tokens/s", "over the run", x, self._sent_s, self._tokens_per_s))
        if len(self._prompt_sizes) > 1:
            x = Axis.from_zero(max(self._prompt_sizes))
            found.append(Plot("First token, s", "by prompt tokens", x, self._prompt_sizes, self._waits_s))
        return found
