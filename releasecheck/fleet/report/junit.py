"""fleet --junit: a test suite for each board, and a test case for each of its rows."""

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from releasecheck.evidence.result import Outcome, Status
from releasecheck.fleet.grouping import failures
from releasecheck.fleet.matrix import Fleet
from releasecheck.report.junit import case, document, whole_run
from releasecheck.report.safe_text import printable


def render(fleet: Fleet, _folder: Path) -> str:
    root = Element("testsuites", name="releasecheck fleet")
    findings = {failure.row: printable(f"fleet: {failure.finding}") for failure in failures(fleet)}
    suites = [(board.name, board.traits._asdict(), board.outcome) for board in fleet.boards]
    if fleet.trouble:
        suites.append(("fleet", {}, Outcome(status=Status.UNKNOWN, summary=fleet.trouble, results=())))
    for board, traits, outcome in suites:
        name = printable(board)
        suite = SubElement(root, "testsuite", name=name, timestamp=f"{fleet.started:%Y-%m-%dT%H:%M:%S}")
        properties = SubElement(suite, "properties")
        about = [("result", outcome.status), ("summary", outcome.summary), *traits.items()]
        about += [("note", note) for note in outcome.notes]
        for key, value in about:
            if value:
                SubElement(properties, "property", name=key, value=printable(str(value)))
        for result in (*whole_run(outcome), *outcome.results):
            finding = findings.get(result.name) if result.status is Status.FAIL else None
            suite.append(case(result, f"releasecheck.{name}", finding))
    return document(root)
