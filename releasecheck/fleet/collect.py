"""Has Ansible gate the boards, and follows each one's record as it arrives."""

import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from releasecheck.engine.registry import load_rows
from releasecheck.engine.saved import open_record
from releasecheck.errors import UsageError
from releasecheck.fleet.board_outcome import judge_board, without_record
from releasecheck.fleet.job import JOBS_VARIABLE, PULSE, Begun, Desk, Ending, HangUp, Job
from releasecheck.fleet.matrix import Board, Traits
from releasecheck.fleet.playbooks import Ansible
from releasecheck.fleet.records import Records
from releasecheck.fleet.report.progress import Progress
from releasecheck.fleet.watch import Watch
from releasecheck.report import html


def collect(
    ansible: Ansible,
    jobs: Mapping[str, Job],
    records: Records,
    progress: Progress,
    *,
    key: str | None,
    time_limit_s: float | None,
) -> tuple[Board, ...]:
    with TemporaryDirectory(prefix="releasecheck-jobs-", ignore_cleanup_errors=True) as scratch:
        followers = []
        for name, job in jobs.items():
            desk = Desk.of(Path(scratch), name)
            desk.folder.mkdir()
            desk.stream.touch()
            desk.put(job)
            followers.append(_Follower(name, desk, records, progress, time_limit_s))

        def follow_all(interrupted: bool) -> None:
            for follower in followers:
                follower.follow()
                if interrupted:
                    follower.hang_up(Ending(kind="interrupted"))

        played = ansible.play("gate.yml", {JOBS_VARIABLE: scratch, "LEMONADE_API_KEY": key or ""}, follow_all)
        boards = []
        for follower in followers:
            failure = played.failures.get(follower.name) or played.complaint or "it was left out"
            boards.append(follower.follow() or follower.finish(Ending(kind="not-started", detail=failure)))
        return tuple(boards)


class _Follower:
    def __init__(
        self, name: str, desk: Desk, records: Records, progress: Progress, time_limit_s: float | None
    ) -> None:
        self.name, self._desk, self._records, self._progress = name, desk, records, progress
        self._time_limit_s = time_limit_s
        self._record = records.record_of(name)
        self._read_bytes = 0
        self._has_record = False
        self._write_error: str | None = None
        self._watch: Watch | None = None
        self._given_up: Ending | None = None
        self._board: Board | None = None

    def follow(self) -> Board | None:
        """Takes what has arrived. Gives the board's result once there is one."""
        now = time.monotonic()
        if self._watch is None and (begun := self._desk.get(Begun)):
            self._watch = Watch(now, begun.timeout_s, self._time_limit_s)
            self._progress.started(self.name, "connecting and copying")
        if self._watch is None or self._board:
            return self._board
        # Asked first: all that came before the ending is then in the stream.
        ending = self._desk.get(Ending)
        with self._desk.stream.open("rb") as stream:
            stream.seek(self._read_bytes)
            while arrived := stream.read(2**20):
                self._read_bytes += len(arrived)
                self._keep(part := arrived.replace(PULSE, b""))
                for news, row in self._watch.hear(now, part):
                    (self._progress.started if news == "started" else self._progress.failed)(self.name, row)
        if ending:
            return self.finish(ending)
        if reason := self._watch.reason_to_give_up(now):
            self.hang_up(reason)
        return None

    def hang_up(self, reason: Ending) -> None:
        if self._given_up is None:
            self._given_up = reason
            self._desk.put(HangUp())

    def finish(self, ending: Ending) -> Board:
        if self._given_up and ending.kind != "exited":
            ending = self._given_up
        try:
            self._board = self._judge(ending)
        except Exception as problem:
            # One board's record must not cost the others their results.
            cause = problem if isinstance(problem, UsageError) else f"judging its record broke: {problem!r}"
            outcome = without_record(ending, self._write_error or str(cause))
            self._board = Board(name=self.name, outcome=outcome)
        self._progress.finished(self._board)
        return self._board

    def _keep(self, part: bytes) -> None:
        if not part or self._write_error:
            return
        try:
            with self._record.open("ab" if self._has_record else "wb") as record:
                self._has_record = True
                record.write(part)
        except OSError as problem:
            self._write_error = f"cannot write {self._record}: {problem.strerror}"

    def _judge(self, ending: Ending) -> Board:
        if not self._has_record:
            return Board(name=self.name, outcome=without_record(ending, self._write_error))
        with open_record(str(self._record)) as saved:
            record = saved.journal.record
            record.damage = self._write_error or record.damage
            outcome = judge_board(record, ending, load_rows())
            board = Board(
                name=self.name, outcome=outcome, traits=Traits.of(record.machine), record=self._record
            )
            if not self._records.with_pages:
                return board
            page = self._records.page_of(self.name)
            try:
                page.write_text(html.render(record, outcome), "utf-8", "backslashreplace")
            except Exception as problem:
                # The verdict stands without its page.
                notes = (*outcome.notes, f"the board's page was not written: {problem}")
                return replace(board, outcome=replace(outcome, notes=notes))
            return replace(board, page=page)
