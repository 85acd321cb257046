"""Get what a test needs beyond the small environment, or skip the test and say why."""

import os
import shutil
import sys
from functools import cache
from pathlib import Path

import pytest

from scripts.devtools.downloads import PROGRAMS
from scripts.devtools.packages import add_to_this_environment, package_name, wanted_by_lock
from scripts.devtools.steps import SetupError
from tests.fast import NEEDS

# An ordinary user's PATH lacks these, and sshd lives there.
SYSTEM_FOLDERS = ["/usr/local/sbin", "/usr/sbin", "/sbin"]


def find_program(name):
    """The program's path: on PATH, or else among the downloads."""
    sys.audit(NEEDS, name)
    if found := shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *SYSTEM_FOLDERS])):
        return Path(found)
    if name not in PROGRAMS:
        pytest.skip(f"{name} is not on PATH; .ci/run names the Debian packages that the tests use")
    return find_download(PROGRAMS[name]) / "bin" / name


def find_download(download):
    """The folder of one of scripts/devtools/downloads.py's downloads, which is fetched if need be."""
    sys.audit(NEEDS, download.name)
    if error := _error_of(download.fetch):
        pytest.skip(f"fetching {download.name} failed: {error}")
    return download.folder


def need_packages(*names):
    """For Python packages that only a process started by the test imports."""
    sys.audit(NEEDS, ", ".join(names))
    if error := _error_of(add_to_this_environment, *names):
        pytest.skip(f"installing {', '.join(names)} failed: {error}", allow_module_level=True)


@cache
def _error_of(step, *arguments):
    """Each step is tried once, so that without a network only the first test waits for it to fail."""
    try:
        step(*arguments)
    except SetupError as error:
        return str(error)
    return None


class InstallOnImport:
    """An import hook. It installs an extra or a tool of pyproject.toml when a test first imports it."""

    def __init__(self):
        wanted = wanted_by_lock()
        names = [package_name(each) for each in wanted["test"] if each not in wanted["small"]]
        self._packages = {name.removesuffix("-core").replace("-", "_"): name for name in names}

    def find_spec(self, module, path=None, target=None):
        """It finds nothing itself, so Python's own finders come next."""
        if module in self._packages:
            need_packages(self._packages[module])
