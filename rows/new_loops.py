"""A story that loops, where the baseline's did not. A part of the follow-up row.

A healthy small model can loop on a sentence, and other rounding can tip it into that or out of it. So a loop fails
only a model whose story in the baseline was far from one, and only on a second witness.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Model,
    Status,
    Tokens,
    Verdict,
    failed,
    made,
    quote,
)

from .prompts import NOUNS
from .replies import text_of

if TYPE_CHECKING:
    from releasecheck.evidence.baseline import Baseline
    from releasecheck.evidence.kept_replies import KeptReplies
    from releasecheck.text.loops import Loop

ANOTHER = "another story"
SUBJECTS = ("a beekeeper who finds a map", "two sisters who open a bakery", "the first train across a desert")
# A refrain is shorter than this.
LEAST_REPEATS, LEAST_TOKENS = 4, 48
# A model that is close to a loop says whole stretches twice.
STRETCH_WORDS, MOST_REPEATED = 12, 0.05
# Other rounding parts two stories within some dozens of tokens, at times just before one of them begins to loop.
# So only stories that agree for this long were parted by the loop itself.
SAME_TOKENS, NEAR_TOKENS = 200, 12


async def probe(board: Board, tellings: list[Exchange]) -> None:
    """A board that does not loop, or a model that always did, is sent nothing."""
    old = kept_story(board.options.baseline, board.model)
    loop = old and new_loop(tellings, old)
    if not (old and loop) or parts_at(loop, tellings[0], old):
        return
    cap = tellings[0].request.fields["max_tokens"] - tellings[0].request.room
    for number, subject in enumerate(SUBJECTS, 1):
        asked = f"Write a very long story about {subject}, in plain ASCII text. Do not stop early."
        other = await board.chat(f"{ANOTHER} {number}", asked, max_tokens=cap, thinking=None)
        if board.problem(other) or not long_loop(other):
            return


def judge(evidence: Evidence, tellings: list[Exchange]) -> Verdict | None:
    """`tellings` are the replies to the one request for a story."""
    old = kept_story(evidence.options.baseline, evidence.model)
    if old is None or evidence.kept_replies.other_file_than(old):
        return None
    if not (loop := new_loop(tellings, old)):
        return None
    others = list(filter(long_loop, evidence.steps(ANOTHER)))
    if parts_at(loop, tellings[0], old):
        witness = "up to there it is the baseline's story, which goes on without a loop"
    elif len(others) == len(SUBJECTS):
        witness = f"{len(others)} other stories loop too"
    else:
        return None
    seen = f"{quote(loop.unit.strip())} {loop.repeats} times in a row, from about token {loop.start + 1}"
    cause = "A long reply gets stuck in a loop, which this model did not do in the baseline."
    return failed(cause, *tellings, *others, details=[seen, witness])


def kept_story(baseline: "Baseline | None", model: Model | None) -> "KeptReplies | None":
    stories = baseline.stories if baseline and model else ()
    return next((old for old in stories if model and old.model == model.id and old.replies), None)


def long_loop(story: Exchange) -> "Loop | None":
    loops = Tokens(text_of(story)).loops()
    return next((x for x in loops if x.repeats >= LEAST_REPEATS and x.end - x.start >= LEAST_TOKENS), None)


def new_loop(tellings: list[Exchange], old: "KeptReplies") -> "Loop | None":
    """The first telling's loop, if every telling has one and none came near to one in the baseline."""
    loop, *others = map(long_loop, tellings)
    if loop and all(others) and all(is_far_from(loop, before.text) for before in old.replies):
        return loop
    return None


def is_far_from(loop: "Loop", story: str) -> bool:
    tokens = Tokens(story)
    # A story that ended sooner had no chance to loop there.
    if len(tokens.texts) < loop.start + LEAST_TOKENS or tokens.find_loop():
        return False
    words = story.split()
    stretches = list(zip(*(words[skip:] for skip in range(STRETCH_WORDS)), strict=False))
    return len(stretches) - len(set(stretches)) <= MOST_REPEATED * len(stretches)


def parts_at(loop: "Loop", story: Exchange, old: "KeptReplies") -> bool:
    pairs = zip(Tokens(text_of(story)).texts, Tokens(old.replies[0].text).texts, strict=False)
    shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    return loop.start >= SAME_TOKENS and shared >= loop.start - NEAR_TOKENS


def cases(label: str, healthy: Evidence) -> Iterator[Case]:
    """`label` begins those of the story among the steps of `healthy`."""
    sentences = [f"The {who} saw the {what}. " for who in ("cook", "boy", "maid", "king") for what in NOUNS]
    varied, stuck = "".join(sentences), "The deck was made of oak. " * 9
    opening, reworded = "".join(sentences[:36]), "".join(reversed(sentences[:36]))

    def run(story: str, before: str = varied, *others: str, **model: Any) -> Evidence:
        turns = [{"content": text} for text in ("", story, "")]
        steps = [
            made.chat(each.label, [story] if each.label.startswith(label) else "Tokyo.", messages=turns)
            for each in healthy.exchanges
        ]
        steps += [made.chat(f"{ANOTHER} {number}", [text]) for number, text in enumerate(others, 1)]
        old = made.evidence(made.chat(label, [before]), model=replace(made.NPU_MODEL, size_gb=1))
        return made.evidence(*steps, model=replace(made.NPU_MODEL, **model), baseline=made.baseline(old))

    yield Case("the baseline's story turns into a loop", run(opening + stuck), Status.FAIL, "up to there")
    yield Case("it parts from it early", run("".join(sentences[:9]) + stuck), Status.PASS)
    yield Case("it looped then too", run(opening + stuck, reworded + stuck), Status.PASS)
    yield Case("it came close then", run(opening + stuck, opening * 2), Status.PASS)
    yield Case("it ended early then", run(opening + stuck, opening), Status.PASS)
    yield Case("another file", run(opening + stuck, size_gb=2), Status.PASS)
    yield Case("one other story loops", run(reworded + stuck, varied, stuck, varied), Status.PASS)
    yield Case(
        "every story loops", run(reworded + stuck, varied, *3 * [stuck]), Status.FAIL, "3 other stories"
    )
