"""Made-up evidence for the self-test cases of the embedding rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from releasecheck.api import Evidence, Exchange, Model, made, workloads

MODEL = replace(made.NPU_MODEL, id="embed-FLM").doing("embedding")


def by_words(text: str) -> list[float]:
    """One value for each topic: how many words of its answer the text has."""
    words = set(text.split())
    return [len(words.intersection(answer.split())) for answer in workloads.topics.ANSWERS]


def embedded(label: str, texts: Sequence[str], vectors: Sequence[Any] | None = None, **how: Any) -> Exchange:
    found = map(by_words, texts) if vectors is None else vectors
    data = [{"index": index, "embedding": vector} for index, vector in enumerate(found)]
    ask = workloads.Ask({"input": list(texts)})
    return made.work(label, workloads.embedding.WORKLOAD, ask, {"data": data}, **how)


def evidence_of(*exchanges: Exchange, model: Model = MODEL, **options: Any) -> Evidence:
    return made.evidence(*exchanges, model=model, **options)
