"""Which machine this is."""

import platform
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from releasecheck.board.files import list_folder, read_int, read_text
from releasecheck.evidence.machine import Machine, Npu
from releasecheck.npus import VENDORS
from releasecheck.npus.vendor import Vendor

_HYPERVISOR_NAMES = (
    *("qemu", "kvm", "vmware", "virtualbox", "xen", "parallels", "bochs", "virtual machine"),
    *("apple virtualization", "amazon ec2", "google compute engine", "cloud hypervisor", "dummy-virt"),
)
_MAKERS_NAMES = (
    "sys/class/dmi/id/sys_vendor",
    "sys/class/dmi/id/product_name",
    "sys/firmware/devicetree/base/compatible",
    "sys/firmware/devicetree/base/hypervisor/compatible",
    "sys/hypervisor/type",
)
_PRODUCT_NAMES = (
    *(f"sys/class/dmi/id/{name}" for name in ("sys_vendor", "product_name", "bios_version")),
    "sys/firmware/devicetree/base/model",
)
# Real boards talk to their own coprocessors through virtio, with these two kinds of device.
_VIRTIO_OF_COPROCESSORS = (0x7, 0xB)
_CONTAINER_FILES = (".dockerenv", "run/.containerenv", "run/systemd/container", "run/secrets/kubernetes.io")


def describe_host(root: Path, npus: tuple[Npu, ...]) -> Machine:
    uptime = (read_text(root / "proc/uptime") or "").partition(" ")[0]
    return Machine(
        hostname=read_text(root / "proc/sys/kernel/hostname") or platform.node(),
        kernel=read_text(root / "proc/sys/kernel/osrelease") or platform.release(),
        boot_id=read_text(root / "proc/sys/kernel/random/boot_id") or "",
        uptime_s=float(uptime) if uptime.replace(".", "", 1).isdecimal() else None,
        virtual=None if npus else _virtualisation(root),
        npus=npus,
        distribution=_distribution(root),
        cpu=_cpu(root),
        product=" ".join(filter(None, (_first_line(root / name) for name in _PRODUCT_NAMES))),
        runtimes=", ".join(filter(None, (_runtime(root, vendor) for vendor in VENDORS))),
    )


def _distribution(root: Path) -> str:
    text = read_text(root / "etc/os-release") or read_text(root / "usr/lib/os-release") or ""
    found = dict(re.findall(r"""^(\w+)=["']?(.{0,200}?)["']?$""", text, re.MULTILINE))
    return found.get("PRETTY_NAME") or f"{found.get('NAME', '')} {found.get('VERSION_ID', '')}".strip()


def _cpu(root: Path) -> str:
    text = read_text(root / "proc/cpuinfo") or ""
    if name := re.search(r"^(?:model name|Hardware)\s*: (.{1,200})", text, re.MULTILINE):
        return name[1]
    # An Arm kernel gives no name, only the number of each kind of core.
    parts = dict.fromkeys(re.findall(r"^CPU part\s*: (\w+)", text, re.MULTILINE))
    return f"Arm, parts {', '.join(parts)}" if parts else ""


def _first_line(path: Path) -> str:
    return re.split(r"[\0\n]", read_text(path) or "")[0][:100]


def _runtime(root: Path, vendor: Vendor) -> str | None:
    for pattern in vendor.runtime_files:
        with suppress(OSError):
            for file in sorted(root.glob(pattern)):
                text = read_text(file) if file.suffix == ".json" else file.name
                if version := re.search(vendor.runtime_version, text or ""):
                    return f"{vendor.runtime} {version[1]}"
    return None


def _virtualisation(root: Path) -> str | None:
    if root == Path("/"):
        with suppress(OSError, subprocess.SubprocessError):
            # Asked plainly it names only the innermost layer.
            vm, container = _ask_systemd("--vm"), _ask_systemd("--container")
            if vm and container:
                # On arm64 no CPU flag tells, and a container hides the files that systemd goes by.
                return _listed(_vm_by_devices(root) if vm == "none" else vm, container)
    has_flag = "hypervisor" in (read_text(root / "proc/cpuinfo") or "").split()
    in_container = any((root / name).exists() for name in _CONTAINER_FILES)
    return _listed(
        _vm_by_devices(root) or ("a hypervisor" if has_flag else None),
        "a container" if in_container else None,
    )


def _listed(*layers: str | None) -> str | None:
    return ", ".join(layer for layer in dict.fromkeys(layers) if layer and layer != "none") or None


def _ask_systemd(option: str) -> str:
    command = ["systemd-detect-virt", option]
    return subprocess.run(command, capture_output=True, text=True, timeout=5, check=False).stdout.strip()


def _vm_by_devices(root: Path) -> str | None:
    makers = " ".join(read_text(root / name) or "" for name in _MAKERS_NAMES).lower()
    for name in _HYPERVISOR_NAMES:
        if name in makers:
            return name
    for device in list_folder(root / "sys/bus/virtio/devices"):
        is_a_coprocessors = "remoteproc" in device.resolve().parts
        if not is_a_coprocessors and read_int(device / "device", 16) not in _VIRTIO_OF_COPROCESSORS:
            return "a VM with virtio devices"
    return None
