"""Cut the live kernel log into windows."""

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

    `choice` is auto, kmsg, journal, dmesg, none or the path of a growing file.
    """

    def __init__(self, choice: str, rules: Rules) -> None:
        self.unreadable: str | None = None
        """Why the latest reading failed, and how to get access."""
        self._source, self.past = self._open(choice, rules)
        """`past` has the full counts behind `history`."""
        self._scanner = self.past.scanner
        self._scanner.begin_run()
        self._source.losses.clear()
        self.source = self._source.name
        self.lag_s = self._source.lag_s
        self.history = KernelWindow(tuple(self.past.records), self.unreadable)
        self._has_no_source = choice == "auto" and self.unreadable is not None
        self._past_is_unread = self.unreadable is not None and self._source.begins_at_boot

    @property
    def npu_addresses(self) -> tuple[str, ...]:
        """Those of the rules and those that the log has named, which is all there is for a remote board."""
        return tuple(sorted(self._scanner.npu_addresses))

    def take(self) -> KernelWindow:
        """The records since the last take."""
        tdrs_before = self._scanner.tdr_count
        if self._past_is_unread:
            return KernelWindow((), self._retry(), tdrs_before)
        tally = Tally(self._scanner, MAX_ORDINARY_RECORDS)
        self.unreadable = _read(self._source, tally)
        doubts = [self.unreadable] if self.unreadable else self._source.losses[:1]
        self._source.losses.clear()
        if omitted := tally.omitted(fatal=True):
            doubts.append(f"the log was flooded with faults, and {omitted} more were counted but not kept")
        return KernelWindow(tuple(tally.records), "; ".join(doubts) or None, tdrs_before)

    def close(self) -> None:
        self._source.close()

    def _retry(self) -> str:
        """A late first reading mixes old records with new ones, so none of them can be laid on the run."""
        reason = self.unreadable
        if not self._has_no_source:
            self.unreadable = _read(self._source, Tally(self._scanner))
            self._past_is_unread = self.unreadable is not None
            self._scanner.begin_run()
        return self.unreadable or f"the log could not be read until now: {reason}"

    def _open(self, choice: str, rules: Rules) -> tuple[Source, Tally]:
        """The first source that can be read, and its past. One that was named is kept in any case."""
        reasons = []
        for source in _candidates(choice):
            past = Tally(Scanner(rules, during_run=False))
            reason = _read(source, past)
            if reason is None or choice != "auto":
                self.unreadable = reason
                return source, past
            source.close()
            reasons.append(reason)
        self.unreadable = "no kernel log can be read: " + "; ".join(reasons)
        return Source(), Tally(Scanner(rules))


def _candidates(choice: str) -> list[Source]:
    live: list[Source] = [Kmsg(), Journal(), Dmesg()]
    if choice == "auto":
        return live
    if named := [source for source in (*live, Source()) if source.name == choice]:
        return named
    return [Kmsg(choice) if is_kmsg(choice) else GrowingFile(choice)]


def _read(source: Source, tally: Tally) -> str | None:
    """Add what is new to the tally. Gives the reason if the source could not be read."""
    reason = None
    try:
        for block in source.read():
            tally.add(block)
    except LogUnreadable as error:
        reason = str(error)
    # A fault must not wait for its newline: a board that has hung never sends it.
    unfinished = source.unfinished_line()
    if any(map(tally.scanner.would_fail, parse_block(unfinished))):
        tally.add(unfinished)
        source.drop_unfinished_line()
    return reason
