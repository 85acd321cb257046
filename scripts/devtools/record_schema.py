"""Prints the JSON Schema of a record's line: python -m scripts.devtools.record_schema > docs/record.schema.json"""

import json
from typing import Any

from releasecheck.record.journal import entry_adapter


def without_titles(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: without_titles(value) for key, value in node.items() if key != "title"}
    return [without_titles(item) for item in node] if isinstance(node, list) else node


def schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "One line of a releasecheck record",
        "required": ["event", "crc"],
        "properties": {"crc": {"type": "string", "pattern": "^[0-9a-f]{8}$"}},
        **without_titles(entry_adapter().json_schema(mode="serialization")),
    }


if __name__ == "__main__":
    print(json.dumps(schema(), indent=1))
