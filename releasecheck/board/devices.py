"""Finds NPUs, and reads their counters.

The PCI bus is searched as well as the `accel` class: only there can an unbound NPU be told from none.
`root` is "/" except on the simulated board.
"""

import os
from pathlib import Path

from releasecheck.board.files import list_folder, read_int, read_link, read_text
from releasecheck.evidence.machine import Npu

_AMD, _INTEL = 0x1022, 0x8086
_CHIPS = {
    (_AMD, 0x1502): "Phoenix or Hawk Point",
    (_AMD, 0x17F0): "XDNA2",
    **{(_AMD, device): "AIE4" for device in (0x17F1, 0x17F2, 0x17F3, 0x1B0A, 0x1B0B, 0x1B0C)},
    (_INTEL, 0x7D1D): "Intel Meteor Lake NPU",
    (_INTEL, 0xAD1D): "Intel Arrow Lake NPU",
    (_INTEL, 0x643E): "Intel Lunar Lake NPU",
    (_INTEL, 0xB03E): "Intel Panther Lake NPU",
}
_XDNA2_REVISIONS = {0x10: "Strix Point", 0x11: "Strix Halo", 0x20: "Krackan"}
_DRIVERS = {"amdxdna": "AMD NPU", "intel_vpu": "Intel NPU", "rocket": "Rockchip NPU", "RKNPU": "Rockchip NPU"}
_NODE_FOLDERS = {"accel": "dev/accel", "drm": "dev/dri", "misc": "dev"}
_TIMEOUT_PARAMETERS = {"tdr_timeout_ms": 1, "timeout_in_sec": 1000}


def find_npus(root: Path) -> dict[Path, Npu]:
    """By the device's folder in sysfs."""
    found = {folder: _describe(root, folder) for folder in _candidates(root)}
    return {folder: npu for folder, npu in sorted(found.items()) if npu}


def _candidates(root: Path) -> list[Path]:
    if root == Path("/"):
        try:
            import pyudev

            context = pyudev.Context()
            buses = (context.list_devices(subsystem=bus) for bus in ("pci", "platform"))
            return [Path(device.sys_path) for bus in buses for device in bus]
        except (ImportError, OSError):
            pass  # No libudev, as on a busybox image.
    buses = (list_folder(root / "sys/bus" / bus / "devices") for bus in ("pci", "platform"))
    return [device.resolve() for bus in buses for device in bus]


def _describe(root: Path, folder: Path) -> Npu | None:
    driver = Path(read_link(folder / "driver") or "").name or None
    chip = _CHIPS.get((read_int(folder / "vendor", 16) or 0, read_int(folder / "device", 16) or 0))
    if chip == "XDNA2":
        chip = _XDNA2_REVISIONS.get(
            read_int(folder / "revision", 16) or 0, read_text(folder / "vbnv") or chip
        )
    chip = chip or (driver in _DRIVERS and (read_text(folder / "vbnv") or _DRIVERS[driver])) or None
    if chip is None:
        return None
    node = _node(root, folder)
    module = root / "sys/module" / (driver or "-")
    parameters = [path for name in _TIMEOUT_PARAMETERS if (path := module / "parameters" / name).exists()]
    timeout = read_int(parameters[0]) if parameters else None
    return Npu(
        address=folder.name,
        chip=chip,
        driver=driver,
        driver_version=read_text(module / "version") or None,
        firmware=read_text(folder / "fw_version") or None,
        node=f"/{node.relative_to(root)}" if node else None,
        # Asked, not tried: opening the node wakes the NPU.
        node_usable=bool(node and os.access(node, os.R_OK | os.W_OK)),
        # To Intel's driver, 0 means its default.
        tdr_timeout_ms=None
        if timeout is None or (timeout == 0 and driver != "amdxdna")
        else timeout * _TIMEOUT_PARAMETERS[parameters[0].name],
        autosuspend_ms=read_int(folder / "power/autosuspend_delay_ms"),
        has_tdr_parameter=bool(parameters) or driver != "amdxdna",
    )


def _node(root: Path, folder: Path) -> Path | None:
    nodes = [
        root / dev / entry.name for name, dev in _NODE_FOLDERS.items() for entry in list_folder(folder / name)
    ]
    # Rockchip's mainline driver has one node for all its cores, under a device of its own.
    for accel in list_folder(root / "sys/class/accel"):
        if accel.resolve().parent.parent.name == "rknn" and folder.name.endswith(".npu"):
            nodes.append(root / "dev/accel" / accel.name)
    return next((node for node in reversed(nodes) if node.exists()), None)


def interrupt_count(root: Path, folder: Path) -> int | None:
    """All interrupts of the device. /proc/interrupts is second choice: a freed IRQ's row leaves it."""
    numbers = [entry.name for entry in list_folder(folder / "msi_irqs")]
    counts = [read_text(root / "sys/kernel/irq" / number / "per_cpu_count") for number in numbers]
    fields = [field for count in counts if count for field in count.split(",")]
    if not fields:
        rows = (read_text(root / "proc/interrupts") or "").splitlines()
        fields = [field for row in rows if "xdna_mailbox" in row for field in row.split()[1:]]
    return sum(int(field) for field in fields if field.isdecimal()) if fields else None
