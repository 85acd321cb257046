"""Find what a test needs from the system, or skip the test and say why."""

import os
import shutil
from pathlib import Path

import pytest

from scripts.devtools.downloads import PROGRAMS

# An ordinary user's PATH lacks these, and sshd lives there.
SYSTEM_FOLDERS = ["/usr/local/sbin", "/usr/sbin", "/sbin"]


def find_program(name):
    """The program's path: on PATH, or in the cache that scripts/test fills."""
    if found := shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *SYSTEM_FOLDERS])):
        return Path(found)
    if name not in PROGRAMS:
        pytest.skip(f"{name} is not on PATH; .ci/run names the Debian packages that the tests use")
    return find_download(PROGRAMS[name]) / "bin" / name


def find_download(download):
    """The folder of one of scripts/devtools/downloads.py's downloads."""
    if not download.is_cached():
        pytest.skip(download.why_absent())
    return download.folder
