import pytest

from releasecheck.board.kernel_log import KernelWatch
from releasecheck.kernel import Rules


@pytest.fixture
def watch():
    """Opens watches, and closes them afterwards."""
    opened = []

    def open_watch(choice, bookmark=None, rules=None):
        opened.append(KernelWatch(str(choice), rules or Rules(), bookmark))
        return opened[-1]

    yield open_watch
    for each in opened:
        each.close()
