"""What the simulated server holds: its models, their backends, and what has happened so far."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from releasecheck.sim import sight
from releasecheck.sim.flm import Defects, Flm
from releasecheck.sim.habits import Habit
from releasecheck.sim.machine import Machine, Process
from releasecheck.sim.server_log import Log
from releasecheck.sim.turn import CONTEXT_TOKENS, Turn
from releasecheck.sim.work.job import Job, Worker

Dialect = Literal["lemonade", "lemonade-10.7", "fastflowlm", "llama.cpp"]
Moment = Literal["chat", "work", "boot", "load", "unload"]
Hook = Callable[..., None]
"""It is given the State, and for a chat also the Turn, for other work the Job."""

RECIPES = {"fastflowlm": "flm", "llama.cpp": "llamacpp", "ryzenai": "ryzenai-llm"}
_PROCESSES = {"fastflowlm": "flm", "llama.cpp": "llama-server", "ryzenai": "ryzenai-server"}
_TYPES = {"embeddings": "embedding", "reranking": "reranking", "transcription": "transcription"}
_DEFAULT_OPTIONS = {"ctx_size": CONTEXT_TOKENS}
_RETRYING = "Load failed with non-file-not-found error, evicting all models and retrying..."


@dataclass(eq=False)
class Hosted:
    """A model that the server offers."""

    id: str
    backend: str
    """One of RECIPES."""
    device: str
    """npu, gpu or cpu."""
    size_gb: float
    downloaded: bool = True
    labels: tuple[str, ...] = ("chat",)
    checkpoint: str = ""
    """Its weights, if another model has the same."""
    options: dict[str, Any] = field(default_factory=_DEFAULT_OPTIONS.copy)
    """What it was last loaded with."""
    process: Process | None = None
    flm_defects: Defects = field(default_factory=Defects)
    flm: Flm | None = None
    """What its FastFlowLM process holds, which a new process does not inherit."""
    last_use: float = 0.0
    turns: int = 0
    last_turn: Turn | None = None
    last_job: Job | None = None
    running: list[Turn] = field(default_factory=list)
    slot: threading.Lock = field(default_factory=threading.Lock)

    @property
    def type(self) -> str:
        """As Lemonade's health names it."""
        if "chat" in self.labels:
            return "llm"
        return next((_TYPES[label] for label in self.labels if label in _TYPES), "llm")

    def shares_npu_with(self, other: "Hosted") -> bool:
        """FastFlowLM models of different types do. Any other backend takes the NPU whole."""
        return self.backend == other.backend == "fastflowlm" and self.type != other.type


def _models_of(dialect: Dialect) -> list[Hosted]:
    if dialect == "fastflowlm":
        return [Hosted("sim:1b", "fastflowlm", "npu", 1.3)]
    if dialect == "llama.cpp":
        return [Hosted("sim.gguf", "llama.cpp", "cpu", 0.135)]
    return [
        Hosted("sim-1b-FLM", "fastflowlm", "npu", 1.3),
        Hosted("sim-135m-GGUF", "llama.cpp", "cpu", 0.135),
    ]


class State:
    def __init__(self, machine: Machine, dialect: Dialect, key: str | None) -> None:
        self.machine, self.dialect, self.key = machine, dialect, key
        self.hooks: dict[Moment, Hook] = {}
        self.habits: list[Habit] = []
        self.is_lemonade = dialect.startswith("lemonade")
        self.models = _models_of(dialect)
        self.faulty_models = [self.models[0]]
        """A planted fault touches only these. A "boot" hook can choose others with `plant`."""
        self.workers: dict[str, Worker] = {}
        self.faulty_workload: str | None = None
        """A "work" hook touches only this one."""
        self._acting_on: Hosted | None = None
        self.max_models = 1
        """How many models of one type Lemonade keeps loaded."""
        self.counts: Counter[str] = Counter()
        """For faults that build up."""
        self.load_error: str | None = None
        self.aborts_at_start = False
        """A "load" hook sets this for one start of the backend."""
        self.log = Log()
        self._found_dead: list[Hosted] = []
        self.aliases: dict[str, str] = {}
        self.aliases_status = 200
        """What /internal/aliases answers. It may want the admin's key, or be hidden by a proxy."""
        self.lists_files = True
        """Whether it has the route /models/NAME/files."""
        self.has_ollama_routes = False
        self.default_build = "cpu"
        """Of llama.cpp, behind Lemonade."""
        self.lost_byte: int | None = None
        """A byte that the tokenize route maps wrongly."""
        self.started_with_model = True
        """False for a `flm serve` that was given no tag."""
        self.answers_any_name = not self.is_lemonade
        self.requests: list[tuple[str, Any]] = []
        """The path and body of the latest requests, for tests."""
        self.stopping = threading.Event()
        self.stop_listening: Callable[[], None] = lambda: None
        self.last_busy = time.monotonic()
        self.lock = threading.RLock()

    @property
    def faulty(self) -> Hosted:
        """The model for which a hook is running, else the first faulty one."""
        return self._acting_on or self.faulty_models[0]

    @property
    def bare_flm(self) -> Flm | None:
        """The FastFlowLM process, where it is the server itself."""
        return None if self.is_lemonade else self.models[0].flm

    def plant(self, moment: Moment, hook: Hook, *models: Hosted) -> None:
        """Runs the hook at that moment, and makes these models the faulty ones. New ones join the list."""
        self.hooks[moment] = hook
        self.models += [hosted for hosted in models if hosted not in self.models]
        self.faulty_models = list(models) or self.faulty_models

    def serve(self, worker: Worker) -> None:
        """Adds a model of another workload than chat."""
        if self.is_lemonade and worker.workload not in self.workers:
            self.models.append(
                Hosted(worker.model, worker.backend, worker.device, 0.3, labels=(worker.label,))
            )
        self.workers[worker.workload] = worker

    def trigger(self, moment: Moment, *turn: Turn | Job, on: Hosted | None = None) -> None:
        if moment not in self.hooks:
            return
        with self.lock:
            outer, self._acting_on = self._acting_on, on
            try:
                self.hooks[moment](self, *turn)
            finally:
                self._acting_on = outer

    def once(self, name: str = "once") -> bool:
        """True the first time that it is asked."""
        self.counts[name] += 1
        return self.counts[name] == 1

    def find(self, name: object) -> Hosted | None:
        name = self.aliases.get(str(name), name)
        return next((hosted for hosted in self.models if hosted.id == name), None)

    def load(
        self, hosted: Hosted, port: int | None = None, options: dict[str, Any] | None = None
    ) -> str | None:
        """The error, if it did not load. `options` are those of /load, which restart a backend that has others."""
        with self.lock:
            wanted = _DEFAULT_OPTIONS | (options or {})
            if hosted.process and (options is None or wanted == hosted.options):
                return None
            if options is None:
                self.log.write("Info", "Server", f"Auto-loading model: {hosted.id}")
            while self._found_dead:
                dead = self._found_dead.pop().id
                self.log.write(
                    "Warn", "Router", f"Pruning unavailable backend for model: {dead} (state=exited)"
                )
                self.log.write("Info", "Router", f"Evicting model: {dead}")
            if hosted.process:
                self.log.write("Info", "Router", f"Options changed, reloading model: {hosted.id}")
            self.unload(hosted)
            self._make_room(hosted)
            hosted.options = wanted
            error = self._start(hosted, port)
            if error and self.is_lemonade:
                # Lemonade evicts every model and tries once more. The client hears only of the second try.
                self.log.write("Error", "Router", f"Backend load failed: {error}")
                self.log.write("Warn", "Router", _RETRYING)
                for other in self.loaded:
                    self.unload(other)
                error = self._start(hosted, port)
            return error

    @property
    def loaded(self) -> list[Hosted]:
        return [hosted for hosted in self.models if hosted.process]

    def _make_room(self, hosted: Hosted) -> None:
        for other in self.loaded:
            if hosted.device == other.device == "npu" and not hosted.shares_npu_with(other):
                self.unload(other)
        same_type = [other for other in self.loaded if other.type == hosted.type]
        same_type.sort(key=lambda other: other.last_use)
        while len(same_type) >= self.max_models:
            self.unload(same_type.pop(0))

    def _start(self, hosted: Hosted, port: int | None) -> str | None:
        name = _PROCESSES[hosted.backend]
        if hosted in self.faulty_models:
            self.counts["loads"] += 1
            self.trigger("load", on=hosted)
            if self.load_error:
                return self.load_error
            if self.aborts_at_start:
                self.log.write("Error", "WrappedServer", f"{name} process has terminated with exit code: 134")
                return f"{name} failed to start"
        hosted.process = self.machine.start_process(name, on_npu=hosted.device == "npu", port=port)
        hosted.flm = Flm(hosted.id, hosted.flm_defects) if hosted.backend == "fastflowlm" else None
        hosted.last_use = time.monotonic()
        return None

    def unload(self, hosted: Hosted) -> None:
        with self.lock:
            if hosted.process:
                self.log.write("Info", "Router", f"Evicting model: {hosted.id}")
                hosted.process.end()
            hosted.process = hosted.last_turn = hosted.last_job = None

    def die(self, hosted: Hosted) -> None:
        """With no request under way. Health leaves the model out at once; the log says so only at the next load."""
        with self.lock:
            if hosted.process:
                hosted.process.end()
                self._found_dead.append(hosted)
            hosted.process = hosted.last_turn = hosted.last_job = None

    def crash(self, hosted: Hosted) -> None:
        with self.lock:
            if self.dialect == "lemonade":
                self._log_reset(hosted)
                self.die(hosted)
                self.load(hosted, options=hosted.options)
            elif hosted.process:
                # Lemonade 10.7 goes on listing the dead backend.
                hosted.process.end()
                if not self.is_lemonade:
                    self.stop_listening()

    def _log_reset(self, hosted: Hosted) -> None:
        how = "backend process exited during request; reaped exited backend process"
        if hosted.flm and hosted.flm.is_full:
            how = "backend connection failed during request; terminating and reaping backend process"
        name, pid = _PROCESSES[hosted.backend], hosted.process and hosted.process.pid
        self.log.write("Error", "BackendWatchdog", f"{name} backend marked unavailable: {how} PID {pid}")
        self.log.write("Warn", "Router", f"Reloading model after backend watchdog reset: {hosted.id}")

    def begin(self, hosted: Hosted, fields: dict[str, Any]) -> Turn:
        with self.lock:
            hosted.turns += 1
            hosted.last_use = time.monotonic()
            # The wait for the first request is the gate's start-up, which is long on a busy machine.
            was_idle = hosted.turns > 1 and not hosted.running
            turn = Turn(
                fields,
                hosted.backend,
                number=hosted.turns,
                beside=list(hosted.running),
                idle_s=time.monotonic() - self.last_busy if was_idle else 0,
                on_npu=hosted.device == "npu",
                flm=hosted.flm,
                context_tokens=hosted.options["ctx_size"],
            )
            hosted.running.append(turn)
            return turn

    def prepare(self, hosted: Hosted, turn: Turn) -> None:
        """Called when the request gets its place on the backend."""
        with self.lock:
            turn.previous, hosted.last_turn = hosted.last_turn, turn
            turn.write_healthy_reply()
            if "vision" in hosted.labels:
                sight.look(turn)
            for habit in self.habits:
                habit.act(turn)
            if hosted in self.faulty_models:
                self.trigger("chat", turn, on=hosted)
            npu_tokens = len(turn.thought) + len(turn.tokens) + 1 if turn.on_npu else 0
            self.machine.npu_worked(npu_tokens)
            if hosted.process:
                hosted.process.worked(npu_tokens)

    def sample_with(self, turn: Turn, settings: dict[str, Any]) -> None:
        """For a fault that puts other settings in force. They hold for the thought as for the answer."""
        turn.fields = turn.settings = settings
        turn.write_healthy_reply()
        for habit in self.habits:
            habit.act(turn)

    def end(self, hosted: Hosted, turn: Turn) -> None:
        with self.lock:
            hosted.running[:] = [other for other in hosted.running if other is not turn]
            # Or each turn would keep all the earlier ones alive.
            turn.previous, turn.beside = None, []
            self.last_busy = time.monotonic()
