"""The board, its server and its models."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from releasecheck.evidence.kernel import KernelWindow

VISION = "vision"
OTHER_WORK = "other"
UNKNOWN_BACKEND = "unknown"


@dataclass(frozen=True, kw_only=True)
class Npu:
    address: str
    chip: str
    driver: str | None = None
    driver_version: str | None = None
    firmware: str | None = None
    node: str | None = None
    """The device node, if it exists."""
    node_usable: bool = True
    """Whether the gate's own user may open it."""
    tdr_timeout_ms: int | None = None
    """0 if timeouts are switched off; None if the driver has no such setting, or it cannot be read."""
    autosuspend_ms: int | None = None
    has_tdr_parameter: bool = True
    """False for a driver that may let a job hang, or restart it, without a line in the log."""
    tdr_unreadable: bool = False
    """The driver has a parameter for its timeout, and the gate's user may not read it."""
    job_limit_ms: int | None = None
    """After this the driver also gives up on a job that still shows signs of life."""
    stopped: str | None = None
    """The state of a processor that the kernel has to start, if it is not running."""
    passed_in_as: str | None = None
    """What a container must be given for the node to be there."""
    other_name: str | None = None
    """By which the kernel log knows it too."""

    @property
    def names_in_log(self) -> tuple[str, ...]:
        return (self.address, self.other_name) if self.other_name else (self.address,)


@dataclass(frozen=True, kw_only=True)
class Machine:
    hostname: str = ""
    kernel: str = ""
    boot_id: str = ""
    uptime_s: float | None = None
    virtual: str | None = None
    """The kind of VM or container. Asked only where no NPU was found."""
    remote: bool = False
    """The server is on another machine, so nothing local was looked at."""
    npus: tuple[Npu, ...] = ()
    log_source: str = "none"
    log_unreadable: str | None = None
    log_history: KernelWindow = field(default_factory=KernelWindow)
    """Records from before the run that bear a fault."""
    log_since_stop: KernelWindow | None = None
    """In a resumed run, what was logged while it was stopped."""
    log_npu_addresses: tuple[str, ...] = ()
    """Those that the log has named. For a board on another machine there are no others."""
    distribution: str | None = None
    """This and the rest are for bug reports. None if the run did not look, and empty if nothing was found."""
    cpu: str | None = None
    product: str | None = None
    """The board's maker, model and BIOS."""
    runtimes: str | None = None
    """The NPU vendors' libraries that are installed, such as `XRT 2.21.75`."""

    @property
    def npu(self) -> Npu | None:
        """The NPU that a backend would use: a working one, if there is one."""
        return max(
            self.npus, key=lambda npu: (not npu.stopped, bool(npu.node), bool(npu.driver)), default=None
        )


@dataclass(frozen=True, kw_only=True)
class Model:
    id: str
    backend: str = UNKNOWN_BACKEND
    """`fastflowlm`, `llama.cpp`, `ollama`, `ryzenai`, or `unknown`."""
    recipe: str | None = None
    npu_by: str | None = None
    """Why it counts as an NPU model: its `recipe`, `name`, `health`, `server`, or `--device`."""
    device: str | None = None
    """Where the server says that it runs. A label, not a measurement."""
    size_gb: float | None = None
    context_tokens: int | None = None
    labels: tuple[str, ...] = ()
    chat: bool = True
    """False for embeddings, speech, images, cloud models and collections."""
    workload: str = "chat"
    """`chat`, `embedding`, `reranking`, `transcription`, or `other` for work that the gate cannot test."""
    listed: bool = True
    downloaded: bool | None = True
    """None where the server does not say."""
    loaded: bool = False
    fingerprint: str | None = None
    """What the server tells of the very weights. It outlasts a restart and a load; None if it tells nothing."""
    meant_for: str | None = None
    """The device that the server's settings or --device ask for; several are joined by `|`."""
    stand_in: str | None = None
    """The smaller model of the same recipe and device that gets the full rows in its place."""
    alias_of: str | None = None
    """The model for which this is only another name."""
    look_alikes: tuple[str, ...] = ()
    """The models that it may be an alias of, where the server does not say. Loading it will tell."""

    def __post_init__(self) -> None:
        # A record of release 1.0 has only `chat`, so that one decides.
        if self.chat != (self.workload == "chat"):
            object.__setattr__(self, "workload", "chat" if self.chat else OTHER_WORK)

    def doing(self, workload: str) -> Self:
        return replace(self, chat=workload == "chat", workload=workload)

    @property
    def own_name(self) -> str:
        """The name under which the server reports it as loaded."""
        return self.alias_of or self.id

    @property
    def on_npu(self) -> bool:
        return self.npu_by is not None

    @property
    def is_misnamed(self) -> bool:
        """Only its name speaks of the NPU, and its backend is known not to use one."""
        return self.npu_by == "name" and self.backend != UNKNOWN_BACKEND

    @property
    def sees(self) -> bool:
        """Whether the server says that it takes pictures. Each dialect says so by Lemonade's label."""
        return VISION in self.labels


@dataclass(frozen=True, kw_only=True)
class Server:
    origin: str
    """The URL without its API prefix."""
    prefix: str = "/v1"
    kind: str = "openai"
    """`lemonade`, `fastflowlm`, `llama.cpp`, `ollama`, or `openai` for any other. Later releases may add more."""
    usable: bool = True
    """It listed its models and took the key, if one is needed."""
    version: str | None = None
    backend_versions: dict[str, str] = field(default_factory=dict)
    """By recipe. Lemonade reports the pinned version, which need not be the running one."""
    reports_npu: bool | None = None
    power_mode: str | None = None
    log_urls: tuple[str, ...] = ()
    """Where it may offer its own log, the likeliest first."""
    ollama_routes: bool = False
    """Whether it has /api/chat and /api/generate."""
    models: tuple[Model, ...] = ()
    loaded: dict[str, dict[str, Any]] | None = None
    """What it had loaded when it was met, oldest first, with the options. None if it cannot be told to load."""
