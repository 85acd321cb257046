"""Greedy replies against those of the --baseline run. Wrong arithmetic leaves the text fluent, and logs nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random
from statistics import median
from typing import TYPE_CHECKING, Any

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
    made,
    passed,
    quote,
    response_problem,
    server_error,
    skipped,
    unknown,
)

from .drift_measures import (
    FALSE_ALARMS,
    Drift,
    Pair,
    excerpt,
    movements,
    repeats_in,
    words_in,
    words_in_common,
)
from .drift_prompts import PROMPTS
from .thoughts import thinks

if TYPE_CHECKING:
    from releasecheck.evidence.kept_replies import KeptReplies

TOKENS, TOKENS_PAST_AN_OPENING, TOKENS_OF_A_THOUGHT = 10, 20, 32
# Those asked twice come again after 48, 43, 38 ... requests, so no rotation of slots or cores hides its noise.
REPEAT_EVERY = 6
FIRST_FEW, SHARED_WORDS = 3, 4
# First differences for each word, as badly damaged weights give them.
RATE_OF_DAMAGE = 0.35
WITH_LOGPROBS = "with logprobs"
MOST_SHOWN = 3


async def probe(board: Board) -> None:
    fields: dict[str, Any] = {}
    asked: list[Exchange] = []

    async def ask(label: str, prompt: str, cap: int, *, may_refuse: bool = False) -> Exchange:
        # Whole replies: where the cap cuts a character, FastFlowLM refuses one of those, but hangs in a stream.
        may_refuse = may_refuse or bool(board.lacks("cut-character"))
        return await board.chat(
            label,
            prompt,
            max_tokens=cap,
            room=False,
            stream=False,
            uncached=True,
            may_refuse=may_refuse,
            **fields,
        )

    if not board.lacks("logprobs"):
        fields = {"logprobs": True, "top_logprobs": 1}
        first = await ask(f"prompt 1, {WITH_LOGPROBS}", PROMPTS[0], TOKENS, may_refuse=True)
        if board.problem(first):
            return
        if server_error(first):
            fields = {}
        else:
            asked.append(first)

    count, cap = len(PROMPTS), TOKENS
    while len(asked) < count:
        exchange = await ask(f"prompt {len(asked) + 1}", PROMPTS[len(asked)], cap)
        if board.problem(exchange) or is_refused(exchange):
            return
        asked.append(exchange)
        if len(asked) == FIRST_FEW:
            count, cap = count_and_cap(asked)
    for index in range(FIRST_FEW, count, REPEAT_EVERY):
        exchange = await ask(f"prompt {index + 1} again", PROMPTS[index], cap)
        if board.problem(exchange) or is_refused(exchange):
            return


def count_and_cap(first_few: Sequence[Exchange]) -> tuple[int, int]:
    """A reply tells something only once it is past the words with which all of them begin."""
    if any(map(thinks, first_few)):
        return len(PROMPTS), TOKENS_OF_A_THOUGHT
    openings = {tuple(words_in(exchange.reply.content)[:SHARED_WORDS]) for exchange in first_few}
    if len(openings) == 1 and all(exchange.at_cap for exchange in first_few):
        return len(PROMPTS) * TOKENS // TOKENS_PAST_AN_OPENING, TOKENS_PAST_AN_OPENING
    return len(PROMPTS), TOKENS


def is_refused(exchange: Exchange) -> bool:
    """An error that neither a cut character nor the wish for logprobs explains."""
    error = server_error(exchange)
    if error is None or "utf-8" in error.message.lower():
        return False
    is_about_logprobs = error_status(exchange) in (400, 422, 501) or "logprob" in error.message.lower()
    return not (exchange.label.endswith(WITH_LOGPROBS) and is_about_logprobs)


def verdict(evidence: Evidence) -> Verdict:
    errors = [exchange for exchange in evidence.exchanges if server_error(exchange)]
    if refused := next(filter(is_refused, errors), None):
        problem = f"{refused.step}: {response_problem(refused)}"
        if error_status(refused) == 409:
            return unknown(f"another client holds the server's model slots: {problem}")
        return failed(problem, refused)
    new = evidence.kept_replies
    if len(errors) > len(new.replies):
        last = response_problem(errors[-1])
        return failed(
            f"{len(errors)} of {len(evidence.exchanges)} plain prompts got an error: {last}", *errors
        )
    repeats = repeats_in(new.replies)
    if not repeats:
        return unknown("no prompt was answered twice, so the board's own noise is not known")
    alike = sum(words_in_common(pair) is None for pair in repeats)
    own_noise = f"{alike} of {len(repeats)} asked twice came back the same"
    recorded = f"recorded {len(new.replies) - len(repeats)} replies for a later --baseline; {own_noise}"

    baseline = evidence.options.baseline
    if baseline is None:
        return passed(f"{recorded}; nothing was compared")
    old = replies_to_compare_with(new, evidence)
    drift = Drift(old.replies if old else (), new.replies)
    if old is None or not drift.pairs:
        return passed(recorded, warnings=[f"drift was not checked: {why_there_are_none(new, evidence)}"])
    if change := change_of_model(old, new):
        differing = f"{drift.words.between.hits:g} of {len(drift.pairs)} replies differ"
        return passed(recorded, warnings=[f"drift was not checked: {change}, and {differing}"])
    if drift.has_drifted:
        return drifted(drift, old, evidence)
    return not_drifted(drift)


def replies_to_compare_with(new: "KeptReplies", evidence: Evidence) -> "KeptReplies | None":
    """llama-server names a model by its file, so the same weights may come back under another name."""
    assert evidence.options.baseline
    kept = evidence.options.baseline.replies
    tested = {model.id for model in evidence.models}
    same_name = (old for old in kept if old.model == new.model)
    renamed = (
        old
        for old in kept
        if old.model not in tested
        and new.fingerprint
        and (old.fingerprint, old.npu) == (new.fingerprint, new.npu)
    )
    return next(same_name, None) or next(renamed, None)


def why_there_are_none(new: "KeptReplies", evidence: Evidence) -> str:
    baseline = evidence.options.baseline
    assert baseline
    if all(standing.row != ROW.name for standing in baseline.standings) and not baseline.replies:
        return "the baseline has no replies: it is from release 1.0, or left this row out"
    tested = {model.id for model in evidence.models} | {new.model}
    if gone := [old.model for old in baseline.replies if old.model not in tested and old.npu == new.npu]:
        return f"the model changed: the baseline has replies of {gone[0]}, and none of {new.model}"
    return f"the baseline has no replies of {new.model}: this row did not run on it there, or failed"


def change_of_model(old: "KeptReplies", new: "KeptReplies") -> str | None:
    """What explains other replies without any fault."""
    if other_file := new.other_file_than(old):
        return f"the model file changed ({other_file})"
    before, now = ({reply.is_thought for reply in each.replies} for each in (old, new))
    if (before, now) == ({True}, {False}):
        return "the model's thinking is switched off, which it was not in the baseline"
    if (before, now) == ({False}, {True}):
        return "the model thinks, which it did not in the baseline"
    return None


def drifted(drift: Drift, old: "KeptReplies", evidence: Evidence) -> Verdict:
    new = evidence.kept_replies
    differing = differing_pairs(drift)[:MOST_SHOWN]
    said = [
        f"the model no longer computes what it did in the baseline: {figures(drift)}",
        f"that is more than noise and other kernels explain (p < {FALSE_ALARMS})",
        *map(first_differing_words, differing),
    ]
    if old.model != new.model:
        said.append(f"the file was named {old.model}, and has the same size: it is damaged, or other weights")
    elif old.fingerprint and new.fingerprint and old.fingerprint != new.fingerprint:
        said.append("the file is another one of the same size: it is damaged, or other weights")
    else:
        said.append("the server tells of no other model file: compare its checksum and its chat template")
    prompts = [pair.new.prompt for pair in differing or drift.pairs[:1]]
    blamed = (each for each in evidence.exchanges if each.request.fields["messages"][0]["content"] in prompts)
    cause, _, how_much = said[0].partition(": ")
    return failed("; ".join(said), *blamed).headed(cause, [how_much, *said[1:]])


def not_drifted(drift: Drift) -> Verdict:
    seen = "; ".join([figures(drift), *map(first_differing_words, differing_pairs(drift)[:1])])
    if drift.is_excused_by_noise:
        return skipped(f"too noisy to decide, as a prompt asked twice does not get the same reply: {seen}")
    least = drift.least_rate_shown
    if least is None or least > RATE_OF_DAMAGE:
        return passed(seen, warnings=["the replies are too short or too alike to show every drift"])
    return passed(f"no drift of {least:.2f} a word or more: {seen}")


def figures(drift: Drift) -> str:
    words = drift.words
    said = f"{words.between.hits:g} of {len(drift.pairs)} replies differ from the baseline's"
    said += f", {words.between.value:.3f} a word (own noise {words.noise.value:.3f})"
    if nats := movements(drift.pairs):
        moved = drift.logprobs.between
        said += f"; the logprobs of {moved.hits:g} of {moved.trials:g} moved (median {median(nats):.3f} nats)"
    return said


def differing_pairs(drift: Drift) -> list[Pair]:
    """The earliest difference first."""
    places = {pair: place for pair in drift.pairs if (place := words_in_common(pair)) is not None}
    return sorted(places, key=places.__getitem__)


def first_differing_words(pair: Pair) -> str:
    place = words_in_common(pair) or 0
    old, new = (quote(excerpt(reply.text, place), 70) for reply in pair)
    return f"to {quote(pair.new.prompt, 70)} it said {old}, and now {new}"


def cases() -> Iterator[Case]:
    def run(rate: float = 0, *, noise: float = 0, model: Model = made.NPU_MODEL, **options: Any) -> Evidence:
        random = Random(rate)

        def reply(index: int, chance: float) -> Exchange:
            words = (f"{'other' if random.random() < chance else 'word'}{index}" for _ in range(TOKENS))
            text = " ".join(f"{word}{place}" for place, word in enumerate(words))
            messages = [{"role": "user", "content": PROMPTS[index]}]
            return made.chat(f"prompt {index + 1}", text, stream=False, messages=messages)

        first = [reply(index, rate) for index in range(0, len(PROMPTS), 2)]
        again = [reply(index, noise) for index in range(0, len(PROMPTS), REPEAT_EVERY)]
        return made.evidence(*first, *(again if noise else first[::3]), model=model, **options)

    sized = replace(made.NPU_MODEL, size_gb=0.7)
    healthy = run(model=sized)
    old = made.baseline(healthy)
    yield Case("no baseline", healthy, Status.PASS, "nothing was compared")
    yield Case("other kernels", run(0.03, baseline=old), Status.PASS, "no drift")
    damaged = run(0.35, model=sized, baseline=old)
    yield Case("damaged weights", damaged, Status.FAIL, "no longer computes")
    other_size = replace(damaged, model=replace(sized, size_gb=1.3))
    yield Case("another quantisation", other_size, Status.PASS, "the model file changed")
    yield Case("a noisy board", run(0.35, noise=0.35, baseline=old), Status.SKIP, "too noisy")
    error = made.chat("prompt 1", error="failed to read the weights", stream=False, may_refuse=True)
    yield Case("an error", made.evidence(error), Status.FAIL, "failed to read")


ROW = Row(
    name="chat-drift",
    catches="fluent replies that are no longer those of the --baseline run: wrong arithmetic, damaged weights",
    probe=probe,
    verdict=verdict,
    cases=cases,
    order=75,
)
