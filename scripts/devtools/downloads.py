"""Everything that the tests and the one-file build fetch."""

import hashlib
import json
import platform
import re
import shutil
import sys
from pathlib import Path
from typing import Any

from .cache import Download
from .steps import CHECKOUT, SetupError, digest, lock_file, run

BUNDLED_PYTHON = "3.12"
# The newest glibc on conda-forge that runs on every x86-64 processor, a virtual machine's default one too.
BUNDLED_GLIBC = "2.28"
CONDA_PLATFORM = f"linux-{platform.machine().removeprefix('x86_')}"


def conda_records(environment: Path) -> list[dict[str, Any]]:
    return [json.loads(path.read_bytes()) for path in sorted(environment.glob("conda-meta/*.json"))]


def conda_packages(name: str, *specs: str) -> Download:
    def fill(folder: Path) -> None:
        if not shutil.which("micromamba"):
            raise SetupError(f"{name} comes from conda-forge, and micromamba is not on PATH")
        folder.rmdir()
        run("micromamba", "create", "-qy", "-p", folder, "--override-channels", "-c", "conda-forge", *specs)
        # These stay behind in micromamba's own cache, which its owner may clean at any time.
        for package in conda_records(folder):
            licences = Path(package["extracted_package_dir"], "info", "licenses")
            if licences.is_dir():
                shutil.copytree(licences, folder / "licenses" / package["name"])

    return Download(name, fill)


def wheels(lock_name: str, *for_another_python: str) -> Download:
    """The wheels of one lock file, checked against its hashes, to install from without a network."""
    lock = lock_file(lock_name)

    def fill(folder: Path) -> None:
        options = ["--require-hashes", "--no-deps", "--only-binary=:all:", *for_another_python]
        run(sys.executable, "-m", "pip", "download", *options, "-r", lock, "-d", folder)

    target = hashlib.sha256(repr(for_another_python or sys.version_info[:2]).encode()).hexdigest()[:4]
    return Download(f"wheels-{lock_name}-{digest(lock)}{target}", fill)


def bundled_wheels() -> Download:
    newest = int(BUNDLED_GLIBC.partition(".")[2])
    systems = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, newest + 1))]
    platforms = [f"--platform={system}_{platform.machine()}" for system in systems]
    return wheels("core", f"--python-version={BUNDLED_PYTHON}", *platforms)


def _make_models(folder: Path) -> None:
    make_model = [sys.executable, str(MAKE_MODEL)]
    run(*make_model, folder / "smol.gguf", "--tokenizer", folder / "tokenizer.json")
    run(*make_model, folder / "smol-corrupt.gguf", "--corrupt")


def _unpack_debian_kernel(folder: Path) -> None:
    """The kernel that Debian would install, and what builds a module for it. Nothing gets installed."""
    if not shutil.which("apt-get"):
        raise SetupError("the guest kernel comes from Debian's packages, and apt-get is not on PATH")

    def kernel_parts_needed_by(*packages: str) -> list[str]:
        return re.findall(
            r"Depends: (linux-(?:image|headers|kbuild)-\S+)", run("apt-cache", "depends", *packages)
        )

    packages = kernel_parts_needed_by("linux-image-amd64", "linux-headers-amd64")
    if not packages:
        raise SetupError("apt knows no linux-image-amd64: it takes Debian on x86-64, after `apt-get update`")
    run("apt-get", "download", *packages, *kernel_parts_needed_by(*packages), cwd=folder)
    for archive in list(folder.glob("*.deb")):
        run("dpkg-deb", "--extract", archive, folder)
        archive.unlink()
    # The guest loads none of the kernel's own modules, which take 400 MB.
    for modules in list(folder.glob("**/lib/modules")):
        shutil.rmtree(modules)


MAKE_MODEL = CHECKOUT / "scripts" / "make-model"

LLAMA_CPP = conda_packages("llama.cpp", "llama.cpp=*=cpu*")
OLLAMA = conda_packages("ollama", "ollama=*=cpu*")
ACTIONLINT = conda_packages("actionlint", "actionlint")
BUNDLE_RUNTIME = conda_packages(
    f"runtime-{BUNDLED_PYTHON}-glibc-{BUNDLED_GLIBC}",
    f"python={BUNDLED_PYTHON}",
    f"sysroot_{CONDA_PLATFORM}={BUNDLED_GLIBC}",
    f"binutils_impl_{CONDA_PLATFORM}",  # for strip
    "libstdcxx",  # a third-party row's wheels may count on it
    "pip",
)
MODELS = Download(f"models-{digest(MAKE_MODEL)}", _make_models)
DEBIAN_KERNEL = Download("debian-kernel", _unpack_debian_kernel)

PROGRAMS = {"llama-server": LLAMA_CPP, "ollama": OLLAMA, "actionlint": ACTIONLINT}
