"""`pytest --releasecheck`. The gate runs once, while pytest collects, since only a finished run knows all its rows."""

from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from releasecheck.engine.from_python import planned_rows, run_gate
from releasecheck.errors import UsageError
from releasecheck.evidence.result import Outcome, Result, Status
from releasecheck.report import lines
from releasecheck.report.safe_text import printable

_NO_PASS = (Status.FAIL, Status.UNKNOWN)


class GateItems:
    def __init__(self, config: pytest.Config, keys: dict[str, Any]) -> None:
        if getattr(config.option, "dist", "no") != "no":
            raise pytest.UsageError("--releasecheck needs -n0: each worker would gate the same board at once")
        config.addinivalue_line("markers", "releasecheck: a row of the gate")
        self._keys = keys
        self._outcome: Outcome | None = None

    # It goes first, so that -k and -m see these items.
    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        if session.testsfailed and not session.config.option.continue_on_collection_errors:
            return  # pytest will run nothing.
        try:
            results = self._results(session.config)
        except UsageError as mistake:
            raise pytest.UsageError(f"releasecheck: {mistake}") from None
        gate = Gate.from_parent(session, name="releasecheck", nodeid="releasecheck", results=results)
        items[:0] = session.genitems(gate)

    def _results(self, config: pytest.Config) -> list[Result]:
        if config.option.collectonly:
            names = planned_rows(self._keys)
            return [Result(name=name, status=Status.UNKNOWN, message="not run") for name in names]
        self._outcome = outcome = run_gate(self._keys)
        results = list(outcome.results)
        if outcome.status is not Status.PASS and not any(each.status in _NO_PASS for each in results):
            results.append(Result(name="whole-run", status=outcome.status, message=outcome.summary))
        return results

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if isinstance(item, RowItem) and report.when == "call":
            report.duration = item.result.duration_s

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._outcome:
            terminalreporter.section("releasecheck")
            for line in lines.closing_lines(self._outcome):
                terminalreporter.line(line)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """To deselect the row that failed does not mend the board."""
        is_green = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
        if is_green and self._outcome and self._outcome.status is not Status.PASS:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED


class Gate(pytest.Collector):
    def __init__(self, *, results: Sequence[Result], **more: Any) -> None:
        super().__init__(**more)
        self._results = results

    def collect(self) -> Iterator[pytest.Item]:
        for result in self._results:
            yield RowItem.from_parent(self, name=printable(result.name), result=result)


class RowItem(pytest.Item):
    def __init__(self, *, result: Result, **more: Any) -> None:
        super().__init__(**more)
        self.result = result
        self.add_marker("releasecheck")

    def runtest(self) -> None:
        status, message = self.result.status, lines.message_line(self.result)
        in_full = "\n".join(lines.result_lines(self.result))
        if status is Status.PASS:
            self.add_report_section("call", "releasecheck", in_full)
            return
        if status is Status.SKIP:
            # The place is then the item's own, and not this line.
            raise pytest.skip.Exception(f"{self.name}: {message}", _use_item_location=True)
        if status is Status.WAIVED:
            pytest.xfail(message)
        pytest.fail(in_full, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.config.rootpath / "releasecheck", 0, self.name
