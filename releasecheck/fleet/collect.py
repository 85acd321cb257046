"""Has Ansible gate the boards, and follows each one's record as it arrives."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from releasecheck.engine.registry import load_rows
from releasecheck.engine.saved import open_record
from releasecheck.errors import UsageError
from releasecheck.fleet.board_outcome import judge_board, without_record
from releasecheck.fleet.job import JOBS_VARIABLE, PULSE, STOP_FILE, Desk, Ending, Job
from releasecheck.fleet.matrix import Board, Traits
from releasecheck.fleet.playbooks import Ansible
from releasecheck.fleet.records import Records
from releasecheck.fleet.report.progress import Progress
from releasecheck.wire.loose_json import decode, text_at


def collect(
    ansible: Ansible, jobs: Mapping[str, Job], key: str | None, records: Records, progress: Progress
) -> tuple[Board, ...]:
    with TemporaryDirectory(prefix="releasecheck-jobs-") as scratch:
        stop = Path(scratch, STOP_FILE)
        followers = [_Follower(name, Desk.of(Path(scratch), name), records, progress) for name in jobs]
        for follower in followers:
            follower.desk.put_job(jobs[follower.name])

        def follow_all() -> None:
            for follower in followers:
                follower.follow()

        environment = {JOBS_VARIABLE: scratch, "LEMONADE_API_KEY": key or ""}
        played = ansible.play("gate.yml", environment, follow_all, on_stop=stop.touch)
        boards = []
        for follower in followers:
            failure = played.failures.get(follower.name) or played.complaint or "Ansible left it out"
            unfinished = (
                Ending(kind="interrupted") if stop.exists() else Ending(kind="not-started", detail=failure)
            )
            boards.append(follower.follow() or follower.finish(unfinished))
        return tuple(boards)


class _Follower:
    def __init__(self, name: str, desk: Desk, records: Records, progress: Progress) -> None:
        self.name, self.desk, self._records, self._progress = name, desk, records, progress
        self._record = records.record_of(name)
        self._read_bytes = 0
        self._unended_line = b""
        self._has_record = False
        self._write_error: str | None = None
        self._board: Board | None = None

    def follow(self) -> Board | None:
        """Takes what has arrived. Gives the board's result once there is one."""
        if self._board is None and self.desk.stream.exists():
            # Asked first: all that came before the ending is then in the stream.
            ending = self.desk.ending()
            self._progress.running(self.name)
            with self.desk.stream.open("rb") as stream:
                stream.seek(self._read_bytes)
                while arrived := stream.read(2**20):
                    self._read_bytes += len(arrived)
                    self._keep(arrived.replace(PULSE, b""))
            if ending:
                self.finish(ending)
        return self._board

    def finish(self, ending: Ending) -> Board:
        self._board = self._judge(ending)
        self._progress.finished(self._board)
        return self._board

    def _keep(self, arrived: bytes) -> None:
        if not arrived or self._write_error:
            return
        try:
            with self._record.open("ab" if self._has_record else "wb") as record:
                self._has_record = True
                record.write(arrived)
        except OSError as problem:
            self._write_error = f"cannot write {self._record}: {problem.strerror}"
        *whole, self._unended_line = (self._unended_line + arrived).split(b"\n")
        for line in whole:
            if line.startswith(b'{"event":"row-started"'):
                self._progress.running(self.name, text_at(decode(line), "row"))
            elif (
                line.startswith(b'{"event":"row-judged"')
                and text_at(decode(line), "result", "status") == "FAIL"
            ):
                self._progress.failed(self.name, text_at(decode(line), "result", "name"))

    def _judge(self, ending: Ending) -> Board:
        if not self._has_record:
            return Board(name=self.name, outcome=without_record(ending, self._write_error))
        try:
            with open_record(str(self._record)) as saved:
                record = saved.journal.record
                record.damage = self._write_error or record.damage
                outcome = judge_board(record, ending, load_rows())
                board = Board(
                    name=self.name, outcome=outcome, traits=Traits.of(record.machine), record=self._record
                )
                if not self._records.with_pages:
                    return board
                from releasecheck.report import html

                page = self._records.page_of(self.name)
                try:
                    page.write_text(html.render(record, outcome), "utf-8", "backslashreplace")
                except OSError as problem:
                    notes = (*outcome.notes, f"the board's page was not written: {problem.strerror}")
                    return replace(board, outcome=replace(outcome, notes=notes))
                return replace(board, page=page)
        except UsageError as problem:
            return Board(name=self.name, outcome=without_record(ending, self._write_error or str(problem)))
