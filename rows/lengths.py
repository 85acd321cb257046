"""Fresh prompts just below, at and just above each power of two, by the server's own token counts.

NPU kernels are compiled for fixed block sizes, and break where a prompt spills into the next block.
"""

import re
from collections.abc import Iterable, Iterator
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
    error_status,
    failed,
    holds_expected,
    made,
    names_a_prompt_limit,
    passed,
    quote,
    says_too_long,
    server_error,
    skipped,
)

from .length_aim import ANSWER_TOKENS, Aim, target_of, thinks_of_the_question, tokens_of
from .padding import Padding
from .prompts import NOUNS
from .replies import fault
from .telling import under_cause

# Some NPU runtimes take only this many prompt tokens by default, and do not tell.
USUAL_LIMIT, LEAST_LIMIT = 1024, 1000
_SPEAKS_OF_LENGTH = re.compile(
    r"exceed|too[ _](long|large|big|many)|(long|larg|bigg|great)er than|more than|up to|at most|limit|max|\b1,?024\b",
    re.IGNORECASE,
)
_BREAKDOWN = re.compile(
    r"memory|alloc|time[d ]*out|deadline|out of (range|bounds)|ggml_assert", re.IGNORECASE
)
# A model fades over hundreds of tokens; a fault sets in within a few.
CLIFF_TOKENS = 16
# On each side of a cliff: two last lines on each of two paddings.
WITNESSES = 4
SHORTEST = "shortest prompt"
# Enough for the last line and the template's end to lie wholly in the second chunk of a prefill.
PAST_CHUNK = 33
ACROSS, WITHIN, RECALLS = "across", "within", 3


async def probe(board: Board) -> None:
    context = context_of(board.model, await board.chat(SHORTEST, "Hi", max_tokens=4, may_be_empty=True))
    aim = Aim(board, context)
    controls = await aim.controls()
    if any(fault(board, control) for control in controls):
        return
    await aim.gauge()
    # Without this, a wrong answer says nothing about the length.
    checking = all(map(holds_expected, controls))
    lengths = [length for length in aim.lengths if length >= aim.least]
    if not await sweep(board, aim, lengths, aim.least, context, checking=checking):
        return
    chunk = board.stack.backend.prefill_chunk
    if chunk and lengths and (context is None or context > chunk + 2 * PAST_CHUNK):
        await cross_the_chunk(board, aim, chunk, context, checking=checking)


async def sweep(
    board: Board, aim: Aim, lengths: list[int], good: int, context: int | None, *, checking: bool
) -> bool:
    """Whether it got to the end. `good` is a shorter length that worked."""
    for number, target in enumerate(lengths):
        question = number % 2
        # An answer costs a whole thought, so it is waited for only where a prompt spills into the next block.
        glance = aim.may_glance and (target - 1).bit_count() > 1 and target != lengths[-1]
        exchange = await aim.hit("length", target, aim.usual[0], question, glance)
        if is_at_limit(exchange, context):
            if not is_at_context(exchange, context):
                await confirm_the_limit(aim, target)
            return False
        if fault(board, exchange):
            await narrow(board, aim, good, target)
            return False
        # Near the end of the context no thought has room to finish.
        if exchange.reply.only_thought and (thinks_of_the_question(exchange) or not glance):
            continue
        if checking and not holds_expected(exchange) and not await aim.any_right(exchange, 1 - question):
            bad = max(target, tokens_of(exchange))
            if lost_tail(await ask_twins(aim, bad)) or await find_cliff(aim, good, bad):
                return False
            checking = False  # The model has faded, and will be no better further on.
        good = min(target, tokens_of(exchange))
    return True


async def confirm_the_limit(aim: Aim, refused: int) -> None:
    """A limit holds for longer prompts too, and does not for the usual ones."""
    await aim.ask("beyond", refused + CLIFF_TOKENS, glance=aim.may_glance)
    if refused < USUAL_LIMIT:
        await aim.ask("nearly", LEAST_LIMIT + CLIFF_TOKENS // 2, glance=aim.may_glance)


async def cross_the_chunk(board: Board, aim: Aim, chunk: int, context: int | None, *, checking: bool) -> None:
    """One prompt shows that both chunks were read: the word is in the first, and the question in the second."""
    good = max(length for length in aim.lengths if length <= chunk)
    for word in board.random.sample(NOUNS, RECALLS):
        across = await aim.recall(ACROSS, chunk + PAST_CHUNK, word)
        if is_at_limit(across, context):
            return
        if fault(board, across):
            await narrow(board, aim, good, chunk + PAST_CHUNK)
            return
        if holds_expected(across) or across.reply.only_thought:
            return
        if not holds_expected(await aim.recall(WITHIN, chunk - 2 * PAST_CHUNK, word)):
            # The model cannot recall that far, but it may still answer the last line.
            await sweep(board, aim, [chunk + PAST_CHUNK], good, context, checking=checking)
            return


def context_of(model: Model | None, first: Exchange | None) -> int | None:
    told = (model and model.context_tokens, first and first.reply.usage.context_tokens)
    return min((size for size in told if isinstance(size, int) and size), default=None)


def is_at_limit(exchange: Exchange, context: int | None) -> bool:
    return is_at_context(exchange, context) or is_at_prompt_limit(exchange, context)


def is_at_prompt_limit(exchange: Exchange, context: int | None) -> bool:
    """A refusal, in any words and under any status, where a runtime has a limit of its own for prompts."""
    error, tokens = server_error(exchange), tokens_of(exchange)
    if error is None or tokens <= LEAST_LIMIT:
        return False
    words = f"{error.code} {error.message}"
    if _BREAKDOWN.search(words):
        return False
    is_refusal = error_status(exchange) in (400, 413, 422) or _SPEAKS_OF_LENGTH.search(words)
    is_explained = context is None or tokens <= USUAL_LIMIT + CLIFF_TOKENS or names_a_prompt_limit(exchange)
    return bool(is_refusal and is_explained)


def is_at_context(exchange: Exchange, context: int | None) -> bool:
    """A clear refusal that the context, or our ignorance of it, explains."""
    least = LEAST_LIMIT if context is None else context - 2 * ANSWER_TOKENS - 8
    return says_too_long(exchange) and tokens_of(exchange) > least


async def narrow(board: Board, aim: Aim, good: int, bad: int) -> None:
    """Bisects to the first length at which a request fails."""
    # If the server is now broken at every length, a bisection would find a boundary that is not there.
    if fault(board, await aim.ask("recheck", good, hurried=True)):
        return
    seen_good = good
    while bad - good > 1:
        middle = (good + bad) // 2
        exchange = await aim.ask("narrow", middle, hurried=True)
        if not fault(board, exchange):
            good, seen_good = middle, min(middle, tokens_of(exchange))
        elif fault(board, await aim.ask("recheck", seen_good, hurried=True)):
            return
        else:
            bad = middle


async def ask_twins(aim: Aim, size: int) -> list[Exchange]:
    """Two last lines on one padding after another, until the model tells them apart."""
    twins: list[Exchange] = []
    for padding in dict.fromkeys((aim.usual[0], Padding.ONE_WORD, Padding.QUIZ)):
        twins += await aim.twins(size, padding)
        if not are_alike(twins):
            break
    return twins


async def find_cliff(aim: Aim, good: int, bad: int) -> bool:
    """Bisects to where the answers turn wrong. True if other prompts turn wrong at just that length too."""
    while bad - good > 1:
        middle = (good + bad) // 2
        if holds_expected(await aim.ask("narrow", middle, aim.usual[0])):
            good = middle
        else:
            bad = middle
    sides: list[Exchange] = []
    for padding, question in product(reversed(aim.usual), (1, 0)):
        sides += await ask_beside(aim, "above", bad, padding, question)
        if holds_expected(sides[-1]):
            return False
        sides += await ask_beside(aim, "below", good, padding, question)
        if not holds_expected(sides[-1]):
            return False
    return cliff_in(sides) is not None


async def ask_beside(aim: Aim, side: str, edge: int, padding: Padding, question: int) -> list[Exchange]:
    """Asks at one edge of a cliff. If the aim is off and that spoils the result, it asks from further away."""
    away = 1 if side == "above" else -1
    shots: list[Exchange] = []
    for distance in (0, 2, 6):
        shots.append(await aim.ask(side, edge + away * distance, padding, question))
        fits_a_cliff = holds_expected(shots[-1]) == (side == "below")
        crossed_the_edge = away * (tokens_of(shots[-1]) - edge) < 0
        if fits_a_cliff or not crossed_the_edge:
            break
    return shots


def are_alike(twins: list[Exchange]) -> bool:
    said = [exchange.reply.answer for exchange in twins]
    return said[::2] == said[1::2] and not any(map(holds_expected, twins))


def lost_tail(twins: list[Exchange]) -> bool:
    """With every padding, two different last lines got the same wrong reply."""
    return len(twins) >= WITNESSES and bool(twins[0].reply.answer) and are_alike(twins)


def cliff_in(sides: list[Exchange]) -> tuple[int, Exchange] | None:
    """The last length with right answers, and the first wrong one, if nothing lies on the other's side."""
    sides = [exchange for exchange in sides if not exchange.reply.only_thought]
    right = [tokens_of(exchange) for exchange in sides if holds_expected(exchange)]
    wrong = sorted((exchange for exchange in sides if not holds_expected(exchange)), key=tokens_of)
    if min(len(right), len(wrong)) < WITNESSES or not 0 < tokens_of(wrong[0]) - max(right) <= CLIFF_TOKENS:
        return None
    return max(right), wrong[0]


def verdict(evidence: Evidence) -> Verdict:
    context = context_of(evidence.model, evidence.find(SHORTEST))
    fine: list[Exchange] = []
    refused: list[Exchange] = []
    bad: list[Exchange] = []
    for exchange in (exchange for exchange in evidence.exchanges if " at " in exchange.label):
        if not fault(evidence, exchange):
            fine.append(exchange)
        elif evidence.problem(exchange):
            bad.append(exchange)
        elif is_at_limit(exchange, context) or (refused and is_at_limit(exchange, None)):
            refused.append(exchange)
        # A gauge may not fit a tiny context. If it should have, the sweep is refused too, at a known length.
        elif not (exchange.label.startswith("gauge") and says_too_long(exchange)):
            bad.append(exchange)
    if refused and not is_at_context(refused[0], context) and not is_a_true_limit(fine):
        bad += refused
    if bad:
        return boundary(evidence, fine, bad)
    return wrong_answers(evidence, fine) or summary(evidence, fine, refused, context)


def is_a_true_limit(fine: list[Exchange]) -> bool:
    is_passed_again = any(exchange.label.startswith("beyond") for exchange in fine)
    return not is_passed_again and max(map(tokens_of, fine), default=0) >= LEAST_LIMIT


def boundary(evidence: Evidence, fine: list[Exchange], bad: list[Exchange]) -> Verdict:
    """The failure, worded as the last length that worked and the first that did not."""
    stayed = [exchange for exchange in bad if exchange.label.startswith("recheck")]
    sized = [exchange for exchange in bad if tokens_of(exchange) and exchange not in stayed]
    first = min(sized, key=tokens_of, default=bad[0])
    size = tokens_of(first)
    how = "hangs" if first.ending == "timeout" else "fails"
    last_good = longest_below(size, fine)
    if not size:
        message = f"{first.step}, a short prompt, {how}"
    elif last_good:
        message = f"fine at {last_good} prompt tokens, {how} at {size}"
    else:
        message = f"{how} at {size} prompt tokens"
    afterwards = f"; afterwards it failed at {tokens_of(stayed[0])} too" if stayed else ""
    failure = failed(f"{message}: {fault(evidence, first)}{afterwards}", first)
    step = f"a prompt of {size} tokens" if size else "a short prompt"
    return under_cause(failure, evidence, first, step, f"A prompt of {last_good} works." if last_good else "")


def longest_below(size: int, exchanges: Iterable[Exchange]) -> int:
    return max((tokens for tokens in map(tokens_of, exchanges) if tokens < size), default=0)


def wrong_answers(evidence: Evidence, fine: list[Exchange]) -> Verdict | None:
    twins = list(evidence.steps("twin"))
    if lost_tail(twins):
        size = tokens_of(twins[0])
        last_good = longest_below(size, filter(holds_expected, fine))
        said = f"the last line is lost: different questions all got {quote(twins[0].reply.answer, 40)}"
        return failed(f"fine at {last_good} prompt tokens; at {size} {said}", *twins)
    if cliff := cliff_in([*evidence.steps("below"), *evidence.steps("above")]):
        last_good, wrong = cliff
        said = f"every answer is wrong, such as {quote(wrong.reply.answer, 40)}"
        return failed(f"fine at {last_good} prompt tokens; at {tokens_of(wrong)} {said}", wrong)
    recalled = list(filter(holds_expected, evidence.steps(WITHIN)))
    if len(recalled) == RECALLS:
        lost = list(evidence.steps(ACROSS))
        said = f"in a second chunk of prefill, it is lost each time: {quote(lost[0].reply.answer, 40)}"
        return failed(
            f"a word is recalled at {tokens_of(recalled[0])} prompt tokens; at {tokens_of(lost[0])}, {said}",
            *lost,
        )
    return None


def summary(
    evidence: Evidence, fine: list[Exchange], refused: list[Exchange], context: int | None
) -> Verdict:
    sweep = [exchange for exchange in fine if exchange.label.startswith("length")]
    if not sweep:
        evidence.step("control at 0 (0)")
        return skipped(f"no length fits between the chat template and the context of {context} tokens")
    sizes = set(map(tokens_of, sweep))
    warnings = []
    if missed := set(map(target_of, sweep)) - sizes:
        warnings.append(f"could not aim at exactly {', '.join(map(str, sorted(missed)))} tokens")
    if all(exchange.reply.usage.prompt_tokens is None for exchange in sweep):
        warnings.append("the server reports no prompt_tokens, so the lengths are estimates")
    if refused:
        warnings.append(f"the server refuses {tokens_of(refused[0])} tokens as too long")
    if not all(map(holds_expected, evidence.steps("control"))):
        answers = (
            "the model cannot answer the same questions in a short prompt, so the last line was not checked"
        )
    elif twin := next(evidence.steps("twin"), None):
        answers = f"answers get worse by {tokens_of(twin)} tokens, but little by little, with no cliff"
    else:
        answers = "the last line decides the answer"
    reach = f"{len(sizes)} lengths from {min(sizes)} to {max(sizes)} prompt tokens"
    if across := [exchange for exchange in fine if exchange.label.startswith(ACROSS)]:
        how = "a word is recalled" if holds_expected(across[-1]) else "the reply ends properly"
        answers += f"; {how} at {tokens_of(across[-1])}, across two chunks of prefill"
    return passed(f"{reach} end properly; {answers}", warnings=warnings)


def cases() -> Iterator[Case]:
    def at(kind: str, size: int, text: str = "Paris.", **how: Any) -> Exchange:
        usage = None if "error" in how or "ending" in how else (size, 2)
        return made.chat(f"{kind} at {size}", [text], expected="Paris", usage=usage, may_refuse=True, **how)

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
    broken = made.evidence(at("control", 0, error="no memory", status=500))
    yield Case("an error on the shortest prompts", broken, Status.FAIL, "HTTP 500")
    too_long = at("length", 1023, error="Max length reached!", status=400)
    yield Case("a refusal of what fits", run(too_long), Status.FAIL, "Max length")
    yield Case("a refusal at an unknown limit", run(too_long, context=None), Status.PASS, "refuses 1023")
    same = [at("twin", 1025, text) for text in ("The box.", "The box.", "The door.", "The door.")]
    yield Case("a lost tail", run(*same), Status.FAIL, "the last line is lost")
    calm = [at("twin", 1025, text) for text in ("The capital of France is", "The capital of Japan is")]
    yield Case("a model that only prose distracts", run(*same, *calm), Status.PASS, "no cliff")
    varied = [at("twin", 1025, text) for text in ("Lyon.", "Kyoto.", "Nice.", "Osaka.")]
    cliff = WITNESSES * [at("above", 901, "ta ma")] + WITNESSES * [at("below", 900)]
    yield Case("a cliff", run(*varied, *cliff), Status.FAIL, "fine at 900 prompt tokens; at 901")
    yield Case("two chunks", run(at(ACROSS, 4135)), Status.PASS, "recalled at 4135")
    forgets = [at(ACROSS, 4135, "No idea."), at(WITHIN, 4036)]
    yield Case("the first chunk is lost", run(*RECALLS * forgets), Status.FAIL, "second chunk")
    yield Case("it forgets once", run(*forgets, at(ACROSS, 4135)), Status.PASS)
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
