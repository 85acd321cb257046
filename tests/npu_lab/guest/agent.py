"""Runs in the guest. For each line of input it sets a Scene up, runs its command, and prints what that gave.

The chat server is the simulated board's. Its backend is a real process, which gives the real driver its jobs.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from releasecheck.sim import Fault, SimulatedBoard

NODE = Path("/dev/accel/accel0")
ADDRESS = "0000:00:05.0"
FAULT_BYTE = 0xF0
# Each job costs the emulator time.
MOST_JOBS = 48
# A real NPU takes about this long over a short reply. The modelled one takes next to nothing.
REPLY_S = 2


@dataclass
class Scene:
    command: str
    """For the shell, which has the server's address in $URL."""
    dialect: str = "lemonade"
    context: str = "kept"
    """Or `none`, or `each request`."""
    on_cpu: bool = False
    leak_mb: int = 0
    """For each request."""
    grows_with_prompts: bool = False
    """It takes 2 MB for each length of prompt that is new to it."""
    in_container: bool = False
    monitor: bool = False
    other_client: bool = False
    fault: int = 0
    """One of the modelled NPU's. It is planted before the jobs of the request `fault_at`, or after them."""
    fault_at: int = 1
    fault_after_jobs: bool = False
    carveout: bool = False


class Client:
    """One npu_job process. It stands in for the simulated board's Process."""

    def __init__(self, name="npu_job", in_container=False):
        command = [*["unshare", "--pid", "--fork"] * in_container, f"/guest/{name}"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(command, text=True, bufsize=1, **pipes)
        self.name, self.alive = name, True
        self.pid = 1 if in_container else self._process.pid

    def tell(self, command):
        print(command, file=self._process.stdin)

    def ask(self, command):
        self.tell(command)
        return self._process.stdout.readline().strip()

    def worked(self, npu_tokens):
        """The driver keeps the counts."""

    def end(self):
        if self.alive:
            self.alive = False
            # It is not killed, since a job in flight would keep the module in use.
            self._process.communicate()

    close = end


class Backend:
    def __init__(self, scene, stack):
        self._scene, self._stack = scene, stack
        self._prompt_lengths = set()

    def start(self, name, **_):
        client = self._stack.enter_context(closing(Client(name, self._scene.in_container)))
        if self._scene.context == "kept":
            client.ask("context")
        return client

    def answer(self, state, turn):
        scene, client = self._scene, state.faulty.process
        if scene.leak_mb:
            client.ask(f"leak {scene.leak_mb}")
        if scene.grows_with_prompts and turn.prompt_tokens not in self._prompt_lengths:
            self._prompt_lengths.add(turn.prompt_tokens)
            client.ask("leak 2")
        if turn.number == scene.fault_at and not scene.fault_after_jobs:
            plant(scene.fault)
        if not scene.on_cpu:
            self._compute(client, turn)
        if turn.number == scene.fault_at and scene.fault_after_jobs:
            plant(scene.fault)

    def _compute(self, client, turn):
        jobs = min(len(turn.tokens) + 1, MOST_JOBS)
        with ExitStack() as stack:
            if self._scene.context == "each request":
                client = stack.enter_context(closing(Client()))
                client.ask("context")
                stack.callback(time.sleep, REPLY_S)
            said = client.ask(f"jobs {jobs}")
        if f" {jobs} completed" not in said:
            turn.error = (200, said)


def plant(fault):
    with Path("/sys/bus/pci/devices", ADDRESS, "config").open("r+b", buffering=0) as config:
        config.seek(FAULT_BYTE)
        config.write(bytes([fault]))


def load_driver(stack, carveout):
    # The emulated IOMMU cannot share a process's address space, so it takes force_iova or a carveout.
    subprocess.run(["insmod", "/modules/amdxdna.ko", f"force_iova={int(not carveout)}"], check=True)
    stack.callback(subprocess.run, ["rmmod", "amdxdna"], check=True)
    NODE.chmod(0o666)
    if carveout:
        Path("/sys/kernel/debug/accel", ADDRESS, "carveout").write_text("0x8000000@0x20000000")


def play(scene):
    with ExitStack() as stack:
        load_driver(stack, scene.carveout)
        if scene.monitor:
            stack.enter_context(closing(Client())).tell("poll 20")
        if scene.other_client:
            other = stack.enter_context(closing(Client()))
            other.ask("context")
            other.tell("busy 100")

        backend = Backend(scene, stack)
        board = SimulatedBoard(fault=Fault("lab", "", "", "", backend.answer, dialect=scene.dialect))
        board.state.machine.start_process = backend.start
        del board.state.models[1:]
        stack.enter_context(board)
        stack.callback(plant, 0)
        environment = os.environ | {"URL": board.url}
        done = subprocess.run(
            scene.command, shell=True, cwd="/tmp", env=environment, input="", capture_output=True, text=True
        )
    return done.returncode, done.stdout, done.stderr


if __name__ == "__main__":
    print(json.dumps(os.uname().release), flush=True)
    for line in sys.stdin:
        print(json.dumps(play(Scene(**json.loads(line)))), flush=True)
