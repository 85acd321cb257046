"""Plain OpenAI behaviour. Every other file here says only how its server or backend differs from this."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

from releasecheck import workloads
from releasecheck.evidence.exchange import Exchange, Sample, Upload
from releasecheck.evidence.machine import OTHER_WORK, UNKNOWN_BACKEND, VISION, Model, Server
from releasecheck.evidence.server_log import Meaning
from releasecheck.evidence.verdict import KnownDefect
from releasecheck.wire.loose_json import count_at, list_at, number_at, text_at

KEY_REFUSALS = (401, 403)

_NPU_NAME = re.compile(r"(?<![A-Z])(NPU|FLM)(?![A-Z]{2})|(?<![A-Za-z])(?i:npu|flm)(?![a-z])")
_IN_THE_CLOUD = (":cloud", "-cloud")

SAMPLING = {"top_k": 40, "top_p": 0.95}
_GREEDY = {"temperature": 0, "top_p": 1, "top_k": 1, "frequency_penalty": 0, "presence_penalty": 0}


class Caller(Protocol):
    """All that this package needs of a Board. Records are judged by label, so a label never changes."""

    async def call(
        self, label: str, path: str, body: Any = None, *, files: Mapping[str, Upload] | None = None
    ) -> Exchange: ...


class Post(NamedTuple):
    """A request for someone else to send."""

    path: str
    body: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Backend:
    """A program that runs a model."""

    name: str = UNKNOWN_BACKEND
    """Its name in `Model.backend`."""
    recipe: str | None = None
    """Its name in Lemonade."""
    needs_npu: bool = False
    processes: tuple[str, ...] = ()
    """Its names in /proc and the kernel log."""
    gaps: Mapping[str, str] = field(default_factory=dict)
    """The features that it is known to lack, each with the reason that a user is given."""
    tokenizes: bool = False
    """Whether it is known to have a tokenize route, so that an error is no sign of a missing one."""
    greedy_fields: Mapping[str, Any] = field(default_factory=_GREEDY.copy)
    """They go with every request, since some backends keep the last client's values."""
    sampling_fields: Mapping[str, Any] = field(default_factory=SAMPLING.copy)
    """They go with a temperature above 0, so that no filter leaves only the likeliest token."""
    uncached_fields: Mapping[str, Any] = field(default_factory=dict)
    """The request fields that make it read the whole prompt afresh."""
    thinking_switch: str | None = None
    """A request field of its own that turns thinking on and off."""
    device_for: Callable[[str, Any], str | None] = lambda name, options: None
    """Where a model of this name, with these options of Lemonade's, is meant to run."""
    prefill_chunk: int | None = None
    """It prefills a longer prompt in pieces of this many tokens, where that is more than the usual sweep takes."""
    connection_slots: int | None = None
    """How many connections it takes by default, if each stream that a client closes may cost it one for good."""
    keeps_settings: bool = False
    """Whether one request's sampling and thinking settings hold for later clients, until the model is reloaded."""

    def thinking_fields(self, model: Model, thinking: bool | None) -> dict[str, Any]:
        """None asks for what a client gets that says nothing of it."""
        if thinking is None:
            return {}
        # Not Lemonade's own `enable_thinking`, which writes /no_think into the newest message.
        fields: dict[str, Any] = {"chat_template_kwargs": {"enable_thinking": thinking}}
        if "gpt-oss" in model.id.lower():
            return fields | {"reasoning_effort": "low"}  # It cannot stop thinking.
        if not thinking:
            fields["reasoning_effort"] = "none"
        if self.thinking_switch:
            fields[self.thinking_switch] = thinking
        return fields

    def takes_tools(self, model: Model) -> bool | None:
        """Whether `tools` is known to reach this model's prompt, or known not to."""
        return None

    def defects(self, model: Model) -> Mapping[str, KnownDefect]:
        """What users meet on it as it ships. Unlike a gap, each is a failure."""
        return {}


class Dialect:
    """A kind of server."""

    kind: str
    """Its name in `Server.kind`."""
    title: str
    """Its name in a message."""
    owner: str | None = None
    """What its model list says in `owned_by`, in lower case."""
    backend = Backend()
    """What runs its models, if that is always the same."""
    processes: tuple[str, ...] = ()
    """The names of its own processes, if they are not the backend's."""
    takes_top_k = True
    refusals_are_known = True
    """Whether it must refuse every bad request that its gaps do not excuse."""
    tells_who_sees = True
    """Whether it marks each model that takes pictures."""
    can_reload = False
    """Whether it has `reload_posts`."""
    health_path: str | None = None
    """The route that `read_health` reads. Without one, the process that listens is watched as the backend."""
    cancel_path: str | None = None
    """The route that cancels a chat by the `request_id` in its body."""
    tokenize_path, detokenize_path = "/tokenize", "/detokenize"
    no_npu_model = (
        "no NPU model is listed: give --device npu if this server's model runs there,"
        " or --hardware skip if none should"
    )

    def gaps(self, server: Server) -> Mapping[str, str]:
        """As a backend's gaps, for those that lie in the server."""
        return {}

    async def recognises(self, board: Caller) -> bool:
        """Whether this is the server, where the model list names no known owner."""
        return False

    def read_model(self, record: dict[str, Any]) -> Model:
        """One record of the model list. Many servers add a size or a context, under one of these names."""
        name = text_at(record, "id")
        size_bytes = number_at(record, "meta", "size")
        # A model may be named by its path, and a folder's name says nothing.
        named_npu = _NPU_NAME.search(name.rsplit("/", 1)[-1])
        workload = (
            OTHER_WORK if name.endswith(_IN_THE_CLOUD) else workloads.name_by_model_name(name) or "chat"
        )
        return Model(
            id=name,
            backend=self.backend.name,
            npu_by="name" if named_npu else None,
            size_gb=size_bytes / 1e9 if size_bytes else number_at(record, "size"),
            context_tokens=count_at(record, "context_length")
            or count_at(record, "meta", "n_ctx")
            or count_at(record, "max_model_len"),
            labels=tuple(label for label in list_at(record, "labels") if isinstance(label, str)),
            chat=workload == "chat",
            workload=workload,
            downloaded=record.get("downloaded") is not False,
            fingerprint=text_at(record, "root") or None,
        )

    async def learn(self, board: Caller, server: Server) -> Server:
        """The server, with what its other routes tell. A label that `recognises` used is not sent again."""
        return server

    async def look_up(self, board: Caller, name: str) -> Model | None:
        """A model that the list does not have under this name."""
        return None

    async def before_load(self, board: Caller, model: Model) -> Model:
        """The model as it is now, where the server may have loaded or dropped it since it was listed."""
        return model

    def load_post(self, model: Model) -> Post | None:
        """None for a server that loads a model on its first chat."""
        return None

    async def after_load(self, board: Caller, model: Model) -> Model:
        return model

    def load_advice(self, model: Model) -> str:
        """What a user can do about a model that may not be on the disk."""
        return "load it first"

    async def reload_posts(self, board: Caller, model: Model) -> tuple[Post, Post]:
        """The requests that unload this model alone, and load it again as it is now."""
        loaded = await self.loaded_now(board, "options") or {}
        return self.unload_post(model.id), self.load_again_post(model.id, loaded.get(model.id, {}))

    async def loaded_now(self, board: Caller, label: str) -> dict[str, dict[str, Any]] | None:
        """As `Server.loaded`. A server that can tell also has `unload_post` and `load_again_post`."""
        return None

    def unload_post(self, name: str) -> Post:
        raise NotImplementedError

    def load_again_post(self, name: str, options: dict[str, Any]) -> Post:
        raise NotImplementedError

    async def put_back(self, board: Caller, model: Model) -> str | None:
        """Undoes what the gate's requests left set, without a reload. Returns what it could not undo."""
        return f"{model.id} keeps the gate's sampling and thinking settings until it is loaded again"

    def read_health(self, health: Any, name: str) -> Sample:
        """What a reply of `health_path` says of one model's backend."""
        return Sample()

    def log_meaning(self, line: str) -> Meaning | None:
        """What a line of the server's own log tells of a backend, if anything."""
        return None


def seeing_if(sees: object, model: Model) -> Model:
    """For a server that tells in a way of its own that a model takes pictures."""
    return replace(model, labels=(*model.labels, VISION)) if sees and not model.sees else model


class AnyServer(Dialect):
    """A server that no other dialect recognises."""

    kind = "openai"
    title = "an OpenAI-compatible server"
    # OpenAI's own API refuses a field that it does not know.
    takes_top_k = False
    refusals_are_known = False
    tells_who_sees = False
    # These serve NPUs too, and no more than their names is known of them.
    processes = ("ovms", "rkllm_server")
