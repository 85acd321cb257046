"""Gates a simulated board that the test has set up, in this process, and judges the record again."""

from functools import partial
from unittest import mock

from releasecheck.board.kernel_log.growing_file import GrowingFile
from releasecheck.engine.surroundings import Site
from tests.in_process import releasecheck


def gate(board, *arguments):
    record = board.root / "run.jsonl"
    where = ("--url", board.url, "--kernel-log", board.kernel_log, "--record", record)
    with (
        mock.patch("releasecheck.engine.surroundings.Site", partial(Site, root=board.root)),
        mock.patch.object(GrowingFile, "lag_s", 0),
    ):
        ran = releasecheck(*where, "--settle", 0, "--ready-wait", 0, *arguments)
    if ran.code != 2:
        judged = releasecheck("judge", record)
        assert (judged.code, judged.statuses) == (ran.code, ran.statuses), (ran, judged)
    return ran
