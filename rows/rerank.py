"""The plainly relevant document wins wherever it stands, and no score depends on the order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Row,
    Status,
    Verdict,
    failed,
    made,
    passed,
    quote,
    workloads,
)

reranking, RERANKING = workloads.reranking, workloads.reranking.WORKLOAD
DOCUMENTS = reranking.DOCUMENTS

EASY, ORDER, QUERY = "one query", "order", "query"
# Of the gap between the best score and the worst. docs/contributing/margins.md has the measurements.
MOST_MOVEMENT = 0.03


async def ask_once(board: Board) -> None:
    await RERANKING.ask_easy(board, EASY)


def one_verdict(evidence: Evidence) -> Verdict:
    easy = evidence.step(EASY)
    if mistake := RERANKING.mistake(easy):
        return failed(mistake, easy)
    best, second, *_ = sorted(reranking.scores(easy).values(), reverse=True)
    return passed(f"the relevant document wins, by {best:.3g} to {second:.3g}, in {easy.duration_s:.1f} s")


async def ask_in_each_order(board: Board) -> None:
    topic, *other_topics = board.random.sample(range(len(DOCUMENTS)), len(DOCUMENTS))
    shuffled = board.random.sample(DOCUMENTS, len(DOCUMENTS))
    orders = [[*shuffled[turn:], *shuffled[:turn]] for turn in range(len(shuffled))]
    # Turning the list round gives each document other neighbours too.
    for number, documents in enumerate([*orders, shuffled[::-1]], 1):
        if board.problem(await RERANKING.ask(board, f"{ORDER} {number}", reranking.asking(topic, documents))):
            return
    for number, other in enumerate(other_topics, 2):
        if board.problem(await RERANKING.ask(board, f"{QUERY} {number}", reranking.asking(other, shuffled))):
            return


def order_verdict(evidence: Evidence) -> Verdict:
    first, asked = evidence.step(f"{ORDER} 1"), list(evidence.steps(ORDER))
    evidence.step(f"{QUERY} 2")
    for exchange in (*asked, *evidence.steps(QUERY)):
        if mistake := RERANKING.mistake(exchange):
            return failed(mistake, exchange)
    before = reranking.scores(first)
    gap = max(before.values()) - min(before.values())
    most = 0.0
    for exchange in asked:
        for place, (text, score) in enumerate(reranking.scores(exchange).items(), 1):
            most = max(most, abs(score - before[text]) / gap)
            if most > MOST_MOVEMENT:
                was = f"{before[text]:.3g} in place {list(before).index(text) + 1}"
                message = f"A document's score depends on the order: {was}, and {score:.3g} in place {place}"
                return failed(message, first, exchange, details=[f"the document: {quote(text)}"])
    return passed(
        f"the relevant document wins in {len(asked)} orders; scores moved by {most:.1%} of their range"
    )


def scored(label: str, topic: int, documents: Sequence[str], scores: Sequence[Any]) -> Exchange:
    results = [{"index": index, "relevance_score": score} for index, score in enumerate(scores)]
    return made.work(label, RERANKING, reranking.asking(topic, documents), {"results": results[::-1]})


def evidence_of(*exchanges: Exchange) -> Evidence:
    return made.evidence(*exchanges, model=replace(made.CPU_MODEL, id="rerank-GGUF").doing("reranking"))


def one_cases() -> Iterator[Case]:
    def answered(*scores: Any) -> Evidence:
        return evidence_of(scored(EASY, 2, DOCUMENTS, scores))

    yield Case("negative scores", answered(-9, -8, -1, -7, -9), Status.PASS, "-1 to -7")
    yield Case("all score alike", answered(0, 0, 0, 0, 0), Status.FAIL, "does not win")
    yield Case("one score", answered(5), Status.FAIL, "1 score for 5 documents")
    yield Case("a NaN", answered(0, None, 5, 0, 0), Status.FAIL, "no finite numbers")


def order_cases() -> Iterator[Case]:
    def turned_round(*scores: float) -> Evidence:
        first, other = (
            scored(f"{ORDER} 1", 0, DOCUMENTS[:2], (9, 1)),
            scored(f"{QUERY} 2", 1, DOCUMENTS[:2], (1, 9)),
        )
        return evidence_of(first, scored(f"{ORDER} 2", 0, DOCUMENTS[1::-1], scores), other)

    yield Case("the same scores", turned_round(1.01, 9), Status.PASS, "2 orders")
    yield Case("the first always wins", turned_round(9, 1), Status.FAIL, "does not win")
    yield Case("a place earns points", turned_round(3, 7), Status.FAIL, "depends on the order")


ROWS = [
    Row(
        name="rerank",
        workload="reranking",
        catches="scores that are missing, are no numbers, or do not put the relevant document first",
        profile="quick",
        on_larger_models="standard",
        order=10,
        probe=ask_once,
        verdict=one_verdict,
        cases=one_cases,
    ),
    Row(
        name="rerank-order",
        workload="reranking",
        catches="a score that depends on where the document stands, or that ignores the query",
        order=20,
        probe=ask_in_each_order,
        verdict=order_verdict,
        cases=order_cases,
    ),
]
