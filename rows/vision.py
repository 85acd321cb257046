"""Asks for the colour of a circle, in pictures of several sizes. The words never change."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Model,
    Row,
    Server,
    Status,
    Verdict,
    counted,
    failed,
    made,
    passed,
    quote,
    response_problem,
    says_too_long,
    skipped,
)

from .pictures import COLOURS, Size, data_url
from .replies import SAYS_NO, fault

QUESTION = "What color is the circle? Answer in one word."
CONTROL, PICTURE = "colour in words", "picture"
EASY_SIZE = Size(224, 224)
# More than one tile; lines that are no multiple of four bytes long; and a small picture after larger ones.
OTHER_SIZES = (Size(1280, 720), Size(333, 517), Size(64, 64))
# A model that sees nothing tends to guess red or blue, and in `quick` one lucky guess would pass.
FIRST_COLOURS = ("green", "yellow")
# Of the four colours at the easy size. One answer to every picture gets one of them right.
LEAST_RIGHT = 3
TOKENS = 48

_COLOUR = re.compile(rf"\b(?:{'|'.join(COLOURS)})\b")
_SEES_NOTHING = re.compile(r"\b(blank|empty|no (image|picture|circle)|(not|n.t|unable to) (see|view))", re.I)


class Stopped(Exception):
    """A request failed, so more pictures would tell nothing."""


class Slides:
    """Shows the model one picture after another."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._count = 0

    async def show(self, colour: str, size: Size, *, uncached: bool = False) -> Exchange:
        self._count += 1
        picture = {"type": "image_url", "image_url": {"url": data_url(colour, size)}}
        message = {"role": "user", "content": [picture, {"type": "text", "text": QUESTION}]}
        shown = await self._board.chat(
            f"{PICTURE} of {size}",
            [message],
            max_tokens=TOKENS,
            stream=self._count % 2 == 1,
            expected=colour,
            may_refuse=True,
            uncached=uncached,
            patience=2,
        )
        if fault(self._board, shown) and not is_too_large(shown):
            raise Stopped
        return shown


async def probe(board: Board) -> None:
    first = board.random.choice(FIRST_COLOURS)
    others = [colour for colour in COLOURS if colour != first]
    colours = [first, *board.random.sample(others, len(others))]
    # The control's colour is not the first picture's, or a reply that is sent twice would be right.
    for colour in colours[1:3]:
        words = f"There is a {colour} circle. {QUESTION}"
        control = await board.chat(CONTROL, words, max_tokens=TOKENS, expected=colour)
        if board.problem(control):
            return
        if is_right(control):
            break
    try:
        await show_all(Slides(board), colours, only_one=board.options.profile == "quick")
    except Stopped:
        return


async def show_all(slides: Slides, colours: Sequence[str], *, only_one: bool) -> None:
    plan = [(colour, EASY_SIZE) for colour in colours]
    shown = [await slides.show(*plan[0])]
    if only_one and is_right(shown[0]):
        return
    shown += [await slides.show(*picture) for picture in plan[1:]]
    known = [colour for colour, each in zip(colours, shown, strict=True) if is_right(each)]
    if len(known) < LEAST_RIGHT:
        return
    for picture in zip(known, OTHER_SIZES, strict=False):
        plan.append(picture)
        shown.append(await slides.show(*picture))
    for place, (colour, size) in enumerate(plan):
        if is_right(shown[place]) or is_too_large(shown[place]):
            continue
        # A weak model misses a picture whatever came before it. So it follows the same one again, and then itself.
        await slides.show(*plan[place - 1])
        await slides.show(colour, size)
        if is_right(await slides.show(colour, size, uncached=True)) or size == EASY_SIZE:
            continue
        for other in [each for each in known if each != colour][:2]:
            await slides.show(other, size)


def colours_in(exchange: Exchange) -> set[str]:
    return set(_COLOUR.findall(exchange.reply.answer.lower()))


def is_right(exchange: Exchange) -> bool:
    return colours_in(exchange) == {exchange.request.expected}


def is_too_large(exchange: Exchange) -> bool:
    return says_too_long(exchange) and size_of(exchange) == str(OTHER_SIZES[0])


def size_of(exchange: Exchange) -> str:
    return exchange.label.rpartition(" ")[2]


def picture_of(exchange: Exchange) -> str:
    return f"{exchange.request.expected} circle of {size_of(exchange)}"


def answers(shown: Sequence[Exchange]) -> list[str]:
    return [f"a {picture_of(each)}: {quote(each.reply.answer, 80)}" for each in shown]


def verdict(evidence: Evidence) -> Verdict:
    sent = list(evidence.steps(PICTURE)) or [evidence.step(PICTURE)]
    is_said_to_see = bool(evidence.model and evidence.model.sees)
    for exchange in sent:
        if (problem := response_problem(exchange)) and not is_too_large(exchange):
            if not is_said_to_see and exchange is sent[0] and SAYS_NO.search(problem):
                return skipped(f"the model takes no pictures: {problem}")
            cause = f"A picture of {size_of(exchange)} gets an error"
            return failed(cause, exchange, details=[problem])
    shown = [each for each in sent if not is_too_large(each)]
    if len(shown) == 1 and is_right(shown[0]):
        return passed(f"named the colour in one picture of {size_of(shown[0])}")

    easy = shown[: len(COLOURS)]
    if sum(map(is_right, easy)) < LEAST_RIGHT:
        if not is_said_to_see and evidence.stack.dialect.tells_who_sees:
            return skipped("the server does not say that this model can see, and it did not")
        return blindness(evidence, easy)
    if failure := unsteadiness(shown) or lost_size(shown):
        return failure
    missed = [each for each in shown if not is_right(each)]
    warnings = [
        f"the model called a {picture_of(each)} {quote(each.reply.answer, 40)}" for each in missed[:1]
    ]
    warnings += [
        f"a picture of {size_of(each)} does not fit the context" for each in sent if is_too_large(each)
    ]
    sizes = sorted({size_of(each) for each in shown if is_right(each)}, key=lambda size: (len(size), size))
    right = f"{len(shown) - len(missed)} of {counted(len(shown), 'picture')}"
    return passed(f"named the colour in {right}, of {', '.join(sizes)}", warnings=warnings)


def blindness(evidence: Evidence, easy: Sequence[Exchange]) -> Verdict:
    """Of a model that misses the easiest pictures."""
    knows_the_words = any(map(is_right, evidence.steps(CONTROL)))
    sees_nothing = sum(bool(_SEES_NOTHING.search(each.reply.answer)) for each in easy) >= LEAST_RIGHT
    if all(each.reply.only_thought for each in easy):
        return skipped("the model spent its tokens on thinking, so there is no answer to check")
    if not (knows_the_words or sees_nothing):
        return skipped(
            "the model cannot name a colour even when it is told it, so its pictures prove nothing"
        )
    said = {each.request.expected: colours_in(each) for each in easy}
    if sees_nothing:
        cause = "The model takes every picture for blank"
    elif len({each.reply.answer for each in easy}) == 1:
        cause = f"The answer does not follow the picture: each one gets {quote(easy[0].reply.answer, 60)}"
    elif len(of_the_one_before(easy)) > 1:
        cause = "The model answers for the picture before"
    elif (said.get("red"), said.get("blue")) == ({"blue"}, {"red"}):
        cause = "Red and blue are swapped in the pictures that reach the model"
    else:
        right = sum(map(is_right, easy))
        cause = f"The answer does not follow the picture: {right} of {len(easy)} plain colours were named"
    control = ["it names a colour that it is told in words"] if knows_the_words else []
    return failed(cause, *(each for each in easy if not is_right(each)), details=[*answers(easy), *control])


def of_the_one_before(shown: Sequence[Exchange]) -> list[Exchange]:
    pairs = pairwise(shown)
    return [now for last, now in pairs if colours_in(now) == {last.request.expected} and not is_right(now)]


def unsteadiness(shown: Sequence[Exchange]) -> Verdict | None:
    """Misses of pictures that the model also got right. Rounding may turn one close choice, so it takes two."""
    known = {picture_of(each) for each in shown if is_right(each)}
    missed = [each for each in shown if picture_of(each) in known and not is_right(each)]
    if len(missed) < 2:
        return None
    cause = "The model sees the same picture at one time, and not at another"
    if all(each in of_the_one_before(shown) for each in missed):
        cause = "The model answers for the picture before"
    tries = [each for each in shown if picture_of(each) in map(picture_of, missed)]
    return failed(cause, *missed, details=answers(tries))


def lost_size(shown: Sequence[Exchange]) -> Verdict | None:
    """A size is tried in up to three colours, each of which the model named at the easy size."""
    for size in map(str, OTHER_SIZES):
        tries = [each for each in shown if size_of(each) == size]
        if tries and not any(map(is_right, tries)):
            cause = f"The model does not see pictures of {size}, though it sees those of {EASY_SIZE}"
            return failed(cause, *tries, details=answers(list({picture_of(e): e for e in tries}.values())))
    return None


def cases() -> Iterator[Case]:
    seeing = replace(made.NPU_MODEL, labels=("vision",))
    wide, tall, tiny = OTHER_SIZES
    Shown = tuple[str, Size, str | dict[str, Any]]

    def easy(*said: str) -> list[Shown]:
        return [(colour, EASY_SIZE, text) for colour, text in zip(COLOURS, said, strict=False)]

    def run(*pictures: Shown, control: str = "Blue", model: Model = seeing, **setting: Any) -> Evidence:
        steps = [made.chat(CONTROL, [control], expected="blue")]
        for colour, size, said in pictures:
            how: dict[str, Any] = {"text": [said]} if isinstance(said, str) else said
            steps.append(made.chat(f"{PICTURE} of {size}", expected=colour, may_refuse=True, **how))
        return made.evidence(*steps, model=model, **setting)

    right, blank = easy(*COLOURS), easy(*["The image is blank."] * 4)
    sizes: list[Shown] = [("red", wide, "**Red**"), ("green", tall, "It is green."), ("blue", tiny, "Blue")]
    yield Case("it sees", run(*right, *sizes), Status.PASS, "7 of 7")
    yield Case("one picture", run(right[0]), Status.PASS, "one picture")
    yield Case("one colour is beyond it", run(*easy("red", "green", "blue", "orange")), Status.PASS, "orange")
    yield Case("all are blank", run(*blank), Status.FAIL, "for blank")
    yield Case("blank, to a weak model", run(*blank, control="Round"), Status.FAIL, "for blank")
    yield Case("a weak model", run(*easy(*["Round"] * 4), control="Round"), Status.SKIP, "prove nothing")
    yield Case("one guess for all", run(*easy(*["Red."] * 4)), Status.FAIL, "each one gets")
    yield Case("all colours at once", run(*easy(*["red, green, blue or yellow"] * 4)), Status.FAIL)
    yield Case("one behind", run(*easy("red", "red", "green", "blue")), Status.FAIL, "picture before")
    yield Case("channels swapped", run(*easy("blue", "green", "red", "cyan")), Status.FAIL, "swapped")
    stale: list[Shown] = [sizes[1], ("blue", tiny, "green")]
    yield Case("a small one after a large", run(*right, *stale, *stale, sizes[2]), Status.FAIL, "before")
    yield Case("one close choice turns", run(*right, *stale, *sizes[1:]), Status.PASS, "called a blue")
    lost: list[Shown] = [(colour, wide, "White") for colour in ("red", "green", "blue")]
    yield Case("one size is lost", run(*right, *lost), Status.FAIL, "pictures of 1280x720")
    too_long = {"error": "Max length reached!", "status": 400}
    yield Case("a small context", run(*right, ("red", wide, too_long)), Status.PASS, "does not fit")
    refused: Shown = ("red", EASY_SIZE, {"error": "image input is not supported", "status": 500})
    yield Case("no encoder", run(refused), Status.FAIL, "not supported")
    yield Case("a text model, by name", run(refused, model=made.NPU_MODEL), Status.SKIP, "no pictures")
    yield Case("one that ignores them", run(*blank, model=made.NPU_MODEL), Status.SKIP, "does not say")
    unknown_server = Server(origin="http://board")
    yield Case("the user knows better", run(*blank, model=made.NPU_MODEL, server=unknown_server), Status.FAIL)


ROW = Row(
    name="chat-vision",
    catches="pictures that are taken for blank, mixed up with the one before, or lost at some size",
    profile="quick",
    order=50,
    applies=lambda model, server: model.sees,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
