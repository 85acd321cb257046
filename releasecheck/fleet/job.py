"""What the controller and Ansible's worker for one board tell each other, through files in a private folder."""

import json
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path
from typing import Literal, Self, TypeVar

JOBS_VARIABLE = "RELEASECHECK_FLEET_JOBS"
"""Names the folder of the mailboxes."""
LOCK_FILE = "controller"
"""In that folder. The controller keeps it locked for as long as it lives."""
PULSE = b"\x01"
"""A board's sign of life."""


@dataclass(frozen=True, kw_only=True)
class Job:
    """One board's run. It is written to disk, so it never holds the API key."""

    bundle: str
    arguments: list[str]
    copies: dict[str, str]
    """Local files to take along, by their paths in the run's folder on the board."""
    file_options: list[tuple[str, str]]
    """Each option that names one of those paths, with that path, in order."""
    tmpdir: str
    run_id: str


@dataclass(frozen=True)
class Started:
    """The worker has taken the job."""

    timeout_s: float | None
    """The connection's, if the record comes over it as it is written."""


@dataclass(frozen=True)
class HangUp:
    """The controller has given up on the board."""


@dataclass(frozen=True, kw_only=True)
class Ending:
    """How the work on a board ended, whatever the gate found."""

    kind: Literal[
        "exited", "unreachable", "lost", "silent", "stuck", "time-limit", "interrupted", "not-started"
    ]
    detail: str = ""
    """The last words of the gate, ssh or Ansible; or the limit that was reached."""
    exit_code: int | None = None


_Message = TypeVar("_Message", Job, Started, HangUp, Ending)


@dataclass(frozen=True)
class Mailbox:
    """One board's folder. It holds at most one message of each kind, and the files of ssh_wrapper.sh."""

    folder: Path

    @classmethod
    def of(cls, jobs: Path, board: str) -> Self:
        return cls(jobs / sha256(board.encode(errors="replace")).hexdigest()[:32])

    @property
    def stream(self) -> Path:
        """The board's record so far, with a PULSE anywhere in it for each second."""
        return self.folder / "stream"

    def put(self, message: _Message) -> None:
        path = self.folder / type(message).__name__
        # The other side must never read half a message.
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(asdict(message)))
        draft.replace(path)

    def get(self, kind: type[_Message]) -> _Message | None:
        try:
            return kind(**json.loads((self.folder / kind.__name__).read_text()))
        except FileNotFoundError:
            return None
