"""A root that holds static busybox and nothing else: no C library, no /dev, /proc, /sys, /etc or /tmp."""

import shutil

import pytest

from tests.programs import find_program
from tests.system.processes import run, succeed


def install_busybox(root):
    busybox = find_program("busybox")
    if run("ldd", busybox).returncode == 0:
        pytest.skip(f"{busybox} is not linked statically; Debian's busybox-static is")
    (root / "bin").mkdir(parents=True)
    shutil.copy(busybox, root / "bin/busybox")
    for applet in set(succeed(busybox, "--list").split()) - {"busybox"}:
        (root / "bin" / applet).symlink_to("busybox")


class BareRoot:
    def __init__(self, folder):
        self.folder = folder
        install_busybox(folder)
        # In namespaces of its own, any user may change root, and a mount vanishes with the command.
        self.unshare = [find_program("unshare"), "--map-root-user", "--mount"]
        self._enter = [*self.unshare, find_program("chroot"), folder]
        if (trial := self.sh("true")).returncode:
            pytest.skip(f"this machine allows no user namespace: {trial.stderr}")

    def sh(self, script, **options):
        return run(*self._enter, "/bin/sh", "-c", script, env={"PATH": "/bin"}, **options)
