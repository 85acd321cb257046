"""dmesg, which prints the whole buffer each time: what is new is found by lining two readings up."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from releasecheck.board.kernel_log.program import ProgramFailed, printed_lines
from releasecheck.board.kernel_log.source import ACCESS_REMEDY, LogUnreadable, Source

MAX_OUTPUT_BYTES = 64 << 20
_CANNOT_HAVE_WRAPPED_BYTES = 16 << 10  # Half of a small buffer.


class Snapshots:
    """Tells what a whole printing of a ring buffer adds to the one before."""

    def __init__(self, losses: list[str]) -> None:
        self._losses = losses
        self._previous: bytes | None = None

    def added(self, blocks: Iterable[bytes]) -> bytes:
        gathered = bytearray()
        for block in blocks:
            gathered += block
            if len(gathered) > MAX_OUTPUT_BYTES:
                raise LogUnreadable(f"the log is over {MAX_OUTPUT_BYTES >> 20} MB (use --kernel-log kmsg)")
        old, new = self._previous, bytes(gathered)
        self._previous = new
        if old is None or (not old and len(new) < _CANNOT_HAVE_WRAPPED_BYTES):
            return new
        if old and new.startswith(old):
            return new[len(old) :]
        overlaps = _overlaps(old, new)
        if len(overlaps) != 1:
            self._losses.append(
                "the kernel's log buffer wrapped or was cleared between two readings "
                "(do not clear it during a run, or use --kernel-log kmsg)"
            )
        if overlaps:
            return new[overlaps[0] :]
        seen = set(old.splitlines())
        return b"".join(line + b"\n" for line in new.splitlines() if line not in seen)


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


class Dmesg(Source):
    name = "dmesg"

    def __init__(self) -> None:
        super().__init__()
        self._snapshots = Snapshots(self.losses)
        self._command: list[str] | None = None

    def read(self) -> Iterator[bytes]:
        if self._command:
            yield self._run(self._command)
            return
        # With each line's level and facility. busybox has only -r, where util-linux 2.38 garbles the facility.
        for option in ("-x", "-r"):
            with suppress(ProgramFailed):
                yield self._run(["dmesg", option])
                return
        yield self._run(["dmesg"])

    def _run(self, command: list[str]) -> bytes:
        added = self._snapshots.added(printed_lines(command, ACCESS_REMEDY))
        self._command = command
        return added
