"""What a probe gets: the board, as one row sees it."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from random import Random
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from releasecheck.backends import Stack
from releasecheck.evidence.exchange import Exchange, Upload
from releasecheck.evidence.machine import Machine, Model, Server
from releasecheck.evidence.options import Options
from releasecheck.evidence.thinking import Thinking

if TYPE_CHECKING:
    import asyncio

Messages = str | Sequence[str | Mapping[str, Any]]


class Tokenizer(Protocol):
    """Text to ids and back, adding no special token and leaving none out."""

    def encode(self, text: str) -> list[int]: ...

    def decode(self, ids: list[int]) -> str: ...

    def pieces(self, text: str) -> list[str]:
        """`text` cut into its tokens. Those of one character are one piece."""


@runtime_checkable
class Board(Protocol):
    """No method raises for a board's misbehaviour, and none retries."""

    options: Options
    machine: Machine
    server: Server
    random: Random
    """Seeded by --seed and the row, so that the same requests can be sent again."""

    @property
    def model(self) -> Model:
        """The model under test. A machine row has none."""

    @property
    def reference(self) -> Tokenizer | None:
        """The tokenizer given with --tokenizer. A verdict sees only what the probe notes of it."""

    @property
    def stack(self) -> Stack:
        """For the built-in rows, and no part of the stable interface."""

    @property
    def thinking(self) -> Thinking | None:
        """For the built-in rows: how the model thinks, if it cannot stop. It is known after the row's first chat."""

    async def learn_thinking(self) -> None:
        """Finds out how the model thinks, if that is not known. `chat` does so by itself."""

    async def chat(
        self,
        label: str,
        messages: Messages | None,
        *,
        max_tokens: int = 48,
        stream: bool = True,
        thinking: bool | None = False,
        room: bool | None = None,
        uncached: bool = False,
        expected: str | None = None,
        may_refuse: bool = False,
        may_be_empty: bool = False,
        patience: float = 1.0,
        hang_up_after: int | None = None,
        abruptly: bool = False,
        first_event: "asyncio.Event | None" = None,
        **fields: Any,
    ) -> Exchange:
        """Sends one greedy chat request.

        `messages` is a question, or turns: plain strings alternate between user and assistant.
        `thinking=None` leaves it as a chat page would. `uncached` has the whole prompt read afresh, where
        the backend can be told so. `patience` multiplies --timeout, for a request that queues.
        `max_tokens` is for the answer: a model that thinks gets more tokens and more time for its thought.
        `room=False` keeps the cap exact, as does a cap of 8 or less with nothing `expected`, and a hang-up.
        `room=True` adds the room in any case.
        `hang_up_after` leaves after that many chunks. Where a closed stream would harm the server it is cancelled
        instead, unless `abruptly` is given.
        Other keywords go into the request; None takes a field out.
        """

    async def call(
        self,
        label: str,
        path: str,
        body: Any = None,
        *,
        timeout_s: float | None = None,
        with_key: bool = True,
        restarts_backend: bool = False,
        headers: Mapping[str, str] | None = None,
        files: Mapping[str, Upload] | None = None,
        checked: bool = False,
        expected: str | None = None,
        may_refuse: bool = False,
    ) -> Exchange:
        """A GET, or a POST if there is a body: JSON, or a str to send as it is.

        A path with a leading slash starts at the server's root, any other at its API prefix.
        `restarts_backend` is for a load or an unload: it may take 600 s, and a new pid after it is no crash.
        With `files`, the body is multipart, and the keys of `body` are its other fields.
        `checked` holds the reply to the shared checks: it must come to its end, be no error unless `may_refuse` is
        given, and on the route of a workload be a sound reply of that kind.
        """

    async def chat_as_given(
        self,
        label: str,
        body: Mapping[str, Any],
        *,
        patience: float = 1.0,
        hang_up_after: int | None = None,
        first_event: "asyncio.Event | None" = None,
        **marks: Any,
    ) -> Exchange:
        """For scenarios: a chat to whose body nothing is added, but room for a thought before an expected answer.

        `marks` are fields of its Request.
        """

    async def wait(self, label: str, seconds: float) -> Exchange:
        """Sends nothing, and watches the kernel log and the backend."""

    def counting_npu_jobs(self) -> AbstractAsyncContextManager[str | None]:
        """For the built-in rows. Meanwhile samples have `npu_jobs`, or it yields why not. It wakes the NPU."""

    async def free_slots(self) -> tuple[int | None, int | None]:
        """For the built-in rows: how many more connections the server takes now, and the most seen in this run."""

    def note(self, label: str, value: Any) -> None:
        """Adds an observation that is no request to the evidence. It must be JSON."""

    def problem(self, exchange: Exchange) -> str | None:
        """What the shared checks will hold against this exchange, for choosing the next request."""

    def lacks(self, feature: str) -> str | None:
        """The reason, if this backend is known to lack a feature."""
