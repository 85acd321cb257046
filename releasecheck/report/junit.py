"""--junit: one test case for each result line."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Outcome, Result, Status
from releasecheck.report import curl, lines
from releasecheck.report.facts import caveat, duration_s, facts
from releasecheck.report.safe_text import one_line, printable

_TAGS = {Status.FAIL: "failure", Status.UNKNOWN: "error", Status.SKIP: "skipped", Status.WAIVED: "skipped"}
_COUNTS = {"tests": ".//testcase", "failures": ".//failure", "errors": ".//error", "skipped": ".//skipped"}
_LONGEST_COMMAND = 200_000


def render(record: Record, outcome: Outcome) -> str:
    name, options = "releasecheck", record.options
    name += ".self-test" if options.self_test else ".SIMULATED" if options.simulated is not None else ""
    root = Element("testsuites", name=name)
    suite = SubElement(root, "testsuite", name=name, timestamp=f"{record.started.at:%Y-%m-%dT%H:%M:%S}")
    suite.set("hostname", one_line(record.machine.hostname, 300) or "localhost")
    properties = SubElement(suite, "properties")
    about = {"result": str(outcome.status), "note": caveat(record)} | facts(record)
    for key, value in about.items():
        if value:
            SubElement(properties, "property", name=key, value=value)
    results = [*outcome.results, *whole_run(outcome)]
    scripts = curl.scripts(record, outcome, _LONGEST_COMMAND)
    suite.extend(case(result, name, scripts.get(result.name)) for result in results)
    SubElement(suite, "system-out").text = _output("\n".join(lines.closing_lines(outcome)))
    for element in (root, suite):
        element.set("time", f"{duration_s(record):.3f}")
    return document(root)


def document(root: Element) -> str:
    """The file's text, with the counts filled in."""
    for element in (root, *root.findall("testsuite")):
        element.attrib |= {count: str(len(element.findall(path))) for count, path in _COUNTS.items()}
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
    message = lines.full_message(result)
    if (tag := _TAGS.get(result.status)) is None:
        SubElement(element, "system-out").text = _output(message)
        return element
    shown = f"WAIVED: {message}" if result.status is Status.WAIVED else message
    details = [shown, *(f"kernel: {printable(line)}" for line in result.kernel_lines)]
    details += [f"repeat: {one_line(result.repeat_command, 10_000)}"] if result.repeat_command else []
    details += [more] if more else []
    SubElement(element, tag, message=shown, type=str(result.status)).text = "\n".join(details)
    return element


def _output(text: str) -> str:
    """Jenkins and GitLab publish any file that a test's output names in this way."""
    return text.replace("[[ATTACHMENT|", "[[ATTACHMENT\\|")
