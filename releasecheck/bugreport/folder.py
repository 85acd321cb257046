"""Writes a bug report's folder. Each file is made from the masked record, so none can hold more than that does."""

import os
import platform
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory

from releasecheck.bugreport import issue
from releasecheck.bugreport.contents import ALL_FILES, ISSUE, RECORD, Contents
from releasecheck.bugreport.names import Mask, Names
from releasecheck.errors import UsageError
from releasecheck.evidence.entries import Entry
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Check, Outcome, Result
from releasecheck.judge.outcome import judge_record
from releasecheck.policy.baseline import drop_old_default_ratio
from releasecheck.record.file import RecordFile
from releasecheck.record.journal import Journal
from releasecheck.record.reading import open_record
from releasecheck.report.facts import failures
from releasecheck.rowkit.plan import check_matches
from releasecheck.rowkit.row import Row
from releasecheck.scenario.steps import Scenario


@dataclass(frozen=True)
class Written:
    result: Result
    files: list[str]
    notes: list[str]


def write_report(
    path: str,
    out: Path,
    rows: Mapping[str, Row],
    *,
    row: str | None,
    shrunk: Scenario | None,
    key: str | None,
) -> Written:
    if taken := [name for name in ALL_FILES if os.path.lexists(out / name)]:
        raise UsageError(f"--out would overwrite {out / taken[0]}; name a new folder")
    with open_record(path) as saved:
        record = saved.journal.record
        outcome, names = _judged(record, rows), Names(record)
        place = _place_of_the_failure(record, outcome, row, shrunk)
    names.look_through(shrunk)
    with open_record(path, each_entry=names.look_through):
        pass
    ordinary = names.ordinary
    # The run may have been started from here.
    names.add_host(platform.node())
    for variable in ("USER", "LOGNAME", "SUDO_USER"):
        names.add_user(os.environ.get(variable, ""))

    with TemporaryDirectory(prefix="releasecheck-bugreport-") as scratch:
        draft = Path(scratch)
        # A name can be a word that a verdict goes by. It is then masked only where it stands as a name.
        for everywhere in (True, False):
            mask = names.mask(key, everywhere=everywhere)
            _copy_masked(path, draft / RECORD, mask)
            with open_record(str(draft / RECORD)) as saved:
                masked = saved.journal.record
                if record.damage:
                    masked.damage = record.damage
                    masked.in_flight.clear()
                again = _judged(masked, rows)
                if _statuses(again) == _statuses(outcome):
                    name, again = again.results[place].name, _without_waivers(masked, rows)
                    result = next(each for each in again.results if each.name == name)
                    contents = Contents(masked, again, result, mask.over(shrunk))
                    files = _write_drafts(contents, draft)
                    break
        else:
            raise UsageError(f"{path} cannot be masked without changing its results, so nothing was written")
        _publish(draft, files, out)

    notes = []
    if not everywhere:
        notes.append("names are masked only in paths, addresses and fields, as more would change the results")
    elif ordinary:
        notes.append(f"masked only in paths, addresses and fields, as ordinary words: {', '.join(ordinary)}")
    if record.damage:
        notes.append(f"only the sound part is attached; {record.damage}")
    if shrunk is None and contents.scenario:
        notes.append("for a smaller reproduction, give --scenario the file that `releasecheck shrink` writes")
    if len(failures(outcome)) > 1 and row is None:
        others = (each.name for each in failures(outcome) if each is not outcome.results[place])
        notes.append(f"--row picks another failure: {', '.join(others)}")
    return Written(contents.result, files, notes)


def _judged(record: Record, rows: Mapping[str, Row]) -> Outcome:
    drop_old_default_ratio(record)
    return judge_record(record, rows)


def _without_waivers(record: Record, rows: Mapping[str, Row]) -> Outcome:
    """A waived fault is still a bug, and why a site ships with it is no headline for a maintainer."""
    for leg in record.legs:
        leg.options = replace(leg.options, policy=replace(leg.options.policy, waivers=()))
    return judge_record(record, rows)


def _statuses(outcome: Outcome) -> list[str]:
    return [outcome.status, *(result.status for result in outcome.results)]


def _place_of_the_failure(record: Record, outcome: Outcome, row: str | None, shrunk: Scenario | None) -> int:
    failed, checks = failures(outcome), {check.name: check for check in record.checks}
    if not failed:
        raise UsageError(
            f"no row of that run failed, so there is no bug to report: {outcome.status} ({outcome.summary})"
        )
    if row is None:
        # `shrink` says in a scenario which failure it is of.
        shrunk_from = [each for each in failed if shrunk and shrunk.about.startswith(f"{each.name}: ")]
        return outcome.results.index((shrunk_from or failed)[0])
    for result in failed:
        if result.name == row or check_matches(checks.get(result.name) or Check.of(result.name), [row]):
            return outcome.results.index(result)
    raise UsageError(
        f"--row {row!r} did not fail in that run. These did: {', '.join(each.name for each in failed)}"
    )


def _copy_masked(path: str, copy: Path, mask: Mask) -> None:
    copy.unlink(missing_ok=True)
    with closing(RecordFile(str(copy))) as file, closing(Journal(None, file)) as journal:

        def add(entry: Entry) -> None:
            journal.add(mask.over(entry))

        with open_record(path, each_entry=add):
            if journal.record.damage:
                raise UsageError(f"cannot write in {copy.parent}: {journal.record.damage}")


def _write_drafts(contents: Contents, draft: Path) -> list[str]:
    files = contents.attachments()
    files[ISSUE] = issue.render(contents, [RECORD, *files]).encode(errors="backslashreplace")
    for name, data in files.items():
        (draft / name).write_bytes(data)
    return [name for name in ALL_FILES if name in (RECORD, *files)]


def _publish(draft: Path, names: list[str], out: Path) -> None:
    """All of the files, or none."""
    made = []
    try:
        out.mkdir(parents=True, exist_ok=True)
        for name in names:
            with (draft / name).open("rb") as source, (out / name).open("xb") as copy:
                made.append(out / name)
                copyfileobj(source, copy)
    except OSError as problem:
        for file in made:
            file.unlink()
        raise UsageError(f"--out: cannot write in {out}: {problem.strerror}") from None
