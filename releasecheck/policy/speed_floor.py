"""A model decodes, and gives its first token, as fast as the config demands."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from releasecheck.backends.catalogue import model_matches
from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.machine import Model
from releasecheck.evidence.policy import Policy, SpeedFloor
from releasecheck.evidence.result import Status
from releasecheck.evidence.verdict import Verdict, all_failed, passed, skipped, unknown
from releasecheck.rowkit import made
from releasecheck.rowkit.board import Board
from releasecheck.rowkit.evidence import Evidence
from releasecheck.rowkit.row import Case, Row

BORROWED = "timings of other rows"
"""The note that stands in for the probe when floors are applied to a saved run."""
_REPLIES, _TOKENS = 3, 96
# The number comes first, so that no reply finds its prompt in the server's cache.
_PROMPT = "{}. Write a very long story about a lighthouse keeper, in plain ASCII text. Do not stop early."


def floors_for(model: Model, policy: Policy) -> list[SpeedFloor]:
    return [f for f in policy.speed_floors if f.model is None or model_matches(model.id, f.model)]


def idle_floors(policy: Policy, models: Sequence[Model]) -> Iterator[str]:
    """Warnings for the footer: a misspelt model would switch its floor off."""
    timed = [model for model in models if not model.stand_in]
    for floor in policy.speed_floors:
        if floor.model and not any(model_matches(model.id, floor.model) for model in timed):
            yield f"warning: unused speed floor: no model that was tested in full matches {floor.model!r}"


def timings(exchanges: Iterable[Exchange]) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {"first_token_s": [], "tokens_per_s": []}
    for exchange in exchanges:
        for name, values in found.items():
            if (value := getattr(exchange, name)) is not None:
                values.append(value)
    return found


async def probe(board: Board) -> None:
    if not floors_for(board.model, board.options.policy):
        return
    # The first reply after a load or a wake is slow on a healthy board.
    for label, tokens in (("warm-up", 8), *((f"timed {n + 1}", _TOKENS) for n in range(_REPLIES))):
        prompt = _PROMPT.format(board.random.randrange(100, 1000))
        if not (await board.chat(label, prompt, max_tokens=tokens, room=False, may_be_empty=True)).ok:
            return


def verdict(evidence: Evidence) -> Verdict:
    assert evidence.model
    floors = floors_for(evidence.model, evidence.options.policy)
    if not floors:
        return skipped(f"the config sets no speed floor for {evidence.model.id}")
    measured = evidence.notes.get(BORROWED) or timings(evidence.steps("timed "))
    rates, waits_s = measured["tokens_per_s"], measured["first_token_s"]
    least = max((f.min_tokens_per_s for f in floors if f.min_tokens_per_s), default=None)
    most_s = min((f.max_first_token_s for f in floors if f.max_first_token_s), default=None)
    said: dict[str, bool] = {}
    if least and rates:
        fast = median(rates) >= least
        said[f"{median(rates):.1f} tokens/s, {'at least' if fast else 'below'} the floor of {least:g}"] = fast
    if most_s and waits_s:
        soon = median(waits_s) <= most_s
        words = f"first token after {median(waits_s):.3f} s, {'within' if soon else 'over'} the limit"
        said[f"{words} of {most_s:g} s"] = soon
    if wrong := [words for words, good in said.items() if not good]:
        return all_failed(wrong, "too slow: ")
    if (least and not rates) or (most_s and not waits_s):
        return unknown("no reply came in enough chunks to be timed")
    return passed("; ".join(said))


def cases() -> Iterator[Case]:
    def timed(*seconds: float, text: str = "the keeper lit a lamp at dusk", **limits: float) -> Evidence:
        replies = (made.chat(f"timed {n}", text, seconds_per_chunk=s) for n, s in enumerate(seconds))
        floor = SpeedFloor(
            model="*-FLM", min_tokens_per_s=limits.get("least"), max_first_token_s=limits.get("most_s")
        )
        warm_up = made.chat("warm-up", text, seconds_per_chunk=9)
        return made.evidence(warm_up, *replies, policy=Policy(speed_floors=(floor,)))

    yield Case("fast enough", timed(0.05, 0.05, 0.05, least=10, most_s=1), Status.PASS, "20.0 tokens/s")
    yield Case("one hiccup", timed(0.05, 5, 0.05, least=10, most_s=1), Status.PASS)
    yield Case("slow decoding", timed(0.2, 0.05, 0.2, least=10), Status.FAIL, "5.0 tokens/s")
    yield Case("a late first token", timed(2, 2, 2, most_s=1), Status.FAIL, "first token after 2.0")
    yield Case("too short to time", timed(0.05, text="No.", least=10), Status.UNKNOWN)
    other = Policy(speed_floors=(SpeedFloor(model="big-FLM", min_tokens_per_s=10),))
    yield Case("another model's floor", made.evidence(policy=other), Status.SKIP)


ROW = Row(
    name="chat-speed",
    catches="a model that decodes, or begins its reply, more slowly than the config's [[speed]] allows",
    profile="quick",
    # A floor that was set for the smallest model would fail the larger ones.
    on_larger_models="never",
    order=22,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
