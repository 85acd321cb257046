"""--junit: one test case for each result line."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Outcome, Result, Status
from releasecheck.report import curl, lines
from releasecheck.report.facts import caveat, duration_s, facts
from releasecheck.report.safe_text import one_line

_TAGS = {Status.FAIL: "failure", Status.UNKNOWN: "error", Status.SKIP: "skipped", Status.WAIVED: "skipped"}
_COUNTS = {"tests": ".//testcase", "failures": ".//failure", "errors": ".//error", "skipped": ".//skipped"}
_LONGEST_COMMAND = 200_000


def render(record: Record, outcome: Outcome) -> str:
    name = "releasecheck"
    if record.options.self_test:
        name += ".self-test"
    elif record.options.simulated is not None:
        name += ".SIMULATED"
    root = Element("testsuites", name=name)
    suite = SubElement(root, "testsuite", name=name, timestamp=f"{record.started.at:%Y-%m-%dT%H:%M:%S}")
    suite.set("hostname", one_line(record.machine.hostname, 300) or "localhost")
    properties = SubElement(suite, "properties")
    for key, value in {"result": str(outcome.status), "note": caveat(record), **facts(record)}.items():
        if value:
            SubElement(properties, "property", name=key, value=value)
    scripts = curl.scripts(record, outcome, _LONGEST_COMMAND)
    for result in [*outcome.results, *whole_run(outcome)]:
        suite.append(case(result, name, scripts.get(result.name)))
    SubElement(suite, "system-out").text = _without_attachments("\n".join(lines.closing_lines(outcome)))
    for element in (root, suite):
        element.set("time", f"{duration_s(record):.3f}")
    return document(root)


def document(root: Element) -> str:
    """The file's text, with the counts filled in."""
    for element in (root, *root.findall("testsuite")):
        element.attrib |= {count: str(len(element.findall(path))) for count, path in _COUNTS.items()}
    # The schema of Jenkins' xUnit plugin has this count only on a suite.
    del root.attrib["skipped"]
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def whole_run(outcome: Outcome) -> Iterator[Result]:
    """A viewer knows only test cases, so a run that is no pass needs one that says so."""
    if outcome.status is not Status.PASS and all(r.status is not outcome.status for r in outcome.results):
        yield Result(name="whole-run", status=outcome.status, message=outcome.summary)


def case(result: Result, suite_name: str, more: str | None = None) -> Element:
    """`suite_name` and `more`, which ends the details of all but a pass, must be printable already."""
    element = Element(
        "testcase", name=one_line(result.name, 500), classname=suite_name, time=f"{result.duration_s:.3f}"
    )
    message, below = lines.message_line(result), lines.lines_below(result)
    if result.status is Status.PASS:
        SubElement(element, "system-out").text = _without_attachments("\n".join([message, *below]))
        return element
    shown = f"WAIVED: {message}" if result.status is Status.WAIVED else message
    details = [shown, *below]
    if result.repeat_command:
        details.append(f"repeat: {one_line(result.repeat_command, 10_000)}")
    details += lines.waiver_lines(result)
    if more:
        details.append(more)
    problem = SubElement(element, _TAGS[result.status], message=shown, type=str(result.status))
    problem.text = "\n".join(details)
    return element


def _without_attachments(text: str) -> str:
    """Jenkins and GitLab publish any file that a test's output names in this way."""
    return text.replace("[[ATTACHMENT|", "[[ATTACHMENT\\|")
