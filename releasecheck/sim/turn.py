"""One chat request on the simulated board: what was asked, and the reply that a fault may still change."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from releasecheck.sim import model
from releasecheck.sim.model import Message

Mishap = Literal["crash", "hang", "end"]


@dataclass
class Turn:
    fields: dict[str, Any]
    backend: str
    context_tokens: int
    thinks: bool
    """Whether the model is one that can."""
    number: int = 0
    """Chat requests to this model so far."""
    previous: "Turn | None" = None
    beside: "list[Turn]" = field(default_factory=list)
    """Requests that were running or queued when this one came."""
    idle_s: float = 0.0

    thought: list[str] = field(default_factory=list)
    tokens: list[str] = field(default_factory=list)
    call: dict[str, Any] | None = None
    finish: str | None = "stop"
    usage: dict[str, Any] = field(default_factory=dict)
    """Overrides the true counts."""
    error: tuple[int, Any] | None = None
    """The backend's own status and `error` value."""
    mishap: tuple[Mishap, int] | None = None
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
        self.stream = self.fields.get("stream") is True
        self.max_tokens = int(self.fields.get("max_tokens") or 4096)
        given = self.fields.get("messages")
        self.messages: list[Message] = given if isinstance(given, list) else []
        self.prompt_tokens = model.prompt_tokens(self.messages)
        # FastFlowLM ignores these without a word.
        honoured = {} if self.backend == "fastflowlm" else self.fields
        self.stops: list[str] = honoured.get("stop") or []
        self.schema = honoured.get("response_format", {}).get("json_schema", {}).get("schema")
        self.logprobs = bool(honoured.get("logprobs"))

    @property
    def text(self) -> str:
        return "".join(self.tokens)

    @property
    def question(self) -> str:
        return model.text_of(self.messages[-1]) if self.messages else ""

    def think_it_over(self) -> None:
        """Fills in the healthy reply."""
        if not self.messages:
            self.error = (
                400,
                {"code": 400, "message": "'messages' is required", "type": "invalid_request_error"},
            )
        elif self.prompt_tokens >= self.context_tokens:
            self.error = (400, self._too_long())
        elif (tools := self.fields.get("tools")) and self.messages[-1].get("role") == "user":
            function = tools[0]["function"]
            arguments = model.tool_arguments(self.messages, function)
            self.call = {"id": "call_1", "type": "function"}
            self.call["function"] = {"name": function["name"], "arguments": arguments}
            self.finish = "tool_calls"
        else:
            if self.thinks and self.fields.get("chat_template_kwargs", {}).get("enable_thinking"):
                self.thought = model.tokenize("That is a small question, so I will keep the answer short.")
            self.say(json.dumps(model.value_for(self.schema)) if self.schema else model.answer(self.messages))

    def say(self, text: str) -> None:
        """Replaces the reply. The stop strings and the cap still hold."""
        for stop in self.stops:
            text = text.partition(stop)[0]
        tokens = model.tokenize(text)
        self.thought = self.thought[: self.max_tokens]
        self.tokens = tokens[: self.max_tokens - len(self.thought)]
        cut = len(self.tokens) < len(tokens)
        self.finish = "length" if cut and (self.stream or self.backend != "fastflowlm") else "stop"
        self.call = self.error = None

    def _too_long(self) -> dict[str, Any]:
        if self.backend == "fastflowlm":
            return {"code": 400, "message": "Max length reached!", "type": "model_error"}
        sizes = (
            f"({self.prompt_tokens} tokens) exceeds the available context size ({self.context_tokens} tokens)"
        )
        return {"code": 400, "message": f"request {sizes}", "type": "exceed_context_size_error"}
