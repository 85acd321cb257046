"""Of the elements and attributes that Jenkins' xUnit plugin takes, those that a report of ours may use."""

import re
from typing import NamedTuple
from xml.etree.ElementTree import fromstring


class Rule(NamedTuple):
    required: str = ""
    optional: str = ""
    children: str = ""


RULES = {
    "testsuites": Rule(optional="name time tests failures errors", children="testsuite"),
    "testsuite": Rule(
        "name tests failures errors", "skipped time timestamp hostname", "properties testcase system-out"
    ),
    "properties": Rule(children="property"),
    "property": Rule("name value"),
    "testcase": Rule("name", "classname time", "failure error skipped system-out"),
    "failure": Rule(optional="message type"),
    "error": Rule(optional="message type"),
    "skipped": Rule(optional="message type"),
    "system-out": Rule(),
}


def assert_jenkins_takes(text):
    for element in fromstring(text.encode()).iter():
        required, optional, children = (set(names.split()) for names in RULES[element.tag])
        assert required <= element.attrib.keys() <= required | optional, element
        assert {child.tag for child in element} <= children, element
        assert re.fullmatch(r"\d+(\.\d{1,3})?", element.get("time", "0")), element
