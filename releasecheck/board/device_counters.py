"""What sysfs counts for a whole NPU. Reading it does not wake the device."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from releasecheck.board.devices import interrupt_count
from releasecheck.board.files import read_int, read_text
from releasecheck.evidence.exchange import Sample
from releasecheck.evidence.machine import Npu
from releasecheck.npus import BY_DRIVER


class DeviceCounters:
    """Of all the board's NPUs together, since a backend may use any card or core."""

    def __init__(self, root: Path, npus: Mapping[Path, Npu]) -> None:
        self._root = root
        self._drivers = {folder: npu.driver for folder, npu in npus.items() if npu.driver in BY_DRIVER}
        self._interrupts_each_job = all(map(self._takes_interrupts, self._drivers.values()))

    def measure(self, sample: Sample) -> Sample:
        folders = list(self._drivers)
        if not folders:
            return sample
        states = [read_text(folder / "power/runtime_status") for folder in folders]
        return replace(
            sample,
            npu_device_busy_us=_total(map(self._busy_us, folders)),
            npu_interrupts=_total(interrupt_count(self._root, folder) for folder in folders),
            npu_interrupts_each_job=self._interrupts_each_job,
            npu_awake_ms=_total(read_int(folder / "power/runtime_active_time") for folder in folders),
            npu_power=next((state for state in states if state != "suspended"), "suspended"),
        )

    def _busy_us(self, folder: Path) -> int | None:
        name = BY_DRIVER[self._drivers[folder]].busy_us_file
        return read_int(folder / name) if name else None

    def _takes_interrupts(self, driver: str) -> bool:
        vendor, parameters = BY_DRIVER[driver], self._root / "sys/module" / driver / "parameters"
        may_poll = any((parameters / name).exists() for name in vendor.polling_parameters)
        return vendor.interrupts_each_job and not may_poll


def _total(counts: Iterable[int | None]) -> int | None:
    """None unless every device has its count: the work may have gone to the one that has not."""
    total = 0
    for count in counts:
        if count is None:
            return None
        total += count
    return total
