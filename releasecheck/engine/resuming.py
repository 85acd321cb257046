"""Whether a saved run can go on here, and under which options. Which of its rounds still count is for the judge."""

from dataclasses import replace
from pathlib import Path

from releasecheck.board.devices import find_npus
from releasecheck.board.host import describe_host
from releasecheck.config.settings import Settings
from releasecheck.config.table import RECORDED
from releasecheck.errors import UsageError
from releasecheck.evidence.hardware import hardware_skip
from releasecheck.evidence.machine import Machine
from releasecheck.evidence.options import Options
from releasecheck.evidence.record import Record


def resumed_options(record: Record, settings: Settings, root: Path) -> Options:
    """Raises UsageError if the run is over, or if this is plainly another board or another kind of run."""
    last_rounds = (rounds[-1].ended for rounds in record.rounds.values())
    if record.trouble is None and not any(ended and ended.not_run for ended in last_rounds):
        path = settings.record
        raise UsageError(
            f"nothing is left to resume: that run finished. `releasecheck judge {path}` shows it"
        )
    options = _merged(record.options, settings)
    for check in options.policy.checks:
        has_run = any(key.row == check.name for key in record.rounds)
        if has_run and check not in record.options.policy.checks:
            raise UsageError(
                f"cannot resume: the site check {check.name} has changed in the config since it ran"
            )
    if record.machine.remote:
        return options

    here = describe_host(root, tuple(find_npus(root).values()))
    then, now = _identity(record.machine), _identity(here)
    for name, value in then.items():
        if value and now.get(name) and now[name] != value:
            raise UsageError(
                f"cannot resume {settings.record}: its {name} was {value}, and here it is {now[name]}"
            )
    if hardware_skip(here, options) and not hardware_skip(record.machine, options):
        return replace(
            options, hardware="require"
        )  # A VM that has lost its NPU is not one that never had any.
    return options


def _merged(saved: Options, settings: Settings) -> Options:
    asked = settings.options
    if (saved.simulated is None) != (asked.simulated is None):
        raise UsageError("--resume cannot mix a simulated board with a real one")
    # A config can run commands, so a record must not bring one along unasked. Release 1.0 saved only `config`.
    used = saved.configs or tuple(filter(None, [saved.config]))
    if len(asked.configs) < len(used):
        flags = " ".join(f"--config {path}" for path in used)
        raise UsageError(f"that run used {flags}; give that again with --resume")
    anew = {}
    for name, option in RECORDED.items():
        if option.kind == "inputs" and option.may_change_on_resume:
            # These hold rows, which would drop out of the plan unnoticed.
            anew[name] = getattr(asked, name)
            if len(anew[name]) < len(getattr(saved, name)):
                flags = " ".join(f"{option.flag} {path}" for path in getattr(saved, name))
                raise UsageError(f"that run used {flags}; give that again with --resume")
        if option.key not in settings.given:
            continue
        if option.may_change_on_resume:
            anew[name] = getattr(asked, name)
        elif asked.value_of(name) != saved.value_of(name):
            raise UsageError(f"{option.flag} differs from the recorded run's; leave it out with --resume")
    return replace(
        saved, key_set=asked.key_set, config=asked.config, configs=asked.configs, policy=asked.policy, **anew
    )


def _identity(machine: Machine) -> dict[str, str | None]:
    found: dict[str, str | None] = {"host": machine.hostname, "kernel": machine.kernel}
    if npu := machine.npu:
        found |= {"chip": npu.chip, "driver version": npu.driver_version, "firmware": npu.firmware}
    return found
