"""The command that sends a failing row's requests again."""

import shlex

from releasecheck.evidence.options import Options
from releasecheck.evidence.result import Check
from releasecheck.judge.row import Row

_FLAGS = {
    "device": "--device",
    "hardware": "--hardware",
    "timeout_s": "--timeout",
    "ready_wait_s": "--ready-wait",
    "tokenizer": "--tokenizer",
    "repeat": "--repeat",
    "idle_s": "--idle",
    "config": "--config",
}
# `demo` sets these itself.
_BOARD_FLAGS = {"url": "--url", "kernel_log": "--kernel-log", "settle_s": "--settle"}


def repeat_command(options: Options, check: Check, row: Row | None) -> str:
    simulated = options.simulated is not None
    words = ["releasecheck", "demo" if simulated else "run", *shlex.split(options.simulated or "")]
    words += ["--profile", options.profile, "--seed", str(options.seed)]
    # What the config sets is spelt out even at its default, since the command line may have overruled it.
    defaults, in_config = Options(), options.policy.option_keys
    words += ["--record", "/dev/null"] if "record" in in_config else []
    for name, flag in (_FLAGS if simulated else _BOARD_FLAGS | _FLAGS).items():
        value = getattr(options, name)
        if value != getattr(defaults, name) or (value is not None and name.removesuffix("_s") in in_config):
            words += [flag, f"{value:g}" if isinstance(value, float) else str(value)]
    if options.soak_s:
        words += ["--soak", f"{options.soak_s:g}s"]
    elif options.soak_requests != defaults.soak_requests or "soak" in in_config:
        words += ["--soak", str(options.soak_requests)]

    if check.model:
        words += ["--model", check.model.id, "--row", check.name.split("[", 1)[0], "--row", "kernel-log"]
        return shlex.join(words)
    words += [word for model in options.models for word in ("--model", model)]
    words += ["--all-models"] if options.all_models else []
    baseline = options.baseline if check.row == "baseline" else None
    if baseline:
        words += ["--baseline", baseline.path, "--speed-ratio", f"{options.speed_ratio:g}"]
    if baseline or (row and row.scope == "run"):
        # Only the same traffic can bring a kernel fault or a slowdown back.
        words += [word for pattern in options.rows for word in ("--row", pattern)]
        words += [word for pattern in options.skips for word in ("--skip", pattern)]
    else:
        words += ["--row", check.name]
    return shlex.join(words)
