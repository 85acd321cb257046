"""The Board of a real run. It turns what a probe asks for into requests for the recorder."""

import asyncio
import json
from collections.abc import Iterator, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from random import Random
from typing import Any

from releasecheck import workloads
from releasecheck.backends import Stack, known_gap, stack_of
from releasecheck.board.recorder import Recorder
from releasecheck.board.reference_tokenizer import ReferenceTokenizer, load_reference
from releasecheck.board.room import Room, cap_of, prompt_tokens, timeouts_for, wants_an_answer
from releasecheck.checks import sentinel
from releasecheck.checks.findings import examine
from releasecheck.evidence.entries import Noted
from releasecheck.evidence.exchange import Exchange, Request, Upload
from releasecheck.evidence.machine import Machine, Model, Server
from releasecheck.evidence.options import Options
from releasecheck.evidence.thinking import LEARNING, Thinking
from releasecheck.kernel.timeline import Timeline
from releasecheck.rowkit.board import Messages

LOAD_TIMEOUT_S = 600
_LONGEST_HISTORY_TEXT = 32_000


class LiveBoard:
    def __init__(
        self,
        recorder: Recorder,
        *,
        row: str,
        round: int,
        random: Random,
        options: Options,
        machine: Machine,
        server: Server,
        model: Model | None,
        room: Room | None = None,
        learns: bool = False,
    ) -> None:
        """`room` outlasts the row. With `learns`, the first chat has it find out how the model thinks."""
        self._room, self._learns = room or Room(), learns
        self.options, self.machine, self.server = options, machine, server
        self.random = random
        self._recorder, self._row, self._round, self._model = recorder, row, round, model

    @property
    def model(self) -> Model:
        if self._model is None:
            raise AttributeError("a machine row has no model")
        return self._model

    @property
    def reference(self) -> ReferenceTokenizer | None:
        return load_reference(self.options.tokenizer) if self.options.tokenizer else None

    @property
    def stack(self) -> Stack:
        return stack_of(self.server, self._model)

    @property
    def thinking(self) -> Thinking | None:
        known = self._room.thinking
        return None if known is None or known.has_switch else known

    async def learn_thinking(self) -> None:
        if self._learns:
            await self._room.learn(self)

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
        first_event: asyncio.Event | None = None,
        **fields: Any,
    ) -> Exchange:
        dialect, backend = self.stack
        # The easy question with an exact cap is how the learning begins, whoever asks it.
        is_learning = label.startswith(LEARNING) or (room is False and sentinel.is_the_question(messages))
        if not is_learning:
            await self.learn_thinking()
        if messages is None and self.lacks("malformed"):
            messages = []  # A body with none would crash this backend.
        body: dict[str, Any] = {
            "model": self.model.id,
            "messages": None if messages is None else list(_turns(messages)),
            "max_tokens": max_tokens,
            "stream": stream,
            "stream_options": {"include_usage": True} if stream else None,
            **backend.greedy_fields,
            **backend.thinking_fields(self.model, thinking),
        }
        if not dialect.takes_top_k:
            body["top_k"] = None
        if uncached:
            body |= backend.uncached_fields
        body |= fields
        switches = backend.thinking_fields(self.model, False)
        switched_off = all(body.get(name) == value for name, value in switches.items())
        # A model with a switch is left to think up to the cap, unless the row is after its answer.
        is_switched_on = not switched_off and (thinking or expected)
        exchange = await self._send_chat(
            label,
            {name: value for name, value in body.items() if value is not None},
            self._room.thinking if is_switched_on else self.thinking,
            room=room,
            patience=patience,
            hang_up_after=hang_up_after,
            abruptly=abruptly,
            first_event=first_event,
            expected=expected,
            may_refuse=may_refuse,
            may_be_empty=may_be_empty,
        )
        self._room.saw(exchange, switched_off=switched_off)
        if is_learning and switched_off:
            self._room.saw_the_easy_question(exchange, is_sound=not self.problem(exchange))
        return exchange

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
        request = self._request(
            label,
            kind="call",
            method="GET" if body is None and not files else "POST",
            url=self._url(path),
            body="" if body is None else _as_text(body),
            files=dict(files or {}),
            headers=dict(headers or {}),
            checked=checked,
            workload=workloads.name_at(path) if checked else None,
            expected=expected,
            may_refuse=may_refuse,
            with_key=with_key and self.options.key_set,
            timeout_s=timeout_s or (LOAD_TIMEOUT_S if restarts_backend else self.options.timeout_s),
        )
        exchange = await self._recorder.exchange(
            request, sampled=self._model is not None and not restarts_backend
        )
        if restarts_backend and self._recorder.sampler:
            self._recorder.sampler.forget()
        return exchange

    async def chat_as_given(self, label: str, body: Mapping[str, Any], **how: Any) -> Exchange:
        room = None if how.get("expected") else False
        return await self._send_chat(label, body, self.thinking, room=room, **how)

    async def _send_chat(
        self,
        label: str,
        body: Mapping[str, Any],
        thinking: Thinking | None,
        *,
        room: bool | None,
        patience: float = 1.0,
        hang_up_after: int | None = None,
        abruptly: bool = False,
        first_event: asyncio.Event | None = None,
        **marks: Any,
    ) -> Exchange:
        """`thinking` is how the model will think for this request. `marks` are fields of its Request."""
        cap_name, cap = cap_of(body)
        prompt, added = prompt_tokens(body), 0
        if room is None:
            room = thinking is not None and wants_an_answer(cap, marks.get("expected"), hang_up_after)
        if room:
            added = self._room.tokens_for(cap, marks.get("expected"))
        if added and self.model.context_tokens:
            # Some servers refuse a cap that does not fit the context.
            added = max(0, min(added, self.model.context_tokens - prompt - (cap or 0)))
        if added and cap is not None:
            body = {**body, cap_name: cap + added}
        elif hang_up_after:
            hang_up_after += added
        timeouts = patience * timeouts_for(prompt)
        thought_s = self._room.seconds_for(added) * max(patience, 1)
        request = self._request(
            label,
            url=self._url("chat/completions"),
            body=json.dumps(body),
            with_key=self.options.key_set,
            timeout_s=self.options.timeout_s * timeouts + thought_s,
            thinking=thinking,
            room=added,
            **marks,
        )
        # On such a server a stream that we close costs a slot for good, also at a timeout or on Ctrl-C.
        gently = bool(self.stack.dialect.backend.connection_slots) and request.streamed and not abruptly
        return await self._recorder.exchange(
            request, hang_up_after=hang_up_after, first_event=first_event, parts_gently=gently
        )

    async def wait(self, label: str, seconds: float) -> Exchange:
        return await self._recorder.exchange(self._request(label, kind="wait", method="", timeout_s=seconds))

    def counting_npu_jobs(self) -> AbstractAsyncContextManager[str | None]:
        sampler = self._recorder.sampler
        return sampler.counting_jobs() if sampler else nullcontext("no backend is being watched")

    async def free_slots(self) -> tuple[int | None, int | None]:
        http = self._recorder.http
        return await http.count_free_slots(self.server.origin), http.most_free_slots

    def note(self, label: str, value: Any) -> None:
        text = json.dumps(value, ensure_ascii=False).encode("utf-8", "replace").decode()
        self._recorder.emit(Noted(row=self._row, round=self._round, label=label, value=json.loads(text)))

    def problem(self, exchange: Exchange) -> str | None:
        findings = examine(
            [exchange],
            self._model,
            Timeline.of_exchanges([exchange], self.machine, self.options),
            self.server,
        )
        return next((verdict.message for verdict in findings.problems.values()), None)

    def lacks(self, feature: str) -> str | None:
        return known_gap(feature, self._model, self.server)

    def _request(self, label: str, **fields: Any) -> Request:
        return Request(label=label, row=self._row, round=self._round, **fields)

    def _url(self, path: str) -> str:
        return self.server.origin + (path if path.startswith("/") else f"{self.server.prefix}/{path}")


def _as_text(body: Any) -> str:
    return body if isinstance(body, str) else json.dumps(body)


def _turns(messages: Messages) -> Iterator[Mapping[str, Any]]:
    for index, turn in enumerate([messages] if isinstance(messages, str) else messages):
        if not isinstance(turn, str):
            yield turn
        elif index % 2 == 0:
            yield {"role": "user", "content": turn}
        else:
            # An endless reply must not come back as an endless history.
            yield {"role": "assistant", "content": turn[:_LONGEST_HISTORY_TEXT]}
