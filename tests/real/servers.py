"""Start a real chat server on a free loopback port, and leave nothing of it behind."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.programs import find_program

START_TIMEOUT_S = 120
CONTEXT_TOKENS = 8192
# Inference threads wait for each other by spinning, and crawl when another test takes one of their cores.
THREADS = min(4, max(1, (os.cpu_count() or 1) // 2))


@dataclass(frozen=True)
class Server:
    url: str
    process: subprocess.Popen
    model: str
    log: Path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(command, *, url, ready_path, model, log, env=None):
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0
        )
    try:
        server = Server(url, process, model, log)
        wait_until_ready(server, ready_path)
        yield server
    finally:
        # The whole group, for ollama's runner; SIGKILL, for a server that a test has frozen.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_until_ready(server, path):
    deadline = time.monotonic() + START_TIMEOUT_S
    with httpx.Client(trust_env=False) as client:
        while server.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if client.get(server.url + path).is_success:
                    return
            time.sleep(0.05)
    raise RuntimeError(f"{server.process.args[0]} did not come up:\n{server.log.read_text(errors='replace')}")


def llama(model, folder, extra_args=()):
    """llama-server on a GGUF file. Of a repeated option the last counts, so extra_args can override."""
    port = free_port()
    command = [find_program("llama-server"), "--model", model, "--host", "127.0.0.1", "--port", port]
    command += ["--ctx-size", CONTEXT_TOKENS, "--threads", THREADS, *extra_args]
    return serving(
        [str(word) for word in command],
        url=f"http://127.0.0.1:{port}",
        ready_path="/health",
        model=model.name,
        log=folder / "llama-server.log",
    )


@contextmanager
def ollama(model, folder):
    """ollama with a store of its own, which holds the one GGUF file."""
    program = find_program("ollama")
    url = f"http://127.0.0.1:{free_port()}"
    name = f"{model.stem}:latest"
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1"}
    recipe = folder / "Modelfile"
    recipe.write_text(f'FROM "{model}"\nPARAMETER num_thread {THREADS}\nPARAMETER num_ctx {CONTEXT_TOKENS}\n')
    log = folder / "ollama.log"
    with serving([program, "serve"], url=url, ready_path="/", model=name, log=log, env=env) as server:
        made = subprocess.run(
            [program, "create", name, "-f", recipe], env=env, capture_output=True, text=True
        )
        assert made.returncode == 0, made.stderr
        yield server
