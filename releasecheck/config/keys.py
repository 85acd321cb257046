"""Spells a table's keys one way, and says what was meant by one that is unknown."""

import re
from collections.abc import Collection, Iterator, Mapping
from difflib import SequenceMatcher
from typing import Any

from releasecheck.config.table import NOT_IN_A_CONFIG

TOP = ""
Known = Mapping[str, Collection[str]]
"""The keys of each kind of table."""

KEY_ADVICE = "a config must not hold the API key; set LEMONADE_API_KEY in the environment"
_SECRET = re.compile(r"(^|_)(api_?key|api_token|password|secret|authorization|bearer)$|^(auth_)?(key|token)$")
# Other words for those that the keys use.
_WORDS = {
    other: word
    for word, others in {
        "min": "minimum least floor oldest",
        "max": "maximum",
        "expected": "expect required require",
        "firmware": "fw",
        "tokens per s": "tps decode decoding",
        "first token s": "ttft",
        "s": "sec second seconds",
        "expires": "until expiry expiration date",
        "reason": "why comment justification",
        "command": "cmd run shell script exec",
        "exit code": "rc returncode",
        "output": "stdout",
        "match": "contains regex matches pattern body",
        "file": "path exists",
        "fail": "deny forbid",
        "ignore": "allow",
    }.items()
    for other in others.split()
}
_LEAST_LIKENESS = 0.62


def normalised(table: Mapping[str, Any], kind: str, known: Known, problems: list[str]) -> dict[str, Any]:
    """The known keys, with `_` for `-`. What is wrong with the others goes into `problems`."""
    found: dict[str, Any] = {}
    for typed, value in table.items():
        key = typed.replace("-", "_")
        if key in found:
            problems.append(f"{typed!r} is given twice, with '-' and with '_'")
        elif key in known[kind]:
            found[key] = value
        else:
            problems += _unknown(typed, value, kind, known)
    return found


def _unknown(typed: str, value: Any, kind: str, known: Known) -> Iterator[str]:
    key = typed.replace("-", "_").lower()
    tables = value if isinstance(value, list) else [value]
    inner = {name: None for table in tables if isinstance(table, dict) for name in table}
    if any(_SECRET.search(name.replace("-", "_").lower()) for name in (key, *inner)):
        yield f"{typed!r}: {KEY_ADVICE}"
    elif key in NOT_IN_A_CONFIG:
        yield f"{typed!r} is no key of a config: {NOT_IN_A_CONFIG[key]}"
    elif inner and kind == TOP:
        likeness, table = max((_likeness(key, name), name) for name in known if name)
        if likeness >= _LEAST_LIKENESS:
            yield f"unknown table {typed!r}. Did you mean [[{table}]]?"
            return
        for name in inner:
            guesses = (f"{key}_{name}", name.replace("-", "_"))
            yield f"unknown key {f'{typed}.{name}'!r}. {_suggestion(guesses, None, known)}"
    elif homes := [other for other in known if key in known[other] and other != kind]:
        yield f"{typed!r} is in the wrong table: it belongs {' or '.join(map(_place, homes))}"
    else:
        yield f"unknown key {typed!r}. {_suggestion((key,), kind, known)}"


def _suggestion(guesses: tuple[str, ...], kind: str | None, known: Known) -> str:
    # A key of this table wins over a slightly nearer one of another.
    likeness, key, home = max(
        (_likeness(guess, key) - 0.15 * (home != (kind or TOP)), key, home)
        for home, keys in known.items()
        for key in keys
        for guess in guesses
    )
    if likeness < _LEAST_LIKENESS:
        return f"The keys {_place(kind or TOP)} are: {', '.join(known[kind or TOP])}"
    if home == TOP and key in known:
        return f"Did you mean [[{key}]]?"
    return f"Did you mean {key!r}{'' if home == kind else f', {_place(home)}'}?"


def _likeness(guess: str, key: str) -> float:
    def words(name: str) -> set[str]:
        parts = (word for part in re.split(r"[\W_]+", name) for word in _WORDS.get(part, part).split())
        return {word.removesuffix("s") for word in parts} - {"", "version", "per", "extra", "on"}

    mine, theirs = words(guess), words(key)
    shared = 2 * len(mine & theirs) / (len(mine) + len(theirs))
    if mine - {"expected"} and mine - {"expected"} <= theirs:
        shared = max(shared, 0.7)
    spelt = SequenceMatcher(None, guess[:100], key).ratio()
    return max(shared, spelt) + spelt / 100


def _place(kind: str) -> str:
    return f"in a [[{kind}]] table" if kind else "at the top of the file, before any table"
