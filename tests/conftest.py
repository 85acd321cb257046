"""The rules of the whole suite, and the fixtures that several folders share."""

import os
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

from scripts.devtools.downloads import BUNDLE_RUNTIME, bundled_wheels
from scripts.devtools.environment import keep_bytecode
from scripts.devtools.steps import CHECKOUT, locked, run
from tests import warm
from tests.fast import FastOnly, is_not_fast
from tests.programs import InstallOnImport, find_download

keep_bytecode()
sys.meta_path.insert(0, InstallOnImport())

# No deadline: how long an example takes on a busy machine says nothing about the code.
settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="only the tests that need nothing but this process")
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out unless --slow is given")
    if config.getoption("--fast"):
        config.pluginmanager.register(FastOnly())
    # A job started in the background ignores SIGINT, and so would the commands whose Ctrl-C is tested.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_unconfigure():
    warm.stop()


@pytest.hookimpl(tryfirst=True)  # xdist reads the groups in this same hook
def pytest_collection_modifyitems(config, items):
    for item in items:
        # One worker takes them all: two real models would fight for the cores.
        if "model_file" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("real-model"))
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def fail_a_skip_in_ci(report):
    is_skip = report.skipped and not hasattr(report, "wasxfail") and not is_not_fast(report)
    if is_skip and os.environ.get("CI") == "true":
        _, _, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"In CI a skip is a failure. {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_a_skip_in_ci((yield))


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    """The one-file build of this checkout. The first worker that needs it builds it for all."""
    find_download(BUNDLE_RUNTIME)
    find_download(bundled_wheels())
    own = tmp_path_factory.getbasetemp()
    path = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "releasecheck"
    with locked(path.with_suffix(".lock")):
        if not path.exists():
            run(CHECKOUT / "scripts/bundle", path)
    return path


@pytest.fixture
def config(tmp_path):
    """Writes a config, and gives its path."""

    def write(text, name="gate.toml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


@pytest.fixture
def little_time(monkeypatch):
    """A site's patterns get a tenth of a second, in place of ten seconds."""
    from releasecheck.text import patterns

    monkeypatch.setattr(patterns, "TOTAL_LIMIT_S", 0.1)
    monkeypatch.setattr(patterns, "_budget", patterns._Budget())
    yield
    patterns._search_within_budget.cache_clear()
