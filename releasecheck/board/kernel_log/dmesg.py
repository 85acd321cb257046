"""dmesg, which prints the whole buffer each time: what is new is found by lining two readings up."""

from collections.abc import Iterator
from contextlib import suppress

from releasecheck.board.kernel_log.program import ProgramFailed, printed
from releasecheck.board.kernel_log.source import ACCESS_REMEDY, Past, Source, cut, digest
from releasecheck.kernel.recognise import looks_like_kernel_log

_CANNOT_HAVE_WRAPPED_BYTES = 16 << 10  # Half of a small buffer.
_PLACE_LINES = 8
_WRAPPED = (
    "the kernel's log buffer wrapped or was cleared between two readings "
    "(do not clear it during a run, or use --kernel-log kmsg)"
)


class RingBuffer(Source):
    """A log that can only be printed whole, and whose oldest lines drop out."""

    _previous: bytes | None = None

    def resume(self, place: str) -> Past:
        return self._cut_at_digest(self._read_lines(), place)

    def _cut_at_digest(self, lines: list[bytes], place: str) -> Past:
        ends = [end for end in range(len(lines) + 1) if _digest_before(lines, end) == place]
        if len(ends) == 1 and ends[0] > 0:
            return cut(lines, ends[0])
        return cut(lines, max(ends, default=len(lines)), _WRAPPED)

    def _added_by(self, new: bytes) -> bytes:
        """What this printing adds to the one before."""
        old, self._previous = self._previous, new
        last_lines = [line + b"\n" for line in new.rsplit(b"\n", _PLACE_LINES + 1)[:-1]]
        self.place = _digest_before(last_lines, len(last_lines))
        if old is None or (not old and len(new) < _CANNOT_HAVE_WRAPPED_BYTES):
            return new
        if old and new.startswith(old):
            return new[len(old) :]
        overlaps = _overlaps(old, new)
        if len(overlaps) != 1:
            self.losses.append(_WRAPPED)
        if overlaps:
            return new[overlaps[0] :]
        seen = set(old.splitlines())
        return b"".join(line + b"\n" for line in new.splitlines() if line not in seen)


def _digest_before(lines: list[bytes], end: int) -> str:
    return digest(b"".join(lines[max(0, end - _PLACE_LINES) : end]))


def _overlaps(old: bytes, new: bytes) -> list[int]:
    """Lengths by which the end of `old` is the start of `new`. Two are enough to show that it is in doubt."""
    first_line = new[: new.find(b"\n") + 1]
    lengths: list[int] = []
    at = old.find(first_line) if first_line else -1
    while at >= 0 and len(lengths) < 2:
        if new.startswith(memoryview(old)[at:]):
            lengths.append(len(old) - at)
        at = old.find(first_line, at + 1)
    return lengths


class Dmesg(RingBuffer):
    name = kind = "dmesg"
    unproven: str | None = "dmesg prints no kernel line (do not clear the log, or use --kernel-log kmsg)"
    _command: list[str] | None = None

    def read(self) -> Iterator[bytes]:
        added = self._added_by(self._print())
        if self.unproven and looks_like_kernel_log(added):
            self.unproven = None
        yield added

    def _print(self) -> bytes:
        if self._command:
            return self._run(self._command)
        # With each line's level and facility. busybox has only -r, where util-linux 2.38 garbles the facility.
        for option in ("-x", "-r"):
            with suppress(ProgramFailed):
                return self._run(["dmesg", option])
        return self._run(["dmesg"])

    def _run(self, command: list[str]) -> bytes:
        printing = printed(command, ACCESS_REMEDY)
        self._command = command
        return printing
