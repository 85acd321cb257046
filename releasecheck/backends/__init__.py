"""What each server can do, and how it is spoken to. No other package knows one by name.

A `Dialect` describes the server, which answers our requests. A `Backend` describes the program that runs a
model. They differ behind Lemonade, which starts a backend for each model; most other servers are both.
"""

from typing import NamedTuple

from releasecheck.backends import flm, lemonade, llamacpp, ollama, openai, ryzenai
from releasecheck.backends.openai import Backend, Dialect
from releasecheck.evidence.machine import Model, Server


def _backend_of_recipe(recipe: str) -> Backend:
    return next((backend for backend in backends() if backend.recipe == recipe), Backend())


# A server that does not name itself is tried against these in order. Lemonade imitates ollama, so it goes first.
KNOWN: tuple[Dialect | Backend, ...] = (
    lemonade.Lemonade(_backend_of_recipe),
    flm.FlmServe(),
    llamacpp.LlamaServer(),
    ollama.Ollama(),
    ryzenai.BACKEND,
    openai.AnyServer(),
)


class Stack(NamedTuple):
    """What is known of one server, and of the backend that runs one model behind it."""

    dialect: Dialect
    backend: Backend

    @property
    def slots_per_load(self) -> int | None:
        """The connection slots that a new load gives back. None if there is no limit, or no way to load again."""
        return self.backend.connection_slots if self.dialect.can_reload else None


def dialects() -> list[Dialect]:
    return [each for each in KNOWN if isinstance(each, Dialect)]


def backends() -> list[Backend]:
    return [each.backend if isinstance(each, Dialect) else each for each in KNOWN]


def dialect_named(kind: str | None) -> Dialect:
    """The record of a later release may name a kind that this one does not know."""
    return next((dialect for dialect in dialects() if dialect.kind == kind), openai.AnyServer())


def stack_of(server: Server | None, model: Model | None) -> Stack:
    backend = next((each for each in backends() if model and each.name == model.backend), Backend())
    return Stack(dialect_named(server.kind if server else None), backend)


def known_gap(feature: str, model: Model | None, server: Server | None) -> str | None:
    """Why a feature is known to be missing. A known gap is a SKIP or a note; any other is a FAIL."""
    dialect, backend = stack_of(server, model)
    server_gaps = dialect.gaps(server) if server else {}
    return backend.gaps.get(feature) or server_gaps.get(feature)


def backend_processes() -> frozenset[str]:
    """The names of the programs that run models."""
    return frozenset(name for backend in backends() for name in backend.processes)


def all_processes() -> frozenset[str]:
    """Those, and the names of the servers in front of them."""
    return backend_processes().union(*(dialect.processes for dialect in dialects()))
