"""What a site check must not take for a pass, and what its command is told."""

import asyncio
from pathlib import Path
from types import SimpleNamespace

import pytest

from releasecheck.board.site_checks import probe
from releasecheck.evidence.machine import Server
from releasecheck.evidence.options import Options
from releasecheck.evidence.site import SiteCheck
from releasecheck.policy import site_checks
from releasecheck.rowkit.evidence import Evidence

DEFAULTS = Options()


def verdict(folder, options=DEFAULTS, **keys):
    check, notes = SiteCheck(name="mine", folder=str(folder), **keys), {}
    board = SimpleNamespace(options=options, server=Server(origin="http://board:1"), note=notes.__setitem__)
    asyncio.run(probe(check, board))
    return site_checks.row(check).verdict(Evidence(notes=notes, options=options))


@pytest.mark.parametrize(("hardware", "status"), [("auto", "SKIP"), ("require", "FAIL")])
def test_required_hardware_cannot_skip_itself(tmp_path, hardware, status):
    command = ("/bin/sh", "-c", "exit 77")
    assert verdict(tmp_path, Options(hardware=hardware), command=command, hardware=True).status == status


@pytest.mark.parametrize(("url", "told"), [("board:1/v1", "board:1/v1"), ("board:1", "http://board:1")])
def test_the_user_s_spelling_stays_only_if_it_named_this_server(tmp_path, monkeypatch, url, told):
    monkeypatch.setenv("RELEASECHECK_URL", "board:1/v1")
    command = ("/bin/sh", "-c", "echo $RELEASECHECK_URL")
    assert verdict(tmp_path, Options(url=url), command=command, match=f"^{told}$").status == "PASS"


def test_a_closed_folder_may_hold_a_bad_file(tmp_path, monkeypatch):
    for name in ("open", "closed"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "npu.bin").touch()
    iterdir = Path.iterdir

    def as_a_plain_user(folder):
        if folder.name == "closed":
            raise PermissionError(13, "Permission denied")
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", as_a_plain_user)
    found = verdict(tmp_path, file="*/*.bin")
    assert (found.status, found.message) == ("UNKNOWN", "closed: Permission denied")


def test_a_glob_starts_in_a_folder_of_any_name_and_leaves_hidden_files_out(tmp_path):
    (folder := tmp_path / "build[1]").mkdir()
    (folder / ".npu.bin").touch()
    assert verdict(folder, file="*.bin").status == "FAIL"
    assert verdict(folder, file=".*.bin").status == "PASS"
