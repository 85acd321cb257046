"""Run a program that prints the log, with a time limit and without holding all that it prints."""

import os
import selectors
import time
from collections.abc import Iterator
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired

from releasecheck.board.kernel_log.source import CHUNK_BYTES, LogUnreadable
from releasecheck.kernel.lines import LineBuffer

TIMEOUT_S = 10.0
MAX_OUTPUT_BYTES = 64 << 20
_COMPLAINT_BYTES = 300


class ProgramFailed(LogUnreadable):
    """The program ran and refused."""


def printed_lines(command: list[str], remedy: str) -> Iterator[bytes]:
    """Blocks of the program's output. Raises LogUnreadable, after them, if it did not end well."""
    environment = {**os.environ, "LC_ALL": "C"}
    try:
        process = Popen(command, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, env=environment)
    except OSError as error:
        raise LogUnreadable(f"{command[0]} cannot be run: {error.strerror}") from error
    deadline = time.monotonic() + TIMEOUT_S
    lines, complaint, has_printed = LineBuffer(), b"", False
    with process, selectors.DefaultSelector() as selector:
        try:
            for pipe in filter(None, (process.stdout, process.stderr)):
                selector.register(pipe, selectors.EVENT_READ)
            while selector.get_map():
                if time.monotonic() > deadline:
                    raise TimeoutExpired(command, TIMEOUT_S)
                for key, _ in selector.select(deadline - time.monotonic()):
                    chunk = os.read(key.fd, CHUNK_BYTES)
                    if not chunk:
                        selector.unregister(key.fileobj)
                    elif key.fileobj is process.stderr:
                        complaint = (complaint + chunk)[:_COMPLAINT_BYTES]
                    else:
                        has_printed = True
                        yield lines.feed(chunk)
            status = process.wait(max(0.1, deadline - time.monotonic()))
        except TimeoutExpired as error:
            raise LogUnreadable(f"{command[0]} did not finish within {TIMEOUT_S:g} s") from error
        finally:
            process.kill()
    if status != 0 or (complaint and not has_printed):
        said = " ".join(complaint.decode(errors="replace").split()) or f"exit status {status}"
        raise ProgramFailed(f"{command[0]} failed: {said} ({remedy})")
    yield lines.flush()


def printed(command: list[str], remedy: str) -> bytes:
    """All of the program's output."""
    output = bytearray()
    for block in printed_lines(command, remedy):
        output += block
        if len(output) > MAX_OUTPUT_BYTES:
            raise LogUnreadable(f"the log is over {MAX_OUTPUT_BYTES >> 20} MB (use --kernel-log kmsg)")
    return bytes(output)
