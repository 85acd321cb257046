"""What the lines of Lemonade's log mean.

The level of a line tells nothing. A healthy run logs errors for each request that Lemonade or a backend refuses,
and warnings for each client that hangs up. So only the lines that are known to tell of a backend count.
"""

import re

from releasecheck.evidence.server_log import Meaning

# As in `2026-01-31 12:00:00.000 [Error] (Router) Backend load failed: ...`.
_PREFIX = re.compile(r"\[(?P<level>\w+)\] \((?P<tag>[^)]*)\) ")
# These lines may repeat a prompt or a reply, which can say anything.
_BACKEND_OUTPUT_TAG = "Process"
_CHATTY_LEVELS = ("Debug", "Trace")

_FAILED_START = Meaning("failed-start", "a backend failed to start")
_KILLED = Meaning("crash", "a backend stopped answering and was killed")
_DIED = Meaning("crash", "a backend died")
_FOUND_DEAD = Meaning("found-dead", "a backend died")
_LOAD, _UNLOAD = Meaning("load"), Meaning("unload")

# The first that matches counts. A pattern's group is the model.
_MEANINGS = [
    (re.compile(pattern), meaning)
    for pattern, meaning in (
        (r"process has terminated", _FAILED_START),
        # By these words Lemonade itself tells a missing file, for which it starts nothing.
        (r"Backend load failed: (?!.*(?:not found|does not exist|No such file))", _FAILED_START),
        (r"Load failed with non-file-not-found error", _FAILED_START),
        (r"backend marked unavailable: .*; terminating", _KILLED),
        (r"backend marked unavailable", _DIED),
        (r"Reloading model after backend watchdog reset", _DIED),
        (r"Pruning unavailable backend(?: for model: (\S+))?", _FOUND_DEAD),
        (r"Existing backend for (\S+) is unavailable", _FOUND_DEAD),
        (r"(?:Ensuring model loaded|Auto-loading model): (\S+)", _LOAD),
        # Whatever its cause, each unload ends in the first of these.
        (
            r"(?:Evicting model|Options changed, reloading model|Unload model called|evicting LRU): (\S+)",
            _UNLOAD,
        ),
    )
]


def meaning_of(line: str) -> Meaning | None:
    prefix = _PREFIX.search(line)
    if prefix and (prefix["tag"] == _BACKEND_OUTPUT_TAG or prefix["level"] in _CHATTY_LEVELS):
        return None
    for pattern, meaning in _MEANINGS:
        if found := pattern.search(line):
            return Meaning(meaning.kind, meaning.summary, found[1] if pattern.groups else None)
    return None
