"""One chat request on the simulated board: what was asked, and the reply that a fault may still change."""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from releasecheck.sim import model, sentences
from releasecheck.sim.flm import Flm
from releasecheck.sim.model import Message

CONTEXT_TOKENS = 4096
_RARE = re.compile("[\u2300-\u23ff]")


@dataclass
class Turn:
    fields: dict[str, Any]
    backend: str
    number: int = 0
    """Chat requests to this model so far."""
    previous: "Turn | None" = None
    beside: "list[Turn]" = field(default_factory=list)
    """Requests that were running or queued when this one came."""
    idle_s: float = 0.0
    flm: Flm | None = None
    context_tokens: int = CONTEXT_TOKENS

    said: str = ""
    """The answer as it was meant, before stop strings, sampling and the cap."""
    thought: list[str] = field(default_factory=list)
    thought_form: Literal["field", "tags", "closing tag"] = "field"
    tokens: list[str] = field(default_factory=list)
    call: dict[str, Any] | None = None
    call_tokens: int = 0
    finish: str | None = "stop"
    usage: dict[str, Any] = field(default_factory=dict)
    """Overrides the true counts."""
    error: tuple[int, Any] | None = None
    """The backend's own status and `error` value."""
    mishap: tuple[Literal["crash", "hang", "end"], int] | None = None
    """What happens, and after how many chunks."""
    chunks: list[str] | None = None
    """What a stream carries, where that is not the tokens."""
    extra_event: bytes = b""
    """Sent just before [DONE]."""
    unframed_error: bool = False
    on_npu: bool = True
    prefill_s: float = 0.002
    slowness: float = 1.0

    sent_chunks: int = 0
    hung_up: bool = False

    def __post_init__(self) -> None:
        self.is_flm = self.backend == "fastflowlm"
        self.stream = self.fields.get("stream") is True
        self.max_tokens = int(self.fields.get("max_tokens") or 4096)
        given = self.fields.get("messages")
        self.messages: list[Message] = given if isinstance(given, list) else []
        self.tools: list[Any] = self.fields.get("tools") or []
        self.settings = self.fields
        """The sampling and thinking settings in force."""
        # FastFlowLM ignores these without a word.
        honoured = {} if self.is_flm else self.fields
        self.stops: list[str] = honoured.get("stop") or []
        self.schema = honoured.get("response_format", {}).get("json_schema", {}).get("schema")
        self.logprobs = bool(honoured.get("logprobs"))

    @cached_property
    def prompt_tokens(self) -> int:
        described = [{"content": json.dumps(tool)} for tool in self.tools]
        return model.prompt_tokens([*described, *self.messages])

    @property
    def cached_tokens(self) -> int:
        """One conversation is cached: the last request's, for one that adds two messages or more to it."""
        last = self.previous
        if last is None or last.hung_up or last.error or last.tools != self.tools:
            return 0
        known = len(last.messages)
        goes_on = len(self.messages) >= known + 2 and self.messages[:known] == last.messages
        return last.prompt_tokens if goes_on else 0

    @property
    def text(self) -> str:
        return "".join(self.tokens)

    @property
    def question(self) -> str:
        return model.text_of(self.messages[-1]) if self.messages else ""

    def write_healthy_reply(self) -> None:
        if self.flm:
            self.settings = self.flm.settings_for(self.fields)
            if not self.flm.family.takes_tools:
                self.tools = []
        if self.prompt_tokens >= self.context_tokens or (self.is_flm and not self.messages):
            self.error = self._too_long_error()
        elif not self.messages:
            self.error = _bad_request("'messages' is required", "invalid_request_error")
        elif self.tools and self.messages[-1].get("role") == "user":
            self._call(self.tools[0]["function"])
        else:
            self._answer()

    def _call(self, function: dict[str, Any]) -> None:
        tokens = model.tokenize(model.tool_arguments(self.messages, function))
        self.call_tokens = min(len(tokens), self.max_tokens - len(self.thought))
        if not self.call_tokens:
            self.call, self.finish = None, "length"
            return
        arguments = "".join(tokens[: self.call_tokens])
        self.call = {"id": "call_1", "type": "function"}
        self.call["function"] = {"name": function["name"], "arguments": arguments}
        self.finish = "length" if self.call_tokens < len(tokens) else "tool_calls"

    def _answer(self) -> None:
        text = json.dumps(model.value_for(self.schema)) if self.schema else model.answer(self.messages)
        family = self.flm.family if self.flm else None
        if family and self.settings["think"]:
            thought = model.thought_before(text, at_length=family.thinks)
            self.thought = model.sample(thought, self.settings, self.number)
        if family and family.spells_bytes:
            text = _RARE.sub(lambda rare: "".join(f"<0x{byte:02X}>" for byte in rare[0].encode()), text)
        calls = [call for message in self.messages for call in message.get("tool_calls", ())]
        if calls and self.messages[-1].get("role") == "user":
            # Without tools in its prompt, a model imitates the call in the history, and nothing parses that.
            text = f"<tool_call>{json.dumps(calls[0]['function'])}</tool_call>"
        self.say(text)

    def say(self, text: str) -> None:
        """Replaces the reply. The stop strings and the cap still hold."""
        self.said = text
        for stop in self.stops:
            text = text.partition(stop)[0]
        tokens = model.sample(text, self.settings, self.number)
        self.thought = self.thought[: self.max_tokens]
        self.tokens = tokens[: self.max_tokens - len(self.thought)]
        cut = len(self.tokens) < len(tokens)
        # FastFlowLM admits the cut only in a stream.
        self.finish = "length" if cut and (self.stream or not self.is_flm) else "stop"
        self.call = self.error = None

    def think(self, tokens: list[str]) -> None:
        """Puts a thought before the reply, which keeps what the cap still leaves."""
        self.thought = tokens[: self.max_tokens]
        if self.call:
            self._call(self.tools[0]["function"])
        else:
            self.say(self.said)

    def miscompute(self, error: float, source: object) -> None:
        """Turns the close choices of a freely worded sentence, in the thought that drafts it too."""
        if sentences.asks_for_one(self.question) and not (self.error or self.call):
            exact, turned = (sentences.sentence(self.question, each, source) for each in (0, error))
            self.thought = model.tokenize("".join(self.thought).replace(exact, turned))
            self.say(self.said.replace(exact, turned))

    def _too_long_error(self) -> tuple[int, Any]:
        if self.is_flm:
            return _bad_request("Max length reached!", "model_error")
        sizes = f"({self.prompt_tokens} tokens) exceeds the available context size "
        return _bad_request(f"request {sizes}({self.context_tokens} tokens)", "exceed_context_size_error")


def _bad_request(message: str, kind: str) -> tuple[int, Any]:
    return 400, {"code": 400, "message": message, "type": kind}
