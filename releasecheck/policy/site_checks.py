"""The verdicts of a config's [[check]] tables."""

import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial

from releasecheck.evidence.options import Options
from releasecheck.evidence.result import Status
from releasecheck.evidence.site import GLOB_NOTE, NOTE, SKIP_CODE, Matches, Seen, SiteCheck, Sums
from releasecheck.evidence.verdict import Verdict, all_failed, failed, passed, skipped, unknown
from releasecheck.rowkit import made
from releasecheck.rowkit.evidence import Evidence
from releasecheck.rowkit.row import Case, Row
from releasecheck.text import patterns
from releasecheck.text.wording import counted, quote

_SHOWN_CHARACTERS = 300


def row(check: SiteCheck) -> Row:
    """Without its probe, which the engine adds."""
    kind = next(kind for kind in _KINDS if getattr(check, kind) is not None)
    return Row(
        name=check.name,
        catches=f"a site check of the config: {_KINDS[kind]}",
        profile="quick",
        scope="machine",
        hardware=check.hardware,
        verdict=partial(_verdict, check),
        cases=partial(_cases, kind),
    )


def _verdict(check: SiteCheck, evidence: Evidence) -> Verdict:
    if note := evidence.notes.get(GLOB_NOTE):
        files = tuple((name, Seen(**seen)) for name, seen in note["files"])
        return _of_glob(check, Matches(files=files, has_more=note["has_more"]))
    if (note := evidence.notes.get(NOTE)) is None:
        return unknown("the check left no evidence")
    if check.sha256sums:
        others = tuple((name, Seen(**seen)) for name, seen in note["others"])
        unread = note["unread"] and Seen(**note["unread"])
        return _of_sums(check, Sums(**{**note, "others": others, "unread": unread}))
    if check.command:
        return _of_command(check, Seen(**note), evidence.options)
    if check.url:
        return _of_url(check, Seen(**note))
    return _of_file(check, str(check.file), Seen(**note))


def _of_command(check: SiteCheck, seen: Seen, options: Options) -> Verdict:
    if seen.error:
        return failed(f"the command could not be started: {seen.error}")
    printed = f"it printed {_last_of(seen)}"
    if seen.timed_out or seen.code is None:
        return failed(f"the command timed out after {check.timeout_s:g} s and was ended; {printed}")
    if seen.asks_to_skip and check.exit_code != SKIP_CODE and check.may_skip:
        asked = f"the command asked to be skipped (exit code {SKIP_CODE})"
        if check.hardware and options.hardware == "require":
            return failed(f"{asked}, which --hardware require forbids; {printed}")
        return skipped(f"{asked}; {printed}")
    if seen.code != check.exit_code:
        ended = f"was killed by signal {-seen.code}" if seen.code < 0 else f"gave exit code {seen.code}"
        return failed(f"the command {ended}, where {check.exit_code} was expected; {printed}")
    return _text_problem(check, seen, "the output") or passed(f"exit code {seen.code}; {printed}")


def _of_url(check: SiteCheck, seen: Seen) -> Verdict:
    if seen.timed_out:
        return failed(f"{check.url} did not answer in full within {check.timeout_s:g} s")
    if seen.error or seen.code is None:
        return failed(f"{check.url} did not answer: {seen.error}")
    answered = f"{check.url} answered with HTTP {seen.code}"
    expected = [check.status] if check.status else range(200, 300)
    if seen.code not in expected:
        moved = "; redirects are not followed" if 300 <= seen.code < 400 else ""
        return failed(f"{answered}, where {check.status or '2xx'} was expected{moved}")
    return _text_problem(check, seen, f"the reply of {check.url}") or passed(answered + _matching(check))


def _of_glob(check: SiteCheck, matches: Matches) -> Verdict:
    """Each file must pass, or a good one would hide a bad one."""
    if not matches.files:
        return failed(f"no file matches {check.file}")
    found = [_of_file(check, name, seen) for name, seen in matches.files]
    wrong = [each.message for each in found if each.status is Status.FAIL]
    unseen = [each.message for each in found if each.status is Status.UNKNOWN]
    if matches.has_more:
        unseen.append(f"only the first {counted(len(found), 'file')} of {check.file} could be looked at")
    if wrong:
        # So that a waiver for the faults that are named cannot cover what was never looked at.
        return all_failed([*wrong, *unseen[:1]])
    if unseen:
        return unknown(unseen[0])
    if len(found) == 1:
        return found[0]
    return passed(f"{check.file} is {len(found):,} files, and each passes; the first: {found[0].message}")


def _of_file(check: SiteCheck, name: str, seen: Seen) -> Verdict:
    if problem := _file_problem(check, name, seen):
        return problem
    if check.sha256 and seen.sha256 != check.sha256:
        return failed(f"{name} has the SHA-256 sum {seen.sha256}, not {check.sha256}")
    summed = ", has the expected sum" if check.sha256 else ""
    return _text_problem(check, seen, name) or passed(f"{name} exists{summed}{_matching(check)}")


def _of_sums(check: SiteCheck, sums: Sums) -> Verdict:
    name = str(check.sha256sums)
    if sums.unread and (problem := _file_problem(check, name, sums.unread)):
        return problem
    found = [
        _file_problem(check, file, seen) or failed(f"{file} has another sum") for file, seen in sums.others
    ]
    wrong = [f"line {number} is no SHA-256 sum with a name" for number in sums.malformed]
    wrong += [each.message for each in found if each.status is Status.FAIL]
    if wrong:
        # So that a waiver for the faults that are named cannot cover what was never looked at.
        rest = sums.listed - sums.matching - sum(each.status is Status.FAIL for each in found)
        if rest:
            wrong.append(f"{counted(rest, 'other file')} not verified")
        return all_failed(wrong, f"{name}: ")
    if not sums.listed:
        return failed(f"{name} lists no files")
    if sums.matching < sums.listed:
        why = "".join(f": {each.message}" for each in found[:1])
        return unknown(f"{name}: {sums.listed - sums.matching:,} of {sums.listed:,} not verified{why}")
    return passed(f"{name}: {counted(sums.listed, 'file')} verified")


def _file_problem(check: SiteCheck, name: str, seen: Seen) -> Verdict | None:
    if seen.timed_out:
        return unknown(f"{name} was not read within the check's timeout of {check.timeout_s:g} s")
    if seen.error:
        return (unknown if seen.denied else failed)(f"{name}: {seen.error}")
    return None


def _text_problem(check: SiteCheck, seen: Seen, what: str) -> Verdict | None:
    texts = [text.replace("\r\n", "\n") for text in (seen.text, seen.ending) if text is not None]
    texts[-1] = texts[-1].removesuffix("\n")

    def lacks(words: str) -> Verdict:
        if seen.ending is not None:
            return unknown(f"{what} is too long to search in full, and its two ends do not {words}")
        return failed(f"{what} does not {words}; it is {_last_of(seen)}")

    output = (check.output or "").strip()
    if check.output is not None and not output and any(text.strip() for text in texts):
        return failed(f"{what} should be empty, but is {_last_of(seen)}")
    found = [patterns.search(check.match, text, multiline=True) for text in texts] if check.match else [True]
    if not any(found) and None not in found:
        return lacks(f"match {check.match!r}")
    if check.output and output and not any(re.search(_whole_words(output), text) for text in texts):
        return lacks(f"hold {quote(check.output, 200)} as whole words")
    if check.match and not any(found):
        return unknown(f"{what} could not be searched: {patterns.gave_up(check.match)}")
    return None


def _whole_words(text: str) -> str:
    """So that `active` is not found in `inactive`, nor `0 errors` in `10 errors`."""
    before, after = (re.match(r"\w", end) for end in (text[0], text[-1]))
    return (r"(?<!\w)" if before else "") + re.escape(text) + (r"(?!\w)" if after else "")


def _matching(check: SiteCheck) -> str:
    return f" and matches {check.match!r}" if check.match else ""


def _last_of(seen: Seen) -> str:
    text = (seen.text if seen.ending is None else seen.ending).strip()
    if len(text) > _SHOWN_CHARACTERS:
        return f"...{text[-_SHOWN_CHARACTERS:]!r}"
    return repr(text) if text else "nothing"


_KINDS = {
    "command": "a command that fails, hangs or prints the wrong thing",
    "sha256sums": "a file that differs from its checksum list",
    "file": "a file that is missing or does not match",
    "url": "a URL that does not answer as it should",
}
_EXAMPLES = {
    "command": SiteCheck(name="check-command", command=("systemctl", "is-active", "x"), output="active"),
    "sha256sums": SiteCheck(name="check-sha256sums", sha256sums="SUMS"),
    "file": SiteCheck(name="check-file", file="os-release", match="^ID=board$", sha256="ab" * 32),
    "url": SiteCheck(name="check-url", url="http://board/health", match="ok"),
}


def _cases(kind: str) -> Iterator[Case]:
    """They are for the verdict of that kind's example."""

    def case(name: str, seen: Seen | Sums, status: Status, says: str = "") -> Case:
        return Case(name, made.evidence(model=None, notes={NOTE: asdict(seen)}), status, says)

    def glob(name: str, files: list[Seen], status: Status, says: str = "", has_more: bool = False) -> Case:
        matches = Matches(files=tuple((f"file-{n}", seen) for n, seen in enumerate(files)), has_more=has_more)
        return Case(name, made.evidence(model=None, notes={GLOB_NOTE: asdict(matches)}), status, says)

    missing, denied = Seen(error="No such file"), Seen(error="Permission denied", denied=True)
    yield Case("nothing was seen", made.evidence(model=None), Status.UNKNOWN)
    if kind == "command":
        yield case("as expected", Seen(code=0, text="active\n"), Status.PASS)
        yield case("another exit code", Seen(code=3, text="active\n"), Status.FAIL, "exit code 3")
        yield case(
            "it does not apply", Seen(code=77, asks_to_skip=True, text="no fan"), Status.SKIP, "no fan"
        )
        yield case("that code in release 1.0", Seen(code=77), Status.FAIL, "exit code 77")
        yield case("inside another word", Seen(code=0, text="inactive\n"), Status.FAIL, "inactive")
        yield case("it crashes", Seen(code=-11, text="active\n"), Status.FAIL, "signal 11")
        yield case("it hangs", Seen(timed_out=True, text="active\n"), Status.FAIL, "timed out")
        yield case("it is not installed", missing, Status.FAIL, "No such file")
        yield case("a flood", Seen(code=0, text="y", ending="y"), Status.UNKNOWN, "too long")
    elif kind == "sha256sums":
        yield case("all match", Sums(listed=2, matching=2), Status.PASS, "2 files")
        yield case("an empty list", Sums(), Status.FAIL, "no files")
        yield case("no list", Sums(unread=missing), Status.FAIL, "No such file")
        yield case("a cut line", Sums(listed=1, matching=1, malformed=(2,)), Status.FAIL, "line 2")
        for name, seen, status in (
            ("one differs", Seen(sha256="cd" * 32), Status.FAIL),
            ("one is missing", missing, Status.FAIL),
            ("one may not be read", denied, Status.UNKNOWN),
            ("time runs out", Seen(timed_out=True), Status.UNKNOWN),
        ):
            yield case(name, Sums(listed=2, matching=1, others=(("npu.sbin", seen),)), status, "npu.sbin")
    elif kind == "file":
        good = Seen(text="NAME=Board\r\nID=board\r\n", sha256="ab" * 32)
        yield case("it matches", good, Status.PASS)
        yield case("other text", replace(good, text="ID=board2\n"), Status.FAIL, "does not match")
        yield case("another sum", replace(good, sha256="cd" * 32), Status.FAIL, "SHA-256")
        yield case("it is missing", missing, Status.FAIL, "No such file")
        yield case("it may not be read", denied, Status.UNKNOWN)
        yield glob("a glob", [good, good], Status.PASS, "2 files")
        yield glob("a glob with no match", [], Status.FAIL, "no file matches")
        yield glob("one bad match", [good, replace(good, text="")], Status.FAIL, "file-1")
        yield glob("a closed folder", [good, denied], Status.UNKNOWN, "file-1")
        yield glob("too many matches", [good], Status.UNKNOWN, has_more=True)
    else:
        yield case("it answers", Seen(code=200, text="ok"), Status.PASS)
        yield case("an error", Seen(code=503, text="ok"), Status.FAIL, "503")
        yield case("a redirect", Seen(code=302, text="ok"), Status.FAIL, "not followed")
        yield case("another reply", Seen(code=200, text="down"), Status.FAIL, "does not match")
        yield case("nothing listens", Seen(error="Connection refused"), Status.FAIL, "refused")
        yield case("it stalls", Seen(code=200, text="ok", timed_out=True), Status.FAIL, "in full")


EXAMPLE_ROWS = tuple(map(row, _EXAMPLES.values()))
