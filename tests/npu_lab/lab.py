"""Boot Debian's kernel in qemu with the modelled NPU and the one-file build, and play scenes in it.

The processor is emulated in software, and the guest has no disk and no network but its own loopback.
"""

import json
import select
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from scripts.devtools.downloads import NPU_LAB_KERNEL, NPU_LAB_TOOLS
from tests.command import Ran
from tests.programs import find_download, find_program
from tests.system.processes import succeed

HERE = Path(__file__).parent
TIMEOUT_S = 1800
KERNEL_OPTIONS = [
    "console=ttyS0 loglevel=2 panic=-1 mitigations=off cryptomgr.notests firmware_class.path=/firmware",
    "no_timer_check",  # On a busy host the kernel would take its timer for broken, and panic.
    "intel_iommu=on iommu=pt",  # The driver refuses a device with no IOMMU.
    "memmap=128M$0x20000000",  # For a scene with a carveout.
]


class Lab:
    def __init__(self, qemu, console):
        self._qemu, self._console = qemu, console
        self.kernel = self._answer()

    def play(self, command, **scene):
        """The keywords are those of `Scene` in guest/agent.py."""
        print(json.dumps({"command": command, **scene}), file=self._qemu.stdin, flush=True)
        ran = Ran(*self._answer())
        print(f"Linux {self.kernel}, {scene}\n$ {command}\n{ran}")
        return ran

    def _answer(self):
        ready, _, _ = select.select([self._qemu.stdout], [], [], TIMEOUT_S)
        line = self._qemu.stdout.readline() if ready else ""
        if not line:
            # Or a late answer would be taken for the next scene's.
            self._qemu.kill()
        assert line, f"the guest stopped answering:\n{self._console.read_text(errors='replace')[-4000:]}"
        return json.loads(line)


def build_initramfs(bundle, tools, kernel, folder):
    root, busybox = folder / "root", tools / "usr/bin/busybox"
    for name in ("bin", "etc", "tmp", "firmware/amdnpu/17f0_11"):
        (root / name).mkdir(parents=True)
    shutil.copy(busybox, root / "bin")
    for applet in set(succeed(busybox, "--list").split()) - {"busybox"}:
        (root / "bin" / applet).symlink_to("busybox")
    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/:/bin/sh\n")
    (root / "firmware/amdnpu/17f0_11/npu_7.sbin").write_text("The model never reads this.\n")
    shutil.copytree(kernel, root / "modules", ignore=shutil.ignore_patterns("vmlinuz"))

    guest = shutil.copytree(HERE / "guest", root / "guest")
    (root / "init").symlink_to("guest/init.sh")
    headers = [f"-I{tools}/usr/include", f"-I{tools}/usr/include/x86_64-linux-gnu"]
    succeed(find_program("gcc"), "-static", "-Wall", *headers, "-o", guest / "npu_job", guest / "npu_job.c")
    (guest / "flm").symlink_to("npu_job")

    # Unpacked here, where it is ten times quicker, into the places where the guest's two users look for it.
    shutil.copy(bundle, root / "bin/releasecheck")
    succeed(bundle, "--licenses", env={"PATH": str(root / "bin"), "TMPDIR": str(root / "tmp")})
    unpacked = next((root / "tmp").iterdir()).rename(root / "tmp/releasecheck-0")
    shutil.copytree(unpacked, root / "tmp/releasecheck-1000", symlinks=True)

    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    archive = folder / "initramfs.cpio"
    succeed(busybox, "cpio", "-o", "-H", "newc", "-R", "0:0", "-F", archive, input=names, cwd=root)
    return archive


def qemu_command(tools, npu_socket):
    """The downloaded qemu runs with its own libraries, since they may be newer than this machine's."""
    libraries = tools / "usr/lib/x86_64-linux-gnu"
    npu = {"driver": "vfio-user-pci", "addr": "5", "x-msg-timeout": 60_000}
    npu["socket"] = {"type": "unix", "path": npu_socket}
    return [
        *(libraries / "ld-linux-x86-64.so.2", "--library-path", libraries),
        *(
            tools / "usr/bin/qemu-system-x86_64",
            "-L",
            tools / "usr/share/qemu",
            "-L",
            tools / "usr/share/seabios",
        ),
        # The driver refuses a hypervisor.
        *("-machine", "q35", "-accel", "tcg", "-cpu", "qemu64,hypervisor=off", "-m", "2048"),
        *("-nodefaults", "-no-user-config", "-nic", "none", "-no-reboot", "-display", "none"),
        *("-device", "intel-iommu,caching-mode=on,intremap=off", "-device", json.dumps(npu)),
    ]


@contextmanager
def started(command, **options):
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def boot(bundle, folder):
    tools, kernel = find_download(NPU_LAB_TOOLS), find_download(NPU_LAB_KERNEL)
    initramfs, console = build_initramfs(bundle, tools, kernel, folder), folder / "console.log"
    with ExitStack() as stack:
        # The path of a socket has to be short, and pytest's folders are not.
        npu_socket = f"{stack.enter_context(tempfile.TemporaryDirectory())}/npu"
        with socket.create_server(npu_socket, family=socket.AF_UNIX) as listener:
            model = [sys.executable, HERE / "npu_model.py", str(listener.fileno())]
            stack.enter_context(started(model, pass_fds=[listener.fileno()]))
        command = qemu_command(tools, npu_socket)
        command += ["-serial", f"file:{console}", "-serial", "stdio", "-append", " ".join(KERNEL_OPTIONS)]
        command += ["-kernel", kernel / "vmlinuz", "-initrd", initramfs]
        qemu = stack.enter_context(started(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        yield Lab(qemu, console)
