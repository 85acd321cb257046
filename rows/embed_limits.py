"""Tells a server that names one of its limits from one that breaks."""

import re

from releasecheck.api import Exchange, error_status, says_too_long, server_error

_REFUSALS = (400, 413, 422)
# llama.cpp says this under HTTP 500, of a text that is longer than its batch.
_TOO_LARGE = re.compile(r"too large to process|larger than the max", re.IGNORECASE)


def is_past_a_limit(exchange: Exchange) -> bool:
    error = server_error(exchange)
    if error is None:
        return False
    is_refusal = error_status(exchange) in _REFUSALS
    return is_refusal or says_too_long(exchange) or bool(_TOO_LARGE.search(error.message))
