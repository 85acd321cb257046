"""Run a command as its user would."""

import subprocess

PIPED = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
TIMEOUT_S = 600


def run(*command, input="", **options):
    return subprocess.run([str(word) for word in command], input=input, timeout=TIMEOUT_S, **PIPED, **options)


def start(*command, **options):
    return subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL, **PIPED, **options)


def succeed(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
