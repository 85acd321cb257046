"""Scan any amount of log in bounded memory, parsing only the lines that may matter."""

from collections import Counter

from releasecheck.evidence.kernel import KernelRecord
from releasecheck.kernel.records import parse_block
from releasecheck.kernel.scanner import Fault, Scanner
from releasecheck.kernel.signatures import NEEDLES

MAX_FAULTS_PER_KIND = 100
"""By kind, so that a storm of one fault cannot crowd out another."""
_MAX_DULL_SHAPES = 16384
_MAX_SHAPE_BYTES = 512
_DIGITS = b"0123456789abcdef"
_NEEDLES = tuple(needle.encode() for needle in NEEDLES)


class Tally:
    """The faults in a stretch of log, with their records and the first `ordinary` other records."""

    def __init__(self, scanner: Scanner, ordinary: int = 0) -> None:
        self.scanner = scanner
        self.records: list[KernelRecord] = []
        self.faults: list[Fault] = []
        self.counts: Counter[tuple[str, bool]] = Counter()
        """Every fault by kind and fatality, kept or not."""
        self._room = ordinary
        self._dull_shapes: set[bytes] = set()

    def omitted(self, fatal: bool) -> int:
        """How many faults, or warnings, were counted and not kept."""
        counts = (count for (_, is_fatal), count in self.counts.items() if is_fatal == fatal)
        return sum(max(0, count - MAX_FAULTS_PER_KIND) for count in counts)

    def add(self, block: bytes) -> None:
        """Take whole lines from a LineBuffer."""
        if (
            self._room or self.scanner.rules.fail
        ):  # A site's pattern has no needle, and may tell numbers apart.
            for record in parse_block(block):
                self._add_record(record)
            return
        # A log repeats a few wordings with other numbers. Each is judged once, and skipped if it was dull.
        dull = self._dull_shapes
        shapes = block.translate(None, _DIGITS).split(b"\n")
        if dull.issuperset(shapes):
            return
        fresh = [pair for pair in zip(block.split(b"\n"), shapes, strict=True) if pair[1] not in dull]
        suspects = _lines_with_a_needle(b"\n".join([line for line, _ in fresh]))
        for line, shape in fresh:
            if line in suspects and (shape in dull or not self._add_suspect(line)):
                continue
            if len(dull) < _MAX_DULL_SHAPES and len(shape) <= _MAX_SHAPE_BYTES:
                dull.add(shape)

    def _add_suspect(self, line: bytes) -> bool:
        """Gives whether the line turned out to be dull."""
        records = list(parse_block(line))
        faults = [self._add_record(record) for record in records]
        return not any(faults) and all(map(self.scanner.passes_over, records))

    def _add_record(self, record: KernelRecord) -> Fault | None:
        fault = self.scanner.feed(record)
        if fault:
            self.counts[fault.kind, fault.fatal] += 1
            if self.counts[fault.kind, fault.fatal] <= MAX_FAULTS_PER_KIND:
                self.faults.append(fault)
                self.records.append(record)
        elif self._room:
            self._room -= 1
            self.records.append(record)
        return fault


def _lines_with_a_needle(block: bytes) -> set[bytes]:
    lines = set()
    for needle in _NEEDLES:
        at = block.find(needle)
        while at >= 0:
            end = block.find(b"\n", at)
            end = len(block) if end < 0 else end
            lines.add(block[block.rfind(b"\n", 0, at) + 1 : end])
            at = block.find(needle, end)
    return lines
