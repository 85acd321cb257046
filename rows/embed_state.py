"""A text's vector does not depend on the request before it. A buffer that is not cleared shows after a longer text."""

from collections.abc import Iterator

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Row,
    Status,
    Verdict,
    counted,
    failed,
    passed,
    quote,
    response_problem,
    workloads,
)

from .embed_limits import is_past_a_limit
from .made_vectors import by_words, embedded, evidence_of

embedding, EMBEDDING, topics = workloads.embedding, workloads.embedding.WORKLOAD, workloads.topics

SHORT, OTHER = "short text", "other text"
# The very same request takes the very same path, so this leaves room only for sums in another order.
LEAST_LIKENESS = 0.99
SENTENCES_BETWEEN = (1, 3, 10, 24, 45, 6)
# Every model takes this many. It may refuse more.
SURE_SENTENCES = 10


async def probe(board: Board) -> None:
    topic, *other_topics = board.random.sample(range(len(topics.PAIRS)), len(topics.PAIRS))
    short_texts = (topics.QUESTIONS[topic], " ".join(topics.ANSWERS[topic].split()[:2]))

    async def goes_wrong(label: str, text: str, *, may_refuse: bool = False) -> bool:
        asked = workloads.Ask({"input": text})
        return bool(board.problem(await EMBEDDING.ask(board, label, asked, may_refuse=may_refuse)))

    for number, short in enumerate(short_texts, 1):
        if await goes_wrong(f"{SHORT} {number}", short):
            return
        for sentences, other in zip(SENTENCES_BETWEEN, other_topics, strict=False):
            between = " ".join([topics.ANSWERS[other]] * sentences)
            if await goes_wrong(f"{OTHER} of {sentences}", between, may_refuse=sentences > SURE_SENTENCES):
                return
            if await goes_wrong(f"{SHORT} {number} again", short):
                return


def verdict(evidence: Evidence) -> Verdict:
    evidence.step(f"{SHORT} 1 again")
    first: dict[str, Exchange] = {}
    least, repeats, previous = 1.0, 0, None
    for exchange in evidence.exchanges:
        if exchange.label.startswith(OTHER):
            previous = exchange
            if (problem := response_problem(exchange)) and not is_past_a_limit(exchange):
                return failed(f"A longer text fails, and a short one works: {problem}", exchange)
        elif exchange.label.startswith(SHORT):
            [text] = embedding.texts(exchange)
            earlier = first.setdefault(text, exchange)
            if earlier is exchange or previous is None:
                continue
            likeness = embedding.cosine(embedding.vectors(earlier)[0], embedding.vectors(exchange)[0])
            if likeness < LEAST_LIKENESS:
                words = counted(len(embedding.texts(previous)[0].split()), "word")
                message = f"A short text gets another vector after a text of {words} (cosine {likeness:.2f})"
                return failed(message, earlier, previous, exchange, details=[f"the text: {quote(text)}"])
            least, repeats = min(least, likeness), repeats + 1
    return passed(
        f"short texts kept their vectors after {counted(repeats, 'other text')} (cosine {least:.3f})"
    )


def cases() -> Iterator[Case]:
    short, long = topics.ANSWERS[:2]

    def after_a_longer_one(vector: list[float]) -> Evidence:
        again = embedded(f"{SHORT} 1 again", [short], [vector])
        return evidence_of(embedded(f"{SHORT} 1", [short]), embedded(OTHER, [long]), again)

    yield Case("the same vector", after_a_longer_one(by_words(short)), Status.PASS, "1 other text")
    yield Case("a stale tail", after_a_longer_one(by_words(f"{short} {long}")), Status.FAIL, "another vector")
    yield Case("it was not asked again", evidence_of(embedded(f"{SHORT} 1", [short])), Status.UNKNOWN)


ROW = Row(
    name="embed-state",
    workload="embedding",
    catches="a vector that depends on the request before it",
    order=30,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
