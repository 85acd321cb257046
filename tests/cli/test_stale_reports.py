"""After a usage error, CI must not find the last run's PASS in a report."""

from pathlib import Path

import pytest

from releasecheck.config.table import REPORTS
from tests.in_process import on_a_bare_machine, releasecheck
from tests.scripted import scripted

FLAGS = [word for key in REPORTS for word in (f"--{key}", key)]
KEYS = "".join(f'{key} = "{key}"\n' for key in REPORTS)


@pytest.fixture(scope="module")
def passing_reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    with on_a_bare_machine(), scripted() as server:
        flags = (word for key in REPORTS for word in (f"--{key}", folder / key))
        assert (ran := releasecheck(*server.options, *flags)).code == 0, ran
    return {key: (folder / key).read_bytes() for key in REPORTS}


@pytest.fixture
def gate(passing_reports, tmp_path, monkeypatch):
    """The options for a server, in a folder that holds the reports of a pass."""
    monkeypatch.chdir(tmp_path)
    for key, content in passing_reports.items():
        Path(key).write_bytes(content)
    with on_a_bare_machine(), scripted() as server:
        yield server.options


def assert_forgotten(ran, keys=REPORTS):
    assert (ran.code, [key for key in keys if Path(key).read_bytes()]) == (2, []), ran


@pytest.mark.parametrize(
    "mistake",
    [
        ["--no-such-flag"],
        ["--list"],
        ["--version"],
        ["--profile", "fast"],
        ["--timeout", "-1"],
        ["--row", "no-such-row"],
        ["--config", "missing.toml"],
        ["--baseline", "missing"],
        ["--record", "missing/record"],
        ["--resume", "missing"],
        ["--seed"],
        ["stray"],
    ],
    ids=" ".join,
)
def test_a_mistake_on_the_command_line(gate, mistake):
    assert_forgotten(releasecheck(*gate, *FLAGS, *mistake))


@pytest.mark.parametrize(
    "command",
    [
        ["judge", "missing"],
        ["jugde", "missing"],
        ["demo", "--fault", "none"],
        ["fleet"],
        ["--self-test", "-x"],
    ],
    ids=" ".join,
)
def test_a_mistake_in_another_command(gate, command):
    assert_forgotten(releasecheck(*command, "--json=json", "--junit", "junit"), ["json", "junit"])


@pytest.mark.parametrize(
    ("text", "more"),
    [
        (KEYS + "profle = 1", []),
        ("not TOML\n" + KEYS, []),
        (KEYS.encode() + b"# caf\xe9", []),
        (KEYS.replace("\n", "\r\n").encode("utf-16"), ["--no-such-flag"]),
        (KEYS, ["--config", "missing.toml"]),
    ],
    ids=["a key", "no TOML", "no UTF-8", "a flag", "a second config"],
)
def test_reports_that_a_config_names(gate, config, text, more):
    assert_forgotten(releasecheck(*gate, "--config", config(text), *more))


@pytest.mark.parametrize(
    "command",
    [["--help", *FLAGS], ["run", *FLAGS, "-h"], ["demo", "--list", *FLAGS], ["log", "--json", "json"]],
)
def test_a_command_that_writes_no_report_leaves_them(gate, passing_reports, command):
    releasecheck(*command)
    assert {key: Path(key).read_bytes() for key in REPORTS} == passing_reports
