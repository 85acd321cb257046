"""Start a real chat server on a free loopback port, and leave nothing of it behind."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

START_TIMEOUT_S = 120
CONTEXT_TOKENS = 8192
# Inference threads wait for each other by spinning, and crawl when another process takes one of their cores.
THREADS = min(4, max(1, (os.cpu_count() or 1) // 2))


@dataclass(frozen=True)
class Server:
    url: str
    process: "subprocess.Popen[bytes]"
    model: str
    log: Path


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def serving(
    command: Sequence[object],
    *,
    url: str,
    ready_path: str,
    model: str,
    log: Path,
    env: Mapping[str, str] | None = None,
) -> Iterator[Server]:
    with log.open("wb") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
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


def wait_until_ready(server: Server, path: str) -> None:
    deadline = time.monotonic() + START_TIMEOUT_S
    with httpx.Client(trust_env=False) as client:
        while server.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if client.get(server.url + path).is_success:
                    return
            time.sleep(0.05)
    raise RuntimeError(f"{server.log.stem} did not come up:\n{server.log.read_text(errors='replace')}")


def llama(
    program: Path, model: Path, folder: Path, extra_args: Sequence[object] = ()
) -> AbstractContextManager[Server]:
    """llama-server on a GGUF file. Of a repeated option the last counts, so extra_args can override."""
    port = free_port()
    command: list[object] = [program, "--model", model, "--host", "127.0.0.1", "--port", port]
    command += ["--ctx-size", CONTEXT_TOKENS, "--threads", THREADS, *extra_args]
    url, log = f"http://127.0.0.1:{port}", folder / "llama-server.log"
    return serving(command, url=url, ready_path="/health", model=model.name, log=log)


@contextmanager
def ollama(program: Path, model: Path, folder: Path) -> Iterator[Server]:
    """ollama with a store of its own, which holds the one GGUF file."""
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
