"""The wait after a request that did not finish, on a clock that only sleeping moves."""

import asyncio
from types import SimpleNamespace

import pytest

from releasecheck.board.kernel_log import late_timeouts
from releasecheck.board.kernel_log.late_timeouts import LateTimeouts
from tests.kernel.samples import IOMMU, NPU, TDR, dmesg, seen


@pytest.fixture
def board(tmp_path, monkeypatch, watch):
    path = tmp_path / "log"
    path.write_text(dmesg(TDR))
    board = SimpleNamespace(now_s=0.0, lines={}, log=watch(path), late=LateTimeouts())

    async def sleep(seconds):
        board.now_s += seconds
        with path.open("a") as file:
            for at_s in [at_s for at_s in board.lines if at_s <= board.now_s]:
                file.write(dmesg(board.lines.pop(at_s), start_s=200 + at_s))

    def wait(least_s=6, driver_s=65):
        began_s, board.late.least_s, board.late.driver_s = board.now_s, least_s, driver_s
        asyncio.run(board.late.wait(board.log, board.log.timeout_count))
        return board.now_s - began_s

    monkeypatch.setattr(late_timeouts, "asyncio", SimpleNamespace(sleep=sleep))
    monkeypatch.setattr(late_timeouts, "time", SimpleNamespace(monotonic=lambda: board.now_s))
    board.wait = wait
    return board


@pytest.mark.parametrize(("comes_s", "waited_s"), [(20, 26), (62, 65)])
def test_it_ends_soon_after_the_timeout_and_leaves_every_line_to_the_window(board, comes_s, waited_s):
    board.lines = {2: NPU + IOMMU, comes_s: TDR}
    assert board.wait() == waited_s
    assert seen(board.log.take()) == (["iommu", "tdr"], 1, True)


def test_a_quick_driver_costs_no_more_than_its_own_time(board):
    assert [board.wait(driver_s=6) for _ in range(4)] == [6] * 4
    assert board.late.owed_s == 0


def test_after_two_long_waits_in_vain_the_rest_is_left_to_the_end_of_the_run(board):
    assert [board.wait() for _ in range(4)] == [65, 65, 6, 6]
    assert board.late.owed_s == 59
