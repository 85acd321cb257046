"""What a run was asked to do. It is saved in the record, so it never holds the API key.

This class is also the table of options. An option's flag, variable, config key, argument of `run_gate`, handling
by --resume and `fleet`, place in a repeat command and line in the manual all follow from its field here.
"""
# ruff: noqa: RUF009 (_option gives a dataclass field)

from dataclasses import dataclass, field
from typing import Any, Literal

from releasecheck.evidence.baseline import Baseline
from releasecheck.evidence.policy import Policy

Profile = Literal["quick", "standard", "release"]
Device = Literal["npu", "gpu", "cpu"]
Hardware = Literal["auto", "require", "skip"]
PROFILES: tuple[Profile, ...] = ("quick", "standard", "release")
LOCAL_LOG_SOURCES = ("auto", "kmsg", "journal", "dmesg")


@dataclass(frozen=True)
class Option:
    key: str
    kind: Any
    """One of the kinds in config/kinds.py, or a Literal of its choices."""
    metavar: str | None
    help: str
    variable: str | None = None
    may_change_on_resume: bool = False
    """It says how to reach the board, which a reboot may change, and not what the run is."""
    repeated: bool = False
    """The command that repeats a failure gives it again, unless it is at its default."""
    set_by_demo: bool = False
    not_for_fleet: str | None = None
    """What to do instead."""

    @property
    def flag(self) -> str:
        return f"--{self.key.replace('_', '-')}"


def _option(default: Any, key: str, kind: Any, metavar: str | None, help: str, **more: Any) -> Any:
    return field(default=default, metadata={"option": Option(key, kind, metavar, help, **more)})


# fmt: off
@dataclass(frozen=True, kw_only=True)
class Options:
    url: str | None = _option(
        None, "url", "text", "URL",
        "The server, with or without scheme, `/v1` or `/api/v1`. Default: 127.0.0.1:13305, then port 8000.",
        variable="RELEASECHECK_URL", may_change_on_resume=True, repeated=True, set_by_demo=True,
    )
    models: tuple[str, ...] = _option(
        (), "model", "texts", "NAME",
        "A model to test in full. Default: the smallest downloaded one of each workload, recipe and device; "
        "the other NPU models get one question in `standard`, and the quick rows in `release`.",
    )
    all_models: bool = _option(False, "all_models", "switch", None, "Test each downloaded model in full.")
    devices: tuple[str, ...] = _option(
        (), "device", "devices", "[MODEL=]DEVICE",
        "Where a model, or else each one, must run: `npu`, `gpu` or `cpu`. MODEL may be a glob.", repeated=True,
    )
    device: Device | None = None
    """The one of `devices` that names no model."""
    profile: Profile = _option(
        "standard", "profile", Profile, None, "Which rows run.", variable="RELEASECHECK_PROFILE",
    )
    rows: tuple[str, ...] = _option((), "row", "texts", "GLOB", "Run only these rows, of any profile.")
    skips: tuple[str, ...] = _option((), "skip", "texts", "GLOB", "Leave these rows out.")
    row_files: tuple[str, ...] = _option(
        (), "rows", "inputs", "PATH", "A Python file, or a folder of them, whose rows join the run and the self-test.",
        may_change_on_resume=True, repeated=True,
    )
    scenarios: tuple[str, ...] = _option(
        (), "scenario", "inputs", "PATH", "A file of requests, or a folder of them. Each is a row, `scenario-STEM`.",
        may_change_on_resume=True, repeated=True,
    )
    hardware: Hardware = _option(
        "auto", "hardware", Hardware, None, "The hardware rows: `auto` skips them in a VM without an NPU.",
        variable="RELEASECHECK_HARDWARE", repeated=True,
    )
    kernel_log: str = _option(
        "auto", "kernel_log", "log source", "SOURCE", "`kmsg`, `journal`, `dmesg`, `none`, or a growing file.",
        variable="RELEASECHECK_KERNEL_LOG", may_change_on_resume=True, repeated=True, set_by_demo=True,
    )
    server_log: str | None = _option(
        None, "server_log", "log source", "PATH",
        "The file that the server logs to. The record keeps its lines around each request.",
        may_change_on_resume=True, repeated=True,
    )
    fail_fast: bool = _option(
        False, "fail_fast", "switch", None, "Run no more rows after the first failure that is not waived.",
        may_change_on_resume=True,
    )
    timeout_s: float = _option(
        120.0, "timeout", "time limit", "S",
        "Cap on one request, to its end; pings do not extend it. A load gets 600 s, and a queued or very long prompt "
        "a multiple. A model under 5 tokens/s needs more.",
        may_change_on_resume=True, repeated=True,
    )
    ready_wait_s: float = _option(
        120.0, "ready_wait", "seconds", "S", "How long the server may take to come up.",
        may_change_on_resume=True, repeated=True,
    )
    settle_s: float | None = _option(
        None, "settle", "seconds", "S",
        "How long to watch the log after the last request, and after each unfinished one. "
        "Default: 6, and as long as the driver takes to log a timeout; 0 with no NPU.",
        may_change_on_resume=True, repeated=True, set_by_demo=True,
    )
    seed: int = _option(
        0, "seed", "integer", "N", "Sends the same requests again. Default: the baseline's, or random, and printed.",
    )
    tokenizer: str | None = _option(
        None, "tokenizer", "input", "PATH", "The model's `tokenizer.json`, as the reference.",
        may_change_on_resume=True, repeated=True,
    )
    repeat: int = _option(
        1, "repeat", "count", "N", "Runs each chat row N times. One failure is a FAIL that gives the rate.",
        repeated=True,
    )
    soak_requests: int = _option(
        200, "soak", "soak", "N|TIME", "The wear row's length: requests, or a time such as `1h`.", repeated=True,
    )
    soak_s: float = 0.0
    idle_s: float = _option(15.0, "idle", "seconds", "S", "The idle row's pause.", repeated=True)
    baseline: Baseline | None = _option(
        None, "baseline", "input", "RECORD", "Fail if a row or the speed is worse than in this run.",
        may_change_on_resume=True,
    )
    speed_ratio: float | None = _option(
        None, "speed_ratio", "ratio", "RATIO",
        "Fail at this part of the baseline's speed, or less; 0 never does. "
        "Default: 0.75, and down to 0.5 if the two runs are noisy.",
        may_change_on_resume=True,
    )
    label: str | None = _option(
        None, "label", "text", "TEXT", "The name of the build under test, for the reports and for `trend`.",
    )
    # fmt: on

    key_set: bool = False
    config: str | None = None
    """The last of `configs`."""
    configs: tuple[str, ...] = ()
    policy: Policy = field(default_factory=Policy)
    self_test: bool = False
    replayed: str | None = None
    """For `replay` and `shrink`: the file that the requests come from."""
    simulated: str | None = None
    """For `demo`: the arguments that set up the simulated board, which may be none."""

    def value_of(self, name: str) -> Any:
        """An option's field as a user would give it. --soak and --device each fill two fields."""
        if name == "devices" and self.device and not self.devices:
            return (self.device,)
        if name == "soak_requests" and self.soak_s:
            return f"{self.soak_s:g}s"
        return getattr(self, name)
