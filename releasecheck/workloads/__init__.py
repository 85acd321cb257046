"""The kinds of work that a model can do. Each file here holds one: its route, its reply, and its easy request."""

import re
from collections.abc import Collection, Iterable

from releasecheck.evidence.baseline import EasyReply
from releasecheck.evidence.exchange import Exchange, Request
from releasecheck.evidence.machine import Model
from releasecheck.workloads import chat, embedding, reranking, topics, transcription
from releasecheck.workloads.workload import Ask, Workload

__all__ = ["KNOWN", "Ask", "Workload", "chat", "embedding", "reranking", "topics", "transcription"]

# A name such as `bge-reranker` fits two, and the first counts.
KNOWN: dict[str, Workload] = {
    each.name: each
    for each in (chat.WORKLOAD, reranking.WORKLOAD, embedding.WORKLOAD, transcription.WORKLOAD)
}

_LONGEST_FINGERPRINT = 240
_API_PREFIX = re.compile(r"\A(/api)?/v\d+/")


def of_model(model: Model) -> Workload:
    """A model of a kind that the gate cannot test is planned as a chat model, and refused when it is loaded."""
    return KNOWN.get(model.workload, chat.WORKLOAD)


def of_request(request: Request) -> Workload | None:
    return chat.WORKLOAD if request.kind == "chat" else KNOWN.get(request.workload or "")


def name_at(path: str) -> str | None:
    """The workload whose route this is, with or without the API prefix."""
    route = _API_PREFIX.sub("", path)
    return next((each.name for each in KNOWN.values() if route in each.paths), None)


def name_by_labels(labels: Collection[str]) -> str | None:
    return next((each.name for each in KNOWN.values() if not each.labels.isdisjoint(labels)), None)


def name_by_model_name(name: str) -> str | None:
    named = (each for each in KNOWN.values() if each.model_names)
    return next((each.name for each in named if re.search(each.model_names, name, re.IGNORECASE)), None)


def name_by_row(pattern: str) -> str | None:
    """The workload whose rows a pattern of --row picks."""
    stem = re.split(r"[-*\[]", pattern)[0]
    return next((each.name for each in KNOWN.values() if each.row == stem), None)


def can_test(model: Model) -> bool:
    return model.workload in KNOWN


def is_detour(exchange: Exchange) -> bool:
    workload = of_request(exchange.request)
    return workload is not None and workload.is_detour(exchange)


def kept_of(model: Model, exchanges: Iterable[Exchange]) -> list[EasyReply]:
    """For a baseline: one entry, or none."""
    workload = of_model(model)
    right = next(filter(workload.is_right, exchanges), None)
    kept = right and workload.for_baseline(right)
    fingerprint = model.fingerprint and model.fingerprint[:_LONGEST_FINGERPRINT]
    return [EasyReply(model=model.id, kept=kept, fingerprint=fingerprint)] if kept else []
