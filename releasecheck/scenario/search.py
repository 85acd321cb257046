"""The search for the smallest scenario that still fails. It sends nothing: it yields a try, and is told how that went.

A try that failed proves itself, and one that passed may have been luck. So bad luck can cost size, but never the fault.
"""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from releasecheck.scenario import cuts
from releasecheck.scenario.cuts import Steps
from releasecheck.scenario.steps import Scenario, Step
from releasecheck.scenario.writing import to_text

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Try(NamedTuple):
    scenario: Scenario
    purpose: str
    after_control: bool | None = None
    """Whether the control must, or must not, come between this and a failure before it. Either may help a fault."""


Tries = Generator[Try, int, _Result]
"""It is told at which of its `repeat` times a try failed in the same way, or 0 if it did not."""

# So often a scenario is sent before the fault is taken to be gone. At 1 in 3, that is wrong in 1 case of 130.
_MOST_TIMES = 12
_LEAST_TOKENS = 16
_FEW_PIECES = 12

CAME_ONCE = "the fault came once, and then no more. If it comes only once after a start, give --reset"
STAYS = "the fault now comes without the requests that first brought it. Give --reset to find those"


class Search:
    def __init__(
        self,
        scenario: Scenario,
        earlier: Steps,
        culprits: Sequence[int],
        *,
        judges_answers: bool,
        resets: bool,
        control: Step | None = None,
    ) -> None:
        """`judges_answers` says that a culprit's reply is sound and only wrong, so its question must stay.

        `control` is what the board is asked between tries, unless it `resets`.
        """
        self._scenario, self._earlier, self._culprits = scenario, earlier, culprits
        self._judges_answers, self._resets = judges_answers, resets
        self._control = None if resets else control
        self._steps: Steps = ()
        self._with_row = False
        self._failures = self._times = 0
        self._passed: set[tuple[str, int]] = set()
        self.obstacle: str | None = None
        """Why the search ended before it was through."""

    @property
    def best(self) -> Scenario | None:
        """The smallest that has failed so far, with as many repeats as it needs to fail by itself."""
        if not self._steps:
            return None
        # Without a reset each try came after some request, which on a fresh board only a second time does.
        repeat = 1 if self._resets else 2
        if self._is_a_race(self._steps):
            repeat = 3
        if self.one_in > 1 and self.obstacle != CAME_ONCE:
            repeat = min(max(20, math.ceil(7 * self.one_in)), 100)
        steps = tuple(replace(step, label="") for step in self._steps)
        return replace(self._scenario, requests=steps, repeat=repeat)

    @property
    def one_in(self) -> float:
        """How often a failing scenario had to be sent for each failure."""
        return self._times / max(self._failures, 1) if self._times else 1.0

    def run(self) -> Tries[None]:
        # A try with the row costs all that row's requests, so the search goes without it as far as it can.
        if (yield from self._find()):
            yield from self._shrink()
            if not self._scenario.row or (yield from self._row_sees_it()):
                return
        if self._scenario.row:
            self._steps, self._with_row, self.obstacle = (), True, None
            self._failures = self._times = 0
            if (yield from self._find()):
                yield from self._drop_requests()

    def _row_sees_it(self) -> Tries[bool]:
        assert self.best
        for _ in range(1 if self.one_in == 1 else _MOST_TIMES):
            if (yield Try(replace(self.best, repeat=1), f"with {self._scenario.row}")):
                return True
        return False

    def _find(self) -> Tries[bool]:
        """Makes the fault come again, trying what is cheapest first."""
        part = self._scenario.requests
        culprits = [index for index, step in enumerate(part) if step.origin in self._culprits]
        alone, everything = cuts.only(part, culprits[:1]), (*self._earlier, *part)
        tries = [(alone, 1), (part, 1), (everything, 1), (alone, 6), (part, _MOST_TIMES), (everything, 3)]
        if self._with_row:
            tries = [(alone, 1), ((*self._earlier, *alone), 1)]
        elif self._scenario.row:
            # The row itself is still to be tried.
            tries = tries[:4]
        made: list[tuple[Steps, int]] = []
        for steps, times in sorted(tries, key=lambda each: len(each[0]) * each[1]):
            if (steps, times) in made:
                continue
            made.append((steps, times))
            if time := (yield self._try(steps, times, "looking for the fault")):
                follows_others = any(sent != alone for sent, _ in made) and not self._resets
                if steps == alone and follows_others and not (yield from self._comes_again(alone)):
                    # An earlier try had set the fault up, so all that was sent belongs to it.
                    self._steps = max((sent for sent, _ in made), key=len)
                    self.obstacle = CAME_ONCE
                    continue
                self._steps, self.obstacle = steps, None
                times_missed = sum(times for missed, times in made[:-1] if missed == steps)
                self._failures, self._times = 1, time + times_missed
                if steps != alone and not (self._resets or self._with_row):
                    yield from self._see_if_it_stays(alone)
                return True
        return False

    def _comes_again(self, steps: Steps) -> Tries[bool]:
        return bool((yield self._try(steps, 2 * _MOST_TIMES, "seeing if it needs an earlier request")))

    def _see_if_it_stays(self, alone: Steps) -> Tries[None]:
        """These have passed. If they now fail every time, the board has changed, and any try would fail."""
        for _ in range(5):
            if not (yield self._try(alone, 1, "seeing if the fault stays")):
                return
        self.obstacle = STAYS

    def _shrink(self) -> Tries[None]:
        if self.obstacle:
            return
        yield from self._drop_requests()
        patience = self._patience
        while (yield from self._measure()):
            if self._patience > patience:
                yield from self._drop_requests()
            patience = self._patience
            for cut in (
                self._cut_all,
                self._drop_timing,
                self._drop_messages,
                self._drop_fields,
                self._cut_texts,
                self._cut_tokens,
            ):
                yield from cut()
            # If the fault only now turns out to come at times, smaller scenarios passed by luck.
            if not (yield from self._measure()) or self._patience == patience:
                return
            yield from self._drop_requests()
            patience = self._patience

    def _measure(self) -> Tries[bool]:
        """How often the best fails. False if it does no more."""
        one = self._try(self._steps, _MOST_TIMES, "seeing how often it fails")
        times = [(yield one._replace(after_control=True)), (yield one._replace(after_control=False))]
        # If it failed right after the control and never without, that may be part of the trigger.
        if times == [1, 0] and self._control:
            with_it, self._control = (replace(self._control, expect=None), *self._steps), None
            if (yield from self._adopts(with_it, "with the control")):
                self._failures = self._times = 0
                return (yield from self._measure())
        self._failures += sum(map(bool, times))
        self._times += sum(time or _MOST_TIMES for time in times)
        self.obstacle = None if any(times) else CAME_ONCE
        return any(times)

    @property
    def _patience(self) -> int:
        """How often a smaller scenario is sent before it is given up."""
        return 1 if self.one_in == 1 else _MOST_TIMES

    def _try(self, steps: Steps, times: int, purpose: str) -> Try:
        row = self._scenario.row if self._with_row else None
        return Try(replace(self._scenario, requests=steps, repeat=times, row=row), purpose)

    def _adopts(self, steps: Steps, purpose: str) -> Tries[bool]:
        """Whether these fail too. Then they are the best."""
        one = self._try(steps, self._patience, purpose)
        key = (to_text(one.scenario), self._patience)
        if key in self._passed or steps == self._steps:
            return False
        # A cut may leave an overlap or a hang-up so brief that it happens only by chance.
        is_close = self._is_a_race(steps) and self._patience == 1 and len(steps) == len(self._steps)
        for _ in range(2 if is_close else 1):
            if not (yield one):
                self._passed.add(key)
                return False
        self._steps = steps
        return True

    @staticmethod
    def _is_a_race(steps: Steps) -> bool:
        return any(step.overlap or step.hang_up_after is not None for step in steps)

    def _thin_out(
        self, items: Sequence[_Item], build: Callable[[list[_Item]], Steps | None], purpose: str
    ) -> Tries[None]:
        """Leaves out all that it can of the items. `build` gives None for a choice that makes no sense."""
        kept = list(items)
        for size in (len(kept), *cuts.in_halves(len(kept))):
            start = 0
            while start < len(kept):
                fewer = kept[:start] + kept[start + size :]
                steps = build(fewer)
                if steps and (yield from self._adopts(steps, purpose)):
                    kept = fewer
                else:
                    start += size

    def _drop_requests(self) -> Tries[None]:
        steps = self._steps
        culprits = [index for index, step in enumerate(steps) if step.origin in self._culprits]
        first, last = cuts.span_around(steps, culprits[0])
        # Most faults need only the culprit and those beside it, or what came just before it.
        for count in (1, 2, 4, 8):
            nearest = cuts.only(steps, range(max(first + 1 - count, 0), last + 1))
            if len(nearest) < len(steps) and (yield from self._adopts(nearest, "dropping requests")):
                break
            if count > first or len(steps) <= 3 * count:
                break
        steps = self._steps

        def build(kept: list[int]) -> Steps | None:
            fewer = cuts.only(steps, sorted({*kept, *staying}))
            has_culprit = any(step.origin in self._culprits for step in fewer)
            return fewer if has_culprit else None

        culprits = [index for index, step in enumerate(steps) if step.origin in self._culprits]
        staying = culprits if len(culprits) == 1 else []
        others = [index for index in range(len(steps)) if index not in staying]
        yield from self._thin_out(others, build, "dropping requests")

    def _cut_all(self) -> Tries[None]:
        """Where the fault does not care what is asked, this one try saves all the others."""
        if not self._judges_answers:
            steps = tuple(cuts.barest(step) for step in self._steps)
            yield from self._adopts(steps, "cutting all text")

    def _drop_timing(self) -> Tries[None]:
        for index, step in enumerate(self._steps):
            plainer: list[dict[str, Any]] = [{"pause_s": 0.0}] if step.pause_s else []
            plainer += [{"overlap": False}] if step.overlap else []
            plainer += [{"hang_up_after": None}] if step.hang_up_after is not None else []
            for change in plainer:
                yield from self._adopts(cuts.with_step(self._steps, index, **change), "dropping its timing")

    def _may_change(self, step: Step) -> bool:
        return not (self._judges_answers and step.origin in self._culprits)

    def _changeable(self) -> list[int]:
        return [index for index, step in enumerate(self._steps) if self._may_change(step) and step.fields]

    def _with_body(self, index: int, body: dict[str, Any]) -> Steps:
        return cuts.with_step(self._steps, index, body=body)

    def _drop_messages(self) -> Tries[None]:
        for index in self._changeable():
            for name in cuts.LISTS:
                if isinstance(self._steps[index].fields.get(name), list):
                    yield from self._drop_items(index, name)

    def _drop_items(self, index: int, name: str) -> Tries[None]:
        body = self._steps[index].fields
        if name != "messages":
            yield from self._thin_out(
                body[name],
                lambda kept: self._with_body(index, body | {name: kept}) if kept else None,
                f"dropping {name}",
            )
            return

        def build(kept: list[Any]) -> Steps | None:
            return self._with_body(index, body | {name: kept}) if cuts.is_a_conversation(kept) else None

        # Turns go in pairs, which a run of any other length would split.
        messages, start = body[name], 0
        if (
            len(messages) > 1
            and (last := build(messages[-1:]))
            and (yield from self._adopts(last, "dropping messages"))
        ):
            return
        yield from self._thin_out(messages, build, "dropping messages")
        while start < len(messages := self._steps[index].fields[name]) - 1:
            fewer = build(messages[:start] + messages[start + 2 :])
            start += not (fewer and (yield from self._adopts(fewer, "dropping messages")))

    def _drop_fields(self) -> Tries[None]:
        steps, changeable = self._steps, self._changeable()
        spare = list(dict.fromkeys(name for index in changeable for name in cuts.spare_fields(steps[index])))

        def build(kept: list[str]) -> Steps:
            gone = set(spare) - set(kept)
            return tuple(
                cuts.without(step, gone) if index in changeable else step for index, step in enumerate(steps)
            )

        yield from self._thin_out(spare, build, "dropping fields")

    def _cut_texts(self) -> Tries[None]:
        """A text that stands in several places is cut in all of them, as a cache may need them to be equal."""
        fixed = [step for step in self._steps if not self._may_change(step)]
        # Where a row has the last word, a copy can be cut along with what it must say.
        copies = {step.expect for step in fixed if self._scenario.row}
        asked = {text for step in fixed for text in cuts.texts_in(step)} - copies
        texts = dict.fromkeys(text for step in self._steps for text in cuts.texts_in(step))
        for text in sorted(texts, key=len, reverse=True):
            if text not in asked:
                yield from self._cut_text(text)

    def _cut_text(self, text: str) -> Tries[None]:
        steps, pieces = self._steps, cuts.pieces_of(text.strip())

        def build(kept: Sequence[str]) -> Steps | None:
            shorter = "".join(kept).strip()
            return tuple(cuts.with_text(step, text, shorter) for step in steps) if shorter else None

        purpose = "cutting text"
        pieces = pieces[
            : (yield from self._least(1, len(pieces), lambda count: build(pieces[:count]), purpose))
        ]
        pieces = pieces[
            -(yield from self._least(1, len(pieces), lambda count: build(pieces[-count:]), purpose)) :
        ]
        if 2 < len(pieces) <= _FEW_PIECES:
            yield from self._thin_out(
                pieces[1:-1], lambda kept: build([pieces[0], *kept, pieces[-1]]), purpose
            )
        elif len(pieces) > 2 and (ends := build([pieces[0], pieces[-1]])):
            yield from self._adopts(ends, purpose)

    def _cut_tokens(self) -> Tries[None]:
        for index in self._changeable():
            # A shorter reply leaves less time for what is to happen meanwhile.
            is_timed = self._is_a_race(self._steps[index : index + 2])
            if self._steps[index].is_chat and not is_timed:
                yield from self._cut_tokens_of(index)

    def _cut_tokens_of(self, index: int) -> Tries[None]:
        body = self._steps[index].fields
        name = "max_completion_tokens" if "max_completion_tokens" in body else "max_tokens"

        def build(cap: int) -> Steps:
            return self._with_body(index, body | {name: cap})

        if isinstance(body.get(name), int):
            yield from self._least(_LEAST_TOKENS, body[name], build, "cutting tokens")
        else:
            yield from self._adopts(build(_LEAST_TOKENS), "cutting tokens")

    def _least(self, low: int, high: int, build: Callable[[int], Steps | None], purpose: str) -> Tries[int]:
        """The least count that still fails, by bisection. `high` is known to."""

        def fails(count: int) -> Tries[bool]:
            steps = build(count)
            return bool(steps and (yield from self._adopts(steps, purpose)))

        if high <= low:
            return high
        if (yield from fails(low)):
            return low
        # If the very last one is needed, there is nothing to bisect.
        if not (yield from fails(high - 1)):
            return high
        high -= 1
        # Where each miss costs many times, the last few tokens or words are not worth the requests.
        while high - low > (1 if self._patience == 1 else max(high // 8, 1)):
            middle = (low + high) // 2
            if (yield from fails(middle)):
                high = middle
            else:
                low = middle
        return high
