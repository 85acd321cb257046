"""A demo's board is gone when the demo ends. To send its record again, the same simulated board is started anew."""

import shlex
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import cast, get_args

from releasecheck.config.settings import Settings
from releasecheck.engine.reproducing import Bench
from releasecheck.engine.surroundings import Site
from releasecheck.errors import UsageError
from releasecheck.sim import SimulatedBoard, find_fault
from releasecheck.sim.state import Dialect


class DemoBench(Bench):
    resets = True

    def __init__(self, arguments: str) -> None:
        """`arguments` are those with which `demo` set the board up."""
        self._arguments, self._running = arguments, ExitStack()
        self._board: SimulatedBoard | None = None

    def reset(self, is_stopped: Callable[[], bool]) -> None:
        self.close()

    def close(self) -> None:
        self._running.close()
        self._board = None

    def place(self, settings: Settings) -> tuple[Settings, Site]:
        board = self._board = self._board or self._running.enter_context(self._new_board())
        options = replace(
            settings.options,
            url=board.url,
            kernel_log=str(board.kernel_log),
            ready_wait_s=board.demo_options["ready_wait"],
            simulated=self._arguments,
        )
        return replace(settings, options=options), Site(root=board.root)

    def _new_board(self) -> SimulatedBoard:
        words = shlex.split(self._arguments)

        def given(flag: str) -> list[str]:
            return [value for name, value in zip(words[::2], words[1::2], strict=False) if name == flag]

        dialect = next(iter(given("--dialect")), None)
        if dialect not in (None, *get_args(Dialect)):
            raise UsageError(f"the record's simulated board has the unknown dialect {dialect!r}")
        fault = next(map(find_fault, given("--fault")), None)
        return SimulatedBoard(
            cast(Dialect | None, dialect), fault, habits=given("--habit"), workloads=given("--workload")
        )
