"""The bundle's own C library, its loader, and each shared library that its binaries need."""

import re
import shutil
from pathlib import Path

from ..steps import SetupError, run
from .python import PACKAGES

# glibc opens these while it runs, so no binary lists them: they look up host names and end threads.
OPENED_LATER = ["libnss_files.so.2", "libnss_dns.so.2", "libgcc_s.so.1"]


def is_binary(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def needed_by(binary: Path, readelf: Path) -> list[str]:
    return re.findall(r"\(NEEDED\).*\[(.+)\]", run(readelf, "--dynamic", binary))


def copy_needed(runtime: Path, tree: Path) -> list[Path]:
    """Returns the files copied. None comes from the building machine's own system."""
    toolchain = next(runtime.glob("*-conda-linux-gnu"))
    glibc = toolchain / "sysroot" / "lib64"
    loader = next(glibc.glob("ld-linux*"))
    shutil.copy(loader, tree / "bin" / "ld.so")

    binaries = [path for path in sorted(tree.rglob("*")) if is_binary(path) and path.name != "ld.so"]
    present = {loader.name, *(path.name for path in binaries)}
    wanted = [
        *OPENED_LATER,
        *(name for path in binaries for name in needed_by(path, toolchain / "bin/readelf")),
    ]
    copied = []
    for name in wanted:  # grows as libraries need libraries
        if name in present:
            continue
        source = next(
            (folder / name for folder in (glibc, runtime / "lib") if (folder / name).exists()), None
        )
        if source is None:
            raise SetupError(f"a package needs the system's {name}, which the bundle does not have")
        present.add(name)
        copied.append(source.resolve())
        binaries.append(Path(shutil.copy(source, tree / "lib" / name)))
        wanted += needed_by(source, toolchain / "bin/readelf")

    # Wheels come stripped; in conda-forge's binaries, debug data is three quarters of the size.
    run(
        toolchain / "bin/strip",
        "--strip-unneeded",
        *(b for b in binaries if not b.is_relative_to(tree / PACKAGES)),
    )
    for binary in binaries:
        if ".cpython-" in binary.name or ".abi3." in binary.name:
            # Fails for a module that was built for a newer glibc, which would otherwise fail on the board.
            run(tree / "bin" / "ld.so", "--inhibit-cache", "--library-path", tree / "lib", "--list", binary)
    return copied
