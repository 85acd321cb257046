"""Embeddings: texts in, and a vector for each out."""

import math
from collections.abc import Sequence
from itertools import combinations
from statistics import fmean
from typing import Any

from releasecheck.evidence.exchange import Exchange
from releasecheck.text.wording import counted, quote
from releasecheck.wire.loose_json import dig, list_at
from releasecheck.workloads.indexed import place_flaw, places
from releasecheck.workloads.topics import ANSWERS, QUESTIONS
from releasecheck.workloads.workload import Ask, Workload

Vector = Sequence[float]

# docs/contributing/margins.md has the measurements behind these two.
MOST_MISSES = 1
LEAST_LEAD = 0.03
"""By how much a question must be nearer to its answer than to the others, on average."""
# The place of each question. In the answers' own order, a reply that is turned round would still pair them all.
_QUESTION_PLACES = (1, 2, 0, 5, 6, 7, 3, 4)
_KEPT_VECTORS, _KEPT_VALUES = 4, 1024


class Embedding(Workload):
    name = title = "embedding"
    row = "embed"
    paths = ("embeddings",)
    labels = frozenset({"embeddings", "embedding"})
    model_names = r"embed(?!ded)|minilm|mpnet|\b(bge|gte|e5)-"

    def easy(self) -> Ask:
        questions = [question for _, question in sorted(zip(_QUESTION_PLACES, QUESTIONS, strict=True))]
        return Ask({"input": [*questions, *ANSWERS]})

    def flaw(self, exchange: Exchange) -> str | None:
        fields, items = exchange.request.fields, list_at(exchange.json, "data")
        count = _count_of(fields.get("input"))
        if len(items) != count:
            return f"the reply has {counted(len(items), 'vector')} for {counted(count, 'text')}"
        if flaw := place_flaw(items, count):
            return flaw
        if fields.get("encoding_format") == "base64":
            return None
        found = vectors(exchange)
        for number, vector in enumerate(found, 1):
            if flaw := _vector_flaw(vector, len(found[0])):
                return f"the vector of text {number} of {count} {flaw}"
        return None

    def mistake(self, exchange: Exchange) -> str | None:
        table = likenesses(exchange)
        missed = [place for place, row in enumerate(table) if nearest(row) != place]
        if len(missed) > MOST_MISSES:
            row = table[missed[0]]
            question, own, other = QUESTIONS[missed[0]], row[missed[0]], max(_others(row, missed[0]))
            return (
                f"The vectors do not follow the meaning: {len(missed)} of {len(table)} questions are not nearest to"
                f" their answers. The question {quote(question)} scores {own:.3f} with its answer,"
                f" and {other:.3f} with another"
            )
        if (lead := mean_lead(table)) < LEAST_LEAD:
            return f"The vectors are all alike: a question is only {lead:.3f} nearer to its answer than to other texts"
        return None

    def summary(self, exchange: Exchange) -> str:
        found = vectors(exchange)
        return f"{counted(len(found), 'vector')} of {counted(len(found[0]) if found else 0, 'value')}"

    def for_baseline(self, exchange: Exchange) -> Any:
        found = vectors(exchange)[-_KEPT_VECTORS:]
        kept = [[float(f"{value:.4g}") for value in vector[:_KEPT_VALUES]] for vector in found]
        return {"size": len(found[0]), "vectors": kept}


WORKLOAD = Embedding()


def texts(exchange: Exchange) -> list[str]:
    sent = exchange.request.fields["input"]
    return [sent] if isinstance(sent, str) else list(sent)


def vectors(exchange: Exchange) -> list[Vector]:
    """In the order of the texts."""
    items = list_at(exchange.json, "data")
    ordered = sorted(zip(places(items), items, strict=True), key=lambda pair: pair[0] or 0)
    return [dig(item, "embedding") or () for _, item in ordered]


def cosine(one: Vector, other: Vector) -> float:
    """0 for vectors that cannot be compared."""
    first, second = math.hypot(*one), math.hypot(*other)
    if len(one) != len(other) or not first or not second:
        return 0.0
    return math.fsum(a / first * b / second for a, b in zip(one, other, strict=True))


def spread(unrelated: Sequence[Vector]) -> float:
    """How far the cosine of texts on different topics falls short of 1. Some models keep it as small as 0.1."""
    return 1 - fmean(cosine(one, other) for one, other in combinations(unrelated, 2))


def likenesses(easy: Exchange) -> list[list[float]]:
    """For each question of the easy request, its cosine with each answer."""
    found = vectors(easy)
    questions, answers = [found[place] for place in _QUESTION_PLACES], found[len(QUESTIONS) :]
    return [[cosine(question, answer) for answer in answers] for question in questions]


def nearest(cosines: Sequence[float]) -> int | None:
    """None if there is a tie."""
    best = max(cosines)
    return cosines.index(best) if cosines.count(best) == 1 else None


def lead(cosines: Sequence[float], place: int) -> float:
    return cosines[place] - fmean(_others(cosines, place))


def mean_lead(table: Sequence[Sequence[float]]) -> float:
    return fmean(lead(row, place) for place, row in enumerate(table))


def _others(cosines: Sequence[float], place: int) -> list[float]:
    return [*cosines[:place], *cosines[place + 1 :]]


def _count_of(sent: Any) -> int:
    """A list of numbers is one text, already in tokens."""
    is_many = isinstance(sent, list) and not any(isinstance(each, int) for each in sent)
    return len(sent) if is_many else 1


def _vector_flaw(vector: Any, size: int) -> str | None:
    if not isinstance(vector, list) or not vector:
        return "is missing or empty"
    # JSON has no NaN, so most servers write null for one.
    if odd := sum(type(value) not in (int, float) or not abs(value) < 1e100 for value in vector):
        return f"holds {counted(odd, 'value')} that {'is' if odd == 1 else 'are'} no finite number"
    if len(vector) != size:
        return f"has {counted(len(vector), 'value')}, and that of the first has {size:,}"
    return None if any(vector) else "is all zeros"
