"""One request, and everything that happened while it ran."""

from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from releasecheck.evidence.kernel import KernelWindow
from releasecheck.wire import Reply, read_reply
from releasecheck.wire.loose_json import decode

Ending = Literal["complete", "unreachable", "cut", "timeout", "overflow", "abandoned", "interrupted"]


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
    with_key: bool = False
    timeout_s: float = 0.0
    sent_at_s: float = 0.0
    """Seconds into the run."""
    expected: str | None = None
    may_refuse: bool = False
    """An error reply is for the row to judge."""
    may_be_empty: bool = False

    @cached_property
    def fields(self) -> dict[str, Any]:
        """The body, decoded."""
        decoded = decode(self.body)
        return decoded if isinstance(decoded, dict) else {}

    @property
    def streamed(self) -> bool:
        return self.fields.get("stream") is True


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
    npu_busy_ns: int | None = None
    """The backend's own time on the NPU, from fdinfo."""
    npu_interrupts: int | None = None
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
    earlier: Sample | None = None
    """The last sample before `before`, if time passed between them."""
    before: Sample = field(default_factory=Sample)
    after: Sample = field(default_factory=Sample)

    @property
    def label(self) -> str:
        return self.request.label

    @property
    def ok(self) -> bool:
        """A whole 2xx response. That alone says nothing about a chat reply."""
        return self.ending == "complete" and self.status is not None and 200 <= self.status < 300

    @cached_property
    def reply(self) -> Reply:
        return read_reply(self.body, streamed=self.request.streamed)

    @property
    def at_cap(self) -> bool:
        """Whether max_tokens ended the reply. Some backends say `stop` there, so the count decides too."""
        cap = self.request.fields.get("max_tokens")
        counted = isinstance(cap, int) and (self.reply.usage.completion_tokens or 0) >= cap - 1
        return counted or self.reply.finish_reason == "length"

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
