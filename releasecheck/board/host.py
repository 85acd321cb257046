"""Which machine this is."""

import platform
import shutil
import subprocess
from pathlib import Path

from releasecheck.board.files import read_text
from releasecheck.evidence.machine import Machine, Npu

_HYPERVISOR_NAMES = ("qemu", "kvm", "vmware", "virtualbox", "xen", "parallels", "bochs", "virtual machine")


def describe_host(root: Path, npus: tuple[Npu, ...]) -> Machine:
    uptime = (read_text(root / "proc/uptime") or "").partition(" ")[0]
    return Machine(
        hostname=read_text(root / "proc/sys/kernel/hostname") or platform.node(),
        kernel=read_text(root / "proc/sys/kernel/osrelease") or platform.release(),
        boot_id=read_text(root / "proc/sys/kernel/random/boot_id") or "",
        uptime_s=float(uptime) if uptime.replace(".", "", 1).isdecimal() else None,
        virtual=None if npus else _virtualisation(root),
        npus=npus,
    )


def _virtualisation(root: Path) -> str | None:
    if root == Path("/") and (program := shutil.which("systemd-detect-virt")):
        try:
            # Asked plainly it names only the innermost layer.
            answers = [
                subprocess.run([program, flag], capture_output=True, text=True, timeout=5, check=False)
                for flag in ("--vm", "--container")
            ]
        except (OSError, subprocess.SubprocessError):
            pass
        else:
            if all(answer.stdout.strip() for answer in answers):
                names = (answer.stdout.strip() for answer in answers if answer.returncode == 0)
                return ", ".join(dict.fromkeys(names)) or None
    return _signs_of_virtualisation(root)


def _signs_of_virtualisation(root: Path) -> str | None:
    dmi = " ".join(
        read_text(root / "sys/class/dmi/id" / name) or "" for name in ("sys_vendor", "product_name")
    )
    signs = [name for name in _HYPERVISOR_NAMES if name in dmi.lower()][:1]
    if not signs and "hypervisor" in (read_text(root / "proc/cpuinfo") or "").split():
        signs.append("a hypervisor")
    if any((root / name).exists() for name in (".dockerenv", "run/.containerenv", "run/systemd/container")):
        signs.append("a container")
    return ", ".join(signs) or None
