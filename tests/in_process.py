"""Runs releasecheck inside the test's own process, which saves a second for each run."""

import io
import signal
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from unittest import mock

import pytest

from releasecheck import cli
from releasecheck.engine import from_python, surroundings
from releasecheck.engine.surroundings import Site
from tests.command import Ran, environment


def releasecheck(*arguments):
    """As `tests.command.releasecheck`."""
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
    # The command leaves these ignored, since its process is about to end.
    handlers = {stop: signal.getsignal(stop) for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    try:
        with (
            mock.patch.object(sys, "argv", ["releasecheck", *map(str, arguments)]),
            mock.patch.dict("os.environ", environment(), clear=True),
            redirect_stdout(out),
            redirect_stderr(err),
            pytest.raises(SystemExit) as leaving,
        ):
            cli.main()
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
    return Ran(leaving.value.code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


@contextmanager
def on_a_bare_machine():
    """To look at the real one takes other programs, which a fast test may not start."""
    bare = partial(Site, root=Path("/nonexistent"))
    with mock.patch.object(surroundings, "Site", bare), mock.patch.object(from_python, "Site", bare):
        yield
