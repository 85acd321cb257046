"""What went wrong with a request, in one plain sentence. Every output takes its headline from here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from releasecheck.checks.replies import server_error
from releasecheck.evidence.exchange import Exchange
from releasecheck.kernel.timeline import Event, Timeline
from releasecheck.text.first_line import LONGEST, abridged
from releasecheck.text.wording import counted, quote
from releasecheck.wire.loose_json import list_at, text_at

_TURNS = {2: "the second turn", 3: "the third turn"}
_LONGEST_STEP = 50
_SHORTEST_QUOTE = 20
_HOLDS = "the reply holds "


@dataclass(frozen=True)
class Symptom:
    """What the client saw."""

    clause: str
    """It reads on with "on the second turn"."""
    sample: str = ""
    """What is said after the place, if there is room."""
    is_quoted: bool = False
    own_words: str = ""
    """Of a check that words its finding as a sentence, which is then said in place of the two."""


@dataclass(frozen=True)
class Cause:
    """The kernel's word goes first and the backend's next, as each tends to explain what follows it."""

    faults: Sequence[Event] = ()
    backend: str | None = None
    symptom: Symptom | None = None
    reply_was_fine: bool = False

    def sentence(self, step: str, then: str = "") -> str:
        """`step` reads on from "on", and `then` is a short sentence to end with."""
        ending = f" {then}" if then else ""
        if self.faults:
            said = self._of_the_kernel(step) + self._consequence(self.backend)
        elif self.backend:
            said = f"{self.backend} on {step}{self._consequence(None)}"
        else:
            said = self._of_the_reply(step, LONGEST - len(ending) - 1)
        said = said[:1].upper() + said[1:]
        if not said.endswith("."):
            said += "."
        if len(said + ending) <= LONGEST:
            return said + ending
        return abridged(said, LONGEST)

    def _of_the_kernel(self, step: str) -> str:
        first = Timeline.most_telling(self.faults)
        when = "just before" if first.place.when == "after" else "on"
        if first.is_tdr:
            tdrs = sum(event.is_tdr for event in self.faults)
            return f"the NPU timed out {when} {step} ({counted(tdrs, 'TDR')})"
        return f"the kernel logged a fault {when} {step} ({first.fault.summary})"

    def _consequence(self, backend: str | None) -> str:
        if self.symptom:
            return f", and {self.symptom.clause}"
        if backend:
            return f", and {backend}"
        return ", though the reply was fine" if self.reply_was_fine else ""

    def _of_the_reply(self, step: str, room: int) -> str:
        assert self.symptom
        if self.symptom.own_words:
            placed = f"on {step}, {self.symptom.own_words}"
            return placed if len(placed) <= room else self.symptom.own_words
        said = f"{self.symptom.clause} on {step}"
        room -= len(said) + len(": ")
        if not self.symptom.sample or room < _SHORTEST_QUOTE:
            return said
        if not self.symptom.is_quoted:
            return f"{said}: {abridged(self.symptom.sample, room)}"
        # Escapes make a quote longer than its text.
        quotes = (quote(self.symptom.sample, length) for length in range(room, -1, -1))
        return f"{said}: {next(each for each in quotes if len(each) <= room)}"


def symptom_of(exchange: Exchange, reason: str) -> Symptom:
    """`reason` is what the shared checks hold against the reply."""
    if error := server_error(exchange):
        if exchange.status in (401, 403):
            return Symptom(
                "the API key was refused" if exchange.request.with_key else "an API key was missing"
            )
        if 300 <= (exchange.status or 0) < 400:
            return Symptom("the server gave a redirect", exchange.location, is_quoted=True)
        status = f"HTTP {exchange.status}" if (exchange.status or 0) >= 400 else "an error"
        return Symptom(f"the server gave {status}", error.message, is_quoted=True)
    if clause := _broken_ending(exchange):
        return Symptom(clause)
    if exchange.request.kind != "chat":
        return in_its_own_words(reason)
    if reason.startswith(_HOLDS):
        kind = "malformed" if exchange.reply.flaws else "garbled"
        return Symptom(f"the reply was {kind}", f"it holds {reason.removeprefix(_HOLDS)}")
    if exchange.reply.silent and not exchange.request.may_be_empty:
        return Symptom("the reply was empty")
    if exchange.reply.finish_reason is None:
        return Symptom("the reply was cut short")
    return Symptom("the reply ended wrongly", reason.replace("the reply ", "it ", 1))


def in_its_own_words(reason: str) -> Symptom:
    return Symptom("the reply was wrong", own_words=reason)


def _broken_ending(exchange: Exchange) -> str | None:
    match exchange.ending:
        case "unreachable":
            return "the server could not be reached"
        case "cut":
            return "the connection was cut"
        case "overflow":
            return "the reply never ended"
        case "timeout":
            has_begun = exchange.reply.pieces if exchange.request.streamed else exchange.body
            what = "the reply did not end" if has_begun else "no reply came"
            return f"{what} within {exchange.request.timeout_s:g} s"
    return None


def step_words(exchange: Exchange, others: Iterable[Exchange]) -> str:
    """What to call a request after "on"."""
    turn = turn_of(exchange, others)
    if turn > 1:
        return _TURNS.get(turn, f"turn {turn}") + " of a chat"
    kind = "step" if exchange.request.kind == "wait" else "request"
    return f'the {kind} "{abridged(exchange.step, _LONGEST_STEP)}"'


def turn_of(exchange: Exchange, others: Iterable[Exchange]) -> int:
    """Its turn in a chat that one of the others began. A history that a row made up is one turn."""
    messages = list_at(exchange.request.fields, "messages")
    if len(messages) < 2:
        return 1
    for other in others:
        start = list_at(other.request.fields, "messages")
        if 0 < len(start) < len(messages) and messages[: len(start)] == start:
            return sum(text_at(message, "role") == "user" for message in messages)
    return 1
