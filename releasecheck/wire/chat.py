"""Builds a Reply from the body of a chat completion."""

import codecs
import re
from dataclasses import replace
from typing import Any

from releasecheck.wire.errors import describe_error, error_in
from releasecheck.wire.frames import Frame, frames
from releasecheck.wire.loose_json import (
    DECODER,
    count_at,
    decode,
    dig,
    list_at,
    number_at,
    text_at,
    well_formed,
)
from releasecheck.wire.reply import Piece, Reply, ServerError, Token, ToolCall, Usage

_WEB_PAGE = re.compile(rb"\s*(?:\xef\xbb\xbf)?<(?:!doctype|html|head|body|\?xml|h1|title)", re.IGNORECASE)
_DONE = "[DONE]"
_GLUE = re.compile(r"\s*(?:data: ?)?")
_MOST_REMARKS = 5


def is_web_page(body: bytes) -> bool:
    return bool(_WEB_PAGE.match(body))


def read_reply(body: bytes, *, streamed: bool) -> Reply:
    """`streamed` is what the request asked for, whatever came back."""
    builder = _Builder()
    if (offset := _invalid_utf8_at(body)) is not None:
        builder.flaw(f"invalid UTF-8 (byte 0x{body[offset]:02X} at offset {offset})")
    if is_web_page(body):
        builder.flaw("a web page instead of a chat reply")
    elif streamed:
        for frame in frames(body):
            builder.take_frame(frame)
    elif body.strip():
        builder.take_whole(body)
    return builder.reply()


def _invalid_utf8_at(body: bytes) -> int | None:
    try:
        body.decode()
    except UnicodeDecodeError as problem:
        # A ping inside a character is not the backend's doing, and a body cut inside one has a plainer cause.
        try:
            codecs.getincrementaldecoder("utf-8")().decode(body.replace(b": ping\n\n", b""))
        except UnicodeDecodeError:
            return problem.start
    return None


class _Builder:
    def __init__(self) -> None:
        self.content: list[str] = []
        self.reasoning: list[str] = []
        self.pieces: list[Piece] = []
        self.tokens: list[Token] = []
        self.logprobs: list[float] = []
        self.calls: dict[int, ToolCall] = {}
        self.arguments: dict[int, list[str]] = {}
        self.finish_reasons: list[str] = []
        self.flaws: dict[str, None] = {}
        self.oddities: dict[str, None] = {}
        self.error: ServerError | None = None
        self.usage = Usage()
        self.done = False

    def flaw(self, description: str) -> None:
        if len(self.flaws) < _MOST_REMARKS:
            self.flaws[description] = None

    def take_whole(self, body: bytes) -> None:
        document = decode(body)
        if isinstance(document, dict):
            self.take_document(document, None)
            if not self.error and not list_at(document, "choices"):
                self.flaw(f"JSON without choices: {_excerpt(body)}")
            return
        self.error = read_reply(body, streamed=True).error
        self.flaw(f"a body that is not one JSON object: {_excerpt(body)}")

    def take_frame(self, frame: Frame) -> None:
        if frame.kind == "aside":
            return
        if frame.kind == "ping-inside":
            self.oddities["a keep-alive ping split an event, which a browser would drop"] = None
            return
        text = frame.payload.decode("utf-8", "replace").strip()
        if frame.kind == "unknown-field":
            self.oddities["the stream holds a field that is not SSE's, which clients ignore"] = None
            return
        if frame.kind == "error":
            value = decode(text)
            self.error = self.error or error_in(value) or describe_error(value or text)
            return
        # One frame can hold several values: errors come glued to `data: [DONE]`.
        position, framed = 0, frame.kind == "data"
        while position < len(text):
            if text.startswith(_DONE, position):
                self.done, position = True, position + len(_DONE)
            else:
                start = position
                try:
                    value, position = DECODER.raw_decode(text, position)
                except (ValueError, RecursionError):
                    value = None
                if not isinstance(value, dict):
                    what = "an event that is not a JSON object" if framed else "text outside any event"
                    self.flaw(f"{what}: {_excerpt(text[start:])}")
                    return
                self.take_event(value, frame.end, framed)
            if position < len(text) and (glue := _GLUE.match(text, position)):
                position = glue.end()
                if framed and "\n" in glue[0]:
                    self.oddities["events were not separated by a blank line"] = None
                elif framed:
                    self.flaw("two events on one line")

    def take_event(self, event: dict[str, Any], end: int, framed: bool) -> None:
        if framed:
            self.take_document(event, end)
        elif error := error_in(event, framed=False):
            self.error = self.error or error
        else:
            self.flaw("JSON outside any event, which a streaming client never sees")

    def take_document(self, document: dict[str, Any], end: int | None) -> None:
        choices = document.get("choices")
        if not choices or "error" in document:
            self.error = self.error or error_in(document)
        if document.get("usage") or document.get("timings"):
            self.take_usage(document)
        if not (choices and isinstance(choices, list) and isinstance(choices[0], dict)):
            return
        choice = choices[0]
        if "error" in choice:
            self.error = self.error or error_in(choice)
        message = choice.get("message" if end is None else "delta")
        if isinstance(message, dict):
            self.take_message(message, end)
        if choice.get("logprobs"):
            for entry in list_at(choice, "logprobs", "content"):
                self.tokens.append(_token(entry))
                if (logprob := number_at(entry, "logprob")) is not None:
                    self.logprobs.append(logprob)
        if reason := choice.get("finish_reason"):
            self.finish_reasons.append(well_formed(reason) if isinstance(reason, str) else "(not a string)")

    def take_message(self, message: dict[str, Any], end: int | None) -> None:
        thought = message.get("reasoning_content") or message.get("reasoning")
        for text, parts in ((thought, self.reasoning), (message.get("content"), self.content)):
            if not text:
                continue
            if not isinstance(text, str):
                self.flaw("content that is not a string")
                continue
            if self.done or self.finish_reasons:
                self.flaw("text after the end of the reply")
            parts.append(text)
            if end is not None:
                self.pieces.append(Piece(well_formed(text), parts is self.reasoning, end))
        if "tool_calls" in message:
            for position, call in enumerate(list_at(message, "tool_calls")):
                index = count_at(call, "index") if end is not None else None
                self.take_call(position if index is None else index, call)

    def take_call(self, index: int, call: Any) -> None:
        known = self.calls.get(index, ToolCall("", "", ""))
        arguments = dig(call, "function", "arguments")
        if isinstance(arguments, str):
            self.arguments.setdefault(index, []).append(arguments)
        self.calls[index] = ToolCall(
            known.id or text_at(call, "id"),
            known.name or text_at(call, "function", "name"),
            known.arguments if arguments is None or isinstance(arguments, str) else None,
        )

    def take_usage(self, document: dict[str, Any]) -> None:
        if usage := document.get("usage"):
            self.usage = Usage(
                count_at(usage, "prompt_tokens"),
                count_at(usage, "completion_tokens"),
                count_at(usage, "total_tokens"),
                count_at(usage, "prompt_tokens_details", "cached_tokens"),
                count_at(usage, "max_kv_token_capacity"),
            )
        elif self.usage.total_tokens is None:
            self.usage = replace(self.usage, completion_tokens=count_at(document, "timings", "predicted_n"))

    def reply(self) -> Reply:
        for index, parts in self.arguments.items():
            if self.calls[index].arguments is not None:
                self.calls[index] = replace(self.calls[index], arguments=well_formed("".join(parts)))
        return Reply(
            content=well_formed("".join(self.content)),
            reasoning=well_formed("".join(self.reasoning)),
            tool_calls=tuple(self.calls.values()),
            finish_reasons=tuple(self.finish_reasons),
            done=self.done,
            error=self.error,
            usage=self.usage,
            pieces=tuple(self.pieces),
            tokens=tuple(self.tokens),
            logprobs=tuple(self.logprobs),
            flaws=tuple(self.flaws),
            oddities=tuple(self.oddities),
        )


def _token(entry: Any) -> Token:
    values = dig(entry, "bytes")
    whole = isinstance(values, list) and all(type(value) is int and 0 <= value < 256 for value in values)
    return Token(text_at(entry, "token"), bytes(values) if whole else None, count_at(entry, "id"))


def _excerpt(data: bytes | str) -> str:
    text = data[:80].decode("utf-8", "replace") if isinstance(data, bytes) else data[:80]
    return repr(text) + ("..." if len(data) > 80 else "")
