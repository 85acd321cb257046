"""Installed with pip into a fresh environment, away from the checkout, releasecheck does the same job."""

import sys

import pytest

from scripts.devtools.wheel import SOURCES, copy_from_checkout
from tests.programs import find_program
from tests.system.processes import succeed


def wheel_of(source, env):
    succeed(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", source.parent, source, env=env)
    return next(source.parent.glob("*.whl"))


def git_url_of(source, env):
    git = [find_program("git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    env = {"PATH": env["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    for arguments in (["init"], ["add", "."], ["commit", "-m", "All"]):
        succeed(*git, *arguments, cwd=source, env=env)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package_of", [wheel_of, git_url_of])
def test_an_installed_copy_tests_itself_and_runs_the_demo(package_of, offline_pip, tmp_path):
    source = copy_from_checkout([*SOURCES, ".gitignore"], tmp_path / "source")
    venv = tmp_path / "venv"
    succeed(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    succeed(*pip, "install", "--no-compile", package_of(source, offline_pip), env=offline_pip)
    source.rename(tmp_path / "gone")

    as_a_user = {"cwd": venv, "env": {"PATH": offline_pip["PATH"]}}
    assert "chat-followup" in succeed(venv / "bin/releasecheck", "--self-test", **as_a_user)
    demo = succeed(venv / "bin/releasecheck", "demo", "--profile", "quick", **as_a_user)
    assert "PASS  chat-npu-followup" in demo
    assert "RESULT: PASS" in demo
