"""`pytest --releasecheck`, and the fixture."""

import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from releasecheck.evidence.result import Outcome, Result, Status
from releasecheck.pytest_plugin import items
from tests.engine.small_board import an_error
from tests.in_process import on_a_bare_machine
from tests.scripted import scripted


@pytest.fixture
def run_pytest(tmp_path, monkeypatch):
    """Gives the exit code, and how each item ended."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    Path("pytest.ini").touch()

    def run(*arguments):
        ended = {}

        class Watcher:
            def pytest_runtest_logreport(self, report):
                if report.when == "call":
                    ended[report.nodeid.partition("::")[2]] = (
                        "xfail" if hasattr(report, "wasxfail") else report.outcome
                    )

        plugin = [
            "-p",
            "releasecheck",
            "-p",
            "no:cacheprovider",
            "--import-mode=importlib",
            "--strict-markers",
        ]
        with on_a_bare_machine():
            return pytest.main([*plugin, *arguments], plugins=[Watcher()]), ended

    return run


@pytest.fixture
def server(config):
    with scripted() as server:
        path = config('row = ["lemonade", "chat"]\nhardware = "skip"\nkernel_log = "none"')
        server.flags = [f"--releasecheck-url={server.url}", f"--releasecheck-config={path}"]
        yield server


def gate_gives(status, *statuses):
    results = tuple(Result(name=each.lower(), status=each, message="so it went") for each in statuses)
    outcome = Outcome(status=status, summary="the summary", results=results)
    return mock.patch.object(items, "run_gate", return_value=outcome)


def test_a_board_that_passes_and_one_that_fails(run_pytest, server, capsys):
    assert run_pytest("--releasecheck", *server.flags) == (0, {"lemonade": "passed", "chat": "passed"})
    server.routes["/v1/chat/completions"] = an_error
    assert run_pytest("--releasecheck", *server.flags) == (1, {"lemonade": "passed", "chat": "failed"})
    assert "no memory" in capsys.readouterr().out
    assert run_pytest("--releasecheck", "--releasecheck-profile=quik", *server.flags) == (4, {})


def test_each_status(run_pytest):
    with gate_gives(Status.FAIL, *Status):
        code, ended = run_pytest("--releasecheck")
    wanted = {"pass": "passed", "fail": "failed", "unknown": "failed", "skip": "skipped", "waived": "xfail"}
    assert (code, ended) == (1, wanted)
    with gate_gives(Status.PASS, Status.PASS, Status.SKIP, Status.WAIVED):
        assert run_pytest("--releasecheck")[0] == 0


def test_a_run_that_is_no_pass_is_never_green(run_pytest):
    with gate_gives(Status.UNKNOWN, Status.PASS):
        assert run_pytest("--releasecheck") == (1, {"pass": "passed", "whole-run": "failed"})
    with gate_gives(Status.FAIL, Status.PASS, Status.FAIL):
        assert run_pytest("--releasecheck", "-k", "not fail") == (1, {"pass": "passed"})


def test_collecting_sends_no_chat(run_pytest, server, capsys):
    assert run_pytest("--releasecheck", "--collect-only", "-q", *server.flags) == (0, {})
    assert "releasecheck::chat\n" in capsys.readouterr().out
    assert not [path for path, _, _ in server.seen if "chat" in path]


def test_the_fixture(run_pytest, server):
    Path("test_board.py").write_text(
        "def test_board(releasecheck_gate):\n"
        "    assert [each.status for each in releasecheck_gate(row='chat').results] == ['PASS']\n"
    )
    assert run_pytest(*server.flags) == (0, {"test_board": "passed"})


def test_a_run_that_does_not_ask_loads_next_to_nothing(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\n"
        "def test_other():\n"
        "    ours = {name for name in sys.modules if name.startswith('releasecheck')}\n"
        "    assert ours == {'releasecheck', 'releasecheck.errors', 'releasecheck.pytest_plugin'}\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, "1 passed" in done.stdout, "releasecheck" in done.stdout) == (0, True, False), (
        done
    )
