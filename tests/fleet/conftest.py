import pytest

from tests.fleet.lab import Lab


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        yield lab


@pytest.fixture
def stand_in(tmp_path):
    """Makes a script that fleet takes for the one-file build, for tests that need no gate. $record is its record."""

    def stand_in(script="exit 3", name="stand-in"):
        (tmp_path / name).write_text(f"#!/bin/sh\nfor record; do :; done\n{script}\n")
        return str(tmp_path / name)

    return stand_in
