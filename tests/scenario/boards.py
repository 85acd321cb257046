"""Simulated boards that a test breaks and mends, and the commands that it runs on them."""

from functools import partial
from unittest import mock

from releasecheck.board.kernel_log.growing_file import GrowingFile
from releasecheck.engine.surroundings import Site
from releasecheck.sim import SimulatedBoard
from releasecheck.sim.fault import Fault
from tests.in_process import releasecheck


def broken_by(act):
    return SimulatedBoard(fault=Fault("planted", "test", "chat-npu", "", act))


def mend(board):
    board.state.hooks.clear()


def on(board, *arguments, log=None):
    where = ("--url", board.url, "--kernel-log", log or board.kernel_log, "--settle", 0, "--ready-wait", 0)
    with (
        mock.patch("releasecheck.engine.surroundings.Site", partial(Site, root=board.root)),
        mock.patch.object(GrowingFile, "lag_s", 0),
    ):
        return releasecheck(*arguments, *where)


def failed_run(board, record, *rows):
    chosen = (word for row in (*rows, "kernel-log") for word in ("--row", row))
    ran = on(board, "run", "--model", "sim-1b-FLM", "--record", record, "--seed", 1, *chosen)
    assert ran.code == 1, ran
    return record
