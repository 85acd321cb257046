"""The plugin behind --fast. No test is marked: each one runs until it does what a fast test may not."""

import sys

import pytest

NEEDS = "tests.needs"
"""The audit event of a test that asks for a program, a download or a large package."""
STARTS_A_PROCESS = {"subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn", "os.system"}
NOT_FAST = "not fast"


def is_not_fast(report):
    return report.skipped and isinstance(report.longrepr, tuple) and f"{NOT_FAST}: " in report.longrepr[2]


class FastOnly:
    def __init__(self):
        self._stopped_because = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collectstart(self, collector):
        # Only workers collect, so the process that starts them is not watched.
        if isinstance(collector, pytest.Session):
            sys.addaudithook(self._watch)

    def _watch(self, event, arguments):
        if event in STARTS_A_PROCESS:
            self._stop("starts a process")
        elif event == "socket.bind":
            self._stop("starts a server")
        elif event == NEEDS:
            self._stop(f"needs {arguments[0]}")

    def _stop(self, reason):
        self._stopped_because = f"{NOT_FAST}: {reason}"
        pytest.skip(self._stopped_because, allow_module_level=True)

    def pytest_runtest_logstart(self):
        self._stopped_because = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item):
        report = yield
        # The code under test may have caught the skip, or met it in another thread. Its result is then void.
        if self._stopped_because and not (report.passed and report.when == "teardown"):
            report.outcome = "skipped"
            report.longrepr = (str(item.path), 0, self._stopped_because)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report):
        if report.when != "collect" and is_not_fast(report):
            return NOT_FAST, "-", report.longrepr[2].removeprefix("Skipped: ")
        return None
