"""All that a board is sent. It goes on standard input, past Ansible's templates, logs and command lines."""

import io
import shlex
import tarfile
from pathlib import Path

from releasecheck.fleet.job import Job

COMMAND = 'IFS= read -r script && eval "$(printf %b "$script")"'
"""Runs the first line of its input, and leaves the rest for that script to read."""

_SCRIPT = Path(__file__).with_name("playbook") / "board.sh"
# The bundle, and the tree of about three times its size that it unpacks.
_ROOM_PER_BUNDLE_BYTE = 5


def to_gate(job: Job, key: str) -> bytes:
    stream = io.BytesIO()
    stream.write(_script_line(job, "gate_this_board") + key.encode() + b"\n")
    with tarfile.open(fileobj=stream, mode="w|", format=tarfile.GNU_FORMAT) as archive:
        for name, path in {"releasecheck": job.bundle, **job.copies}.items():
            member = tarfile.TarInfo(name)
            status = Path(path).stat()
            member.size, member.mode = status.st_size, 0o600 | status.st_mode & 0o100
            with Path(path).open("rb") as file:
                archive.addfile(member, file)
    return stream.getvalue()


def to_sweep(job: Job) -> bytes:
    return _script_line(job, "sweep_this_board")


def _script_line(job: Job, function: str) -> bytes:
    needed_bytes = _ROOM_PER_BUNDLE_BYTE * Path(job.bundle).stat().st_size
    needed_bytes += sum(Path(path).stat().st_size for path in job.copies.values())
    exports = "".join(f"export {name}={shlex.quote(value)}; " for name, value in job.environment.items())
    # Of a repeated option the last counts, so the copies take the place of the controller's paths.
    copies = (f'{option} "$folder"/{shlex.quote(name)}' for option, name in job.file_options.items())
    arguments = f'{shlex.join(job.arguments)} {" ".join(copies)} --record "$folder/record"'
    script = (
        f"name=releasecheck-fleet.{job.run_id} needed_kb={needed_bytes // 1024} tmpdir={shlex.quote(job.tmpdir)}\n"
        f'exec_gate() {{ {exports}exec "$@" {arguments}; }}\n'
        f'{_SCRIPT.read_text()}{function} "$@"'
    )
    return script.replace("\\", "\\\\").replace("\n", "\\n").encode(errors="surrogateescape") + b"\n"
