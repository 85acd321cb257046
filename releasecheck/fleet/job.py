"""What the controller and Ansible's worker for one board tell each other, through files in a private folder."""

import json
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path
from typing import Literal, Self

JOBS_VARIABLE = "RELEASECHECK_FLEET_JOBS"
"""Names the folder that holds each board's own, and `STOP_FILE` once the run is to end."""
STOP_FILE = "stop"
PULSE = b"\x01"


@dataclass(frozen=True, kw_only=True)
class Job:
    """One board's run. It is written to disk, so it never holds the API key."""

    bundle: str
    arguments: list[str]
    files: dict[str, str]
    """Local files to copy along, by the option that names each."""
    environment: dict[str, str]
    tmpdir: str
    time_limit_s: float
    run_id: str
    controller_pid: int


@dataclass(frozen=True, kw_only=True)
class Ending:
    """How the work on a board ended, whatever the gate found."""

    kind: Literal["exited", "unreachable", "lost", "silent", "time-limit", "interrupted", "not-started"]
    detail: str = ""
    """The last words of the gate, ssh or Ansible; or the limit that was reached."""
    exit_code: int | None = None


@dataclass(frozen=True)
class Desk:
    """One board's folder."""

    folder: Path

    @classmethod
    def of(cls, jobs: Path, board: str) -> Self:
        return cls(jobs / sha256(board.encode(errors="replace")).hexdigest()[:32])

    @property
    def stream(self) -> Path:
        """The board's record so far, with a PULSE anywhere in it for each second. There once the work begins."""
        return self.folder / "stream"

    def put_job(self, job: Job) -> None:
        self.folder.mkdir()
        self._put("job", job)

    def job(self) -> Job | None:
        return Job(**json.loads(text)) if (text := self._get("job")) else None

    def put_ending(self, ending: Ending) -> None:
        self._put("ending", ending)

    def ending(self) -> Ending | None:
        return Ending(**json.loads(text)) if (text := self._get("ending")) else None

    def _put(self, name: str, message: Job | Ending) -> None:
        (draft := self.folder / "draft").write_text(json.dumps(asdict(message)))
        draft.replace(self.folder / name)

    def _get(self, name: str) -> str | None:
        try:
            return (self.folder / name).read_text()
        except FileNotFoundError:
            return None
