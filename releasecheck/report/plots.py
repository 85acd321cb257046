"""The speed plots: one dot for each streamed reply, and one for all that fall on the same spot."""

from array import array
from dataclasses import dataclass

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
    dots: str
    replies: int
    lowest: float
    highest: float


class SpeedPlots:
    """Of one model."""

    def __init__(self) -> None:
        self._sent_s, self._tokens_per_s = array("d"), array("d")
        self._prompt_tokens, self._first_token_s = array("d"), array("d")

    def feed(self, exchange: Exchange) -> None:
        reply = exchange.reply
        if len(reply.pieces) >= _LEAST_CHUNKS and (rate := exchange.tokens_per_s):
            self._sent_s.append(exchange.request.sent_at_s)
            self._tokens_per_s.append(rate)
        if (first_token_s := exchange.first_token_s) is not None:
            self._prompt_tokens.append(reply.usage.prompt_tokens or len(exchange.request.body) // 4)
            self._first_token_s.append(first_token_s)

    def plots(self, run: Axis) -> list[Plot]:
        prompts = Axis.from_zero(max(self._prompt_tokens, default=0))
        wanted = (
            ("Decoding, tokens/s", "time into the run", run, self._sent_s, self._tokens_per_s),
            ("First token, seconds", "prompt tokens", prompts, self._prompt_tokens, self._first_token_s),
        )
        return [_plot(*each) for each in wanted if each[-1]]


def _plot(title: str, across: str, x: Axis, xs: "array[float]", ys: "array[float]") -> Plot:
    y = Axis.from_zero(max(ys))
    spots = {(round(x.percent(a)), 100 - round(y.percent(b))) for a, b in zip(xs, ys, strict=True)}
    dots = "".join(f"M{left} {top}h0" for left, top in sorted(spots))
    return Plot(title, across, x, y, dots, len(ys), min(ys), max(ys))
