"""The shell recipes of docs/examples."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

from releasecheck.sim import SimulatedBoard, find_fault
from tests.command import COMMAND, environment
from tests.engine.simulated import gate

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
REAL = f'exec {shlex.join(COMMAND)} "$@"'


@pytest.fixture
def call(tmp_path):
    """Runs a command, with the scripts that are given by name first on its PATH."""
    (programs := tmp_path / "bin").mkdir()
    (folder := tmp_path / "work").mkdir()

    def call(*command, **scripts):
        for name, text in scripts.items():
            (path := programs / name.replace("_", "-")).write_text(f"#!/bin/sh\n{text}\n")
            path.chmod(0o755)
        path = f"{programs}{os.pathsep}{os.environ['PATH']}"
        env = environment(PATH=path, LG_PLACE="board", GIT_CONFIG_GLOBAL=os.devnull)
        return subprocess.run(list(map(str, command)), cwd=folder, env=env, capture_output=True, text=True)

    return call


@pytest.mark.parametrize(
    ("deploy", "comes_up", "replay", "code"),
    [
        (0, 0, 0, 0),
        (0, 0, 1, 1),
        (0, 0, 3, 125),
        (0, 0, 2, 255),
        (1, 0, 1, 125),
        (0, 1, 1, 125),
        (0, 127, 1, 255),
    ],
)
def test_bisect_marks_a_commit_only_on_evidence(call, deploy, comes_up, replay, code):
    stand_in = f'[ "$1" != replay ] || exit {replay}; exit {comes_up}'
    assert call("sh", EXAMPLES / "bisect.sh", f"exit {deploy}", "f", releasecheck=stand_in).returncode == code


@pytest.mark.slow
def test_bisect_finds_the_commit_past_those_that_cannot_be_told(call, tmp_path):
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    with SimulatedBoard() as good, SimulatedBoard(fault=find_fault("tdr-with-answer")) as bad:
        assert gate(bad, "--profile", "quick", "--model", "sim-1b-FLM").code == 1
        with SimulatedBoard() as dead:
            call(*git, "init")
        for number, board in enumerate((good, dead, dead, dead, good, bad, bad)):
            image = f'url = "{board.url}"\nkernel_log = "{good.kernel_log if board is dead else board.kernel_log}"'
            (tmp_path / "work/image.toml").write_text(f"{image}\n# {number}\n")
            call(*git, "add", ".")
            call(*git, "commit", "-m", f"build {number}")
        call(*git, "bisect", "start", "HEAD", "HEAD~6")
        options = ("--config", "../deployed.toml", "--hardware", "require", "--settle", 0, "--ready-wait", 0)
        script = ("sh", EXAMPLES / "bisect.sh", "cp image.toml ../deployed.toml", bad.root / "run.jsonl")
        done = call(*git, "bisect", "run", *script, *options, releasecheck=REAL)
    log = call(*git, "bisect", "log").stdout
    assert log.splitlines()[-1].startswith("# first bad commit: "), done
    assert (log.endswith("build 5\n"), "git bisect skip" in log) == (True, True), log


@pytest.mark.slow
def test_the_labgrid_recipe_cycles_the_power_before_each_try_and_gives_the_place_back(call, tmp_path):
    """labgrid-client is a stand-in, whose console is the simulated board's kernel log."""
    with SimulatedBoard(fault=find_fault("tdr-with-answer")) as board:
        assert gate(board, "--profile", "quick", "--model", "sim-1b-FLM").code == 1
        client = f'echo "$1" >> asked; [ "$1" != console ] || exec tail -s 0.01 -f {board.kernel_log} >> "$5"'
        options = ("--url", board.url, "--hardware", "require", "--settle", 1, "--budget", 15)
        script = ("sh", EXAMPLES / "labgrid-shrink.sh", board.root / "run.jsonl", "small.json")
        done = call(*script, *options, releasecheck=REAL, labgrid_client=client)
    asked = (tmp_path / "work/asked").read_text().split()
    assert (done.returncode, asked[0], asked[-1]) == (0, "acquire", "release"), done
    assert asked.count("power") > 2
    assert json.loads((tmp_path / "work/small.json").read_text())["requests"]
