"""Words that release 1.0 used and a newcomer cannot know, and those that are shown in their place.

A step keeps its label in a record, since verdicts and baselines find it by that.
"""

import re
from collections.abc import Iterable

_FOLLOW_UPS = {
    "arm A": "follow-up alone",
    "arm B": "follow-up with history",
    "arm B, whole": "follow-up with history, unstreamed",
}
_STEPS = (
    (r"^sentinel (before|after)$", r"easy question \1 this row"),
    (r"^twin(?= at \d)", "second question"),
    (r"(?<=, )twin(?= \d+$)", "control"),
)
_UNSTREAMED_STEPS = (
    (r"^before a whole reply$", "before an unstreamed reply"),
    (r"(?:^|(?<=, ))whole(?=$|,| again$| copy )", "unstreamed"),
)
# Today's words and those of release 1.0, in the order in which they are put back.
_FORMERLY = (
    ("follow-up alone:", "arm A (alone):"),
    ("follow-up with history:", "arm B (with history):"),
    ("follow-up alone", "arm A"),
    ("follow-up with history", "arm B"),
    ("easy question after this row:", "the sentinel after this row:"),
    ("easy question after this row", "sentinel after"),
    ("easy question before this row", "sentinel before"),
    ("an easy question got", "the sentinel said"),
    ("second question at", "twin at"),
    (", control ", ", twin "),
    ("an unstreamed", "a whole"),
    ("unstreamed", "whole"),
)


def step_name(label: str, row: str, *, streamed: bool) -> str:
    """`row` is empty in made-up evidence."""
    if label in _FOLLOW_UPS and ("-followup" in row or not row):
        return _FOLLOW_UPS[label]
    for pattern, plain in _STEPS if streamed else (*_STEPS, *_UNSTREAMED_STEPS):
        label = re.sub(pattern, plain, label)
    return label


def wordings(text: str) -> tuple[str, ...]:
    """The text, and how release 1.0 may have worded it, for the waivers that were written from its output."""
    # That release explained a step's label where it opened a result's line, and not elsewhere.
    bare = [(now, then) for now, then in _FORMERLY if not now.endswith(":")]
    return text, _put_back(text, _FORMERLY), _put_back(text, bare)


def _put_back(text: str, pairs: Iterable[tuple[str, str]]) -> str:
    for now, then in pairs:
        text = text.replace(now, then)
    return text
