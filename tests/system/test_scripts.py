"""scripts/run sets up a fresh checkout, and then stays out of the way.

Most of these use a checkout whose `releasecheck` only reports what it was given, and needs nothing.
"""

import json
import os
import re
import shutil
import signal
import time

import pytest

from scripts.devtools.packages import lock_entries, wanted_by_lock
from scripts.devtools.steps import CHECKOUT, lock_file
from scripts.devtools.wheel import SOURCES, copy_from_checkout
from tests.programs import find_program
from tests.system.processes import TIMEOUT_S, run, start, succeed

# One worker sets the small checkout up once.
pytestmark = pytest.mark.xdist_group("scripts")

PYPROJECT = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "releasecheck"
version = "1"
dependencies = []
optional-dependencies = { none = [] }
scripts = { releasecheck = "reporter:main" }
[tool.setuptools]
py-modules = ["reporter"]
"""

REPORTER = """
import importlib.util, json, os, sys, time

def main():
    if sys.argv[1:] == ["wait"]:
        try:
            print("waiting", flush=True)
            time.sleep(600)
        except KeyboardInterrupt:
            return 42
    has_idna = bool(importlib.util.find_spec("idna"))
    print(json.dumps({"args": sys.argv[1:], "cwd": os.getcwd(), "stdin": sys.stdin.read(), "idna": has_idna}))
    return 7

def other():
    print("the other entry point")
"""


def locked(*names):
    """These packages' entries in the project's own lock."""
    return "".join(lock_entries("run")[name] for name in names)


def make_small_checkout(folder):
    copy_from_checkout(["scripts"], folder)
    (folder / "requirements").mkdir()
    reset(folder)
    (folder / "reporter.py").write_text(REPORTER)
    return folder


def reset(checkout):
    (checkout / "pyproject.toml").write_text(PYPROJECT)
    (checkout / "requirements/run.lock").write_text(locked("setuptools"))


@pytest.fixture(scope="module")
def shared_checkout(tmp_path_factory):
    return make_small_checkout(tmp_path_factory.mktemp("small") / "a checkout")


@pytest.fixture
def checkout(shared_checkout, offline_pip):
    reset(shared_checkout)
    assert run(shared_checkout / "scripts/run", env=offline_pip).returncode == 7
    return shared_checkout


def test_a_fresh_copy_of_the_project_runs_the_demo(offline_pip, tmp_path):
    fresh = copy_from_checkout([*SOURCES, "scripts", "requirements"], tmp_path / "fresh")
    arguments = ["demo", "--profile", "quick", "--json", "result.json"]
    assert "RESULT: PASS" in succeed("fresh/scripts/run", *arguments, cwd=tmp_path, env=offline_pip)
    assert json.loads((tmp_path / "result.json").read_text())
    assert not (fresh / "result.json").exists()


def test_first_starts_at_once_each_get_their_arguments_folder_and_input(offline_pip, tmp_path):
    script = make_small_checkout(tmp_path / "checkout") / "scripts/run"
    (tmp_path / "link").symlink_to(script)
    with start(script, env=offline_pip) as rival:
        done = run("./link", "two words", "", "*", input="piped", cwd=tmp_path, env=offline_pip)
        assert rival.communicate(timeout=TIMEOUT_S)[1] == ""
    assert (done.returncode, rival.returncode, done.stderr) == (7, 7, "")
    given = {"args": ["two words", "", "*"], "cwd": str(tmp_path), "stdin": "piped", "idna": False}
    assert json.loads(done.stdout) == given


def test_a_second_start_does_not_call_pip(checkout):
    broken_pip = {**os.environ, "PIP_TIMEOUT": "not a number"}
    assert (
        "not a number" in run(checkout / ".venv/run/bin/python", "-m", "pip", "list", env=broken_pip).stdout
    )
    assert run(checkout / "scripts/run", env=broken_pip).returncode == 7


def test_ctrl_c_reaches_the_program(checkout):
    with start(checkout / "scripts/run", "wait") as process:
        assert process.stdout.readline() == "waiting\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT_S) == 42


def test_a_package_is_added_with_what_it_depends_on_as_the_lock_pins_them(checkout, offline_pip):
    shutil.copy(lock_file("test"), checkout / "requirements")
    python = checkout / ".venv/run/bin/python"
    add = "from scripts.devtools.packages import add_to_this_environment as add; add('jinja2')"
    succeed(python, "-c", add, cwd=checkout, env=offline_pip)
    installed = succeed(python, "-m", "pip", "freeze", "--exclude-editable").lower().split()
    assert installed == [locked(name).split()[0] for name in ("jinja2", "markupsafe")]
    assert run(python, "-c", add, cwd=checkout, env={"PIP_NO_INDEX": "1"}).stderr == ""


def test_a_changed_pyproject_is_noticed(checkout, offline_pip):
    (checkout / "pyproject.toml").write_text(PYPROJECT.replace(":main", ":other"))
    assert succeed(checkout / "scripts/run", env=offline_pip) == "the other entry point\n"


def test_a_dependency_that_the_lock_lacks_is_refused(checkout, offline_pip):
    (checkout / "pyproject.toml").write_text(
        PYPROJECT.replace("dependencies = []", 'dependencies = ["idna"]')
    )
    done = run(checkout / "scripts/run", env=offline_pip)
    assert (done.returncode, done.stdout) == (3, "")
    assert "run scripts/lock" in done.stderr


def test_a_changed_lock_is_noticed_and_an_interrupted_set_up_is_made_good(checkout, offline_pip):
    (checkout / "requirements/run.lock").write_text(locked("setuptools", "idna"))
    with start(checkout / "scripts/run", env=offline_pip, process_group=0) as process:
        while (checkout / ".venv/run/bin/releasecheck").exists() and process.poll() is None:
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=TIMEOUT_S) == ("", "")
    assert process.returncode == 130
    assert json.loads(run(checkout / "scripts/run", env=offline_pip).stdout)["idna"]


def test_a_machine_without_python_is_told_so(tmp_path):
    for tool in ("dirname", "readlink"):
        (tmp_path / tool).symlink_to(find_program(tool))
    done = run(CHECKOUT / "scripts/run", env={"PATH": str(tmp_path)})
    assert (done.returncode, done.stdout) == (3, "")
    assert "Python 3.11" in done.stderr


def test_the_locks_agree_with_each_other_and_name_no_address():
    locks = {name: lock_file(name).read_text() for name in wanted_by_lock()}
    pins = {name: set(re.findall(r"^\S+==\S+", text, re.MULTILINE)) for name, text in locks.items()}
    assert set() < pins["core"] < pins["run"] < pins["test"]
    assert pins["core"] < pins["small"] < pins["test"]
    assert "://" not in "".join(locks.values())
