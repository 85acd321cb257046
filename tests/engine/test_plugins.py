"""Rows from another installed package. The good one is the manual's own example."""

import re
from pathlib import Path

import pytest

from tests.command import releasecheck
from tests.scripted import good_reply, scripted

MANUAL = (Path(__file__).parents[2] / "docs/writing-a-row.md").read_text()
EXAMPLE = re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture
def install(tmp_path):
    """Lays a package out as pip does, and gives the environment that finds it."""

    def install(source):
        (tmp_path / "lab_rows.py").write_text(source)
        (info := tmp_path / "lab_rows-1.dist-info").mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lab-rows\nVersion: 1\n")
        (info / "entry_points.txt").write_text("[releasecheck.rows]\nchat-system = lab_rows:ROW\n")
        return {"PYTHONPATH": tmp_path}

    return install


def echo(roles):
    return lambda fields: good_reply(
        fields, " ".join(turn["content"] for turn in fields["messages"] if turn["role"] in roles)
    )


def test_the_manuals_row_runs_and_is_self_tested(install, tmp_path):
    env = install(EXAMPLE)
    assert releasecheck("--self-test", env=env).statuses["chat-system"] == "PASS"
    assert "a dropped system prompt" in releasecheck("rows", env=env).out
    for roles, status in ((("system", "user"), "PASS"), (("user",), "FAIL")):
        with scripted(echo(roles)) as server:
            options = ("--row", "chat-system", "--record", tmp_path / status)
            assert releasecheck(*server.options, *options, env=env).statuses == {"chat-system": status}
    without_it = releasecheck("judge", tmp_path / "PASS")
    assert (without_it.code, "not installed" in without_it.out) == (3, True), without_it


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("import no_such_module", "no_such_module"),
        ("raise SystemExit(0)", "SystemExit"),
        ("ROW = 7", "not a Row"),
        (EXAMPLE.replace('"chat-system"', '"chat-followup"'), "already is a row"),
    ],
    ids=["import", "exit", "type", "name"],
)
def test_a_plugin_that_will_not_load_is_unknown_by_name(install, source, says):
    env = install(source)
    with scripted() as server:
        runs = releasecheck(*server.options, env=env), releasecheck("--self-test", env=env)
    for ran in runs:
        assert (ran.code, ran.statuses["chat-system"], ran.statuses["chat"]) == (3, "UNKNOWN", "PASS"), ran
        assert "lab-rows" in ran.messages["chat-system"]
        assert says in ran.messages["chat-system"]


@pytest.mark.parametrize("function", ["probe(board)", "verdict(evidence)"])
def test_a_row_that_raises_is_unknown_and_stops_no_other(install, function):
    env = install(EXAMPLE.replace(f"{function}:\n", f"{function}:\n    1 / 0\n"))
    with scripted() as server:
        ran = releasecheck(*server.options, "--row", "chat-system", "--row", "chat", env=env)
    assert (ran.code, ran.statuses) == (3, {"chat": "PASS", "chat-system": "UNKNOWN"}), ran
    assert "ZeroDivisionError" in ran.out


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ('yield Case("it forgets"', "# ", "no failing case"),
        ('yield Case("it recalls"', "# ", "no passing case"),
        ("if not holds_expected(system)", "if False", "'it forgets' should be FAIL"),
    ],
)
def test_the_self_test_can_fail(install, old, new, says):
    ran = releasecheck("--self-test", env=install(EXAMPLE.replace(old, new)))
    assert (ran.code, ran.failed) == (1, ["chat-system"]), ran
    assert says in ran.messages["chat-system"]
