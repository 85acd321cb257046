"""`--resume`: which record, and under which options its run goes on."""

from dataclasses import fields, replace

from releasecheck.errors import UsageError
from releasecheck.evidence.options import Options

# These say how to reach the board, which a reboot may change. The rest say what the run is.
_MAY_CHANGE = (
    "url",
    "kernel_log",
    "ready_wait_s",
    "timeout_s",
    "settle_s",
    "tokenizer",
    "baseline",
    "speed_ratio",
)
_ALWAYS_NEW = ("key_set", "config", "policy")
_FLAGS = {
    "models": "model",
    "rows": "row",
    "skips": "skip",
    "soak_requests": "soak",
    "soak_s": "soak",
    "idle_s": "idle",
}


def record_to_use(record: str | None, operand: str | None, *, resume: bool) -> str | None:
    """Both `--resume PATH` and `--record PATH --resume` name the record."""
    if operand is not None and not resume:
        raise UsageError(
            f"unexpected argument {operand!r}; a command such as `judge` comes before any option"
        )
    if resume and (record is None and operand is None):
        raise UsageError("--resume needs the record of the run that was cut short: --resume PATH")
    if operand is not None and record not in (None, operand):
        raise UsageError("--resume goes on in the record that it is given; leave --record out")
    return record if operand is None else operand


def resumed_options(saved: Options, asked: Options, given: set[str]) -> Options:
    """`given` names the flags that the user set, without their dashes."""
    if (saved.simulated is None) != (asked.simulated is None):
        raise UsageError("--resume cannot mix a simulated board with a real one")
    if saved.config and not asked.config:
        # A config can run commands, so a record must not bring one along unasked.
        raise UsageError(f"that run used --config {saved.config}; give it again with --resume")
    changes = {}
    for field in fields(Options):
        name, value = field.name, getattr(asked, field.name)
        flag = _FLAGS.get(name, name.removesuffix("_s"))
        if name in _ALWAYS_NEW or (name in _MAY_CHANGE and flag in given):
            changes[name] = value
        elif flag in given and flag != "self_test" and value != getattr(saved, name):
            raise UsageError(
                f"--{flag.replace('_', '-')} differs from the recorded run's; leave it out with --resume"
            )
    return replace(saved, **changes)
