"""The pytest plugin. Every pytest run in an environment with releasecheck loads this file, so it imports no more."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pytest

from releasecheck import run_gate

_KEYS = ("config", "url", "profile")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("releasecheck", "gate a board with releasecheck")
    group.addoption("--releasecheck", action="store_true", help="Gate the board, with one item for each row.")
    group.addoption(
        "--releasecheck-config", action="append", metavar="FILE", help="As --config: any option of the gate."
    )
    group.addoption("--releasecheck-url", metavar="URL", help="As --url.")
    group.addoption("--releasecheck-profile", metavar="PROFILE", help="As --profile.")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("releasecheck"):
        from releasecheck.pytest_plugin.items import GateItems

        config.pluginmanager.register(GateItems(config, _keys_of(config)), "releasecheck-items")


@pytest.fixture(scope="session")
def releasecheck_gate(pytestconfig: pytest.Config) -> Callable[..., Any]:
    """releasecheck.run_gate, with the --releasecheck-* options as its defaults. The test asserts on what it returns."""
    return partial(run_gate, **_keys_of(pytestconfig))


def _keys_of(config: pytest.Config) -> dict[str, Any]:
    given = {key: config.getoption(f"releasecheck_{key}") for key in _KEYS}
    return {key: value for key, value in given.items() if value is not None}
