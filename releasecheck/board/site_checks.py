"""Runs a config's site checks, and notes what was seen."""

import asyncio
import hashlib
import os
import signal
import stat
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from releasecheck.board import globbing
from releasecheck.board.http import Http
from releasecheck.evidence.site import GLOB_NOTE, NOTE, SKIP_CODE, Matches, Seen, SiteCheck, Sums
from releasecheck.rowkit.board import Board
from releasecheck.text.encoding import decode_text
from releasecheck.text.sums_list import read_sums

_CHUNK_BYTES = 2**18
# Of each end of a text: for a search, and for a reader.
_SEARCHED_BYTES, _SHOWN_BYTES = 2**19, 2**13
_LEAST_SEARCHED_BYTES = 2**8
# Dropped on each side of a cut, so that two scraps of the API key, each too short to mask, cannot be joined.
_MARGIN = 16
_LONGEST_LIST_BYTES = 32 * 2**20
_MOST_NOTED = 1000
_POLL_S, _GRACE_S = 0.02, 2.0


async def probe(check: SiteCheck, board: Board) -> None:
    folder = Path(check.folder or board.options.policy.folder)
    if check.sha256sums:
        board.note(NOTE, asdict(await _verify(folder / Path(check.sha256sums).expanduser(), check.timeout_s)))
        return
    path = Path(check.file or "").expanduser()
    if globbing.is_glob(folder, path):
        board.note(GLOB_NOTE, asdict(await _look_at_each(folder, path, check)))
        return
    if check.match or check.output is not None:
        kept = _Kept(_SEARCHED_BYTES)
    else:
        kept = _Kept(_SHOWN_BYTES if check.command else 0)
    if check.command:
        seen = await _run(check.command, folder, _environment(board), check.timeout_s, kept)
    elif check.url:
        seen = await _fetch(check.url, check.timeout_s, kept)
    else:
        seen = await _look_at(folder / path, check, kept, time.monotonic() + check.timeout_s)
    board.note(NOTE, asdict(kept.added_to(seen)))


def _environment(board: Board) -> dict[str, str]:
    """Neither URL can hold the key: --url takes no user, password or query."""
    origin = board.server.origin
    told = {"RELEASECHECK_URL": origin, "RELEASECHECK_API_URL": origin + board.server.prefix}
    # A user who named the server by this variable may have a command that counts on that spelling.
    if board.options.url and os.environ.get("RELEASECHECK_URL") == board.options.url:
        del told["RELEASECHECK_URL"]
    return {**os.environ, **told}


class _Kept:
    """The two ends of a stream of any length."""

    def __init__(self, end_bytes: int) -> None:
        self._end_bytes, self._head, self._tail = end_bytes, bytearray(), bytearray()
        self.is_cut = False

    def add(self, data: bytes) -> None:
        room = self._end_bytes - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        if (excess := len(self._tail) - self._end_bytes) > 0:
            self.is_cut = True
            del self._tail[:excess]

    def added_to(self, seen: Seen) -> Seen:
        if not self.is_cut:
            return replace(seen, text=decode_text(bytes(self._head + self._tail), "replace"))
        head, tail = (decode_text(bytes(end), "replace") for end in (self._head, self._tail))
        head, tail = head[:-_MARGIN], tail[_MARGIN:]
        # A cut line is left out, since `^` or `$` would take it for a whole one.
        return replace(seen, text=head.rpartition("\n")[0] or head, ending=tail.partition("\n")[2] or tail)


async def _run(
    command: tuple[str, ...], folder: Path, environment: dict[str, str], timeout_s: float, kept: _Kept
) -> Seen:
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except OSError as problem:
        return Seen(error=f"{problem.filename or command[0]}: {problem.strerror}")
    assert process.stdout
    loop, pipe = asyncio.get_running_loop(), process.stdout.fileno()
    os.set_blocking(pipe, False)

    def read() -> None:
        with suppress(BlockingIOError):
            if data := os.read(pipe, _CHUNK_BYTES):
                kept.add(data)
            else:
                loop.remove_reader(pipe)

    loop.add_reader(pipe, read)
    try:
        in_time = await _has_ended(process.pid, timeout_s)
        if not in_time:
            _signal_group(process.pid, signal.SIGTERM)
            await _has_ended(process.pid, _GRACE_S)
    finally:
        # Also after a normal end, and on Ctrl-C: nothing that a check started may disturb the rows after it.
        _signal_group(process.pid, signal.SIGKILL)
        # Not to the end of the pipe, which a daemon may hold open.
        for _ in range(8):
            read()
        loop.remove_reader(pipe)
        process.stdout.close()
        code = process.poll()
    return Seen(code=code, asks_to_skip=code == SKIP_CODE) if in_time else Seen(timed_out=True)


async def _has_ended(pid: int, within_s: float) -> bool:
    """It does not reap the process, so that no other can have its group's id when that is signalled."""
    with suppress(TimeoutError):
        async with asyncio.timeout(within_s):
            while not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                await asyncio.sleep(_POLL_S)
            return True
    return False


def _signal_group(pid: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, number)


async def _fetch(url: str, timeout_s: float, kept: _Kept) -> Seen:
    http = Http(key=None)
    try:
        response = await http.send("GET", url, timeout_s=timeout_s)
    finally:
        await http.close()
    kept.add(bytes(response.body))
    broken = response.ending in ("unreachable", "cut")
    return Seen(
        code=response.status,
        error=response.detail if broken else None,
        timed_out=response.ending == "timeout",
    )


async def _look_at_each(folder: Path, pattern: Path, check: SiteCheck) -> Matches:
    deadline, room_bytes = time.monotonic() + check.timeout_s, 2 * _SEARCHED_BYTES
    files: list[tuple[str, Seen]] = []
    for path, problem in globbing.matches(folder, pattern.parts):
        if len(files) == _MOST_NOTED or (files and time.monotonic() > deadline):
            return Matches(files=tuple(files), has_more=True)
        # They share the room that one file has in the record.
        kept = _Kept(max(room_bytes // 2, _LEAST_SEARCHED_BYTES))
        seen = _unreadable(problem) if problem else kept.added_to(await _look_at(path, check, kept, deadline))
        room_bytes -= len(seen.text) + len(seen.ending or "")
        name = path if pattern.is_absolute() else path.relative_to(folder)
        files.append((str(name)[-300:], seen))
    return Matches(files=tuple(files))


async def _look_at(path: Path, check: SiteCheck, kept: _Kept, deadline: float) -> Seen:
    if check.match or check.sha256:
        return await _read(path, deadline, kept.add if check.match else None)
    try:
        path.stat()
    except OSError as problem:
        return _unreadable(problem)
    return Seen()


async def _verify(path: Path, timeout_s: float) -> Sums:
    deadline, kept = time.monotonic() + timeout_s, bytearray()
    seen = await _read(path, deadline, kept.extend, _LONGEST_LIST_BYTES)
    if seen.sha256 is None:
        return Sums(unread=seen)
    lines = list(read_sums(bytes(kept)))
    entries = [line for line in lines if isinstance(line, tuple)]
    matching, others = 0, []
    for name, listed in entries:
        seen = await _read(_listed_file(path.parent, name), deadline)
        if seen.sha256 == listed:
            matching += 1
        else:
            others.append((name[:300], seen))
        if seen.timed_out or len(others) == _MOST_NOTED:
            break
    malformed = [line for line in lines if isinstance(line, int)][:_MOST_NOTED]
    return Sums(listed=len(entries), malformed=tuple(malformed), matching=matching, others=tuple(others))


def _listed_file(folder: Path, name: str) -> Path:
    """Whatever the locale. Spaces at the end of a line are part of the name only if there is such a file."""
    exact = str(folder / os.fsdecode(name.encode("utf-8", "surrogateescape")))
    return Path(exact if os.path.lexists(exact) else exact.rstrip(" \t"))


async def _read(
    path: Path, deadline: float, keep: Callable[[bytes], None] | None = None, most_bytes: int | None = None
) -> Seen:
    digest, size = hashlib.sha256(), 0
    try:
        # Opening a device can act on it, and a pipe may never end. A partition is a fair thing to sum.
        if stat.S_IFMT(path.stat().st_mode) not in (stat.S_IFREG, stat.S_IFBLK):
            return Seen(error="not a regular file")
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
            while data := file.read(_CHUNK_BYTES):
                digest.update(data)
                size += len(data)
                if most_bytes and size > most_bytes:
                    return Seen(error=f"longer than the limit of {most_bytes >> 20} MiB")
                if keep:
                    keep(data)
                if time.monotonic() > deadline:
                    return Seen(timed_out=True)
                await asyncio.sleep(0)  # Lets Ctrl-C in.
    except OSError as problem:
        return _unreadable(problem)
    return Seen(sha256=digest.hexdigest())


def _unreadable(problem: OSError) -> Seen:
    return Seen(error=problem.strerror or str(problem), denied=isinstance(problem, PermissionError))
