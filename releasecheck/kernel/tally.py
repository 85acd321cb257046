"""Scan any amount of log in bounded memory, parsing only the lines that may matter."""

import re
from collections import Counter

from releasecheck.evidence.kernel import KernelRecord
from releasecheck.kernel.origin import device_in
from releasecheck.kernel.records import parse_block
from releasecheck.kernel.scanner import Fault, Scanner
from releasecheck.kernel.signatures import IOMMU_FAULT, NEEDLES
from releasecheck.npus import BY_DRIVER

MAX_FAULTS_PER_KIND = 100
"""By kind, so that a storm of one fault cannot crowd out another."""
_MAX_IOMMU_DEVICES = 64
_MAX_IOMMU_LINES_PER_DEVICE = 4
_IOMMU_FAULT = re.compile(IOMMU_FAULT.pattern)
_MAX_DULL_SHAPES = 16384
_MAX_SHAPE_BYTES = 512
_DIGITS = b"0123456789abcdef"
_NEEDLES = tuple(needle.encode() for needle in NEEDLES)


class Tally:
    """The faults in a stretch of log, with their records and the first `ordinary` other records.

    It also keeps what a later scan of those records needs to lay an IOMMU fault on the NPU.
    """

    def __init__(self, scanner: Scanner, ordinary: int = 0) -> None:
        self.scanner = scanner
        self.tdrs_before = scanner.tdr_count
        self.records: list[KernelRecord] = []
        self.faults: list[Fault] = []
        self.counts: Counter[tuple[str, bool]] = Counter()
        """Every fault by kind and fatality, kept or not."""
        self.gave_up: str | None = None
        """Why faults in this stretch may have been missed."""
        self._room = ordinary
        self._iommu_lines: Counter[str] = Counter()
        self._dull_shapes: set[bytes] = set()
        self._dull_at: dict[bytes, bytes] = {}
        """Shapes that are dull only with this NPU's address, since another address would be news."""
        scanner.retry_patterns()

    def omitted(self, fatal: bool) -> int:
        """How many faults, or warnings, were counted and not kept."""
        counts = (count for (_, is_fatal), count in self.counts.items() if is_fatal == fatal)
        return sum(max(0, count - MAX_FAULTS_PER_KIND) for count in counts)

    def add(self, block: bytes) -> None:
        """Take whole lines from a LineBuffer."""
        # A site's pattern has no needle, and may tell numbers apart.
        if self._room or self.scanner.rules.fail:
            for record in parse_block(block):
                self._add_record(record)
        else:
            self._add_all_but_dull(block)
        self.gave_up = self.scanner.gave_up

    def _add_all_but_dull(self, block: bytes) -> None:
        """A log repeats a few wordings with other numbers. Each is judged once, and skipped if it was dull."""
        dull, dull_at = self._dull_shapes, self._dull_at
        shapes = block.translate(None, _DIGITS).split(b"\n")
        if dull.issuperset(shapes):
            return
        fresh = [
            (line, shape)
            for line, shape in zip(block.split(b"\n"), shapes, strict=True)
            if shape not in dull and not (shape in dull_at and line.find(dull_at[shape]) >= 0)
        ]
        suspects = _lines_with_a_needle(b"\n".join([line for line, _ in fresh]))
        for line, shape in fresh:
            if line not in suspects:
                self._note_dull(shape)
            elif shape not in dull and dull_at.get(shape, b"\n") not in line:
                self._add_suspect(line, shape)

    def _add_suspect(self, line: bytes, shape: bytes) -> None:
        records = list(parse_block(line))
        faults = [self._add_record(record) for record in records]
        if not any(faults) and all(map(self.scanner.passes_over, records)):
            driver, address = device_in(line.decode(errors="replace"))
            self._note_dull(shape, address if driver in BY_DRIVER else "")

    def _note_dull(self, shape: bytes, address: str = "") -> None:
        if len(self._dull_shapes) + len(self._dull_at) >= _MAX_DULL_SHAPES or len(shape) > _MAX_SHAPE_BYTES:
            return
        if address:
            self._dull_at[shape] = address.encode()
        else:
            self._dull_shapes.add(shape)

    def _add_record(self, record: KernelRecord) -> Fault | None:
        known_npus = len(self.scanner.npu_addresses)
        fault = self.scanner.feed(record)
        names_new_npu = len(self.scanner.npu_addresses) > known_npus
        if fault:
            self.counts[fault.kind, fault.fatal] += 1
        if fault and self.counts[fault.kind, fault.fatal] <= MAX_FAULTS_PER_KIND:
            self.faults.append(fault)
            self.records.append(record)
        elif self._room and not fault:
            self._room -= 1
            self.records.append(record)
        elif names_new_npu or (not fault and self._keeps_iommu_line(record.text)):
            self.records.append(record)
        return fault

    def _keeps_iommu_line(self, text: str) -> bool:
        """The log may only later show whose the device is. A disk's storm must not crowd out its lines."""
        if not _IOMMU_FAULT.search(text):
            return False
        _, address = device_in(text)
        if address not in self._iommu_lines and len(self._iommu_lines) == _MAX_IOMMU_DEVICES:
            return False
        self._iommu_lines[address] += 1
        return self._iommu_lines[address] <= _MAX_IOMMU_LINES_PER_DEVICE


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
