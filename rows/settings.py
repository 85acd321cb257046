"""Whether one request's settings hold for the next, which leaves them out. A part of the state row."""

import re
from typing import Any

from releasecheck.api import Board, Evidence, Exchange, Verdict, failed, passed, quote

from . import sticky_temperature
from .prompts import counting
from .replies import said_in
from .thoughts import any_text, thinks

TOKENS = 28
TRIES = (1, 2)
# By chance alone, replies fall on their own sides so many times in under 1 of 1,000 runs.
MOST_TRIES = 6
PLAIN, UNUSUAL, PLAIN_AGAIN = "plain request", "unusual settings", "the plain request again"
# A thought this long uses its commas and its small words many times.
THOUGHT, THOUGHT_TOKENS = "thought of ", 128
_LEAD_IN = re.compile(r"\A\D*")

Pair = tuple[Exchange, Exchange]


async def probe_settings(board: Board) -> None:
    """Penalties and thinking, since both show in a greedy reply. A count repeats its commas, which penalties stop."""
    backend = board.stack.backend
    usual = {**backend.greedy_fields, **backend.thinking_fields(board.model, False)}
    plain: dict[str, Any] = dict.fromkeys(usual) | {"temperature": 0}
    penalties: dict[str, Any] = {name: 2 for name in usual if name.endswith("_penalty")}
    one_token: dict[str, Any] = {"max_tokens": 1, "may_be_empty": True}
    count = counting(board, TOKENS)

    async def differing_pair(kind: str, number: int, **cap: Any) -> Pair | None:
        """None if there is no more to ask about penalties."""
        before = await board.chat(f"{kind}{PLAIN} {number}", count, uncached=True, **cap, **plain)
        await board.chat(
            f"{UNUSUAL} {number}", "Hi", thinking=True, may_refuse=True, **one_token, **penalties
        )
        after = await board.chat(f"{kind}{PLAIN_AGAIN} {number}", count, uncached=True, **cap, **plain)
        if board.problem(before) or board.problem(after):
            return None
        if said_in(before) == said_in(after):
            await sticky_temperature.probe(board)
            return None
        await board.chat(f"usual settings {number}", "Hi", **one_token)
        return before, after

    # Two thoughts that begin alike clear the server. If they do not, it takes the answers to tell why.
    if board.thinking and not await differing_pair(THOUGHT, 0, **any_text(board, THOUGHT_TOKENS)):
        return
    pairs: list[Pair] = []
    for number in range(1, MOST_TRIES + 1):
        if not (pair := await differing_pair("", number, max_tokens=TOKENS)):
            return
        pairs.append(pair)
        if _linger(pairs) or not (_repeat_themselves(pairs) or _differ_in_substance(pairs)):
            return


def judge_settings(evidence: Evidence) -> Verdict | None:
    """None for a record of release 1.0, which has no such steps."""
    pairs = list(zip(evidence.steps(PLAIN), evidence.steps(PLAIN_AGAIN), strict=False))
    thoughts = zip(evidence.steps(THOUGHT + PLAIN), evidence.steps(THOUGHT + PLAIN_AGAIN), strict=False)
    if any(said_in(before) == said_in(after) for before, after in (*thoughts, *pairs)):
        return passed("penalties and thinking do not linger")
    if not pairs:
        return None
    befores, afters = zip(*pairs, strict=True)
    if not _linger(pairs):
        return passed("greedy replies vary, and no more after penalties and thinking than before")
    texts = [said_in(befores[0]), said_in(afters[0])]
    # They may differ only after a while, so the quotes begin just before that.
    differences = (at for at, (one, other) in enumerate(zip(*texts, strict=False)) if one != other)
    start = max(0, next(differences, min(map(len, texts))) - 20)
    was, now = (quote(text[start:], 40) for text in texts)
    message = f"settings linger: a plain request said {was}, and {now} after one with penalties and thinking"
    cause = "one request's penalties and thinking linger, and change the replies to later ones"
    return evidence.lay_on("sticky-settings", failed(message, *afters).headed(cause))


def _linger(pairs: list[Pair]) -> bool:
    """Where greedy replies vary, each side may repeat itself once by chance. So one sign alone takes more tries."""
    signs = (_repeat_themselves(pairs), _differ_in_substance(pairs))
    return (len(pairs) >= len(TRIES) and all(signs)) or (len(pairs) == MOST_TRIES and any(signs))


def _repeat_themselves(pairs: list[Pair]) -> bool:
    return all(len(set(map(said_in, side))) == 1 for side in zip(*pairs, strict=True))


def _differ_in_substance(pairs: list[Pair]) -> bool:
    first, _ = pairs[0]
    return all(_count_alike(first, before) and not _count_alike(first, after) for before, after in pairs)


def _count_alike(one: Exchange, other: Exchange) -> bool:
    """Whatever words lead up to it. They move the place at which the cap cuts the count."""
    shorter, longer = sorted((_LEAD_IN.sub("", said_in(each)) for each in (one, other)), key=len)
    return thinks(one) == thinks(other) and longer.startswith(shorter)
