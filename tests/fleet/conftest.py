import os
import sys

import pytest

from releasecheck.cli import main
from tests import command
from tests.fleet.lab import Lab, QuickBundle
from tests.programs import need_packages


@pytest.fixture
def lab(tmp_path):
    need_packages("ansible-core", "ansible-runner")
    with Lab(tmp_path) as lab:
        yield lab


@pytest.fixture(scope="session")
def unpacked(bundle, tmp_path_factory):
    return QuickBundle(bundle, tmp_path_factory.mktemp("unpacked"))


@pytest.fixture
def quick_bundle(lab, unpacked):
    lab.quick_bundle = unpacked
    return unpacked.path


@pytest.fixture
def fleet_in_process(lab, monkeypatch, capsys):
    """Like `lab.fleet`, and much quicker, for a mistake that shows before Ansible starts."""

    def fleet(*arguments):
        monkeypatch.chdir(lab.folder)
        for name in os.environ.keys() - command.environment():
            monkeypatch.delenv(name)
        for name, value in lab.environment.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(sys, "argv", ["releasecheck", *map(str, lab.command_line(arguments))])
        with pytest.raises(SystemExit) as leaving:
            main()
        return command.Ran(leaving.value.code, *capsys.readouterr())

    return fleet


@pytest.fixture
def stand_in(tmp_path):
    """Makes a script that fleet takes for the one-file build, for tests that need no gate. $record is its record."""

    def stand_in(script="exit 3", name="stand-in"):
        (tmp_path / name).write_text(f"#!/bin/sh\nfor record; do :; done\n{script}\n")
        return str(tmp_path / name)

    return stand_in
