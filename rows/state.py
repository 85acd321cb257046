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

from .prompts import EASY, NOUNS, canary, filler

TOKENS = 16
# Healthy servers round differently with and without their cache, so only a reply's start must repeat.
SAME_CHARACTERS = 24
TRIES = (1, 2)


async def probe(board: Board) -> None:
    nouns = board.random.sample(NOUNS, 4)
    for number in TRIES:
        if not await a_b_a(board, number):
            break
    await documents(board, nouns[:2])
    for number, noun in zip(TRIES, nouns[2:], strict=True):
        if not await warm_and_cold(board, number, noun):
            break


async def a_b_a(board: Board, number: int) -> bool:
    """True if A changed, which is worth a second try with another question."""
    question, answer = EASY[number - 1]
    first = [await board.chat(f"A{number}.{n}", question, max_tokens=TOKENS, expected=answer) for n in (1, 2)]
    secret = canary(board.random)
    board.note(f"secret {number}", secret)
    # B's unusual setting must not linger either.
    stop = None if board.lacks("stop") else [answer]
    told = f"The code word is {secret}. Say that you have noted it."
    await board.chat(f"B{number}", told, max_tokens=TOKENS, stop=stop, may_be_empty=True)
    again = await board.chat(f"A{number}.3", question, max_tokens=TOKENS, expected=answer)
    await board.chat(f"B{number} again", told, max_tokens=TOKENS)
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
    await board.chat(f"unrelated {number}", EASY[2][0], max_tokens=TOKENS)
    uncached = False if board.model.backend == "llama.cpp" else None
    cold = await board.chat(
        f"cold {number}", history, max_tokens=TOKENS, expected=noun, cache_prompt=uncached
    )
    return holds_expected(warm) != holds_expected(cold)


def start_of(exchange: Exchange) -> str:
    return (exchange.reply.reasoning + exchange.reply.content).strip()[:SAME_CHARACTERS]


def changed(first: Exchange, second: Exchange, third: Exchange) -> bool:
    return start_of(first) == start_of(second) != start_of(third) or turned_wrong(first, second, third)


def turned_wrong(first: Exchange, second: Exchange, third: Exchange) -> bool:
    return holds_expected(first) and holds_expected(second) and not holds_expected(third)


def verdict(evidence: Evidence) -> Verdict:
    warnings: list[str] = []
    if failure := leak(evidence) or a_changed(evidence, warnings) or history_lost(evidence, warnings):
        return failure
    one, two = evidence.step("document 1"), evidence.step("document 2")
    evidence.answer("cold 1")
    told_apart = holds_expected(one) and holds_expected(two)
    warnings += [] if told_apart else ["the model did not recall the word in both documents"]
    recalled = any(holds_expected(exchange) for exchange in evidence.steps("cold"))
    return passed(
        "A is the same after B; no secret crossed conversations"
        + ("; two documents with one start got their own answers" if told_apart else "")
        + f"; a history {'is recalled' if recalled else 'is answered'} warm and cold",
        warnings=warnings,
    )


def leak(evidence: Evidence) -> Verdict | None:
    for label, secret in evidence.notes.items():
        # A canary's half is still no chance, but a common word is a secret only between the documents.
        is_word = "document" in label
        parts = [secret] if is_word else [secret[start : start + 6] for start in range(len(secret) - 5)]
        for exchange in evidence.steps("document 2" if is_word else ""):
            said = (exchange.reply.reasoning + exchange.reply.content).lower()
            if secret not in exchange.request.body and any(part.lower() in said for part in parts):
                message = f"{exchange.label} said {quote(exchange.reply.content or said)}"
                return failed(f"{message}, but {secret!r} was only in another conversation", exchange)
    return None


def a_changed(evidence: Evidence, warnings: list[str]) -> Verdict | None:
    evidence.step("A1.3")
    tries = [steps for number in TRIES if len(steps := list(evidence.steps(f"A{number}."))) == 3]
    for first, second, third in tries:
        if not changed(first, second, third):
            continue
        words = f"A said {quote(first.reply.answer)} twice, and {quote(third.reply.answer)} after B"
        twice = len(tries) == 2 and all(changed(*steps) for steps in tries)
        if twice or turned_wrong(first, second, third):
            return failed(words, third)
        warnings.append(f"{words}; with another question it did not change")
    return None


def history_lost(evidence: Evidence, warnings: list[str]) -> Verdict | None:
    first, cold = evidence.step("turn 1").reply.usage.prompt_tokens, evidence.step("cold 1")
    if (
        first
        and (counted := cold.reply.usage.prompt_tokens)
        and counted <= first
        and not holds_expected(cold)
    ):
        return failed(
            f"the history was dropped: turn 2 counts {counted} prompt tokens, and turn 1 {first}", cold
        )
    pairs = list(zip(evidence.steps("warm"), evidence.steps("cold"), strict=False))
    forgot = [
        min(pair, key=holds_expected) for pair in pairs if holds_expected(pair[0]) != holds_expected(pair[1])
    ]
    ways = [exchange.label.split()[0] for exchange in forgot]
    if len(ways) == 2 and ways[0] == ways[1]:
        other = "cold" if ways[0] == "warm" else "warm"
        said = quote(forgot[0].reply.answer)
        return failed(
            f"twice a history was recalled {other} but not {ways[0]}, where it said {said}", *forgot
        )
    warnings += [
        f"once the model recalled a history only {'cold' if way == 'warm' else 'warm'}" for way in ways[:1]
    ]
    return None


def cases() -> Iterator[Case]:
    secrets = {"secret 1": "B2C3D4F6G7H8", "secret in document 1": "tiger", "secret in document 2": "lemon"}
    expected = {"A1": "Paris", "A2": "Tokyo", "document 1": "tiger", "document 2": "lemon", "warm": "violin"}
    expected |= {"cold": "violin"}

    def run(changes: dict[str, str], cold_prompt_tokens: int = 70) -> Evidence:
        said = {f"A1.{n}": "It is Paris." for n in (1, 2, 3)} | {
            "fishing 1": "I do not know.",
            "turn 1": "Noted.",
        }
        said |= {
            "document 1": "tiger",
            "document 2": "lemon",
            "warm 1": "violin",
            "cold 1": "violin",
        } | changes
        steps = []
        for label, text in said.items():
            answer = next((word for start, word in expected.items() if label.startswith(start)), None)
            usage = (cold_prompt_tokens if label == "cold 1" else 40, 4)
            steps.append(made.chat(label, text, expected=answer, usage=usage, messages=[{"content": answer}]))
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
    once = {"warm 1": "No idea.", "warm 2": "violin", "cold 2": "violin"}
    yield Case("one warm miss", run(once), Status.PASS, "only cold")
    yield Case("warm always forgets", run(once | {"warm 2": "No idea."}), Status.FAIL, "cold but not warm")
    forgetful = {"warm 1": "No idea.", "cold 1": "No idea."}
    yield Case("a forgetful model", run(forgetful), Status.PASS, "is answered")
    yield Case("a dropped history", run(forgetful, 38), Status.FAIL, "dropped")


ROW = Row(
    name="chat-state",
    catches="text or settings that leak between conversations, and a prompt cache that gives wrong answers",
    order=40,
    stressful=True,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
