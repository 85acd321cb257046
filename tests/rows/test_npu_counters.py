"""chat-proof and npu-memory on the simulated board: each fault beside its healthy twin."""

import shutil
import threading
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import pytest

from releasecheck import run_gate
from releasecheck.board import npu_jobs
from releasecheck.engine import from_python
from releasecheck.record.reading import open_record
from releasecheck.rowkit import made
from releasecheck.sim import FAULTS, Fault, SimulatedBoard
from releasecheck_rows import npu_memory, proof

HOST_PID = 4242


def gate(board, **keys):
    keys = {"url": board.url, "kernel_log": board.kernel_log, "settle": 0, "model": ["sim-1b-FLM"]} | keys
    with patch.object(from_python, "Site", partial(from_python.Site, root=board.root)):
        return {result.name: result for result in run_gate(**keys).results}


def prove(*habits, **keys):
    """On a driver with no busy time. Each habit acts on every request."""

    def act(state, turn):
        for habit in habits:
            habit(state, turn)

    with SimulatedBoard(fault=Fault("habits", "", "", "", act)) as board:
        board.state.machine.use_mainline_driver()
        return gate(board, **{"row": ["chat-npu-proof"]} | keys)["chat-npu-proof"]


def on_cpu(state, turn):
    turn.on_npu = False


def monitor(state, turn):
    state.machine.monitor_asked(times=50)


def as_another_user(state, turn):
    state.machine.write("proc/self/status", "Uid:\t1000\t1000\t1000\t1000")


def contexts_hidden(state, turn):
    state.machine.set_context(state.faulty.process.pid, None)
    state.faulty.process.worked = lambda tokens: None


def gate_in_container(state, turn):
    if state.once():
        (state.machine.root / "proc/self/ns").mkdir()
        (state.machine.root / "proc/self/ns/pid").symlink_to("pid:[4026532200]")
    contexts_hidden(state, turn)
    state.counts["jobs"] += len(turn.tokens) * turn.on_npu
    state.machine.set_context(HOST_PID, state.counts["jobs"])


def driver_may_poll(state, turn):
    state.machine.write("sys/module/amdxdna/parameters/timeout_in_sec", 2)


@pytest.fixture
def short_pause(monkeypatch):
    monkeypatch.setattr(proof, "LONGEST_PAUSE_S", 0.1)


@pytest.fixture
def queries(monkeypatch):
    """The thread of each question to the driver."""
    threads, read = [], npu_jobs.read_contexts

    def noting(*arguments):
        threads.append(threading.current_thread())
        return read(*arguments)

    monkeypatch.setattr(npu_jobs, "read_contexts", noting)
    return threads


@pytest.mark.parametrize(
    ("habits", "status", "says"),
    [
        ((monitor,), "PASS", "the backend ran 990 jobs on the NPU during 32 tokens"),
        ((on_cpu, monitor), "FAIL", "context ran no job"),
        ((on_cpu, monitor, contexts_hidden), "FAIL", "no context on the NPU"),
        ((as_another_user, contexts_hidden), "SKIP", "run as root"),
        ((monitor, gate_in_container), "PASS", f"pid {HOST_PID} ran 32 jobs"),
        ((on_cpu, monitor, gate_in_container), "FAIL", "no context on the NPU"),
    ],
    ids=lambda value: " ".join(habit.__name__ for habit in value) if isinstance(value, tuple) else "",
)
def test_only_the_backends_own_jobs_are_proof(short_pause, habits, status, says):
    result = prove(*habits)
    assert (result.status, result.warnings) == (status, ()), result
    assert says in result.in_full


def test_the_driver_is_not_asked_where_the_npu_slept_or_fdinfo_tells(queries):
    assert "stayed suspended" in prove(on_cpu).in_full
    with SimulatedBoard() as board:
        assert "(fdinfo)" in gate(board, row=["chat-npu-proof"])["chat-npu-proof"].message
    assert queries == []


def test_the_driver_is_asked_off_the_event_loop_and_by_no_other_row(queries, tmp_path):
    assert prove(row=["chat-npu-proof", "chat-npu-sanity"], record=tmp_path / "record").status == "PASS"
    assert queries and threading.main_thread() not in queries
    with open_record(str(tmp_path / "record")) as saved:
        exchanges = saved.journal.record.exchanges
        assert [each.label for each in exchanges if each.before.npu_jobs or each.after.npu_jobs] == [
            proof.LONG
        ]


def test_a_driver_that_never_answers_holds_nothing_up(monkeypatch):
    over = threading.Event()
    monkeypatch.setattr(npu_jobs, "read_contexts", lambda *_: over.wait())
    monkeypatch.setattr(npu_jobs, "ANSWER_TIMEOUT_S", 0.05)
    result = prove()
    over.set()
    assert result.status == "SKIP" and "did not list its contexts (no answer)" in result.in_full


def test_interrupts_disprove_work_only_where_the_driver_cannot_poll(monkeypatch):
    def closed(*_):
        raise PermissionError

    def barely_awake(state, turn):
        state.machine.monitor_asked(times=2)

    monkeypatch.setattr(npu_jobs, "read_contexts", closed)
    assert "may not open /dev/accel/accel0" in prove().in_full
    assert (
        "raised 2 interrupts during 48 tokens, so the model fell back" in prove(on_cpu, barely_awake).in_full
    )
    with SimulatedBoard(
        fault=Fault("", "", "", "", lambda *both: on_cpu(*both) or barely_awake(*both))
    ) as board:
        board.state.machine.use_mainline_driver()
        driver_may_poll(board.state, None)
        assert gate(board, row=["chat-npu-proof"])["chat-npu-proof"].status == "SKIP"


def test_an_idle_npu_beside_the_one_that_works_is_no_fallback():
    with SimulatedBoard() as board:
        machine = board.state.machine
        machine.use_mainline_driver()
        shutil.copytree(machine.device, machine.device.with_name("0000:01:00.1"), symlinks=True)
        assert gate(board, row=["chat-npu-proof"])["chat-npu-proof"].status == "PASS"


@pytest.fixture(scope="module")
def standard_run(tmp_path_factory):
    record = tmp_path_factory.mktemp("standard") / "record"
    with SimulatedBoard(fault=FAULTS["buffer-leak"]) as board:
        results = gate(board, record=record, seed=3)
    assert [name for name, result in results.items() if result.status == "FAIL"] == ["npu-memory"]
    with open_record(str(record)) as saved:
        return [
            each
            for each in saved.journal.record.exchanges
            if each.request.fields.get("model") == "sim-1b-FLM"
        ]


def length(exchange):
    return exchange.reply.usage.prompt_tokens or 0


# Megabytes, from the requests so far.
LEAKS = {
    "each request": lambda sent: 2 * len(sent),
    "a small one": lambda sent: len(sent) / 4,
    "each stream": lambda sent: 2 * sum(each.request.streamed for each in sent),
    "each closed stream": lambda sent: 2 * sum(each.ending == "abandoned" for each in sent),
    "beside a buffer that fits the prompt": lambda sent: 2 * len(sent) + length(sent[-1]) / 50,
    "beside steps": lambda sent: 2 * len(sent) + 256 * (len(sent) // 30),
}
HEALTHY = {
    "once": lambda sent: 900 * (len(sent) > 2),
    "in steps": lambda sent: 16 * (len(sent) // 10),
    "for the longest prompt": lambda sent: max(map(length, sent)) / 4,
    "for the present prompt": lambda sent: length(sent[-1]) / 4,
    "for each length of prompt": lambda sent: 2 * len(set(map(length, sent))),
    "into a pool of 64": lambda sent: 2 * min(len(sent), 64),
    "freed in batches": lambda sent: 2 * (len(sent) % 40),
}


@pytest.mark.xdist_group("one standard run")
@pytest.mark.parametrize("habit", LEAKS | HEALTHY)
def test_a_standard_run_tells_a_leak_from_a_cache(standard_run, habit):
    megabytes = (LEAKS | HEALTHY)[habit]
    exchanges = [
        replace(each, after=replace(each.after, npu_memory_kb=int(1024 * megabytes(standard_run[:sent]))))
        for sent, each in enumerate(standard_run, 1)
    ]
    verdict = npu_memory.verdict(made.evidence(*exchanges))
    assert verdict.status == ("FAIL" if habit in LEAKS else "PASS"), verdict
