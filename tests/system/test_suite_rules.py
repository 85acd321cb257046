"""The suite's own rules: a slow test is left out, and in CI nothing may skip."""

import os
import shutil
import sys

import pytest

from scripts.devtools.cache import Download
from scripts.devtools.steps import CHECKOUT, SetupError
from tests.programs import find_download
from tests.system.processes import run


@pytest.fixture
def run_suite(tmp_path):
    shutil.copy(CHECKOUT / "tests/conftest.py", tmp_path)

    def run_suite(source, *arguments, ci):
        (tmp_path / "test_it.py").write_text(f"import pytest\ndef test_quick(): pass\n{source}")
        env = {**os.environ, "CI": ci, "PYTHONPATH": str(CHECKOUT)}
        return run(sys.executable, "-m", "pytest", "-q", *arguments, cwd=tmp_path, env=env)

    return run_suite


@pytest.mark.parametrize(
    "skipping",
    [
        "def test_it(): pytest.skip('no widget')",
        "@pytest.mark.skip('no widget')\ndef test_it(): pass",
        "pytest.skip('no widget', allow_module_level=True)",
    ],
    ids=["test", "marker", "module"],
)
def test_a_skip_fails_only_in_ci(run_suite, skipping):
    assert "1 skipped" in run_suite(skipping, ci="").stdout
    in_ci = run_suite(skipping, ci="true")
    assert in_ci.returncode in (pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.INTERRUPTED)
    assert "In CI a skip is a failure. Skipped: no widget" in in_ci.stdout


def test_a_slow_test_runs_only_when_asked_for(run_suite):
    slow = "@pytest.mark.slow\ndef test_slow(): pass"
    assert "1 passed, 1 deselected" in run_suite(slow, ci="true").stdout
    assert "2 passed" in run_suite(slow, "--slow", ci="true").stdout


def test_a_failed_download_explains_the_skip_and_is_begun_afresh(tmp_path, monkeypatch):
    monkeypatch.setenv("RELEASECHECK_DEV_CACHE", str(tmp_path))

    def fail_halfway(folder):
        (folder / "half").touch()
        raise SetupError("no route")

    with pytest.raises(SetupError):
        Download("widget", fail_halfway).fetch()
    widget = Download("widget", lambda folder: (folder / "whole").touch())
    with pytest.raises(pytest.skip.Exception, match="fetching widget failed: no route"):
        find_download(widget)
    widget.fetch()
    assert [file.name for file in find_download(widget).glob("[a-z]*")] == ["whole"]
