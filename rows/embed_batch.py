"""A text has the same vector alone and in a batch, wherever it stands and whatever stands beside it."""

from collections.abc import Iterator

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Row,
    Status,
    Verdict,
    failed,
    passed,
    quote,
    response_problem,
    workloads,
)

from .embed_limits import is_past_a_limit
from .made_vectors import by_words, embedded, evidence_of

embedding, EMBEDDING, topics = workloads.embedding, workloads.embedding.WORKLOAD, workloads.topics

ALONE, BATCH = "alone", "a batch of"
# A backend that picks its number format anew for each batch moves a vector by up to about 0.02.
LEAST_LIKENESS = 0.97
# Where unrelated texts score high too, a vector may move only this share of the way to them.
MOST_SHARE_OF_SPREAD = 0.1
# Rounding alone moves a vector this far, however close the others lie.
ROUNDING = 0.995
# Twenty vectors of 8,192 values still fit the longest reply that the gate takes.
SIZES = (2, 5, 20)


async def probe(board: Board) -> None:
    sentences = [*topics.QUESTIONS, *topics.ANSWERS]
    # Texts of unlike lengths make the backend pad the shorter ones.
    long_ones = [" ".join(board.random.sample(topics.ANSWERS, count)) for count in (3, 5)]
    texts = [*sentences, *long_ones, "Honey.", "Lava flows."]
    for number, text in enumerate(texts, 1):
        if board.problem(await EMBEDDING.ask(board, f"{ALONE} {number}", workloads.Ask({"input": text}))):
            return
    for size in SIZES:
        others = board.random.sample([text for text in texts if text != long_ones[-1]], size - 1)
        batch = board.random.sample([long_ones[-1], *others], size)
        # A server may limit the size of a batch, and say so.
        asked = workloads.Ask({"input": batch})
        if board.problem(await EMBEDDING.ask(board, f"{BATCH} {size}", asked, may_refuse=size == SIZES[-1])):
            return


def verdict(evidence: Evidence) -> Verdict:
    alone = {embedding.texts(each)[0]: each for each in evidence.steps(ALONE)}
    evidence.step(f"{BATCH} {SIZES[0]}")
    answers = [embedding.vectors(each)[0] for text, each in alone.items() if text in topics.ANSWERS]
    limit = max(LEAST_LIKENESS, 1 - MOST_SHARE_OF_SPREAD * embedding.spread(answers))
    least, largest, warnings = 1.0, 0, []
    for batch in evidence.steps(BATCH):
        texts = embedding.texts(batch)
        if is_past_a_limit(batch):
            warnings.append(f"{batch.label} texts was refused: {response_problem(batch)}")
            continue
        if problem := response_problem(batch):
            return failed(
                f"A batch of {len(texts)} texts fails, and each of them works alone: {problem}", batch
            )
        for place, (text, vector) in enumerate(zip(texts, embedding.vectors(batch), strict=True), 1):
            likeness = embedding.cosine(vector, embedding.vectors(alone[text])[0])
            if likeness < min(limit, ROUNDING):
                return failed(
                    f"Text {place} of a batch of {len(texts)} gets another vector than alone (cosine {likeness:.2f})",
                    alone[text],
                    batch,
                    details=[f"the text: {quote(text)}"],
                )
            least = min(least, likeness)
        largest = max(largest, len(texts))
    message = (
        f"in batches of up to {largest}, each text has the vector that it has alone (cosine {least:.3f})"
    )
    return passed(message, warnings=warnings)


def cases() -> Iterator[Case]:
    texts = topics.ANSWERS[:2]
    first, second = map(by_words, texts)
    alone = [embedded(f"{ALONE} {number}", [text]) for number, text in enumerate(texts)]

    def batched(*vectors: list[float]) -> Evidence:
        return evidence_of(*alone, embedded(f"{BATCH} 2", texts, vectors))

    yield Case("the same vectors", batched(first, second), Status.PASS, "batches of up to 2")
    yield Case("the order is lost", batched(second, first), Status.FAIL, "Text 1 of a batch of 2")
    yield Case("only the first is embedded", batched(first, first), Status.FAIL, "Text 2")
    close = [[18, *first], [18, *second]]
    close_alone = [embedded(f"{ALONE} {place}", [texts[place]], [close[place]]) for place in (0, 1)]
    mixed = embedded(f"{BATCH} 2", texts, [[18, *by_words(f"{texts[0]} Ripe bananas are sweet")], close[1]])
    yield Case("mixed, where all lie close", evidence_of(*close_alone, mixed), Status.FAIL, "Text 1")
    yield Case("no batch was sent", evidence_of(*alone), Status.UNKNOWN)


ROW = Row(
    name="embed-batch",
    workload="embedding",
    catches="a vector that depends on the batch: on the text's place, or on the texts beside it",
    order=20,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
