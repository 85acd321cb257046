"""The examples of docs/ci.md pass their own linters, and their commands gate a board."""

import configparser
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from releasecheck.sim import SimulatedBoard, find_fault
from tests.command import COMMAND, environment
from tests.programs import find_program, need_packages

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    return done.returncode, done.stdout + done.stderr


@pytest.fixture
def gate(tmp_path):
    """Where the examples' install step puts it."""
    (path := tmp_path / ".venv/bin/releasecheck").parent.mkdir(parents=True)
    path.write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
    path.chmod(0o755)
    return path


def aim_at(board, folder):
    """The devices are this machine's, so `npu` is left out."""
    (folder / "releasecheck.toml").write_text(
        f'url = "{board.url}"\nkernel_log = "{board.kernel_log}"\nsettle = 0\nrow = ["chat-npu", "models"]'
    )


def jobs_pass(scripts, folder, **env):
    commands = [script for script in scripts if script.startswith(".venv/bin/releasecheck")]
    assert ["--self-test" in command for command in commands] == [True, False]
    with SimulatedBoard() as board:
        aim_at(board, folder)
        for command in commands:
            code, said = call("sh", "-c", command, cwd=folder, env=environment(**env))
            assert code == 0, said


def test_github_actions(gate, tmp_path):
    path = EXAMPLES / "github-actions.yml"
    assert call(find_program("actionlint"), path) == (0, "")
    steps = [step for job in yaml.safe_load(path.read_text())["jobs"].values() for step in job["steps"]]
    jobs_pass([step.get("run", "") for step in steps], tmp_path, GITHUB_STEP_SUMMARY="summary")
    for name in ("summary", *steps[-1]["with"]["path"].split()):
        assert "chat-npu" in (tmp_path / name).read_text()


def test_gitlab_ci(gate, tmp_path):
    need_packages("check-jsonschema")
    path = EXAMPLES / "gitlab-ci.yml"
    code, said = call(sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.gitlab-ci", path)
    assert code == 0, said
    jobs = yaml.safe_load(path.read_text())
    jobs_pass([*jobs["self-test"]["script"], *jobs["board"]["script"]], tmp_path)
    artifacts = jobs["board"]["artifacts"]
    for name in (*artifacts["paths"], artifacts["reports"]["junit"]):
        assert "chat-npu" in (tmp_path / name).read_text()


def test_ctest(gate, tmp_path):
    shutil.copy(EXAMPLES / "CMakeLists.txt", tmp_path)
    code, said = call(
        find_program("cmake"), "-S", tmp_path, "-B", tmp_path / "build", f"-DRELEASECHECK={gate}"
    )
    assert code == 0, said
    ctest = (
        find_program("ctest"),
        "--test-dir",
        tmp_path / "build",
        "--no-tests=error",
        "--output-on-failure",
    )
    with SimulatedBoard() as board:
        aim_at(board, tmp_path)
        code, said = call(*ctest, env=environment())
        assert (code, "0 tests failed out of 2" in said) == (0, True), said
    with SimulatedBoard(fault=find_fault("loads-on-cpu")) as board:
        aim_at(board, tmp_path)
        code, said = call(*ctest, "-L", "board", env=environment())
        assert (code != 0, "RESULT: FAIL" in said) == (True, True), said


def test_systemd(gate, tmp_path):
    text = (EXAMPLES / "releasecheck.service").read_text()
    text = text.replace("/usr/local/bin/releasecheck", str(gate)).replace("/etc/releasecheck", str(tmp_path))
    (unit := tmp_path / "releasecheck.service").write_text(text)
    code, said = call(find_program("systemd-analyze"), "verify", unit)
    # It exits with 0 for a key that it does not know, and only says so.
    assert (code, "releasecheck.service" in said) == (0, False), said
    sections = configparser.ConfigParser(interpolation=None)
    sections.read_string(text.replace("\\\n", " "))
    with SimulatedBoard() as board:
        aim_at(board, tmp_path)
        code, said = call(*sections["Service"]["ExecStart"].split(), cwd=tmp_path, env=environment())
    assert code == 0, said
