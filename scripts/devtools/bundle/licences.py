"""LICENSES.txt: the terms of everything that the bundle carries."""

import re
from collections.abc import Iterable, Iterator
from importlib.metadata import Distribution
from pathlib import Path

from ..downloads import conda_records
from .python import PACKAGES

LICENCE_FILE = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)


def section(title: str, files: Iterable[Path]) -> str:
    texts = [file.read_text("utf-8", "replace").strip() for file in sorted(files) if file.is_file()]
    return "\n\n".join([f"==== {title} ====", *(texts or ["The package holds no licence text."])]) + "\n\n"


def of_runtime(runtime: Path, copied: list[Path]) -> Iterator[str]:
    for package in conda_records(runtime):
        files = [runtime / name for name in package["files"]]
        if any(file.resolve() in copied for file in files if not file.suffix.startswith(".py")):
            installed = [file for file in files if "/share/licenses/" in str(file)]
            packaged = (runtime / "licenses" / package["name"]).rglob("*")
            title = f"{package['name']} {package['version']} from conda-forge ({package['license']})"
            yield section(title, [*installed, *packaged])


def of_packages(tree: Path) -> Iterator[str]:
    for folder in sorted((tree / PACKAGES).glob("*.dist-info")):
        metadata = Distribution.at(folder).metadata
        if metadata["Name"] != "releasecheck":
            files = [file for file in folder.rglob("*") if LICENCE_FILE.search(str(file.relative_to(folder)))]
            yield section(f"{metadata['Name']} {metadata['Version']}", files)


def write(runtime: Path, tree: Path, copied: list[Path]) -> None:
    (tree / "LICENSES.txt").write_text("".join([*of_runtime(runtime, copied), *of_packages(tree)]), "utf-8")
