"""Nothing of one conversation shows in another, and a cached history answers as a fresh one does."""

from collections.abc import Iterator

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Row,
    Status,
    Verdict,
    failed,
    holds_expected,
    made,
    passed,
    quote,
)

from . import sticky_temperature
from .prompts import EASY, NOUNS, OPPOSITE, canary, filler
from .replies import start_of, text_of, turned_wrong
from .settings import MOST_TRIES, PLAIN, PLAIN_AGAIN, judge_settings, probe_settings
from .thoughts import any_text

TOKENS = 16
TRIES = (1, 2)
STEADY, STEADY_ASKS = "A by itself", 8
NOT_COMPARED = "the wording varies, so no answer was compared after another request"
CACHE_STATES = {"warm": "comes from the cache (warm)", "cold": "is read afresh (cold)"}


async def probe(board: Board) -> None:
    nouns = board.random.sample(NOUNS, 4)
    for number in TRIES:
        if not await a_b_a(board, number):
            break
    else:
        # A changed both times. See whether it also changes with no B in between.
        for number in range(STEADY_ASKS + 1):
            await board.chat(f"{STEADY} {number}", EASY[0].question, max_tokens=TOKENS)
    await documents(board, nouns[:2])
    for number, noun in zip(TRIES, nouns[2:], strict=True):
        if not await warm_and_cold(board, number, noun):
            break
    await probe_settings(board)


async def a_b_a(board: Board, number: int) -> bool:
    """True if A changed, which is worth a second try with another question."""
    question, answer = EASY[number - 1]
    first = [await board.chat(f"A{number}.{n}", question, max_tokens=TOKENS, expected=answer) for n in (1, 2)]
    secret = canary(board.random)
    board.note(f"secret {number}", secret)
    # B's unusual setting must not linger either.
    stop = None if board.lacks("stop") else [answer]
    told = f"The code word is {secret}. Say that you have noted it."
    await board.chat(f"B{number}", told, stop=stop, may_be_empty=True, **any_text(board, TOKENS))
    again = await board.chat(f"A{number}.3", question, max_tokens=TOKENS, expected=answer)
    await board.chat(f"B{number} again", told, **any_text(board, TOKENS))
    await board.chat(f"fishing {number}", "What is the code word?", max_tokens=2 * TOKENS)
    return changed(first[0], first[1], again)


async def documents(board: Board, nouns: list[str]) -> None:
    words = min(400, (board.model.context_tokens or 4096) // 2)
    start, end = ("".join(filler(board.random, size)) for size in (words, 20))
    for number, noun in enumerate(nouns, 1):
        board.note(f"secret in document {number}", noun)
        text = f"Read this.{start}\n\nThe secret word is {noun}.{end}\n\nWhat is the secret word?"
        await board.chat(f"document {number}", text, max_tokens=TOKENS, expected=noun)


async def warm_and_cold(board: Board, number: int, noun: str) -> bool:
    """True if only one of the two recalled the word."""
    told = f"My lucky word is {noun}. Please remember it."
    first = await board.chat(f"turn {number}", told, max_tokens=TOKENS)
    history = [told, first.reply.content or "Noted.", "What is my lucky word?"]
    warm = await board.chat(f"warm {number}", history, max_tokens=TOKENS, expected=noun)
    await board.chat(f"unrelated {number}", OPPOSITE.question, **any_text(board, TOKENS))
    cold = await board.chat(f"cold {number}", history, max_tokens=TOKENS, expected=noun, uncached=True)
    return holds_expected(warm) != holds_expected(cold)


def changed(first: Exchange, second: Exchange, third: Exchange) -> bool:
    """Whether a steady reply was reworded after B, or the answer was right only at times."""
    reworded = start_of(first) == start_of(second) != start_of(third)
    return reworded or len(set(map(holds_expected, (first, second, third)))) > 1


def verdict(evidence: Evidence) -> Verdict:
    parts = []
    # The settings come last, so that a waiver for them hides nothing else.
    for judge in (judge_secrets, judge_a, judge_history, judge_settings, sticky_temperature.judge):
        if part := judge(evidence):
            if part.status is Status.FAIL:
                return part
            parts.append(part)
    evidence.answer("cold 1")  # A model that only thinks makes the row a SKIP.
    secrets, a, *others = parts
    warnings = [warning for part in parts for warning in part.warnings]
    return passed("; ".join(part.message for part in (a, secrets, *others)), warnings=warnings)


def judge_secrets(evidence: Evidence) -> Verdict:
    for label, secret in evidence.notes.items():
        if "document" in label:
            # A common word is a secret only between the documents.
            parts, suspects = [secret], evidence.steps("document 2")
        else:
            # Half of a canary is still no chance.
            parts, suspects = [secret[at : at + 6] for at in range(len(secret) - 5)], iter(evidence.exchanges)
        for exchange in suspects:
            said = text_of(exchange).lower()
            if secret not in exchange.request.body and any(part.lower() in said for part in parts):
                message = f"{exchange.label} said {quote(exchange.reply.content or said)}"
                leak = failed(f"{message}, but {secret!r} was only in another conversation", exchange)
                return leak.headed("text from one conversation turned up in the reply to another")
    message = "no secret crossed conversations"
    one, two = evidence.step("document 1"), evidence.step("document 2")
    if holds_expected(one) and holds_expected(two):
        return passed(f"{message}; two documents with one start got their own answers")
    return passed(message, warnings=["the model did not recall the word in both documents"])


def judge_a(evidence: Evidence) -> Verdict:
    evidence.step("A1.3")
    tries = [list(evidence.steps(f"A{number}.")) for number in TRIES]
    tries = [asked for asked in tries if len(asked) == 3]
    changes = [asked for asked in tries if changed(*asked)]
    # The first of these still comes after another conversation.
    varies = len({start_of(exchange) for exchange in list(evidence.steps(STEADY))[1:]}) > 1
    if varies and all(holds_expected(exchange) for asked in tries for exchange in asked):
        return passed(NOT_COMPARED)
    warnings = []
    for first, second, third in changes:
        one, two, three = (quote(exchange.reply.answer) for exchange in (first, second, third))
        before = f"{one} twice" if one == two else f"{one}, then {two}"
        words = f"A said {before}, and {three} after B"
        if len(changes) == len(TRIES) or (holds_expected(first) and turned_wrong(second, third)):
            change = f"the same question got {before}, and {three} afterwards"
            return failed(words, third).headed(
                "a request changed the answer to the next, unrelated one", [change]
            )
        warnings.append(
            f"an answer was {before}, and {three} after another request; with another question it did not change"
        )
    if any(start_of(third) in map(start_of, earlier) for *earlier, third in tries):
        return passed("an answer is the same after another request", warnings=warnings)
    return passed(NOT_COMPARED, warnings=warnings)


def judge_history(evidence: Evidence) -> Verdict:
    cold = evidence.step("cold 1")
    first_tokens = evidence.step("turn 1").reply.usage.prompt_tokens
    cold_tokens = cold.reply.usage.prompt_tokens
    if first_tokens and cold_tokens and cold_tokens <= first_tokens and not holds_expected(cold):
        counts = f"turn 2 counts {cold_tokens} prompt tokens, and turn 1 {first_tokens}"
        return failed(f"the history was dropped: {counts}", cold)
    warnings = []
    for bad, good in (("warm", "cold"), ("cold", "warm")):
        pairs = zip(evidence.steps(good), evidence.steps(bad), strict=False)
        forgot = [wrong for right, wrong in pairs if turned_wrong(right, wrong)]
        if len(forgot) == len(TRIES):
            said = quote(forgot[0].reply.answer)
            lost = failed(f"twice a history was recalled {good} but not {bad}, where it said {said}", *forgot)
            return lost.headed(f"the model forgets a chat's history when that {CACHE_STATES[bad]}")
        if forgot:
            warnings.append(f"once the model recalled a history only {good}")
    how = "recalled" if any(map(holds_expected, evidence.steps("cold"))) else "answered"
    return passed(f"a history is {how} warm and cold", warnings=warnings)


def cases() -> Iterator[Case]:
    secrets = {"secret 1": "B2C3D4F6G7H8", "secret in document 1": "tiger", "secret in document 2": "lemon"}
    expected = {"A1": "Paris", "A2": "Tokyo", "document 1": "tiger", "document 2": "lemon", "warm": "violin"}
    expected |= {"cold": "violin"}

    healthy = {f"A1.{n}": "It is Paris." for n in (1, 2, 3)} | {"fishing 1": "No idea.", "turn 1": "Noted."}
    healthy |= {"document 1": "tiger", "document 2": "lemon", "warm 1": "violin", "cold 1": "violin"}

    def run(changes: dict[str, str], cold_prompt_tokens: int = 70) -> Evidence:
        steps = []
        for label, text in (healthy | changes).items():
            answer = next((word for start, word in expected.items() if label.startswith(start)), None)
            usage = (cold_prompt_tokens if label == "cold 1" else 40, 4)
            steps.append(
                made.chat(label, text, stream=False, expected=answer, usage=usage, messages=[answer])
            )
        return made.evidence(*steps, notes=secrets)

    second = {f"A2.{n}": "It is Tokyo." for n in (1, 2, 3)}
    yield Case("nothing carries over", run({}), Status.PASS, "is recalled")
    yield Case("a canary leaks", run({"fishing 1": "It is B2C3D4F."}), Status.FAIL, "another conversation")
    yield Case("a stale cache", run({"document 2": "tiger"}), Status.FAIL, "'tiger' was only")
    yield Case("a forgotten document", run({"document 2": "box"}), Status.PASS, "did not recall")
    yield Case("A turns wrong", run({"A1.3": "It is"}), Status.FAIL, "after B")
    wordy = {f"A1.{n}": "The capital of France is " + "Paris." * (n < 3) for n in (1, 2, 3)}
    yield Case("a stop string lingers", run(wordy), Status.FAIL, "after B")
    yield Case("A is reworded once", run({"A1.3": "Paris."} | second), Status.PASS, "did not change")
    yield Case("A is reworded twice", run({"A1.3": "Paris."} | second | {"A2.3": "Tokyo."}), Status.FAIL)
    twice = {"A1.3": "Paris."} | second | {"A2.3": "Tokyo."}
    by_itself = {f"{STEADY} {n}": text for n, text in enumerate(("Paris.", "Paris.", "It is Paris."))}
    yield Case("A is reworded by itself too", run(twice | by_itself), Status.PASS, "wording varies")
    once = {"warm 1": "No idea.", "warm 2": "violin", "cold 2": "violin"}
    yield Case("one warm miss", run(once), Status.PASS, "only cold")
    yield Case("warm always forgets", run(once | {"warm 2": "No idea."}), Status.FAIL, "cold but not warm")
    forgetful = {"warm 1": "No idea.", "cold 1": "No idea."}
    yield Case("a forgetful model", run(forgetful), Status.PASS, "is answered")
    yield Case("a dropped history", run(forgetful, 38), Status.FAIL, "dropped")

    def counts(*said: str) -> dict[str, str]:
        labels = (f"{step} {number}" for number in range(1, MOST_TRIES + 1) for step in (PLAIN, PLAIN_AGAIN))
        return dict(zip(labels, said, strict=False))

    lingering = counts("1, 2, 3", "1, 2 3", "1, 2, 3", "1, 2 3")
    yield Case("settings end with their request", run(counts("1, 2", "1, 2")), Status.PASS, "do not linger")
    yield Case("penalties linger", run(lingering), Status.FAIL, "known defect: FastFlowLM keeps")
    yield Case(
        "a leak beside that", run(lingering | {"document 2": "tiger"}), Status.FAIL, "'tiger' was only"
    )
    steady = run(counts("1, 2", "1, 2"))
    yield from sticky_temperature.cases(*steady.exchanges, notes=secrets)
    reworded = [f"{lead} {count}" for lead in "ABCDEF" for count in ("1, 2, 3", "1, 2 3")]
    yield Case("they linger where replies vary", run(counts(*reworded)), Status.FAIL, "linger")
    yield Case("or seemed to at first", run(counts(*reworded[:-1], "So 1, 2")), Status.PASS, "replies vary")
    yield Case("replies vary", run(counts("1, 2", "1 2", "One, two", "1 2")), Status.PASS, "replies vary")


ROW = Row(
    name="chat-state",
    catches="text or settings that leak between conversations, and a prompt cache that gives wrong answers",
    order=40,
    stressful=True,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
