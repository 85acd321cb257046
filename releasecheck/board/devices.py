"""Finds NPUs, and reads their counters.

The buses are searched, and not the `accel` class: only there can an unbound NPU be told from none.
`root` is "/" except on the simulated board.
"""

import os
import re
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from releasecheck.board.files import list_folder, read_int, read_link, read_text
from releasecheck.evidence.machine import Npu
from releasecheck.npus import BY_DRIVER, VENDORS
from releasecheck.npus.vendor import ACCEL_FOLDER, Vendor

_NODE_FOLDERS = {"accel": ACCEL_FOLDER, "drm": "/dev/dri", "misc": "/dev"}
_RUNNING = ("running", "attached", "suspended")


def find_npus(root: Path) -> dict[Path, Npu]:
    """By the device's folder in sysfs, in the order of their vendors."""
    devices, processors = sorted(_bus_devices(root)), list_folder(root / "sys/class/remoteproc")
    found: dict[Path, Npu] = {}
    for vendor in VENDORS:
        for folder in devices:
            if chip := _chip(vendor, folder):
                found[folder] = _describe(vendor, root, folder, chip)
        for folder in processors:
            if _is_processor_of(vendor, folder):
                found[folder] = _describe_processor(vendor, root, folder)
    return found


def _bus_devices(root: Path) -> list[Path]:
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


def _chip(vendor: Vendor, folder: Path) -> str | None:
    """The device's name, if it is this vendor's NPU."""
    device = 0
    if vendor.pci_vendor and read_int(folder / "vendor", 16) == vendor.pci_vendor:
        device = read_int(folder / "device", 16) or 0
    if device in vendor.revisions:
        by_revision = vendor.revisions[device].get(read_int(folder / "revision", 16) or 0)
        return by_revision or read_text(folder / "vbnv") or vendor.chips[device]
    if device in vendor.chips:
        return vendor.chips[device]
    if _name_of_link(folder / "driver") in vendor.drivers:
        return read_text(folder / "vbnv") or vendor.any_chip
    if vendor.compatible:
        # A container may hide the device tree, and then only uevent tells.
        said = read_text(folder / "of_node/compatible") or read_text(folder / "uevent") or ""
        return vendor.any_chip if re.search(vendor.compatible, said) else None
    return None


def _describe(vendor: Vendor, root: Path, folder: Path, chip: str) -> Npu:
    driver = _name_of_link(folder / "driver")
    module = root / "sys/module" / (_name_of_link(folder / "driver/module") or driver or "-")
    npu = Npu(
        address=folder.name,
        chip=chip,
        driver=driver,
        driver_version=read_text(module / "version") or None,
        firmware=read_text(folder / "fw_version") or None,
        autosuspend_ms=read_int(folder / "power/autosuspend_delay_ms"),
    )
    if driver not in vendor.drivers:
        return _with_node(npu, vendor, root, _nodes_under(root, folder))
    nodes = [*_own_nodes(vendor, root), *_nodes_under(root, folder), *_shared_nodes(vendor, root)]
    return _with_timeout(_with_node(npu, vendor, root, nodes), vendor, module / "parameters")


def _is_processor_of(vendor: Vendor, folder: Path) -> bool:
    if vendor.remote_processor is None:
        return False
    # Older kernels name a processor by its address, and then its firmware's name tells what it is.
    names = (read_text(folder / "name") or "", Path(read_text(folder / "firmware") or "").name)
    return any(re.search(vendor.remote_processor, name) for name in names)


def _describe_processor(vendor: Vendor, root: Path, folder: Path) -> Npu:
    state = read_text(folder / "state")
    npu = Npu(
        address=_name_of_link(folder / "device") or folder.name,
        other_name=folder.name,
        chip=vendor.any_chip,
        # Its parent's driver only starts it. Programs reach it through this one, which makes the node.
        driver=vendor.drivers[0],
        stopped=None if state in _RUNNING else state,
        has_tdr_parameter=vendor.logs_timeouts,
    )
    return _with_node(npu, vendor, root, _own_nodes(vendor, root))


def _with_timeout(npu: Npu, vendor: Vendor, parameters: Path) -> Npu:
    name = next((name for name in vendor.timeout_parameters if (parameters / name).exists()), None)
    if name is None:
        is_silent = not vendor.logs_timeouts or vendor.timeout_without_parameter_ms is not None
        return replace(npu, has_tdr_parameter=not is_silent)
    if vendor.job_limit:
        limit, default_ms = vendor.job_limit
        if (parameters / limit).exists():
            npu = replace(npu, job_limit_ms=read_int(parameters / limit) or default_ms)
    value = read_int(parameters / name)
    if value is None:
        return replace(npu, tdr_unreadable=True)
    if value <= 0:
        return replace(npu, tdr_timeout_ms=0 if vendor.zero_timeout_is_off else vendor.default_timeout_ms)
    return replace(npu, tdr_timeout_ms=value * vendor.timeout_parameters[name])


def _with_node(npu: Npu, vendor: Vendor, root: Path, nodes: list[Path]) -> Npu:
    """The last of the nodes that exists is taken: of a card and a render node, a backend opens the second."""
    node = next(filter(Path.exists, reversed(nodes)), None)
    if node is None:
        return replace(npu, node_usable=False, passed_in_as=vendor.passed_in_as)
    # Asked, not tried: opening the node may wake the NPU.
    return replace(npu, node=f"/{node.relative_to(root)}", node_usable=os.access(node, os.R_OK | os.W_OK))


def _nodes_under(root: Path, folder: Path) -> list[Path]:
    kinds = _NODE_FOLDERS.items()
    return [root / dev[1:] / entry.name for kind, dev in kinds for entry in list_folder(folder / kind)]


def _shared_nodes(vendor: Vendor, root: Path) -> list[Path]:
    accels = list_folder(root / "sys/class/accel")
    own = (accel for accel in accels if accel.resolve().parent.parent.name == vendor.shared_node_under)
    return [root / ACCEL_FOLDER[1:] / accel.name for accel in own]


def _own_nodes(vendor: Vendor, root: Path) -> list[Path]:
    """With the plainest name last."""
    if not vendor.own_nodes:
        return []
    nodes = reversed(list_folder(root / "dev"))
    return [node for node in nodes if f"/dev/{node.name}".startswith(vendor.own_nodes)]


def _name_of_link(link: Path) -> str | None:
    return Path(read_link(link) or "").name or None


def interrupts_by_vector(root: Path, folder: Path) -> list[int]:
    numbers = (entry.name for entry in list_folder(folder / "msi_irqs"))
    counts = (read_text(root / "sys/kernel/irq" / number / "per_cpu_count") for number in numbers)
    return [sum(int(n) for n in by_cpu.split(",") if n.isdecimal()) for by_cpu in counts if by_cpu]


def interrupt_count(root: Path, folder: Path) -> int | None:
    """All interrupts of the device. /proc/interrupts is second choice: a freed IRQ's row leaves it."""
    counts = interrupts_by_vector(root, folder)
    vendor = BY_DRIVER.get(_name_of_link(folder / "driver") or "")
    if vendor and not counts:
        names = vendor.interrupt_names or (folder.name,)
        rows = (read_text(root / "proc/interrupts") or "").splitlines()
        own_rows = [row for row in rows if any(name in row for name in names)]
        counts = [int(field) for row in own_rows for field in takewhile(str.isdecimal, row.split()[1:])]
    return sum(counts) if counts else None
