"""What a probe gets: the board, as one row sees it."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from random import Random
from typing import TYPE_CHECKING, Any

from releasecheck.board.reference_tokenizer import ReferenceTokenizer, load_reference
from releasecheck.evidence.entries import Noted
from releasecheck.evidence.exchange import Exchange, Request
from releasecheck.evidence.machine import Machine, Model, Server
from releasecheck.evidence.options import Options
from releasecheck.judge.findings import examine
from releasecheck.judge.gaps import known_gap
from releasecheck.judge.results import kernel_rules

if TYPE_CHECKING:  # Every row imports this module, and the self-test needs no HTTP client.
    from releasecheck.board.tap import Tap

LOAD_TIMEOUT_S = 600
_LONGEST_HISTORY_TEXT = 32_000

Messages = str | Sequence[str | Mapping[str, Any]]


class Board:
    """No method raises for a board's misbehaviour, and none retries."""

    def __init__(
        self,
        tap: "Tap",
        *,
        row: str,
        round: int,
        random: Random,
        options: Options,
        machine: Machine,
        server: Server,
        model: Model | None,
    ) -> None:
        self.options, self.machine, self.server = options, machine, server
        self.random = random
        """Seeded by --seed and the row, so that the same requests can be sent again."""
        self._tap, self._row, self._round, self._model = tap, row, round, model

    @property
    def model(self) -> Model:
        if self._model is None:
            raise AttributeError("a machine row has no model")
        return self._model

    @property
    def reference(self) -> ReferenceTokenizer | None:
        """The tokenizer given with --tokenizer. A verdict sees only what the probe notes of it."""
        return load_reference(self.options.tokenizer) if self.options.tokenizer else None

    async def chat(
        self,
        label: str,
        messages: Messages | None,
        *,
        max_tokens: int = 48,
        stream: bool = True,
        thinking: bool | None = False,
        expected: str | None = None,
        may_refuse: bool = False,
        may_be_empty: bool = False,
        patience: float = 1.0,
        hang_up_after: int | None = None,
        first_event: asyncio.Event | None = None,
        **fields: Any,
    ) -> Exchange:
        """Sends one greedy chat request.

        `messages` is a question, or turns: plain strings alternate between user and assistant.
        `thinking=None` leaves it as a chat page would. `patience` multiplies --timeout, for a request that
        queues. Other keywords go into the request; None takes a field out.
        """
        # Every sampling field goes every time: FastFlowLM keeps the last client's values.
        body: dict[str, Any] = {
            "model": self.model.id,
            "messages": None if messages is None else _turns(messages),
            "max_tokens": max_tokens,
            "stream": stream,
            "stream_options": {"include_usage": True} if stream else None,
            "temperature": 0,
            "top_p": 1,
            "top_k": None if self.server.kind == "openai" else 1,
            "frequency_penalty": 0,
            "presence_penalty": 0,
            **self._thinking_fields(thinking),
            **fields,
        }
        request = self._request(
            label,
            url=self._url("chat/completions"),
            body=json.dumps({name: value for name, value in body.items() if value is not None}),
            with_key=self.options.key_set,
            timeout_s=self.options.timeout_s * patience,
            expected=expected,
            may_refuse=may_refuse,
            may_be_empty=may_be_empty,
        )
        return await self._tap.exchange(request, hang_up_after=hang_up_after, first_event=first_event)

    async def call(
        self,
        label: str,
        path: str,
        body: Any = None,
        *,
        timeout_s: float | None = None,
        with_key: bool = True,
        restarts_backend: bool = False,
    ) -> Exchange:
        """A GET, or a POST if there is a body: JSON, or a str to send as it is.

        A path with a leading slash starts at the server's root, any other at its API prefix.
        `restarts_backend` is for a load or an unload: it may take 600 s, and a new pid after it is no crash.
        """
        request = self._request(
            label,
            kind="call",
            method="GET" if body is None else "POST",
            url=self._url(path),
            body="" if body is None else body if isinstance(body, str) else json.dumps(body),
            with_key=with_key and self.options.key_set,
            timeout_s=timeout_s or (LOAD_TIMEOUT_S if restarts_backend else self.options.timeout_s),
        )
        exchange = await self._tap.exchange(request, sampled=self._model is not None and not restarts_backend)
        if restarts_backend and self._tap.sampler:
            self._tap.sampler.forget()
        return exchange

    async def wait(self, label: str, seconds: float) -> Exchange:
        """Sends nothing, and watches the kernel log and the backend."""
        return await self._tap.exchange(self._request(label, kind="wait", method="", timeout_s=seconds))

    def note(self, label: str, value: Any) -> None:
        """Adds an observation that is no request to the evidence. It must be JSON."""
        text = json.dumps(value, ensure_ascii=False).encode("utf-8", "replace").decode()
        self._tap.emit(
            Noted(row=self._row, round=self._round, label=label, value=self._masked(json.loads(text)))
        )

    def problem(self, exchange: Exchange) -> str | None:
        """What the shared checks will hold against this exchange, for choosing the next request."""
        findings = examine([exchange], self._model, kernel_rules(self.machine, self.options))
        return next((verdict.message for verdict in findings.problems.values()), None)

    def lacks(self, feature: str) -> str | None:
        """The reason, if this backend is known to lack a feature."""
        return known_gap(feature, self._model, self.server)

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._masked(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._masked(item) for item in value]
        return self._tap.mask.in_text(value) if isinstance(value, str) else value

    def _request(self, label: str, **fields: Any) -> Request:
        return Request(label=label, row=self._row, round=self._round, **fields)

    def _url(self, path: str) -> str:
        return self.server.origin + (path if path.startswith("/") else f"{self.server.prefix}/{path}")

    def _thinking_fields(self, thinking: bool | None) -> dict[str, Any]:
        if thinking is None:
            return {}
        # Not Lemonade's own `enable_thinking`, which writes /no_think into the newest message.
        fields: dict[str, Any] = {"chat_template_kwargs": {"enable_thinking": thinking}}
        if "gpt-oss" in self.model.id.lower():
            return fields | {"reasoning_effort": "low"}  # It cannot stop thinking.
        if not thinking:
            fields["reasoning_effort"] = "none"
        if self.model.backend == "fastflowlm":
            fields["think"] = thinking
        return fields


def _turns(messages: Messages) -> list[Mapping[str, Any]]:
    turns = [messages] if isinstance(messages, str) else messages
    return [
        # An endless reply must not come back as an endless history.
        {"role": "assistant", "content": turn[:_LONGEST_HISTORY_TEXT]}
        if isinstance(turn, str) and index % 2
        else {"role": "user", "content": turn}
        if isinstance(turn, str)
        else turn
        for index, turn in enumerate(turns)
    ]
