"""The gate as a function."""

import asyncio
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path
from threading import Event

import pytest

from releasecheck import UsageError, run_gate
from tests.engine.small_board import an_error
from tests.in_process import on_a_bare_machine
from tests.scripted import good_reply, scripted


@pytest.fixture
def server(tmp_path, monkeypatch, capfd):
    """Every test here also holds it to printing nothing, and to leaving the signals as they were."""
    monkeypatch.chdir(tmp_path)
    handlers = [signal.getsignal(stop) for stop in signal.Signals if stop < signal.SIGKILL]
    with on_a_bare_machine(), scripted() as server:
        server.keys = {"url": server.url, "row": ["chat"], "hardware": "skip", "kernel_log": "none"}
        yield server
    assert capfd.readouterr() == ("", "")
    assert handlers == [signal.getsignal(stop) for stop in signal.Signals if stop < signal.SIGKILL]


def plainly(**keys):
    return run_gate(**keys)


def in_a_thread(**keys):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(run_gate, **keys).result()


def in_an_event_loop(**keys):
    async def gate():
        return run_gate(**keys)

    return asyncio.run(gate())


@pytest.mark.parametrize("call", [plainly, in_a_thread, in_an_event_loop])
def test_a_pass_a_failure_and_a_mistake(server, call):
    outcome = call(**server.keys)
    assert (outcome.result, outcome.exit_code) == ("PASS", 0)
    assert [(result.name, result.status) for result in outcome.results] == [("chat", "PASS")]

    server.routes["/v1/chat/completions"] = an_error
    outcome = call(**server.keys)
    assert (outcome.result, outcome.exit_code, "no memory" in outcome.results[0].message) == ("FAIL", 1, True)

    with pytest.raises(UsageError, match="matches no row"):
        call(**server.keys | {"row": "no-such-row"})


@pytest.mark.parametrize("call", [plainly, in_an_event_loop])
def test_ctrl_c_ends_the_run_which_can_be_resumed(server, call):
    released = Event()

    def interrupt(fields):
        server.routes["/v1/chat/completions"] = good_reply
        os.kill(os.getpid(), signal.SIGINT)
        released.wait(20)
        return good_reply(fields)

    server.routes["/v1/chat/completions"] = interrupt
    outcome = call(**server.keys, record="record")
    released.set()
    assert (outcome.exit_code, outcome.summary) == (3, "the run was interrupted")
    assert call(resume="record").exit_code == 0


@pytest.mark.usefixtures("server")
def test_a_server_that_is_gone_is_a_result():
    with scripted() as gone:
        pass
    assert run_gate(url=gone.url, ready_wait=0, hardware="skip", kernel_log="none").exit_code == 1


def test_it_takes_the_keys_of_a_config_as_python_spells_them(server, config):
    outcome = run_gate(
        **server.keys | {"row": ("chat", "min-kernel")},
        config=config('seed = 1\nprofile = "release"\nmin_kernel = "99.0"'),
        seed=7,
        timeout=2.5,
        soak=10,
        baseline=None,
        json=Path("report.json"),
        waiver=[{"row": "min-kernel", "reason": "known", "expires": date(2999, 1, 1)}],
    )
    statuses = {result.name: result.status for result in outcome.results}
    assert (outcome.exit_code, statuses) == (0, {"min-kernel": "WAIVED", "chat": "PASS"})
    report = json.loads(Path("report.json").read_text())
    assert (report["seed"], report["profile"]) == (7, "release")


def test_what_the_command_says_on_stderr_is_in_the_notes(server):
    server.routes["/v1/chat/completions"] = an_error
    run_gate(**server.keys, record="run.jsonl")
    assert "run.kept-1.jsonl" in run_gate(**server.keys, record="run.jsonl").notes[-1]


@pytest.mark.parametrize(
    "mistake",
    [
        {"profle": "quick"},
        {"profile": "fast"},
        {"timeout": "soon"},
        {"timeout": float("nan")},
        {"timeout": 10**400},
        {"seed": 1.5},
        {"row": object()},
        {"url": "http://127.0.0.1:port"},
        {"record": "missing/record"},
        {"record": "a\0b"},
        {"html": "a\0b"},
        {"html": b"bytes"},
        {"config": "a\0b"},
        {"config": 7},
        {"baseline": "missing"},
        {"tokenizer": "missing"},
        {"resume": True},
        {"resume": "one", "record": "other"},
        {"self_test": True},
        {"waiver": {1: 2}},
        {"waiver": "chat"},
        {"check": [{"name": "x"}]},
        {"kernel_fail": "("},
    ],
    ids=lambda mistake: ascii(mistake)[:30].partition(" at ")[0].partition("<")[0],
)
def test_a_mistake_raises_a_usage_error_and_leaves_no_earlier_pass(server, mistake):
    Path("report.json").write_text('{"format_version": 1, "result": "PASS"}')
    with pytest.raises(UsageError):
        run_gate(**server.keys | mistake, json="report.json")
    assert (server.seen, Path("report.json").read_text()) == ([], "")
