"""Faults of embedding and reranking models. Unless it hangs, each answers HTTP 200."""

from functools import partial
from typing import Any

from releasecheck.sim.fault import fault
from releasecheck.sim.state import State
from releasecheck.sim.work import embedding, reranking
from releasecheck.sim.work.job import Job

of_embedding = partial(fault, kind="other workloads", when="work", workload="embedding")
of_reranking = partial(fault, kind="other workloads", when="work", workload="reranking")


def _vectors(job: Job) -> list[Any]:
    return [item["embedding"] for item in job.reply["data"]]


def _longest(job: Job) -> str:
    return max(embedding.texts(job), key=len, default="")


@of_embedding("embed-npu", profile="quick")
def embed_first_only(state: State, job: Job) -> None:
    """Only the first text of a batch is embedded."""
    job.reply = embedding.reply_with(_vectors(job)[:1])


@of_embedding("embed-npu", profile="quick")
def embed_all_alike(state: State, job: Job) -> None:
    """Any two texts score about 0.86, whatever they mean."""
    common = embedding.random_vector("common")
    noises = map(embedding.random_vector, embedding.texts(job))
    job.reply = embedding.reply_with([[2.5 * a + b for a, b in zip(common, n, strict=True)] for n in noises])


@of_embedding("embed-npu", profile="quick")
def embed_switched_off(state: State, job: Job) -> None:
    """The route answers `null`, as FastFlowLM's does without --embed 1."""
    job.reply = None


@of_embedding("embed-npu", profile="quick")
def embed_tdr(state: State, job: Job) -> None:
    """The vectors of a large batch are right, but the NPU was reset on the way."""
    if len(embedding.texts(job)) > 8 and state.once():
        state.machine.log_tdr()


@of_embedding("embed-npu", profile="quick", needs_baseline=True)
def embed_other_vectors(state: State, job: Job) -> None:
    """The vectors are sound, and unrelated to those of the last release."""
    job.reply = embedding.reply_with([each[::-1] for each in _vectors(job)])


@of_embedding("embed-npu-batch")
def embed_padding_counts(state: State, job: Job) -> None:
    """In a batch, the padding of a text that is far shorter than the longest goes into its vector."""
    longest = len(embedding.words(_longest(job)))
    padded = (text + " pad" * ((longest - len(embedding.words(text))) // 8) for text in embedding.texts(job))
    job.reply = embedding.reply_with([embedding.vector(text) for text in padded])


@of_embedding("embed-npu-state")
def embed_stale_tail(state: State, job: Job) -> None:
    """After a text of more than 64 words, a shorter one is embedded together with a part of that one."""
    earlier = embedding.words(_longest(job.previous)) if job.previous else []
    if len(earlier) > 64 > len(embedding.words(_longest(job))):
        tail = " ".join(earlier[-8:])
        job.reply = embedding.reply_with(
            [embedding.vector(f"{text} {tail}") for text in embedding.texts(job)]
        )


@of_embedding("embed-npu-lengths")
def embed_noise_past_512(state: State, job: Job) -> None:
    """A text of more than 512 words gets a vector of noise."""
    if len(embedding.words(_longest(job))) > 512:
        job.reply = embedding.reply_with([embedding.random_vector(text) for text in embedding.texts(job)])


@of_embedding("embed-npu-proof")
def embed_on_the_cpu(state: State, job: Job) -> None:
    """The embedding model is said to be on the NPU, and runs on the CPU."""
    job.on_npu = False


@of_reranking("rerank", profile="quick")
def rerank_keeps_the_order(state: State, job: Job) -> None:
    """The scores are sorted, and the indexes are not, so the first document always wins."""
    job.reply = reranking.reply_with(sorted(reranking.scores(job), reverse=True))


@of_reranking("rerank-order")
def rerank_score_leaks(state: State, job: Job) -> None:
    """Each document gets a part of the score of the one before it."""
    own = reranking.scores(job)
    job.reply = reranking.reply_with([a + b / 4 for a, b in zip(own, [0, *own], strict=False)])
