"""All that a board is sent. It goes on standard input, past Ansible's templates, logs and command lines."""

import shlex
import tarfile
from pathlib import Path

from releasecheck.fleet.job import Job

COMMAND = 'IFS= read -r script && eval "$(printf %b "$script")"'
"""Runs the first line of its input, and leaves the rest for that script to read."""

_SCRIPT = (Path(__file__).with_name("playbook") / "board.sh").read_text()
# The bundle, and the tree of about three times its size that it unpacks.
_ROOM_PER_BUNDLE_BYTE = 5


def script_line(job: Job, function: str) -> bytes:
    """board.sh with the job's settings and a call of one of its functions, escaped into one line."""
    needed_bytes = _ROOM_PER_BUNDLE_BYTE * Path(job.bundle).stat().st_size
    needed_bytes += sum(Path(path).stat().st_size for path in job.copies.values())
    # Of a repeated option the last counts, so the copies take the place of the controller's paths.
    copies = " ".join(f'{option} "$folder"/{shlex.quote(name)}' for option, name in job.file_options)
    script = (
        f"name=releasecheck-fleet.{job.run_id} needed_kb={needed_bytes // 1024} tmpdir={shlex.quote(job.tmpdir)}\n"
        f'exec_gate() {{ exec "$@" {shlex.join(job.arguments)} {copies} --record "$folder/record"; }}\n'
        f'{_SCRIPT}{function} "$@"'
    )
    return script.replace("\\", "\\\\").replace("\n", "\\n").encode(errors="surrogateescape") + b"\n"


def lay_out_archive(job: Job, folder: Path) -> None:
    """Fills a new folder with pieces that, joined in the order of their names, are a tar of the job's files.

    The contents are only linked, so that fifty boards do not take fifty copies of the bundle.
    """
    folder.mkdir()
    for number, (name, path) in enumerate({**job.copies, "releasecheck": job.bundle}.items()):
        status = Path(path).stat()
        header = tarfile.TarInfo(name)
        header.size = status.st_size
        header.mode = 0o700 if status.st_mode & 0o100 else 0o600
        (folder / f"{number:06}a").write_bytes(header.tobuf(tarfile.GNU_FORMAT))
        (folder / f"{number:06}b").symlink_to(path)
        (folder / f"{number:06}c").write_bytes(bytes(-header.size % tarfile.BLOCKSIZE))
    (folder / "end").write_bytes(bytes(tarfile.RECORDSIZE))
