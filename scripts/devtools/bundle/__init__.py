"""Build releasecheck as one executable file, for a board that has no Python."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

from ..downloads import BUNDLE_RUNTIME, BUNDLED_GLIBC
from ..steps import SetupError, run, say
from . import archive, libraries, licences, python


def build(out: Path, packages: list[str]) -> None:
    runtime = BUNDLE_RUNTIME.fetch()
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch, "tree")
        copied = python.copy_interpreter(runtime, tree)
        python.install_project(runtime, tree, packages, Path(scratch))
        copied += libraries.copy_needed(runtime, tree)
        licences.write(runtime, tree, copied)
        python.compile_bytecode(runtime, tree)

        # OUT appears only when it is whole and has passed its own self-test.
        with tempfile.TemporaryDirectory(dir=out.parent) as beside:
            unproven = Path(beside, out.name)
            archive.write(tree, unproven)
            run("env", f"TMPDIR={scratch}", "sh", unproven, "--self-test")
            unproven.replace(out)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bundle", description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT", help="the file to write")
    parser.add_argument(
        "--with",
        dest="packages",
        action="append",
        default=[],
        metavar="PACKAGE",
        help="add a package of rows: a name, wheel, folder or URL, as for pip; repeatable",
    )
    options = parser.parse_args()
    out = options.out.absolute()
    if out.exists() and not out.is_file():
        parser.error(f"{options.out} is not a regular file; name the file to write")
    if not (out.parent.is_dir() and os.access(out.parent, os.W_OK)):
        parser.error(f"{out.parent} is not a folder that you can write to")
    if platform.libc_ver()[0] != "glibc":
        raise SetupError(f"the build needs Linux with glibc {BUNDLED_GLIBC} or newer; its result does not")

    build(out, options.packages)
    say(f"Wrote {options.out}: {out.stat().st_size / 1e6:.1f} MB, for Linux on {platform.machine()}")
    return 0
