"""Rows from loose files. The good one is the manual's own example."""

import sys

import pytest

from releasecheck import UsageError, run_gate
from releasecheck.cli.fleet_options import rehearse
from releasecheck.engine.registry import load_rows
from tests.engine.test_plugins import EXAMPLE, echo
from tests.in_process import on_a_bare_machine, releasecheck
from tests.scripted import scripted

WITH_HELPER = "from lab_words import NAME\n" + EXAMPLE.replace('"chat-system"', "NAME")


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, source=EXAMPLE):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text(source)
        return name

    return write


def added(*paths):
    return set(load_rows(paths)) - set(load_rows())


def test_a_file_joins_the_run_and_is_judged_again_only_when_it_is_named(write, tmp_path):
    write("site/lab.py")
    config = write("site/gate.toml", 'rows = "lab.py"\nrow = "chat-system"')
    for roles, status in ((("system", "user"), "PASS"), (("user",), "FAIL")):
        with on_a_bare_machine(), scripted(echo(roles)) as server:
            ran = releasecheck(*server.options, "--config", config, "--record", status)
        assert ran.statuses == {"chat-system": status}, ran
    assert "site/lab.py" in ran.out.partition("repeat:")[2]
    assert releasecheck("judge", "FAIL", "--rows", "site").statuses == {"chat-system": "FAIL"}
    assert releasecheck("judge", "PASS", "--config", config).code == 0
    assert releasecheck("compare", "PASS", "FAIL", "--rows", "site").code == 1
    assert "a dropped system prompt" in releasecheck("rows", "--rows", "site").out

    write("site/lab.py", "open('ran', 'w').close()")
    releasecheck("judge", "FAIL", "--baseline", "PASS")
    without = releasecheck("judge", "PASS")
    assert (without.code, "the run had --rows" in without.out) == (3, True), without
    assert not (tmp_path / "ran").exists()


def test_the_self_test_tries_its_cases(write):
    write("lab.py", EXAMPLE.replace("if not holds_expected(system)", "if False"))
    ran = releasecheck("--self-test", "--rows", "lab.py")
    assert (ran.code, ran.failed) == (1, ["chat-system"]), ran


def test_folders_keep_their_helpers_apart_and_leave_nothing_behind(write, tmp_path):
    search_path = list(sys.path)
    for name in ("one", "two"):
        write(f"{name}/lab.py", WITH_HELPER)
        write(f"{name}/lab_words.py", f"NAME = {name!r}")
        write(f"{name}/_draft.py", "1 / 0")
    write("two/json.py", EXAMPLE.replace("ROW =", "import json\nother =").replace("chat-system", "three"))
    assert added("one", "two", "one/lab.py") == {"chat-one", "chat-two", "chat-three"}
    assert (sys.path, list(tmp_path.rglob("__pycache__"))) == (search_path, [])


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("\n\ndef probe(:\n", "site/lab.py, line 3: SyntaxError"),
        ("\nimport no_such_module", "site/lab.py, line 2: ModuleNotFoundError"),
        ("import _broken", "site/_broken.py, line 2: ZeroDivisionError"),
        ("raise SystemExit(0)", "site/lab.py, line 1: SystemExit"),
        ("\0", "site/lab.py"),
        (
            EXAMPLE.replace('"chat-system"', '"a b"'),
            f"site/lab.py, line {EXAMPLE.count(chr(10))}: ValueError",
        ),
        (EXAMPLE + "ROWS = [ROW, 7]", "site/lab.py: ROWS holds something of the type int"),
        (EXAMPLE.replace("chat-system", "chat-followup"), "site/lab.py: there already is a row"),
        (EXAMPLE.replace("chat-system", "good"), "site/lab.py: there already is a row named chat-good"),
        ("", "site/lab.py defines no row"),
    ],
    ids=["syntax", "import", "helper", "exit", "binary", "name", "type", "built-in", "twice", "empty"],
)
def test_a_broken_file_stops_the_run_and_says_where(write, source, says):
    write("site/good.py", EXAMPLE.replace("chat-system", "good"))
    write("site/_broken.py", "\n1 / 0")
    write("site/lab.py", source)
    with pytest.raises(UsageError) as refusal:
        run_gate(rows="site", url="no such place")
    assert says in str(refusal.value)


def test_a_rows_name_in_place_of_a_path_and_an_empty_folder(write):
    with pytest.raises(UsageError, match="use --row, or `row` in a config"):
        added("chat")
    write("site/notes.txt")
    with pytest.raises(UsageError, match="no Python file in the folder site"):
        added("site")


def test_fleet_takes_a_folder_whole_and_a_file_with_what_it_imports(write):
    for name in ("a/unrelated.txt", "b/data/words.txt", "b/.git/config", "b/lab.py"):
        write(name)
    write("a/lab.py", WITH_HELPER)
    write("a/lab_words.py", "NAME = 'one'")
    job = rehearse.__wrapped__(("--rows", "a/lab.py", "--rows", "b"))
    assert set(job.copies) == {
        "rows-1/lab.py",
        "rows-1/lab_words.py",
        "rows-2/lab.py",
        "rows-2/data/words.txt",
    }
    assert (job.arguments, job.file_options) == ([], [("--rows", "rows-1/lab.py"), ("--rows", "rows-2")])
