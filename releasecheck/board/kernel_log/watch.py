"""Cut the live kernel log into windows."""

import math
from collections.abc import Iterable, Iterator

from releasecheck.board.kernel_log.bookmark import Bookmark, boot_of, resume, uptime_of
from releasecheck.board.kernel_log.dmesg import Dmesg
from releasecheck.board.kernel_log.growing_file import GrowingFile
from releasecheck.board.kernel_log.journal import Journal
from releasecheck.board.kernel_log.kmsg import Kmsg, is_kmsg
from releasecheck.board.kernel_log.source import LogUnreadable, Source
from releasecheck.evidence.kernel import MAX_ORDINARY_RECORDS, KernelWindow
from releasecheck.kernel import Rules, Scanner
from releasecheck.kernel.records import parse_block
from releasecheck.kernel.tally import Tally


class KernelWatch:
    """Follows the kernel log from now on. A log that cannot be read is evidence, and never raises.

    `choice` is auto, kmsg, journal, dmesg, none or the path of a growing file. `bookmark` is that of the
    last window of an earlier run.
    """

    unreadable: str | None
    """Why the latest reading failed, and how to get access."""
    history: KernelWindow
    """The faults from before the run, or from before the bookmark."""
    since_bookmark: KernelWindow | None
    """What was logged between the bookmark and now."""
    past: Tally
    """The full counts behind `history`."""

    def __init__(self, choice: str, rules: Rules, bookmark: str | None = None) -> None:
        self._open: Tally | None = None
        if choice == "auto":
            self._begin_with_first_that_works(rules, bookmark)
        else:
            self._begin(_named(choice), rules, bookmark)
        self.source = self._source.name
        self.lag_s = self._source.lag_s
        self._past_is_unread = self.unreadable is not None and self._source.begins_at_boot

    @property
    def npu_addresses(self) -> tuple[str, ...]:
        """Those of the rules and those that the log has named, which is all there is for a remote board."""
        return tuple(sorted(self._scanner.npu_addresses))

    @property
    def timeout_count(self) -> int:
        """As of the latest reading."""
        return self._scanner.timeout_count

    def take(self) -> KernelWindow:
        """The records since the last take."""
        if not self._past_is_unread:
            return self._read_window()
        # A late first reading mixes old records with new ones, so none of them can be laid on the run.
        tdrs_before, reason = self._scanner.tdr_count, self.unreadable
        self._read_window()
        self._scanner.begin_run()
        self._past_is_unread = self.unreadable is not None
        reason = self.unreadable or f"the log could not be read until now: {reason}"
        return self._window(Tally(self._scanner), [reason], tdrs_before)

    def read_ahead(self) -> None:
        """Read what has come, and leave it for the next take."""
        if not self._past_is_unread:
            self._open = self._open or Tally(self._scanner, MAX_ORDINARY_RECORDS)
            self._read(self._open)

    def lines_ahead(self) -> int:
        """How many records the next take will hold, as of now."""
        self.read_ahead()
        return len(self._open.records) if self._open else 0

    def close(self) -> None:
        self._source.close()

    def _begin_with_first_that_works(self, rules: Rules, bookmark: str | None) -> None:
        reasons = []
        for source in (Kmsg(), Journal(), Dmesg()):
            self._begin(source, rules, bookmark)
            reason = self.unreadable or source.unproven
            if reason is None:
                return
            reasons.append(reason)
            source.close()
        # A dmesg that only printed nothing is kept, since it may yet show a kernel line.
        if self.unreadable:
            self._begin(_NoLog("no kernel log can be read: " + "; ".join(reasons)), rules, bookmark)

    def _begin(self, source: Source, rules: Rules, bookmark: str | None) -> None:
        """Read the source's past."""
        self._source, self._boot, self._uptime_s = source, boot_of(source), math.inf
        self._scanner = Scanner(rules, during_run=False)
        self.past, self.since_bookmark = Tally(self._scanner), None
        if bookmark is None:
            self._read(self.past)
        else:
            self.since_bookmark = self._read_since(bookmark)
        self.history = self._window(self.past, [self.unreadable, self.past.gave_up], 0)
        source.losses.clear()
        self._scanner.begin_run()

    def _read_since(self, bookmark: str) -> KernelWindow:
        try:
            past = resume(self._source, bookmark)
        except LogUnreadable as error:
            self.unreadable = str(error)
            return self._window(Tally(self._scanner), [self.unreadable], 0)
        self._add(past.before, self.past)
        if not any(past.after):
            self._add_unfinished_fault(self.past)
        self._scanner.end_events()
        return self._read_window(past.after, past.gap)

    def _read_window(self, first: Iterable[bytes] = (), gap: str | None = None) -> KernelWindow:
        tally, self._open = self._open or Tally(self._scanner, MAX_ORDINARY_RECORDS), None
        tdrs_before = tally.tdrs_before
        self._add(first, tally)
        self._read(tally)
        loss = next(iter(self._source.losses), None)
        self._source.losses.clear()
        doubts = [gap, self.unreadable or loss, tally.gave_up]
        if omitted := tally.omitted(fatal=True):
            doubts.append(f"the log was flooded with faults, and {omitted} more were counted but not kept")
        return self._window(tally, doubts, tdrs_before)

    def _read(self, tally: Tally) -> None:
        self.unreadable = None
        try:
            self._add(self._source.read(), tally)
        except LogUnreadable as error:
            self.unreadable = str(error)
        self._add_unfinished_fault(tally)

    def _add(self, blocks: Iterable[bytes], tally: Tally) -> None:
        for block in blocks:
            tally.add(block)
            self._uptime_s = uptime_of(block) or self._uptime_s

    def _add_unfinished_fault(self, tally: Tally) -> None:
        """A fault must not wait for its newline: a board that has hung never sends it."""
        unfinished = self._source.unfinished_line()
        if any(map(self._scanner.would_fail, parse_block(unfinished))):
            tally.add(unfinished)
            self._source.drop_unfinished_line()

    def _window(self, tally: Tally, doubts: list[str | None], tdrs_before: int) -> KernelWindow:
        source = self._source
        return KernelWindow(
            records=tuple(tally.records),
            unknown="; ".join(filter(None, doubts)) or None,
            tdrs_before=tdrs_before,
            bookmark=str(Bookmark(source.kind, self._boot, self._uptime_s, source.place)),
            unproven=None if self.unreadable else source.unproven,
        )


class _NoLog(Source):
    """What `auto` is left with when every source has failed."""

    kind = "unreadable"

    def __init__(self, reason: str) -> None:
        super().__init__()
        self._reason = reason

    def read(self) -> Iterator[bytes]:
        raise LogUnreadable(self._reason)


def _named(choice: str) -> Source:
    for source in (Kmsg, Journal, Dmesg, Source):
        if source.name == choice:
            return source()
    return Kmsg(choice) if is_kmsg(choice) else GrowingFile(choice)
