"""A scenario as the text of its file."""

import base64
import json
from dataclasses import fields
from typing import Any

from releasecheck.evidence.exchange import Upload
from releasecheck.scenario.steps import Scenario, Step


def to_text(scenario: Scenario) -> str:
    document = _what_is_set(scenario, Scenario(requests=()))
    document["requests"] = [_item(step) for step in scenario.requests]
    text = json.dumps(document, indent=2, ensure_ascii=False)
    # Half a surrogate pair can stand in a file only as its escape.
    return text.encode("utf-8", "backslashreplace").decode() + "\n"


def _item(step: Step) -> dict[str, Any]:
    item = _what_is_set(step, Step(body=step.body))
    if step.files:
        item["files"] = {name: _file(upload) for name, upload in step.files.items()}
    return item | {"body": step.body}


def _file(upload: Upload) -> dict[str, Any]:
    file = {"filename": upload.filename, "content_type": upload.content_type}
    if upload.speech:
        return {**file, "speech": upload.speech}
    return {**file, "base64": base64.b64encode(upload.data).decode()}


def _what_is_set(value: Scenario | Step, plain: Scenario | Step) -> dict[str, Any]:
    names = (each.name for each in fields(value) if each.compare)
    return {name: getattr(value, name) for name in names if getattr(value, name) != getattr(plain, name)}
