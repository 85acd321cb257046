"""FastFlowLM: a backend behind Lemonade, and as `flm serve` a server of its own."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from releasecheck.backends import flm_workloads, ollama
from releasecheck.backends.flm_families import Family, family_of, sees
from releasecheck.backends.openai import SAMPLING, Backend, Caller, Dialect, seeing_if
from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.machine import Model, Server
from releasecheck.evidence.verdict import KnownDefect
from releasecheck.wire import Reply
from releasecheck.wire.loose_json import dig, list_at, text_at

_ISSUES = "https://github.com/ROCm/FastFlowLM/issues"
_BYTE_TOKENS = re.compile(r"(?:<0x[89A-F][0-9A-F]>)+")
# At temperature 0 top_k and top_p make no difference, so they are not sent. The penalties do.
_GREEDY = {"temperature": 0, "repetition_penalty": 1, "frequency_penalty": 0, "presence_penalty": 0}


def _with_thought_apart(exchange: Exchange) -> Reply:
    reply = exchange.reply
    thought, closed, answer = reply.content.partition("</think>")
    if exchange.request.streamed or reply.reasoning or not closed:
        return reply
    return replace(reply, reasoning=thought.lstrip().removeprefix("<think>"), content=answer)


def _with_bytes_joined(exchange: Exchange) -> Reply:
    def joined(tokens: re.Match[str]) -> str:
        return bytes.fromhex(re.sub("<0x|>", "", tokens[0])).decode("utf-8", "replace")

    reply = exchange.reply
    calls = tuple(
        replace(call, arguments=call.arguments and _BYTE_TOKENS.sub(joined, call.arguments))
        for call in reply.tool_calls
    )
    return replace(reply, content=_BYTE_TOKENS.sub(joined, reply.content), tool_calls=calls)


_SLOT_LEAK = KnownDefect(
    "FastFlowLM loses a connection slot with each stream that a client closes", f"{_ISSUES}/680"
)
_STICKY_SETTINGS = KnownDefect("FastFlowLM keeps a request's settings for all later clients")
_THOUGHT_IN_CONTENT = KnownDefect(
    "FastFlowLM leaves the thought in the content of an unstreamed reply",
    f"{_ISSUES}/739",
    _with_thought_apart,
)
_CUT_CALL = KnownDefect("FastFlowLM does not say that the cap cut a tool call", f"{_ISSUES}/649")
_EMPTY_OLLAMA_STREAM = KnownDefect("FastFlowLM generates nothing for a streamed /api/chat", f"{_ISSUES}/436")
_CUT_TRANSCRIPT = KnownDefect("FastFlowLM ends a transcript after 16 tokens with no pause", f"{_ISSUES}/698")
_SPELT_BYTES = KnownDefect(
    "FastFlowLM spells out the bytes of a character that Gemma has no token for", None, _with_bytes_joined
)


class _Flm(Backend):
    def thinking_fields(self, model: Model, thinking: bool | None) -> dict[str, Any]:
        family = family_of(model)
        if thinking is None and family and family.thinks is not None:
            # Leaving the switch out would leave it as the gate's last request set it.
            return {"think": family.thinks}
        return super().thinking_fields(model, thinking)

    def takes_tools(self, model: Model) -> bool | None:
        family = family_of(model)
        return family.takes_tools if family else None

    def defects(self, model: Model) -> Mapping[str, KnownDefect]:
        family = family_of(model) or Family()
        defects = {"slot-leak": _SLOT_LEAK, "sticky-settings": _STICKY_SETTINGS, "cut-call": _CUT_CALL}
        if not model.recipe:  # Lemonade has handlers of its own for the Ollama-style routes.
            defects["empty-ollama-stream"] = _EMPTY_OLLAMA_STREAM
        if model.workload == "transcription":
            defects["cut-transcript"] = _CUT_TRANSCRIPT
        if family.keeps_thought_in_content:
            defects["thought-in-content"] = _THOUGHT_IN_CONTENT
        if family.spells_bytes:
            defects["spelt-bytes"] = _SPELT_BYTES
        return defects


BACKEND = _Flm(
    name="fastflowlm",
    recipe="flm",
    needs_npu=True,
    processes=("flm", "flm-real"),
    gaps={
        "schema": "FastFlowLM ignores response_format",
        "logprobs": "FastFlowLM ignores logprobs",
        "tokenize": "FastFlowLM has no tokenize route",
        "stop": "FastFlowLM ignores stop strings",
        "length-whole": "FastFlowLM says `stop` when the cap cuts an unstreamed reply",
        "prompt-count": "FastFlowLM counts only the prompt tokens that were not cached",
        "cut-character": "FastFlowLM hangs when the cap cuts a character",
        "thinking-reset": "FastFlowLM keeps the thinking switch for later requests",
        "error-status": "FastFlowLM sends most errors with HTTP 200, outside any event",
        "malformed": "FastFlowLM is not known to survive a request without messages",
    },
    greedy_fields=_GREEDY,
    thinking_switch="think",
    keeps_settings=True,
    connection_slots=10,
    prefill_chunk=4096,
)


class FlmServe(Dialect):
    kind = owner = "fastflowlm"
    title = "FastFlowLM"
    backend = BACKEND
    cancel_path = "/api/cancel"
    no_npu_model = "`flm serve` has no model loaded; start it with the tag of the model to test"

    def gaps(self, server: Server) -> Mapping[str, str]:
        return {"unknown-model": "`flm serve` loads another model when it gets an unknown name"}

    async def recognises(self, board: Caller) -> bool:
        status = await board.call("NPU status", "/api/npu/status")
        return isinstance(dig(status.json, "npu_available"), bool)

    def read_model(self, record: dict[str, Any]) -> Model:
        # Its list is the whole catalogue, on the disk or not.
        model = replace(super().read_model(record), npu_by="server", downloaded=None)
        # Its /api/show claims `vision` for any name.
        return seeing_if(sees(model), model)

    async def learn(self, board: Caller, server: Server) -> Server:
        version = await board.call("version", "/api/version")
        loaded = await _loaded_tags(board)
        if loaded is None:
            loaded = {server.models[0].id} if len(server.models) == 1 else set()
        models = tuple(
            replace(model, loaded=True, downloaded=True) if model.id in loaded else model
            for model in server.models
        )
        beside = await flm_workloads.switched_on(board, min(loaded, default=None))
        models = (*(model for model in models if model.id not in beside), *map(self._beside_chat, beside))
        server = replace(server, ollama_routes=await ollama.has_its_routes(board))
        return replace(server, version=text_at(version.json, "version") or None, models=models)

    async def look_up(self, board: Caller, name: str) -> Model | None:
        """Its row then says that the route is switched off."""
        return self._beside_chat(name) if name in flm_workloads.TAGS else None

    def _beside_chat(self, tag: str) -> Model:
        return replace(self.read_model({"id": tag}), loaded=True, downloaded=True)

    def load_advice(self, model: Model) -> str:
        return f"`flm serve {model.id}`"

    async def put_back(self, board: Caller, model: Model) -> str | None:
        known = family_of(model)
        family = known or Family()
        settings = {name: getattr(family, name) for name in (*_GREEDY, *SAMPLING)}
        if family.thinks is not None:
            settings["think"] = family.thinks
        chat = {"model": model.id, "messages": [{"role": "user", "content": "Say OK."}], "max_tokens": 1}
        # The settings are taken before anything is generated, so any reply will do.
        sent = await board.call(f"put back {model.id}", "chat/completions", chat | settings)
        until = "until `flm serve` is started again"
        if not sent.ok:
            return f"{model.id} may stay greedy, with thinking off, {until}"
        if known is None:
            left = f"temperature {family.temperature}, no penalties and thinking off"
            return f"the defaults of {model.id} are not known: it has {left} {until}"
        return None


async def _loaded_tags(board: Caller) -> set[str] | None:
    """None if the server does not tell."""
    # With no model loaded /api/ps reads past the end of a table. This request is refused in any case, before
    # it reaches the NPU: for want of a model, or else for its `max_tokens`.
    refusal = await board.call("any model loaded", "completions", {"prompt": "Hi", "max_tokens": None})
    if "is not supported" in text_at(refusal.json, "error", "message"):
        return set()
    running = await board.call("loaded models", "/api/ps")
    tags = {text_at(each, "name") or text_at(each, "model") for each in list_at(running.json, "models")}
    return tags or None
