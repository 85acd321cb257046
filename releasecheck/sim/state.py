"""What the simulated server holds: its models, their backends, and what has happened so far."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from releasecheck.sim.fault import Dialect, Fault
from releasecheck.sim.machine import Machine, Process
from releasecheck.sim.turn import Turn

CONTEXT_TOKENS = 4096


@dataclass
class Hosted:
    id: str
    backend: str
    device: str
    size_gb: float
    downloaded: bool = True
    process: Process | None = None
    turns: int = 0
    last_turn: Turn | None = None
    running: list[Turn] = field(default_factory=list)
    slot: threading.Lock = field(default_factory=threading.Lock)


class State:
    def __init__(self, machine: Machine, dialect: Dialect, fault: Fault | None, key: str | None) -> None:
        self.machine, self.dialect, self.fault, self.key = machine, dialect, fault, key
        self.is_lemonade = dialect.startswith("lemonade")
        npu = Hosted("sim-1b-FLM" if self.is_lemonade else "sim:1b", "fastflowlm", "npu", 1.3)
        cpu = Hosted("sim-135m-GGUF" if self.is_lemonade else "sim.gguf", "llama.cpp", "cpu", 0.135)
        self.models = [npu, cpu] if self.is_lemonade else [npu] if dialect == "fastflowlm" else [cpu]
        self.faulty = self.models[0]
        """A planted fault touches only this model."""
        self.counts: Counter[str] = Counter()
        """For faults that build up."""
        self.load_error: str | None = None
        self.lost_byte: int | None = None
        """A byte that the tokenize route maps wrongly."""
        self.answers_any_name = not self.is_lemonade
        self.requests: list[tuple[str, Any]] = []
        """Each request's path and body, for tests. Only the latest thousand are kept."""
        self.stopping = threading.Event()
        self.stop_listening: Callable[[], None] = lambda: None
        self.last_busy = time.monotonic()
        self.lock = threading.RLock()

    def trigger(self, when: str, *arguments: Turn) -> None:
        if self.fault and self.fault.when == when:
            act: Callable[..., None] = self.fault.act
            act(self, *arguments)

    def once(self, name: str = "once") -> bool:
        self.counts[name] += 1
        return self.counts[name] == 1

    def find(self, name: object) -> Hosted | None:
        return next((hosted for hosted in self.models if hosted.id == name), None)

    def load(self, hosted: Hosted, port: int | None = None) -> str | None:
        """The error, if it did not load. Lemonade keeps one chat model, so any other is evicted."""
        with self.lock:
            if hosted.process:
                return None
            for other in self.models:
                self.unload(other)
            if hosted is self.faulty:
                self.counts["loads"] += 1
                self.trigger("load")
                if self.load_error:
                    return self.load_error
            name = "flm" if hosted.backend == "fastflowlm" else "llama-server"
            hosted.process = self.machine.start_process(name, on_npu=hosted.device == "npu", port=port)
            return None

    def unload(self, hosted: Hosted) -> None:
        with self.lock:
            if hosted.process:
                hosted.process.end()
            hosted.process = hosted.last_turn = None

    def crash(self, hosted: Hosted) -> None:
        with self.lock:
            if self.dialect == "lemonade":
                self.unload(hosted)
                self.load(hosted)
            elif hosted.process:
                # Lemonade 10.7 goes on listing the dead backend.
                hosted.process.end()
                if not self.is_lemonade:
                    self.stop_listening()

    def begin(self, hosted: Hosted, fields: dict[str, Any]) -> Turn:
        with self.lock:
            hosted.turns += 1
            turn = Turn(
                fields,
                hosted.backend,
                CONTEXT_TOKENS,
                thinks=hosted.backend == "fastflowlm",
                number=hosted.turns,
                beside=list(hosted.running),
                idle_s=0 if hosted.running else time.monotonic() - self.last_busy,
                on_npu=hosted.device == "npu",
            )
            hosted.running.append(turn)
            return turn

    def prepare(self, hosted: Hosted, turn: Turn) -> None:
        """Called when the request gets its place on the backend."""
        with self.lock:
            turn.previous, hosted.last_turn = hosted.last_turn, turn
            turn.think_it_over()
            if hosted is self.faulty:
                self.trigger("chat", turn)
            npu_tokens = (len(turn.tokens) + 1) * turn.on_npu
            self.machine.npu_worked(npu_tokens)
            if hosted.process:
                hosted.process.worked(npu_tokens)

    def end(self, hosted: Hosted, turn: Turn) -> None:
        with self.lock:
            hosted.running[:] = [other for other in hosted.running if other is not turn]
            # Or each turn would keep all the earlier ones alive.
            turn.previous, turn.beside = None, []
            self.last_busy = time.monotonic()
