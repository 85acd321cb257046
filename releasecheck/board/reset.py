"""Runs the user's command that brings a board back."""

import os
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress

_LOOK_EVERY_S = 0.1
_SHOWN_BYTES = 300


def run_reset(command: str, is_stopped: Callable[[], bool]) -> str | None:
    """Gives what went wrong, if anything did."""
    # Not a pipe, which a server that the command starts would keep open.
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command, shell=True, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        while process.poll() is None:
            if is_stopped():
                process.kill()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_LOOK_EVERY_S)
        if is_stopped():
            return "was interrupted"
        if process.returncode == 0:
            return None
        output.seek(max(0, output.seek(0, os.SEEK_END) - _SHOWN_BYTES))
        said = " ".join(output.read().decode("utf-8", "replace").split())
        return f"ended with exit code {process.returncode}" + (f": {said}" if said else "")
