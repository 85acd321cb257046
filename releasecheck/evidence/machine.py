"""The board, its server and its models."""

from dataclasses import dataclass, field
from typing import Literal

from releasecheck.evidence.kernel import KernelWindow

ServerKind = Literal["lemonade", "fastflowlm", "llama.cpp", "ollama", "openai"]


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
    """0 if timeouts are switched off; None if the value cannot be read."""
    autosuspend_ms: int | None = None
    has_tdr_parameter: bool = True
    """False for the amdxdna generations that restart a hung job without the usual log line."""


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

    @property
    def npu(self) -> Npu | None:
        """The NPU that a backend would use: a working one, if there is one."""
        return max(self.npus, key=lambda npu: (npu.node is not None, npu.driver is not None), default=None)


@dataclass(frozen=True, kw_only=True)
class Model:
    id: str
    backend: str = "unknown"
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
    listed: bool = True
    downloaded: bool | None = True
    """None where the server does not say."""
    loaded: bool = False

    @property
    def on_npu(self) -> bool:
        return self.npu_by is not None


@dataclass(frozen=True, kw_only=True)
class Server:
    origin: str
    """The URL without its API prefix."""
    prefix: str = "/v1"
    kind: ServerKind = "openai"
    usable: bool = True
    """It listed its models and took the key, if one is needed."""
    version: str | None = None
    backend_versions: dict[str, str] = field(default_factory=dict)
    """By recipe. Lemonade reports the pinned version, which need not be the running one."""
    reports_npu: bool | None = None
    power_mode: str | None = None
    models: tuple[Model, ...] = ()
