"""The models that `flm serve` runs beside its chat model, with --embed 1 and --asr 1. No route lists them."""

import re

from releasecheck.backends.openai import Caller
from releasecheck.evidence.exchange import Exchange, Upload
from releasecheck.wire.errors import error_in

_EMBEDDING, _SPEECH = TAGS = ("embed-gemma:300m", "whisper-v3:turbo")
_SAYS_OFF = re.compile(r"not (enabled|loaded|supported|found)|disabled|no \w+ model", re.IGNORECASE)


async def switched_on(board: Caller, loaded: str | None) -> list[str]:
    """These requests hold nothing to work on, so they cost the NPU nothing. The routes only echo the model's name."""
    no_texts = {"model": loaded or _EMBEDDING, "input": []}
    no_sound = {"file": Upload("empty.wav", "audio/wav", b"")}
    replies = {
        _EMBEDDING: await board.call("any embedding model", "embeddings", no_texts),
        _SPEECH: await board.call(
            "any speech model", "audio/transcriptions", {"model": loaded or _SPEECH}, files=no_sound
        ),
    }
    return [tag for tag, reply in replies.items() if _is_on(reply)]


def _is_on(reply: Exchange) -> bool:
    """A route that is off answers `null`. One that is on complains of the empty request, or gives an empty answer."""
    if not reply.ok or not isinstance(reply.json, dict):
        return False
    if error := error_in(reply.json):
        return not _SAYS_OFF.search(error.message)
    return "data" in reply.json or "text" in reply.json
