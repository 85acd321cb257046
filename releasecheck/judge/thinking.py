"""Says how each model thinks, and what that cost the run."""

from collections.abc import Iterator

from releasecheck.evidence.result import Speed
from releasecheck.evidence.thinking import FORMS


def thinking_notes(speeds: tuple[Speed, ...]) -> Iterator[str]:
    for speed in speeds:
        if not (speed.thinking and speed.thought_tokens):
            continue
        switch = "unless it is told not to" if speed.thinking.has_switch else "and cannot be told not to"
        longest = f", for up to {speed.thinking.longest:,} tokens" if speed.thinking.longest else ""
        cost = f"{speed.thought_tokens:,} of its {speed.generated_tokens:,} tokens"
        if speed.tokens_per_s:
            cost += f", or {_in_words(speed.thought_tokens / speed.tokens_per_s)}"
        yield f"{speed.model} thinks {switch} ({FORMS[speed.thinking.form]}{longest}). That took about {cost}"


def _in_words(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
