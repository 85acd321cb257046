"""A simulated embedding model. A text's vector is the sum of a fixed random one for each of its words."""

import math
import re
from functools import lru_cache
from random import Random
from typing import Any

from releasecheck.sim.work.job import Job, Worker

SIZE = 96
MOST_WORDS = 1500
"""As FastFlowLM does, it cuts a longer text without a word."""


def texts(job: Job) -> list[str]:
    sent = job.fields.get("input")
    if isinstance(sent, str):
        return [sent]
    if isinstance(sent, list) and all(isinstance(text, str) for text in sent):
        return sent
    raise ValueError("input must be a string or a list of strings")


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())[:MOST_WORDS]


@lru_cache(maxsize=1024)
def random_vector(seed: str) -> tuple[float, ...]:
    random = Random(seed)
    return tuple(random.gauss() for _ in range(SIZE))


def vector(text: str) -> list[float]:
    sums = [sum(column) for column in zip(*map(random_vector, ["", *words(text)]), strict=True)]
    length = math.hypot(*sums)
    return [round(value / length, 5) for value in sums]


def reply_with(vectors: list[Any]) -> dict[str, Any]:
    data = [{"object": "embedding", "index": index, "embedding": each} for index, each in enumerate(vectors)]
    return {"object": "list", "data": data, "usage": {"prompt_tokens": 0, "total_tokens": 0}}


WORKER = Worker(
    workload="embedding",
    model="sim-embed-FLM",
    label="embeddings",
    answer=lambda job: reply_with([vector(text) for text in texts(job)]),
)
