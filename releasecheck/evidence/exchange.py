"""One request, and everything that happened while it ran."""

from bisect import bisect_left
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from releasecheck.evidence.kernel import KernelWindow
from releasecheck.evidence.server_log import ServerLog
from releasecheck.evidence.thinking import Thinking
from releasecheck.speech.audio import check_script, wav_of
from releasecheck.text.renamed import step_name
from releasecheck.wire import Reply, ollama, read_reply
from releasecheck.wire.loose_json import decode

Ending = Literal["complete", "unreachable", "cut", "timeout", "overflow", "abandoned", "interrupted"]
SETTLE = "settle"
"""The label of a run's last wait."""


@dataclass(frozen=True)
class Upload:
    """A file in a multipart body."""

    filename: str
    content_type: str
    data: bytes = field(default=b"", repr=False)
    speech: tuple[str | float, ...] = ()
    """In place of `data`: the gate's own phrases and seconds of silence. A record keeps these, and not their sound."""

    def __post_init__(self) -> None:
        check_script(self.speech)

    @property
    def content(self) -> bytes:
        """What is sent."""
        return wav_of(self.speech) if self.speech else self.data


@dataclass(frozen=True, kw_only=True)
class Request:
    label: str
    """The step's name within its row."""
    number: int = 0
    """Unique in the run, counted from 1."""
    row: str = ""
    round: int = 0
    """Which run of the row this belongs to, counted from 0."""
    kind: Literal["chat", "call", "wait"] = "chat"
    """`call` is any other HTTP request. A `wait` sends nothing and only watches."""
    method: str = "POST"
    url: str = ""
    body: str = ""
    files: dict[str, Upload] = field(default_factory=dict)
    """By the name of their field. With any, the keys of `body` are sent as the other fields of a form."""
    headers: dict[str, str] = field(default_factory=dict)
    """Those that the row added."""
    with_key: bool = False
    timeout_s: float = 0.0
    sent_at_s: float = 0.0
    """Seconds into the run."""
    expected: str | None = None
    may_refuse: bool = False
    """An error reply is for the row to judge."""
    only_cleanly: bool = False
    """With `may_refuse`: an error that is no refusal, such as a plain HTTP 500, fails the shared checks."""
    may_be_empty: bool = False
    thinking: Thinking | None = None
    """How the model was known to think, if it was expected to for this request."""
    room: int = 0
    """How many of its max_tokens were added for the thought."""
    checked: bool = False
    """A call that is held to the shared checks, as every chat is."""
    workload: str | None = None
    """Of a checked call: the workload whose route it goes to."""

    @cached_property
    def fields(self) -> dict[str, Any]:
        """The body, decoded."""
        decoded = decode(self.body)
        return decoded if isinstance(decoded, dict) else {}

    @property
    def step(self) -> str:
        """The label as people read it."""
        return step_name(self.label, self.row, streamed=self.streamed)

    @property
    def title(self) -> str:
        return f"{self.row} {self.step} (request {self.number})".strip()

    @property
    def asks_for_work(self) -> bool:
        """Whether a model is to answer it, so that the shared checks hold for its reply."""
        return self.kind == "chat" or self.checked

    @property
    def streamed(self) -> bool:
        return self.fields.get("stream") is True


@dataclass(frozen=True, kw_only=True)
class NpuJobs:
    """The jobs that the NPU's contexts have finished so far. Those of a context that has gone still count."""

    own: int | None = None
    """Of the backend and its children; None if no context is known to be theirs."""
    others: tuple[tuple[int, int], ...] = ()
    """(pid, jobs) for every other process."""
    interrupts: tuple[int, ...] = ()
    """By vector. One vector is for management, and each context has its own."""
    knows_backend: bool = False
    """A context of the backend would be known as such. In a container, or behind a proxy, it would not."""
    sees_backend: bool = False
    """A context of the backend would be listed. Some drivers hide those of other users."""


@dataclass(frozen=True, kw_only=True)
class Sample:
    """The backend and the NPU at one instant. None always means "could not be seen"."""

    alive: bool | None = None
    pid: int | None = None
    device: str | None = None
    load_options: str | None = None
    other_models: tuple[str, ...] = ()
    """What else the server had loaded, which tells an eviction from a crash."""
    memory_kb: int | None = None
    """RssAnon + VmSwap of the backend and its children."""
    open_files: int | None = None
    threads: int | None = None
    has_gpu_open: bool | None = None
    npu_nodes: tuple[str, ...] = ()
    """The NPUs' device nodes that the backend has open."""
    npu_busy_ns: int | None = None
    """The backend's own time on the NPU, from fdinfo."""
    npu_memory_kb: int | None = None
    """The backend's buffers for the NPU, from fdinfo. They are no part of `memory_kb`."""
    npu_jobs: NpuJobs | None = None
    """Only while a row has them counted, because asking wakes the NPU."""
    npu_device_busy_us: int | None = None
    """This and the rest are the whole device's, whoever used it."""
    npu_interrupts: int | None = None
    npu_interrupts_each_job: bool | None = None
    """Whether the driver is known to take an interrupt for each job, and never to poll."""
    npu_awake_ms: int | None = None
    npu_power: str | None = None
    """Runtime power status: `active`, `suspended` ..."""


@dataclass(frozen=True, kw_only=True)
class Exchange:
    request: Request
    status: int | None = None
    content_type: str = ""
    location: str = ""
    body: bytes = b""
    """As it came, less the HTTP framing and with the API key masked."""
    arrivals: tuple[tuple[int, float], ...] = ()
    """(bytes so far, seconds since the request was sent) for each read."""
    ending: Ending = "complete"
    ending_detail: str = ""
    duration_s: float = 0.0
    gap: KernelWindow = field(default_factory=KernelWindow)
    """The kernel log between the previous reading and this request."""
    kernel: KernelWindow = field(default_factory=KernelWindow)
    """The kernel log during the request, and during the watch that follows an unfinished one."""
    server_log: ServerLog | None = None
    """What the server logged since the request before. None if it offers no log, or is not yet known."""
    earlier: Sample | None = None
    """The last sample before `before`, if time passed between them."""
    before: Sample = field(default_factory=Sample)
    after: Sample = field(default_factory=Sample)

    @property
    def label(self) -> str:
        return self.request.label

    @property
    def step(self) -> str:
        return self.request.step

    @property
    def ok(self) -> bool:
        """A whole 2xx response. That alone says nothing about a chat reply."""
        return self.ending == "complete" and self.status is not None and 200 <= self.status < 300

    @cached_property
    def reply(self) -> Reply:
        if self.request.url.endswith(ollama.PATHS):
            return ollama.read_reply(self.body, streamed=self.request.streamed)
        reply = read_reply(self.body, streamed=self.request.streamed)
        # Some parsers of whole replies put a thought that the cap cut into the content too. It is no answer.
        if not self.request.streamed and reply.repeats_its_thought and self._reached_cap(reply):
            return replace(reply, content="")
        if self._is_an_unmarked_thought(reply):
            return replace(reply, reasoning=reply.content, content="")
        return reply

    def _is_an_unmarked_thought(self, reply: Reply) -> bool:
        """A thought that was cut may have no mark at all. Then only the model's known ways tell what it is."""
        thinking = self.request.thinking
        if thinking is None or reply.reasoning or reply.tool_calls or "think>" in reply.content:
            return False
        if self.request.streamed and thinking.form in ("field", "tags"):
            return False
        if "assistantfinal" in reply.content:
            return False
        return reply.finish_reason in (None, "cancel") or self._reached_cap(reply)

    @property
    def at_cap(self) -> bool:
        """Whether max_tokens ended the reply. Some backends say `stop` there, so the count decides too."""
        return self._reached_cap(self.reply)

    def _reached_cap(self, reply: Reply) -> bool:
        cap = self.request.fields.get("max_tokens")
        counted = isinstance(cap, int) and (reply.usage.completion_tokens or 0) >= cap - 1
        return counted or reply.finish_reason == "length"

    @cached_property
    def json(self) -> Any:
        """The body as JSON, or None."""
        return decode(self.body)

    def arrived_s(self, offset: int) -> float:
        """When the body had reached this length, in seconds since the request was sent."""
        index = bisect_left(self.arrivals, (offset, 0.0))
        return self.arrivals[index][1] if index < len(self.arrivals) else self.duration_s

    @property
    def first_token_s(self) -> float | None:
        pieces = self.reply.pieces
        return self.arrived_s(pieces[0].end) if pieces else None

    @property
    def tokens_per_s(self) -> float | None:
        """Decoding speed by our own clock; None for a reply too short to time."""
        pieces = self.reply.pieces
        if len(pieces) < 4:
            return None
        elapsed_s = self.arrived_s(pieces[-1].end) - self.arrived_s(pieces[0].end)
        # Chunks are not tokens, so scale by the server's count.
        tokens = (self.reply.generated_tokens or 0) * (len(pieces) - 1) / len(pieces)
        return tokens / elapsed_s if elapsed_s > 0 else None
