"""Runs the command in a fork of a process that has imported it already. A new Python needs a second for that."""

import gc
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import threading
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile

_LONGEST_REQUEST = 200_000
_lock = threading.Lock()
_parent = None
"""The warm process, and our end of the socket to it. It ends when we do, as that socket closes."""


def run(arguments, env, cwd, timeout_s):
    """Gives the exit code, stdout and stderr."""
    ours, theirs = socket.socketpair()
    with ours, TemporaryFile() as out, TemporaryFile() as err:
        request = json.dumps([arguments, env, str(cwd or Path.cwd())]).encode()
        with theirs:
            socket.send_fds(_socket_to_parent(), [request], [theirs.fileno(), out.fileno(), err.fileno()])
        ours.settimeout(timeout_s)
        with ours.makefile() as answers:
            pid = int(answers.readline())
            try:
                code = int(answers.readline())
            except TimeoutError:
                os.kill(pid, signal.SIGKILL)
                raise
        return code, _text_of(out), _text_of(err)


def _text_of(file):
    file.seek(0)
    return file.read().decode(errors="replace")


def _socket_to_parent():
    global _parent
    with _lock:
        if _parent is None:
            ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with theirs:
                _parent = subprocess.Popen([sys.executable, "-I", __file__], stdin=theirs), ours
        return _parent[1]


def stop():
    if _parent:
        process, ours = _parent
        ours.close()
        process.wait()


def _serve():
    for package in ("releasecheck", "releasecheck_rows"):
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            if not module.name.startswith(
                ("releasecheck.fleet.", "releasecheck.cli.fleet_", "releasecheck.__")
            ):
                import_module(module.name)
    gc.freeze()
    requests = socket.socket(fileno=os.dup(0))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps the forks.
    while True:
        request, files, _, _ = socket.recv_fds(requests, _LONGEST_REQUEST, 3)
        if not request:
            return
        if os.fork() == 0:
            requests.close()
            try:
                _be_the_command(*json.loads(request), *files)
            finally:
                os._exit(0)
        for file in files:
            os.close(file)


def _be_the_command(arguments, env, cwd, answers, out, err):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.set_inheritable(answers, False)
    os.write(answers, b"%d\n" % os.getpid())
    for source, target in ((os.open(os.devnull, os.O_RDONLY), 0), (out, 1), (err, 2)):
        os.dup2(source, target)
        os.close(source)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["releasecheck", *arguments]
    code = 0
    try:
        import_module("releasecheck.cli").main()
    except SystemExit as leaving:
        code = leaving.code or 0
    sys.stdout.flush()
    sys.stderr.flush()
    os.write(answers, b"%d\n" % code)


if __name__ == "__main__":
    _serve()
