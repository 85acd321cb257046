"""The forms in which drivers tell what a process has done on the NPU, and what it holds there."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

_BYTES_IN = {"": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}


class Context(NamedTuple):
    """A process's place on the NPU. Its count goes when it does."""

    pid: int
    """As the host numbers it, also for a process in a container."""
    number: int
    jobs: int
    """Those that have ended, well or not."""


class ContextQuery(NamedTuple):
    """An ioctl on the NPU's node that fills a buffer with the contexts of every process."""

    request: int
    buffer_size: int
    argument: Callable[[int, int], bytes]
    """Made from the buffer's size and its address."""
    parse: Callable[[bytes], list[Context]]
    """It gets the whole buffer, which was all zeros before the call."""
    not_on_chips: tuple[str, ...] = ()
    """Those whose jobs the driver does not count."""


def drm_memory_kb(fdinfo: Mapping[str, str]) -> int | None:
    """The size of a client's buffers. The kernel prints it in the largest unit that divides it."""
    number, _, unit = fdinfo.get("drm-total-memory", "").partition(" ")
    if not number.isdecimal() or unit not in _BYTES_IN:
        return None
    return int(number) * _BYTES_IN[unit] // 1024
