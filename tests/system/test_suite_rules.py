"""The suite's own rules: which tests are fast or slow, and that in CI nothing may skip."""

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
        env["RELEASECHECK_DEV_CACHE"] = str(tmp_path / "cache")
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


NOT_FAST = """
import contextlib, subprocess
from scripts.devtools.cache import Download
from tests.programs import find_download, find_program

@pytest.fixture(scope="module")
def started(): subprocess.run("true")
def test_a_fixture(started): pass
def test_the_same_fixture(started): pass
def test_a_program(): find_program("sh")
def test_a_download(): find_download(Download("widget", lambda folder: None))
def test_a_package(): import tokenizers
def test_a_caught_stop():
    with contextlib.suppress(BaseException):
        subprocess.run("true")
        return
    assert False
def test_that_fails(): assert False
"""


def test_fast_leaves_out_what_needs_more_than_its_process_and_the_full_run_does_not(run_suite, tmp_path):
    fast = run_suite(NOT_FAST, "--fast", ci="true")
    assert "1 failed, 1 passed, 6 not fast" in fast.stdout
    assert "FAILED test_it.py::test_that_fails" in fast.stdout
    assert not (tmp_path / "cache").exists()
    assert "1 failed, 7 passed in" in run_suite(NOT_FAST, ci="true").stdout


def test_fast_excuses_a_file_that_imports_a_large_package_but_no_other_skip(run_suite):
    left_out = run_suite("import playwright", "--fast", "-rs", ci="true")
    assert "1 skipped" in left_out.stdout and "not fast: needs playwright" in left_out.stdout
    assert "1 failed" in run_suite("def test_it(): pytest.skip('no widget')", "--fast", ci="true").stdout


def test_a_failed_download_explains_the_skip_and_is_begun_afresh(tmp_path, monkeypatch):
    monkeypatch.setenv("RELEASECHECK_DEV_CACHE", str(tmp_path))

    def fail_halfway(folder):
        (folder / "half").touch()
        raise SetupError("no route")

    with pytest.raises(pytest.skip.Exception, match="fetching widget failed: no route"):
        find_download(Download("widget", fail_halfway))
    widget = Download("widget", lambda folder: (folder / "whole").touch())
    assert [file.name for file in find_download(widget).glob("[a-z]*")] == ["whole"]
