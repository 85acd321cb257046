"""Has Ansible gate the boards, and follows each one's record as it arrives."""

import fcntl
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from releasecheck.engine.registry import load_rows
from releasecheck.errors import UsageError
from releasecheck.fleet.board_outcome import judge_board, unreached_rows, without_record
from releasecheck.fleet.job import JOBS_VARIABLE, LOCK_FILE, PULSE, Ending, HangUp, Job, Mailbox, Started
from releasecheck.fleet.matrix import Board, Traits
from releasecheck.fleet.playbooks import Ansible
from releasecheck.fleet.records import Records
from releasecheck.fleet.report.progress import Progress
from releasecheck.fleet.watchdog import Watchdog
from releasecheck.record.file import open_privately
from releasecheck.record.reading import open_record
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
    with (
        TemporaryDirectory(prefix="releasecheck-jobs-", ignore_cleanup_errors=True) as scratch,
        Path(scratch, LOCK_FILE).open("w") as lock,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)
        followers = []
        for name, job in jobs.items():
            mailbox = Mailbox.of(Path(scratch), name)
            mailbox.folder.mkdir()
            mailbox.stream.touch()
            mailbox.put(job)
            followers.append(_Follower(name, mailbox, records, progress, time_limit_s))

        def follow_all(interrupted: bool) -> None:
            for follower in followers:
                follower.follow()
                if interrupted:
                    follower.hang_up(Ending(kind="interrupted"))

        play = ansible.play("gate.yml", {JOBS_VARIABLE: scratch, "LEMONADE_API_KEY": key or ""}, follow_all)
        boards = []
        for follower in followers:
            follower.follow()
            failure = play.failures.get(follower.name) or play.complaint or "it was left out"
            boards.append(follower.board or follower.finish(Ending(kind="not-started", detail=failure)))
        return tuple(boards)


class _Follower:
    """Follows one board, from its mailbox to its result."""

    def __init__(
        self, name: str, mailbox: Mailbox, records: Records, progress: Progress, time_limit_s: float | None
    ) -> None:
        self.name, self._mailbox, self._records, self._progress = name, mailbox, records, progress
        self._time_limit_s = time_limit_s
        self._record = records.record_of(name)
        self._read_bytes = 0
        self._has_record = False
        self._write_error: str | None = None
        self._watchdog: Watchdog | None = None
        self._given_up: Ending | None = None
        self.board: Board | None = None

    def follow(self) -> None:
        """Takes what has arrived, and sets `board` once the work has ended."""
        now = time.monotonic()
        if self._watchdog is None and (started := self._mailbox.get(Started)):
            self._watchdog = Watchdog(now, started.timeout_s, self._time_limit_s)
            self._progress.started(self.name, "connecting and copying")
        if self._watchdog is None or self.board:
            return
        # Asked first: all that came before the ending is then in the stream.
        ending = self._mailbox.get(Ending)
        with self._mailbox.stream.open("rb") as stream:
            stream.seek(self._read_bytes)
            while arrived := stream.read(2**20):
                self._read_bytes += len(arrived)
                part = arrived.replace(PULSE, b"")
                self._keep(part)
                for news, row in self._watchdog.hear(now, part):
                    show = self._progress.started if news == "started" else self._progress.failed
                    show(self.name, row)
        if ending:
            self.finish(ending)
        elif reason := self._watchdog.reason_to_give_up(now):
            self.hang_up(reason)

    def hang_up(self, reason: Ending) -> None:
        if self._given_up is None:
            self._given_up = reason
            self._mailbox.put(HangUp())

    def finish(self, ending: Ending) -> Board:
        if self._given_up and ending.kind != "exited":
            ending = self._given_up
        try:
            self.board = self._judge(ending)
        except Exception as problem:
            # One board's record must not cost the others their results.
            cause = problem if isinstance(problem, UsageError) else f"judging its record broke: {problem!r}"
            outcome = without_record(ending, self._write_error or str(cause))
            self.board = Board(name=self.name, outcome=outcome)
        self._progress.finished(self.board)
        return self.board

    def _keep(self, part: bytes) -> None:
        if not part or self._write_error:
            return
        try:
            with open(self._record, "ab" if self._has_record else "wb", opener=open_privately) as record:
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
                name=self.name,
                outcome=outcome,
                traits=Traits.of(record.machine),
                record=self._record,
                unreached=unreached_rows(record),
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
