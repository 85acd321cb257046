"""What the gate must know of a kind of work, to load its models, check their replies and record them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from releasecheck.evidence.exchange import Exchange, Upload
from releasecheck.evidence.machine import Model

_NO_SUCH_ROUTE = 404


class Asker(Protocol):
    """All that this package needs of a Board."""

    @property
    def model(self) -> Model: ...

    async def call(self, *args: Any, **kwargs: Any) -> Exchange: ...

    async def chat(self, *args: Any, **kwargs: Any) -> Exchange: ...


@dataclass(frozen=True)
class Ask:
    """A request, less its model and its route."""

    body: Mapping[str, Any] = field(default_factory=dict)
    files: Mapping[str, Upload] = field(default_factory=dict)
    expected: str | None = None


class Workload:
    name: str
    """Its name in `Model.workload` and `Row.workload`."""
    title: str
    """Its name in a message, before the word "model"."""
    row: str
    """Its first row. The others are named ROW-X, and on an NPU model ROW-npu and ROW-npu-X."""
    paths: tuple[str, ...] = ()
    """Its route, below the API prefix. A server that lacks one is asked at the next."""
    labels: frozenset[str] = frozenset()
    """Those by which a server's list tells such a model."""
    model_names: str = ""
    """A pattern by which a model's name tells it, where the list has no labels."""

    def easy(self) -> Ask:
        """A request that even the weakest model gets right. It is the same in every run."""
        raise NotImplementedError

    def flaw(self, exchange: Exchange) -> str | None:
        """The shared checks: what is wrong with a reply that is no error, whatever was asked."""
        return None

    def mistake(self, exchange: Exchange) -> str | None:
        """What is wrong with a flawless reply to the easy request."""
        raise NotImplementedError

    def summary(self, exchange: Exchange) -> str:
        """A flawless reply in a few words, for a report."""
        raise NotImplementedError

    def for_baseline(self, exchange: Exchange) -> Any:
        """What a later run is compared with, of a right reply to the easy request. It is JSON, and under 50 kB."""
        return None

    async def ask(
        self, board: Asker, label: str, ask: Ask, *, model: Model | None = None, **how: Any
    ) -> Exchange:
        """`how` holds keywords of `Board.call`."""
        body = {"model": (model or board.model).id, **ask.body}
        for path in self.paths:
            exchange = await board.call(
                label, path, body, files=ask.files, expected=ask.expected, checked=True, **how
            )
            if not self.is_detour(exchange):
                break
        return exchange

    async def ask_easy(self, board: Asker, label: str, **how: Any) -> Exchange:
        return await self.ask(board, label, self.easy(), **how)

    def is_detour(self, exchange: Exchange) -> bool:
        """Whether the server only said that it lacks this route, and another is left to try."""
        is_last_route = exchange.request.url.endswith(f"/{self.paths[-1]}") if self.paths else True
        return exchange.status == _NO_SUCH_ROUTE and exchange.ending == "complete" and not is_last_route

    def is_easy(self, exchange: Exchange) -> bool:
        easy, request = self.easy(), exchange.request
        has_its_fields = all(request.fields.get(name) == value for name, value in easy.body.items())
        return has_its_fields and request.files == easy.files

    def is_answered(self, exchange: Exchange) -> bool:
        return exchange.ok and isinstance(exchange.json, dict) and self.flaw(exchange) is None

    def is_right(self, exchange: Exchange) -> bool:
        return self.is_easy(exchange) and self.is_answered(exchange) and self.mistake(exchange) is None
