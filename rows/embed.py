"""One batch of questions and answers. The vectors follow the meaning, and are still those of the baseline."""

from collections.abc import Iterator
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
    workloads,
)

from .made_vectors import MODEL, by_words, embedded, evidence_of

embedding, EMBEDDING = workloads.embedding, workloads.embedding.WORKLOAD

EASY = "questions and answers"
# Another quantisation of the same weights stays above this. docs/contributing/margins.md has the measurements.
LEAST_LIKENESS_TO_BASELINE = 0.9
# Where even unrelated texts score above that, a vector may move this share of the way to them.
MOST_SHARE_OF_SPREAD = 0.5


async def probe(board: Board) -> None:
    await EMBEDDING.ask_easy(board, EASY)


def verdict(evidence: Evidence) -> Verdict:
    easy = evidence.step(EASY)
    if mistake := EMBEDDING.mistake(easy):
        return failed(mistake, easy)
    lead = embedding.mean_lead(embedding.likenesses(easy))
    said = f"{EMBEDDING.summary(easy)} in {easy.duration_s:.1f} s; answers lead other texts by {lead:.2f}"
    if evidence.options.baseline is None:
        return passed(said)
    return against_baseline(evidence, easy, said)


def against_baseline(evidence: Evidence, easy: Exchange, said: str) -> Verdict:
    assert evidence.options.baseline and evidence.model
    model = evidence.model
    old = evidence.options.baseline.easy_reply_of(model.id)
    if old is None:
        return passed(said, warnings=[f"the baseline has no vectors of {model.id}, so none were compared"])
    then, now = old.kept, EMBEDDING.for_baseline(easy)
    # Unlike a chat's words, other vectors harm their users even where a new model file explains them.
    is_other_file = (
        old.fingerprint and model.fingerprint and not model.fingerprint.startswith(old.fingerprint)
    )
    details = [f"the model's file changed: {old.fingerprint} -> {model.fingerprint}"] if is_other_file else []
    harm = "so an index that was built with that release no longer works"
    if then["size"] != now["size"]:
        message = f"The vectors have {now['size']:,} values, and had {then['size']:,} in the baseline, {harm}"
        return failed(message, easy, details=details)
    likeness = min(map(embedding.cosine, then["vectors"], now["vectors"]))
    if likeness < max(
        LEAST_LIKENESS_TO_BASELINE, 1 - MOST_SHARE_OF_SPREAD * embedding.spread(then["vectors"])
    ):
        message = f"The vectors are not those of the baseline (cosine {likeness:.2f}), {harm}"
        return failed(message, easy, details=details)
    return passed(f"{said}; cosine with the baseline {likeness:.3f}", warnings=details)


def cases() -> Iterator[Case]:
    texts = EMBEDDING.easy().body["input"]
    healthy = [by_words(text) for text in texts]

    def answered(vectors: list[Any], **options: Any) -> Evidence:
        return evidence_of(embedded(EASY, texts, vectors), **options)

    yield Case("sound vectors", answered(healthy), Status.PASS, "16 vectors")
    yield Case("only the first text", answered(healthy[:1]), Status.FAIL, "1 vector for 16 texts")
    yield Case("the first text's vector for all", answered(healthy[:1] * 16), Status.FAIL, "meaning")
    yield Case("the order is turned round", answered(healthy[::-1]), Status.FAIL, "meaning")
    yield Case("the halves are swapped", answered(healthy[8:] + healthy[:8]), Status.FAIL, "meaning")
    yield Case("a NaN", answered([[None, 1.0]] * 16), Status.FAIL, "no finite number")
    yield Case("all alike", answered([[30, *each] for each in healthy]), Status.FAIL, "all alike")
    switched_off = made.work(EASY, EMBEDDING, EMBEDDING.easy(), None)
    yield Case("the route is off", evidence_of(switched_off), Status.FAIL, "null")

    baseline = made.baseline(answered(healthy))
    yield Case("the baseline's vectors", answered(healthy, baseline=baseline), Status.PASS, "baseline 1.000")
    turned = [each[::-1] for each in healthy]
    yield Case("other vectors", answered(turned, baseline=baseline), Status.FAIL, "not those of the baseline")
    close, close_and_turned = ([[22, *each] for each in vectors] for vectors in (healthy, turned))
    against_close = answered(close_and_turned, baseline=made.baseline(answered(close)))
    yield Case("other vectors that all lie close", against_close, Status.FAIL, "not those of the baseline")
    renamed = answered(turned, baseline=baseline, model=replace(MODEL, id="other"))
    yield Case("another model", renamed, Status.PASS, "none were compared")


ROW = Row(
    name="embed",
    workload="embedding",
    catches="vectors that are missing, are no numbers, ignore the meaning, or are no longer the baseline's",
    profile="quick",
    on_larger_models="standard",
    order=10,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
