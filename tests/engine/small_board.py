"""A board that a test can change between two runs: the simulator's sysfs and log, and a scripted Lemonade."""

from contextlib import contextmanager
from functools import partial
from unittest import mock

from releasecheck.board.kernel_log.growing_file import GrowingFile
from releasecheck.engine.surroundings import Site
from releasecheck.sim.machine import Machine
from tests.in_process import releasecheck
from tests.scripted import good_reply, response, scripted

ROWS = ("lemonade", "npu", "models", "chat-npu", "chat-npu-followup", "kernel-log")


def an_error(_):
    return response({"error": {"message": "no memory"}}, 500)


class SmallBoard:
    def __init__(self, folder, server):
        self.machine = Machine(folder / "root", npu=True)
        self.log, self.record, self.server = self.machine.kernel_log, folder / "run.jsonl", server
        self.version, self.backend_version = "11.7.0", "v1.0.2"
        self.checkpoints = {"first-FLM": "first:1b"}
        """By the name of each model that is listed."""
        self.loaded = None
        self.chat = good_reply
        self.chats = []
        routes = {"models": self._models, "health": self._health, "system-info": self._info}
        routes |= {"load": self._load, "chat/completions": self._chat}
        server.routes |= {f"{api}/{name}": routes[name] for api in ("/v1", "/api/v1") for name in routes}

    def run(self, *more, rows=ROWS):
        where = ("--url", self.server.url, "--kernel-log", self.log, "--record", self.record)
        chosen = (word for row in rows for word in ("--row", row))
        return self._gate(*where, "--settle", 0, "--ready-wait", 0, *chosen, *more)

    def stop_after(self, check, *more, rows=ROWS):
        """Leaves the record as a gate does that is killed when it has printed that check's line."""
        ran = self.run(*more, rows=rows)
        self.cut_after(f'{{"event":"row-judged","result":{{"name":"{check}"')
        return ran

    def cut_after(self, text):
        data = self.record.read_bytes()
        self.record.write_bytes(data[: data.index(b"\n", data.index(text.encode())) + 1])

    def resume(self, *more):
        return self._gate("--resume", self.record, *more)

    def _gate(self, *arguments):
        """Each run is also judged from its record, which must give the same."""
        self.chats.clear()
        with (
            mock.patch("releasecheck.engine.surroundings.Site", partial(Site, root=self.machine.root)),
            # This log has no serial line to wait for.
            mock.patch.object(GrowingFile, "lag_s", 0),
        ):
            ran = releasecheck(*arguments)
        if ran.code != 2:
            judged = releasecheck("judge", self.record)
            assert (judged.code, judged.statuses) == (ran.code, ran.statuses), (ran, judged)
        return ran

    def _models(self, _):
        common = {"owned_by": "lemonade", "recipe": "flm", "downloaded": True, "labels": ["chat"], "size": 1}
        listed = [{"id": name, "checkpoint": weights, **common} for name, weights in self.checkpoints.items()]
        return response({"data": listed})

    def _health(self, _):
        loaded = [{"model_name": name, "device": "npu"} for name in self.checkpoints if name == self.loaded]
        return response({"status": "ok", "version": self.version, "all_models_loaded": loaded})

    def _info(self, _):
        backends = {"npu": {"state": "installed", "version": self.backend_version}}
        return response({"recipes": {"flm": {"backends": backends}}})

    def _load(self, fields):
        self.loaded = fields["model_name"]
        return response({"status": "success"})

    def _chat(self, fields):
        self.chats.append(fields)
        return self.chat(fields)


@contextmanager
def small_board(folder):
    with scripted() as server:
        yield SmallBoard(folder, server)


def lose_the_npu(board):
    """A VM without an NPU skips the hardware rows."""
    board.machine.unplug_npu()
    board.machine.write("proc/cpuinfo", "flags : fpu hypervisor")
    board.checkpoints = {}


CHANGES = {
    "nothing": lambda board: None,
    "the server": lambda board: setattr(board, "version", "11.8.0"),
    "another model": lambda board: setattr(board, "checkpoints", {"second-FLM": "second:1b"}),
    "no model": lambda board: setattr(board, "checkpoints", {}),
    "no NPU": lose_the_npu,
    "no server": lambda board: board.server.routes.update(dict.fromkeys(board.server.routes, an_error)),
}
