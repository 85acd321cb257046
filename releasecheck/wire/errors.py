"""The many shapes in which servers report an error."""

import json
from typing import Any

from releasecheck.wire.loose_json import count_at, dig, text_at, well_formed
from releasecheck.wire.reply import ServerError


def error_in(document: Any, *, framed: bool = True) -> ServerError | None:
    """The error that a JSON document carries, if it carries one."""
    if not isinstance(document, dict):
        return None
    error = document.get("error")
    if error is None or error is False:
        flat = "error" in (document.get("object"), document.get("status"), document.get("type"))
        if not flat and ("detail" not in document or "choices" in document):
            return None
        error = document
    elif not error and document.get("choices"):
        return None
    return describe_error(error, framed=framed)


def describe_error(error: Any, *, framed: bool = True) -> ServerError:
    """Reads a value that is known to be an error."""
    if isinstance(error, str):
        return ServerError(well_formed(error), framed=framed)
    codes = (text_at(error, "type"), text_at(error, "code"), text_at(error, "details", "code"))
    message = text_at(error, "message") or text_at(error, "detail") or _as_json(dig(error, "detail") or error)
    status = count_at(error, "status_code") or count_at(error, "code")
    return ServerError(message, " ".join(dict.fromkeys(filter(None, codes))), status, framed)


def _as_json(value: Any) -> str:
    try:
        return json.dumps(value)
    except RecursionError:
        return "an error nested too deeply to show"
