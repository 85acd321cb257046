"""An exception from a row, in words that lead its author to the line."""

import traceback

_OURS = "releasecheck"
_CALLERS_OF_A_ROW = (_OURS, "asyncio", "contextlib", "functools")


def raised(problem: BaseException) -> str:
    frames = [
        (str(frame.f_globals.get("__name__", "")), frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(problem.__traceback__)
    ]
    said = f"{type(problem).__name__}: {problem}"
    if not frames:
        return said
    # The row's own last line matters, and not that of a library which it called.
    packages = (_package(name) for name, _, _ in frames)
    row = next((package for package in packages if package not in _CALLERS_OF_A_ROW), _OURS)
    own = [frame for frame in frames if _package(frame[0]) == row] or frames
    _, path, line = own[-1]
    return f"{said}; at {path}:{line}"


def _package(module: str) -> str:
    return module.partition(".")[0]
