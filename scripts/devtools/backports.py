"""Debian's backported kernel and qemu, for the NPU lab. They are unpacked, and nothing is installed."""

import getpass
import lzma
import platform
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from .steps import SetupError, run

SUITE = "trixie"
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


class Backports:
    """An apt of our own, with this machine's mirror and keys. The machine may run an older Debian."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        sources = scratch / "sources.list"
        mirror, suites = _mirror(), (SUITE, f"{SUITE}-backports")
        sources.write_text("".join(f"deb [signed-by={_KEYRING}] {mirror} {suite} main\n" for suite in suites))
        for name in ("lists", "archives"):
            (scratch / name / "partial").mkdir(parents=True)
        settings = {
            "Dir::Etc::SourceList": sources,
            "Dir::Etc::SourceParts": "-",
            "Dir::Cache": scratch,
            "Dir::State::Lists": scratch / "lists",
            "Dir::State::status": "/dev/null",
            "APT::Sandbox::User": getpass.getuser(),
        }
        self._options = [f"-o{name}={value}" for name, value in settings.items()]
        self.apt("apt-get", "update")
        self._options.append(f"-oAPT::Default-Release={SUITE}-backports")

    def apt(self, program: str, *arguments: str) -> str:
        return run(program, *self._options, *arguments, cwd=self._scratch)

    def unpack(self, folder: Path, *packages: str) -> None:
        self.apt("apt-get", "download", *packages)
        for archive in list(self._scratch.glob("*.deb")):
            run("dpkg-deb", "--extract", archive, folder)
            archive.unlink()


def _mirror() -> str:
    if not shutil.which("apt-get") or platform.machine() != "x86_64":
        raise SetupError("the NPU lab comes from Debian's packages, and takes Debian on x86-64")
    release = platform.freedesktop_os_release().get("VERSION_CODENAME")
    targets = run("apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)")
    for line in targets.splitlines():
        suite, _, address = line.partition(" ")
        if suite == release:
            return address
    raise SetupError("apt is not set up with a Debian mirror")


def unpack_lab_tools(folder: Path) -> None:
    """A qemu that has vfio-user, with all its libraries; busybox; and the headers of the driver's ioctls."""
    with TemporaryDirectory() as scratch:
        backports = Backports(Path(scratch))
        plan = backports.apt("apt-get", "install", "--simulate", "--no-install-recommends", "qemu-system-x86")
        qemu = re.findall(r"^Inst (\S+)", plan, re.MULTILINE)
        backports.unpack(folder, "busybox-static", "linux-libc-dev", *qemu)
    for name in ("doc", "locale"):
        shutil.rmtree(folder / "usr/share" / name, ignore_errors=True)


def unpack_lab_kernel(series: str, folder: Path) -> None:
    """`vmlinuz`, amdxdna.ko, and the modules that it needs. The file `needed` lists those in the order of loading."""
    with TemporaryDirectory() as scratch:
        backports, unpacked = Backports(Path(scratch)), Path(scratch, "unpacked")
        names = backports.apt("apt-cache", "pkgnames", f"linux-image-{series}")
        images = re.findall(rf"^linux-image-{re.escape(series)}[.+][^-\n]*-amd64$", names, re.MULTILINE)
        if not images:
            raise SetupError(f"{SUITE}-backports has no kernel {series}; name another in NPU_LAB_KERNEL")
        image = max(images, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])
        parts = re.findall(r"linux-(?:binary|modules)-[^\s>]+", backports.apt("apt-cache", "depends", image))
        backports.unpack(unpacked, image, *set(parts))

        kernels = (path for path in unpacked.rglob("vmlinuz*") if path.is_file())
        shutil.copy(max(kernels, key=lambda path: path.stat().st_size), folder / "vmlinuz")
        modules = {
            path.name.removesuffix(".ko.xz").replace("-", "_"): path for path in unpacked.rglob("*.ko.xz")
        }
        *needed, _ = _take_module("amdxdna", modules, folder)
        (folder / "needed").write_text("".join(f"{name}\n" for name in needed))


def _take_module(name: str, modules: dict[str, Path], folder: Path) -> list[str]:
    """Copies a module and those that it needs. Gives the new ones, each after what it needs."""
    target = folder / f"{name}.ko"
    if target.exists():
        return []
    if name not in modules:
        raise SetupError(f"this kernel has no module {name}")
    code = lzma.decompress(modules[name].read_bytes())
    target.write_bytes(code)
    taken = []
    for names in re.findall(rb"\0depends=([\w,-]+)", code):
        for needed in names.decode().replace("-", "_").split(","):
            taken += _take_module(needed, modules, folder)
    return [*taken, name]
