"""What each lock holds, and installing a part of the largest."""

import json
import re
import sys
import sysconfig
import tempfile
import tomllib
from importlib import invalidate_caches, metadata
from pathlib import Path
from typing import Any

from .steps import CHECKOUT, SetupError, lock_file, locked, run, say

PYPROJECT = CHECKOUT / "pyproject.toml"


def project_settings() -> dict[str, Any]:
    try:
        return tomllib.loads(PYPROJECT.read_text(encoding="utf-8"))
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"{PYPROJECT}: {error}") from error


def wanted_by_lock() -> dict[str, list[str]]:
    """The requirements behind each lock. The first has them all."""
    settings = project_settings()
    groups = settings.get("dependency-groups", {})
    core = settings["project"]["dependencies"]
    build = settings["build-system"]["requires"]
    extras = [name for extra in settings["project"]["optional-dependencies"].values() for name in extra]
    return {
        "test": [*core, *build, *extras, *groups.get("tests", []), *groups.get("tools", [])],
        "small": [*core, *build, *groups.get("tests", [])],
        "run": [*core, *build, *extras],
        "core": core,
    }


def package_name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")


def lock_entries(lock_name: str) -> dict[str, str]:
    """By package: its pin and its hashes. A package may have one pin for each version of Python."""
    entries: dict[str, str] = {}
    _header, *pins = re.split(r"^(?=\w)", lock_file(lock_name).read_text(), flags=re.MULTILINE)
    for pin in pins:
        name = package_name(pin)
        entries[name] = entries.get(name, "") + pin
    return entries


def add_to_this_environment(*names: str) -> None:
    """Install those of the packages that are missing, and what they depend on, as test.lock pins them."""
    with locked(Path(sys.prefix, "packages.lock")):
        invalidate_caches()
        installed = {
            package_name(each.name) for each in metadata.distributions(path=[sysconfig.get_path("purelib")])
        }
        missing = [name for name in names if name not in installed]
        if missing:
            say(f"Installing {', '.join(missing)} into {sys.prefix}")
            _install_locked(missing)
            invalidate_caches()


def _install_locked(names: list[str]) -> None:
    entries = lock_entries("test")
    pip_install = [sys.executable, "-I", "-m", "pip", "install", "--quiet", "--no-input", "--no-user"]
    with tempfile.TemporaryDirectory() as scratch:
        # The lock does not say what depends on what, so a dry run among its versions finds that out.
        versions, plan, chosen = (Path(scratch, name) for name in ("versions", "plan", "chosen"))
        versions.write_text(re.sub(r"\\\s+--hash=\S+", "", "".join(entries.values())))
        run(*pip_install, "--dry-run", "--report", plan, "--constraint", versions, *names)
        needed = [package_name(step["metadata"]["name"]) for step in json.loads(plan.read_bytes())["install"]]
        chosen.write_text("".join(entries[name] for name in needed))
        run(*pip_install, "--no-compile", "--require-hashes", "--no-deps", "-r", chosen)
