"""The bundle's Python: a pruned interpreter, and releasecheck with what it imports."""

import shutil
from pathlib import Path

from ..downloads import BUNDLED_PYTHON, bundled_wheels
from ..steps import lock_file, run
from ..wheel import build_wheel

STANDARD_LIBRARY = Path("lib", f"python{BUNDLED_PYTHON}")
PACKAGES = STANDARD_LIBRARY / "site-packages"

# What a gate and its rows have no use for. readline is also under the GPL.
LEFT_OUT = [
    *("__pycache__", "site-packages", "config-*", "ensurepip", "venv", "lib2to3", "pydoc_data", "*.orig"),
    *("test", "_test*", "_ctypes_test*", "_xx*", "xx*"),
    *("idlelib", "tkinter", "_tkinter*", "turtle*", "curses", "_curses*", "readline*"),
    *("sqlite3", "_sqlite3*", "dbm", "nis.*", "crypt.py", "_crypt.*"),
]
# rich highlights nothing here but a Python traceback, and the lexers of other languages take over 1 MB.
KEPT_LEXERS = ("__init__", "_mapping", "python", "special")


def copy_interpreter(runtime: Path, tree: Path) -> list[Path]:
    """Returns the runtime's files that stand for what was copied, for the list of licences."""
    shutil.copytree(
        runtime / STANDARD_LIBRARY, tree / STANDARD_LIBRARY, ignore=shutil.ignore_patterns(*LEFT_OUT)
    )
    (tree / "bin").mkdir()
    interpreter = (runtime / "bin" / "python").resolve()
    shutil.copy(interpreter, tree / "bin" / "python")
    return [interpreter]


def install_project(runtime: Path, tree: Path, more_packages: list[str], scratch: Path) -> None:
    """A real installation, metadata included: rows are found by their entry points."""
    python = [str(runtime / "bin" / "python"), "-I"]
    venv = scratch / "venv"
    run(*python, "-m", "venv", "--without-pip", venv)
    install = [*python, "-m", "pip", "--python", str(venv / "bin" / "python"), "install", "--no-compile"]
    run(*install, "--no-index", "--find-links", bundled_wheels().fetch(), "-r", lock_file("core"))
    # In one command, so that a package which needs releasecheck gets this one, or a clear refusal.
    run(*install, build_wheel(scratch, "--no-build-isolation"), *more_packages)

    # These two files name folders of the building machine.
    shutil.copytree(
        venv / PACKAGES, tree / PACKAGES, ignore=shutil.ignore_patterns("direct_url.json", "RECORD")
    )
    for lexer in (tree / PACKAGES / "pygments" / "lexers").glob("*.py"):
        if lexer.stem not in KEPT_LEXERS:
            lexer.unlink()
    _shebang, _, script = (venv / "bin" / "releasecheck").read_text().partition("\nimport ")
    (tree / "bin" / "releasecheck").write_text(f"import {script}")


def compile_bytecode(runtime: Path, tree: Path) -> None:
    """The board never compiles. Packages keep their source, for tracebacks and for pyudev's LGPL."""
    compileall = [str(runtime / "bin" / "python"), "-I", "-m", "compileall", "-q", "-j0", "-s", str(tree)]
    compileall += ["--invalidation-mode", "unchecked-hash"]

    # Pygments does not: it is large, and comes only because rich imports it.
    pygments = tree / PACKAGES / "pygments"
    standard = [
        path for path in (tree / STANDARD_LIBRARY).rglob("*.py") if tree / PACKAGES not in path.parents
    ]
    bytecode_only = [*standard, *pygments.rglob("*.py")]
    run(*compileall, "-b", *bytecode_only)
    for source in bytecode_only:
        source.unlink()
    run(*compileall, tree / PACKAGES)
