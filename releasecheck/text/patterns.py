"""Search with a site's regular expression, within a limit of CPU time.

A pattern means what it does to `re`. That module cannot be stopped, so the search is done by `regex`, which
is imported only when there is a pattern.
"""

import re
import time
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

SEARCH_LIMIT_S = 3.0
TOTAL_LIMIT_S = 10.0
"""For all the slow searches of a process together."""
_REGAINED_PER_S = 0.02
"""So that a soak, or a program that gates many boards, does not run dry."""
_QUICK_S = 0.0002
"""A search that is done in this time is free: an ordinary pattern may be tried on any amount of text."""
_TRIAL_LIMIT_S = 0.5
_MOST_REPEATS = 20_000

_WORD = r"[\p{L}\p{N}_]"
# Where the two modules differ outside ASCII, the classes of `re` are spelled out.
_CLASSES = {r"\w": _WORD, r"\W": f"[^{_WORD}]", r"\s": r"[\s\x1c-\x1f]", r"\S": r"[^\s\x1c-\x1f]"}
_IN_A_SET = _CLASSES | {"[": r"\["}
# To `regex`, a brace that begins no count may begin a fuzzy match.
_OUTSIDE_A_SET = _CLASSES | {
    "{": r"\{",
    r"\b": f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))",
    r"\B": f"(?:(?<={_WORD})(?={_WORD})|(?<!{_WORD})(?!{_WORD}))",
}
_ATOM = r"(?:\\.|\[[^]]*\]|[^\\()[])"
_REPEATED_REPEAT = rf"\((?:\?:)?{_ATOM}[+*](?:{_ATOM}[?*])*\)[+*]"
_TOKEN = r"\\N\{.*?\}|\\.|\(\?#.*?\)|\[\^?\]?(?:\\.|[^]\\])*\]|\{(?:\d+|\d*,\d*)\}|."


class _Budget:
    def __init__(self) -> None:
        self._left_s, self._counted_at = TOTAL_LIMIT_S, time.monotonic()
        self._paid_for: dict[tuple[Any, int], bool] = {}
        """By pattern and hash of the text. A run's log is scanned again for each of its results."""

    def search(self, compiled: Any, text: str, limit_s: float) -> bool | None:
        key = (compiled, hash(text))
        if key in self._paid_for:
            return self._paid_for[key]
        now = time.monotonic()
        self._left_s = min(TOTAL_LIMIT_S, self._left_s + (now - self._counted_at) * _REGAINED_PER_S)
        self._counted_at, began = now, time.thread_time()
        found = _search(compiled, text, min(limit_s, self._left_s)) if self._left_s > 0 else None
        self._left_s -= time.thread_time() - began
        if found is not None:
            self._paid_for[key] = found
        return found


_budget = _Budget()


def search(pattern: str, text: str, multiline: bool = False, limit_s: float = SEARCH_LIMIT_S) -> bool | None:
    """Whether the pattern is found in the text. None if that cannot be told, as `gave_up` words it."""
    compiled = _compile(pattern, multiline)
    if compiled is None:
        return None
    # Reading the clock costs more than most searches, and most lines lack the pattern's first words.
    return _first_words(pattern) in text and _search_within_budget(compiled, text, limit_s)


def is_catastrophic(pattern: str, samples: Iterable[str]) -> bool:
    """Tries it on the samples, and on lines that nearly match. A sound pattern needs milliseconds for those."""
    # `regex` brings a repeat of a repeat down to quadratic time, so only a long line shows it up.
    length = 8000 if re.search(_REPEATED_REPEAT, pattern) else 200
    runs = [unit * (length // len(unit)) for unit in ("a", "0", " ", "word ")]
    lines = [*samples, *(run + ": !" for run in runs)]
    return any(search(pattern, line, limit_s=_TRIAL_LIMIT_S) is None for line in lines)


def gave_up(pattern: str) -> str:
    if _compile(pattern, False) is None:
        return f"the pattern {pattern!r} is not valid, or spells out over {_MOST_REPEATS:,} repeats"
    return f"the pattern {pattern!r} takes too long to search (simplify it: avoid a repeat inside a repeat)"


@lru_cache(maxsize=4096)
def _first_words(pattern: str) -> str:
    found = re.match(r"(?:\^|\\b)?([\w :=,/-]*)(?![*?{]|\(\?#)", pattern)
    return found[1] if found and "|" not in pattern else ""


@lru_cache(maxsize=2048)
def _search_within_budget(compiled: Any, text: str, limit_s: float) -> bool | None:
    found = _search(compiled, text, _QUICK_S)
    return _budget.search(compiled, text, limit_s) if found is None else found


def _search(compiled: Any, text: str, limit_s: float) -> bool | None:
    try:
        # The limit is on the whole process's CPU time, so no other thread may run meanwhile.
        return compiled.search(text, timeout=limit_s, concurrent=False) is not None
    except (TimeoutError, MemoryError):
        return None


@lru_cache(maxsize=4096)
def _compile(pattern: str, multiline: bool) -> Any:
    """None for a pattern that cannot be used. One from a record has not been through the config's checks."""
    import regex

    try:
        comment = r"#[^\n]*|" if re.compile(pattern).flags & re.VERBOSE else ""
        tokens = re.findall(comment + _TOKEN, pattern, re.DOTALL)
        if _unrolled_size(tokens) > _MOST_REPEATS:
            return None
        # Version 1 has nested sets, and -f turns its full case folding off.
        spelled = "(?V1-f)" + "".join(map(_respelled, tokens))
        return regex.compile(spelled, regex.MULTILINE if multiline else 0)
    except (re.error, regex.error, Warning, ValueError, OverflowError, RecursionError):
        return None


def _respelled(token: str) -> str:
    if token.startswith("["):
        return "[" + "".join(_IN_A_SET.get(part, part) for part in re.findall(r"(?s)\\.|.", token[1:]))
    return _OUTSIDE_A_SET.get(token, token)


def _unrolled_size(tokens: list[str]) -> int:
    """`regex` compiles x{1000} as a thousand copies, and no time limit covers that."""
    open_groups, last = [0], 0
    for token in tokens:
        if token == "(":
            open_groups.append(0)
            continue
        if token == ")" and len(open_groups) > 1:
            last = open_groups.pop()
        elif count := re.match(r"\{(\d+)", token):
            last *= int(count[1])
        else:
            last = 1
        open_groups[-1] += last
    return sum(open_groups)
