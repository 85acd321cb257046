"""Whether a saved run can go on here."""

from pathlib import Path

from releasecheck.board.devices import find_npus
from releasecheck.board.host import describe_host
from releasecheck.engine.saved import Saved
from releasecheck.errors import UsageError
from releasecheck.evidence.machine import Machine


def check_resumable(saved: Saved, path: str, root: Path) -> int:
    """Where in the file the run goes on. Raises UsageError if old passes would vouch for what they never saw."""
    record = saved.journal.record
    if saved.sound_bytes is None:
        raise UsageError(f"cannot resume {path}: {record.damage or 'it is compressed; unpack it first'}")
    last_rounds = (rounds[max(rounds)] for rounds in record.rounds.values())
    if record.trouble is None and not any(one.ended and one.ended.not_run for one in last_rounds):
        raise UsageError(
            f"nothing is left to resume: that run finished. `releasecheck judge {path}` shows it"
        )
    if not record.machine.remote:
        then, now = _identity(record.machine), _identity(describe_host(root, tuple(find_npus(root).values())))
        for name, value in then.items():
            if value and now.get(name) and now[name] != value:
                raise UsageError(f"cannot resume {path}: its {name} was {value}, and here it is {now[name]}")
    return saved.sound_bytes


def _identity(machine: Machine) -> dict[str, str | None]:
    found: dict[str, str | None] = {"host": machine.hostname, "kernel": machine.kernel}
    if npu := machine.npu:
        found |= {"chip": npu.chip, "driver version": npu.driver_version, "firmware": npu.firmware}
    return found
