"""The kinds of value that options take, each checked in one way wherever the value came from."""

import os
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, get_args

from releasecheck.errors import UsageError
from releasecheck.evidence.options import Device, Option

KEY_VARIABLE = "LEMONADE_API_KEY"
_LONGEST_S = 30 * 86400
_MOST_ROUNDS = 10_000
_SECONDS_IN = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_SPAN = r"(\d+(?:\.\d+)?) ?(min|[smhd])"


def text(flag: str, value: str) -> str:
    """An empty value is usually a shell variable that was not set, and must not mean "the default"."""
    if not value.strip():
        raise UsageError(f"{flag} is empty")
    if re.search(r"[\ud800-\udfff]", value):
        raise UsageError(f"{flag} is not valid UTF-8")
    if "\0" in value:
        raise UsageError(f"{flag} holds a NUL character")
    return value


def _texts(flag: str, values: Iterable[str]) -> tuple[str, ...]:
    return tuple(text(flag, value) for value in values)


def _devices(flag: str, values: Iterable[str]) -> tuple[str, ...]:
    found = []
    for value in values:
        model, sign, device = (part.strip() for part in text(flag, value).rpartition("="))
        if device not in get_args(Device) or (sign and not model):
            raise UsageError(f"{flag} takes npu, gpu or cpu, or MODEL=DEVICE, not {value!r}")
        found.append(model + sign + device)
    return tuple(found)


# Each range below is written so that NaN falls outside it.
def _seconds(flag: str, value: float) -> float:
    if not 0 <= value <= _LONGEST_S:
        raise UsageError(f"{flag} takes 0 to {_LONGEST_S} seconds, not {value:g}")
    return float(value)


def time_limit(flag: str, value: float) -> float:
    if not 0 < value <= _LONGEST_S:
        raise UsageError(f"{flag} takes more than 0 to {_LONGEST_S} seconds, not {value:g}")
    return float(value)


def _ratio(flag: str, value: float) -> float:
    if not 0 <= value < 1:
        raise UsageError(f"{flag} takes 0 to less than 1, as 0.5 for half the speed; not {value:g}")
    return float(value)


def _count(flag: str, value: int) -> int:
    if not 1 <= value <= _MOST_ROUNDS:
        raise UsageError(f"{flag} takes 1 to {_MOST_ROUNDS}, not {value}")
    return value


def count_or_time(flag: str, value: str) -> tuple[int, float]:
    """(requests, seconds): a count, or a time such as 90s, 30m or 1h30m."""
    value = value.strip().lower()
    if re.fullmatch(r"[0-9]{1,9}", value) and int(value):
        return int(value), 0.0
    if not re.fullmatch(rf"(?:{_SPAN} ?)+", value):
        raise UsageError(f"{flag} takes a number of requests or a time such as 30m or 1h, not {value!r}")
    total_s = sum(float(number) * _SECONDS_IN[unit] for number, unit in re.findall(_SPAN, value))
    return 0, time_limit(flag, total_s)


class _Kind(NamedTuple):
    type: Any
    check: Callable[[str, Any], Any] = lambda _, value: value


_KINDS = {
    "text": _Kind(str, text),
    "texts": _Kind(list[str], _texts),
    "devices": _Kind(list[str], _devices),
    # In a config these four start at its folder. `fleet` takes an input along to the boards.
    "input": _Kind(str, text),
    # Each of these is a file or a folder.
    "inputs": _Kind(list[str], _texts),
    "output": _Kind(str, text),
    "log source": _Kind(str, text),
    "switch": _Kind(bool),
    "integer": _Kind(int),
    "count": _Kind(int, _count),
    "seconds": _Kind(float, _seconds),
    "time limit": _Kind(float, time_limit),
    "ratio": _Kind(float, _ratio),
    "soak": _Kind(str, count_or_time),
}


def type_of(option: Option) -> Any:
    return _KINDS[option.kind].type if option.kind in _KINDS else option.kind


def is_repeatable(option: Option) -> bool:
    return bool(type_of(option) == list[str])


def from_variable(option: Option, value: str) -> Any:
    """The text of an option's variable, as the type that its flag gives."""
    wanted = type_of(option)
    if is_repeatable(option):
        return [value]
    if wanted is bool:
        return value.strip().lower() not in ("0", "false", "no", "off")
    try:
        return wanted(value) if wanted in (int, float) else value
    except ValueError:
        raise UsageError(f"{option.variable} takes a number, not {value!r}") from None


def checked(option: Option, value: Any) -> Any:
    if option.kind in _KINDS:
        return _KINDS[option.kind].check(option.flag, value)
    if value not in get_args(option.kind):
        raise UsageError(
            f"{option.variable or option.flag} is one of {', '.join(get_args(option.kind))}, not {value!r}"
        )
    return value


def api_key() -> str | None:
    # A key read from a file often brings its line ending along.
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{KEY_VARIABLE} holds a character that an HTTP header cannot carry")
    return key or None
