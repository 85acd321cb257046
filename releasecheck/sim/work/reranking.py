"""A simulated reranker. A document's score grows with the share of the query's words that it has."""

from typing import Any

from releasecheck.sim.work.embedding import words
from releasecheck.sim.work.job import Job, Worker


def scores(job: Job) -> list[float]:
    query, documents = job.fields.get("query"), job.fields.get("documents")
    if not isinstance(query, str) or not isinstance(documents, list):
        raise ValueError("query and documents must be given")
    asked = set(words(query))
    shares = (len(asked.intersection(words(str(each)))) / max(len(asked), 1) for each in documents)
    return [20 * share - 11 for share in shares]


def reply_with(found: list[float]) -> dict[str, Any]:
    best_first = sorted(enumerate(found), key=lambda pair: -pair[1])
    return {"results": [{"index": index, "relevance_score": score} for index, score in best_first]}


WORKER = Worker(
    workload="reranking",
    model="sim-rerank-GGUF",
    label="reranking",
    backend="llama.cpp",
    device="cpu",
    answer=lambda job: reply_with(scores(job)),
)
