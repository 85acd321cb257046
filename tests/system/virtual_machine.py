"""Boot Debian's kernel in qemu, with busybox and the one-file build, and run commands in it.

The processor is emulated in software, and the guest has no disk and no network but its own loopback.
"""

import json
import re
import select
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from scripts.devtools.downloads import DEBIAN_KERNEL
from tests.programs import find_download, find_program
from tests.system.bare_root import install_busybox
from tests.system.processes import TIMEOUT_S, succeed

GUEST_FILES = Path(__file__).with_name("guest")
UTIL_LINUX = "/util-linux"


class Outcome(NamedTuple):
    returncode: int
    stdout: str
    stderr: str
    saw_followup: bool


class Guest:
    def __init__(self, qemu, console):
        self._qemu = qemu
        self._console = console
        self.url = self._answer()

    def sh(self, command, during_followup="true"):
        self._qemu.stdin.write(json.dumps({"command": command, "during_followup": during_followup}) + "\n")
        self._qemu.stdin.flush()
        return Outcome(*self._answer())

    def _answer(self):
        ready, _, _ = select.select([self._qemu.stdout], [], [], TIMEOUT_S)
        line = self._qemu.stdout.readline() if ready else ""
        assert line, f"the guest stopped answering:\n{self._console.read_text(errors='replace')[-4000:]}"
        return json.loads(line)


def build_module(kernel, folder):
    find_program("gcc")
    (folder / "Kbuild").write_text("obj-m := kernel_says.o\n")
    # The Makefile of the headers themselves names the place where Debian would have installed them.
    headers, common = (next(kernel.glob(f"usr/src/linux-headers-*-{part}")) for part in ("amd64", "common"))
    succeed(find_program("make"), "-C", headers, "-f", common / "Makefile", f"M={folder}", "modules")


def install_dmesg(root):
    """This machine's dmesg, beside busybox's."""
    dmesg = find_program("dmesg")
    (root / UTIL_LINUX.lstrip("/")).mkdir()
    shutil.copy(dmesg, root / UTIL_LINUX.lstrip("/"))
    for library in re.findall(r"/(\S+) \(0x", succeed("ldd", dmesg)):
        (root / library).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(f"/{library}", root / library)


def build_initramfs(bundle, kernel, folder):
    root = folder / "root"
    install_busybox(root)
    install_dmesg(root)
    shutil.copytree(GUEST_FILES, root / "guest")
    build_module(kernel, root / "guest")
    (root / "init").symlink_to("guest/init.sh")
    (root / "etc").mkdir()
    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/:/bin/sh\n")
    shutil.copy(bundle, root / "bin/releasecheck")

    # Unpacked here, where it is ten times quicker, into the place where the guest's root looks for it.
    (root / "tmp").mkdir()
    succeed(bundle, "--licenses", env={"PATH": str(root / "bin"), "TMPDIR": str(root / "tmp")})
    next((root / "tmp").iterdir()).rename(root / "tmp/releasecheck-0")

    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    archive = folder / "initramfs.cpio"
    succeed(root / "bin/cpio", "-o", "-H", "newc", "-R", "0:0", "-F", archive, input=names, cwd=root)
    return archive


@contextmanager
def boot(bundle, folder):
    kernel = find_download(DEBIAN_KERNEL)
    console = folder / "console.log"
    command = [find_program("qemu-system-x86_64"), "-accel", "tcg", "-m", "768", "-nodefaults", "-no-reboot"]
    command += ["-display", "none", "-serial", f"file:{console}", "-serial", "stdio"]
    command += [
        "-kernel",
        next(kernel.glob("boot/vmlinuz-*")),
        "-initrd",
        build_initramfs(bundle, kernel, folder),
    ]
    # no_timer_check: on a busy host the kernel would take its timer for broken, and panic.
    command += ["-append", "console=ttyS0 loglevel=2 panic=-1 no_timer_check mitigations=off"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as qemu:
        try:
            yield Guest(qemu, console)
        finally:
            qemu.kill()
