"""A list in a reply that has one item for each input, and in which `index` says for which."""

from typing import Any

from releasecheck.wire.loose_json import count_at


def places(items: list[Any]) -> list[int | None]:
    """Some servers leave `index` out, and keep the order."""
    indexes = [count_at(item, "index") for item in items]
    return list(range(len(items))) if all(index is None for index in indexes) else indexes


def place_flaw(items: list[Any], inputs: int) -> str | None:
    found = places(items)
    if len(set(found)) == len(found) and all(place in range(inputs) for place in found):
        return None
    return f"the reply's items have the indexes {str(found)[:80]}, which do not name the {inputs} inputs once each"
