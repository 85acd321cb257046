"""Fresh prompts just below, at and just above each power of two, by the server's own token counts.

NPU kernels are compiled for fixed block sizes, and break where a prompt spills into the next block.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Model,
    Row,
    Status,
    Verdict,
    failed,
    holds_expected,
    made,
    passed,
    quote,
    response_problem,
    says_too_long,
    skipped,
)

from .length_aim import ANSWER_TOKENS, ONE_WORD, QUIZ, Aim, planned_lengths, tokens_of

# Some NPU runtimes take only this many prompt tokens by default, and do not tell.
LEAST_LIMIT = 1000
# A model fades over hundreds of tokens; a fault sets in within a few.
CLIFF_TOKENS = 16
# On each side of a cliff: two last lines on each of two paddings.
WITNESSES = 4
SHORTEST = "shortest prompt"


async def probe(board: Board) -> None:
    context = context_of(board.model, await board.chat(SHORTEST, "Hi", max_tokens=4, may_be_empty=True))
    aim = Aim(board, context)
    controls = await aim.calibrate()
    if any(fault(board, control) for control in controls):
        return
    # Without this, a wrong answer says nothing about the length.
    checking = all(map(holds_expected, controls))
    good = aim.least
    for number, target in enumerate(planned_lengths(board, aim.least, context)):
        exchange = await aim.hit("length", target, aim.usual[0], number % 2)
        if is_at_limit(exchange, context):
            return
        if fault(board, exchange):
            await narrow(board, aim, good, target)
            return
        if (
            checking
            and not holds_expected(exchange)
            and not await aim.any_right(exchange, target, 1 - number % 2)
        ):
            if await find_cliff(aim, good, max(target, tokens_of(exchange))):
                return
            checking = False
        good = min(target, tokens_of(exchange))


def context_of(model: Model | None, first: Exchange | None) -> int | None:
    told = (model and model.context_tokens, first and first.reply.usage.context_tokens)
    return min((size for size in told if isinstance(size, int) and size), default=None)


def fault(judge: Board | Evidence, exchange: Exchange) -> str | None:
    return judge.problem(exchange) or response_problem(exchange)


def is_at_limit(exchange: Exchange, context: int | None) -> bool:
    """A clear refusal that the context, or our ignorance of it, explains."""
    least = LEAST_LIMIT if context is None else context - 2 * ANSWER_TOKENS - 8
    return says_too_long(exchange) and tokens_of(exchange) > least


async def narrow(board: Board, aim: Aim, good: int, bad: int) -> None:
    # If the server is now broken at every length, a bisection would find a boundary that is not there.
    if fault(board, await aim.ask("recheck", good, hurried=True)):
        return
    seen_good = good
    while bad - good > 1:
        middle = (good + bad) // 2
        if not fault(board, exchange := await aim.ask("narrow", middle, hurried=True)):
            good, seen_good = middle, min(middle, tokens_of(exchange))
        elif fault(board, await aim.ask("recheck", seen_good, hurried=True)):
            return
        else:
            bad = middle


async def find_cliff(aim: Aim, good: int, bad: int) -> bool:
    """Asks what the verdict needs to tell a fault from a fading model. True if it looks like a fault."""
    twins: list[Exchange] = []
    for padding in dict.fromkeys((aim.usual[0], ONE_WORD, QUIZ)):
        twins += await aim.twins(bad, padding)
        if not are_alike(twins):
            break
    if lost_tail(twins):
        return True
    while bad - good > 1:
        middle = (good + bad) // 2
        right = holds_expected(await aim.ask("narrow", middle, aim.usual[0]))
        good, bad = (middle, bad) if right else (good, middle)
    sides: list[Exchange] = []
    for padding, question in product(reversed(aim.usual), (1, 0)):
        for kind, size, away in (("above", bad, 1), ("below", good, -1)):
            # Where the aim is not exact, a shot that lands on the other side is taken again from further off.
            for distance in (0, 2, 6):
                sides.append(await aim.ask(kind, size + away * distance, padding, question))
                if holds_expected(sides[-1]) == (kind == "below") or not is_astray(sides[-1], size, away):
                    break
            if holds_expected(sides[-1]) != (kind == "below"):
                return False
    return cliff_in(sides) is not None


def is_astray(exchange: Exchange, size: int, away: int) -> bool:
    return away * (tokens_of(exchange) - size) < 0


def are_alike(twins: list[Exchange]) -> bool:
    said = [exchange.reply.answer for exchange in twins]
    return said[::2] == said[1::2] and not any(map(holds_expected, twins))


def lost_tail(twins: list[Exchange]) -> bool:
    """With every padding, two different last lines got the same wrong reply."""
    return len(twins) >= WITNESSES and bool(twins[0].reply.answer) and are_alike(twins)


def cliff_in(sides: list[Exchange]) -> tuple[int, Exchange] | None:
    """The last length with right answers, and the first wrong one, if nothing lies on the other's side."""
    right = [tokens_of(exchange) for exchange in sides if holds_expected(exchange)]
    wrong = sorted((exchange for exchange in sides if not holds_expected(exchange)), key=tokens_of)
    if min(len(right), len(wrong)) < WITNESSES or not 0 < tokens_of(wrong[0]) - max(right) <= CLIFF_TOKENS:
        return None
    return max(right), wrong[0]


def verdict(evidence: Evidence) -> Verdict:
    context = context_of(evidence.model, evidence.find(SHORTEST))
    asked = [exchange for exchange in evidence.exchanges if exchange.request.expected and tokens_of(exchange)]
    asked = [exchange for exchange in asked if not exchange.label.startswith("sentinel")]
    refused = [exchange for exchange in asked if is_at_limit(exchange, context)]
    bad = [e for e in asked if fault(evidence, e) and (evidence.problem(e) or e not in refused)]
    fine = [exchange for exchange in asked if exchange not in bad and exchange not in refused]
    if bad:
        return boundary(evidence, fine, bad)

    twins, sides = list(evidence.steps("twin")), [*evidence.steps("below"), *evidence.steps("above")]
    right = [tokens_of(exchange) for exchange in fine if holds_expected(exchange)]
    if lost_tail(twins):
        at = tokens_of(twins[0])
        last_good = max((size for size in right if size < at), default=0)
        said = f"the last line is lost: different questions all got {quote(twins[0].reply.answer, 40)}"
        return failed(f"fine at {last_good} prompt tokens; at {at} {said}", *twins)
    if cliff := cliff_in(sides):
        last_good, wrong = cliff
        said = f"every answer is wrong, such as {quote(wrong.reply.answer, 40)}"
        return failed(f"fine at {last_good} prompt tokens; at {tokens_of(wrong)} {said}", wrong)

    sweep = [exchange for exchange in fine if exchange.label.startswith("length")]
    if not sweep:
        evidence.step("control at 0 (0)")
        return skipped(f"no length fits between the chat template and the context of {context} tokens")
    sizes = {tokens_of(exchange) for exchange in sweep}
    missed = {int(exchange.label.split()[2]) for exchange in sweep} - sizes
    warnings = [f"could not aim at exactly {', '.join(map(str, sorted(missed)))} tokens"] if missed else []
    if all(exchange.reply.usage.prompt_tokens is None for exchange in sweep):
        warnings.append("the server reports no prompt_tokens, so the lengths are estimates")
    if refused:
        warnings.append(f"the server refuses {tokens_of(refused[0])} tokens as too long")
    if not all(map(holds_expected, evidence.steps("control"))):
        decides = "the model cannot answer the short twins, so the last line was not checked"
    elif twins:
        decides = f"the model fades by {tokens_of(twins[0])} tokens, with no cliff"
    else:
        decides = "the last line decides the answer"
    return passed(
        f"{len(sizes)} lengths from {min(sizes)} to {max(sizes)} prompt tokens end properly; {decides}",
        warnings=warnings,
    )


def boundary(evidence: Evidence, fine: list[Exchange], bad: list[Exchange]) -> Verdict:
    stayed = [exchange for exchange in bad if exchange.label.startswith("recheck")]
    first = min((e for e in bad if e not in stayed), key=tokens_of, default=bad[0])
    size = tokens_of(first)
    below = [tokens_of(exchange) for exchange in fine if tokens_of(exchange) < size]
    how = "hangs" if first.ending == "timeout" else "fails"
    message = (
        f"fine at {max(below)} prompt tokens, {how} at {size}" if below else f"{how} at {size} prompt tokens"
    )
    after = f"; afterwards it failed at {tokens_of(stayed[0])} too" if stayed else ""
    return failed(f"{message}: {fault(evidence, first)}{after}", first)


def cases() -> Iterator[Case]:
    def at(kind: str, size: int, text: str = "Paris.", **how: Any) -> Exchange:
        usage = None if "error" in how or "ending" in how else (size, 2)
        return made.chat(f"{kind} at {size}", text, expected="Paris", usage=usage, may_refuse=True, **how)

    def run(*more: Exchange, context: int | None = 4096) -> Evidence:
        start = (at("control", 40), at("length", 511), at("length", 512))
        return made.evidence(*start, *more, model=replace(made.NPU_MODEL, context_tokens=context))

    yield Case("every length answers", run(at("length", 513)), Status.PASS, "3 lengths from 511 to 513")
    hang = at("length", 513, "", finish=None, ending="timeout")
    yield Case("a hang", run(hang), Status.FAIL, "fine at 512 prompt tokens, hangs at 513")
    junk = [at("length", 1023, "!" * 40), at("narrow", 700), at("narrow", 701, "!" * 40)]
    yield Case("garbage, narrowed", run(*junk), Status.FAIL, "fine at 700 prompt tokens, fails at 701")
    wedged = run(hang, at("recheck", 512, "", finish=None, ending="timeout"))
    yield Case("it stays hung", wedged, Status.FAIL, "afterwards it failed at 512 too")
    too_long = at("length", 1023, error="Max length reached!", status=400)
    yield Case("a refusal of what fits", run(too_long), Status.FAIL, "Max length")
    yield Case("a refusal at an unknown limit", run(too_long, context=None), Status.PASS, "refuses 1023")
    same = [at("twin", 1025, text) for text in ("The box.", "The box.", "The door.", "The door.")]
    yield Case("a lost tail", run(*same), Status.FAIL, "the last line is lost")
    calm = [at("twin", 1025, text) for text in ("The capital of France is", "The capital of Japan is")]
    yield Case("a model that only prose distracts", run(*same, *calm), Status.PASS, "no cliff")
    varied = [at("twin", 1025, text) for text in ("Lyon.", "Kyoto.", "Nice.", "Osaka.")]
    cliff = [
        *(at("above", 901, "ta ma") for _ in range(WITNESSES)),
        *(at("below", 900) for _ in range(WITNESSES)),
    ]
    yield Case("a cliff", run(*varied, *cliff), Status.FAIL, "fine at 900 prompt tokens; at 901")
    fading = [*cliff[1:], at("above", 901)]
    yield Case("a model that fades", run(*varied, *fading), Status.PASS, "no cliff")


ROW = Row(
    name="chat-lengths",
    catches="a hang, garbage or a lost last line where a prompt crosses a block boundary",
    order=80,
    stressful=True,
    diagnoses=True,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
