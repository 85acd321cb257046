"""The gate on the simulated Lemonade: restarts that it hides, their healthy twins, and aliases."""

import asyncio
import json
from datetime import date, timedelta
from xml.etree import ElementTree

import pytest

from releasecheck import run_gate
from releasecheck.api import Model, Sample, made
from releasecheck.backends.lemonade_aliases import with_aliases
from releasecheck.sim import FAULTS, SimulatedBoard
from releasecheck.sim.state import Hosted
from tests.command import gate_options
from tests.in_process import releasecheck

NPU, CPU = "sim-1b-FLM", "sim-135m-GGUF"
LARGE = {"ctx_size": 8192}


@pytest.fixture
def board():
    with SimulatedBoard() as board:
        yield board


def gate(board, *rows, **options):
    """The outcome, and its results by name."""
    outcome = run_gate(
        url=board.url,
        kernel_log="none",
        hardware="require",
        ready_wait=0,
        row=list(rows or ["models", "chat-npu"]),
        **options,
    )
    return outcome, {result.name: result for result in outcome.results}


def during_the_first_chat(board, act):
    board.state.plant("chat", lambda state, turn: state.once() and act(state))


def dies_and_comes_back(state):
    state.die(state.faulty)
    state.load(state.faulty)


def another_client_loads_it(state):
    state.load(state.faulty, options={"ctx_size": 2048})


@pytest.mark.parametrize(
    ("start", "rows", "fails", "label"),
    [
        (1, ["models", "chat-npu"], "models", f"load {NPU}"),
        (1, ["chat-npu"], "models", f"load {NPU}"),
        (3, ["models", "chat-npu-reload"], "chat-npu-reload", "load 2"),
    ],
)
def test_a_start_that_aborts_fails_the_load_in_which_it_came(board, start, rows, fails, label):
    board.state.plant("load", lambda state: setattr(state, "aborts_at_start", state.counts["loads"] == start))
    outcome, lines = gate(board, *rows, model=[NPU])
    assert [name for name, line in lines.items() if line.status != "PASS"] == [fails]
    assert lines[fails].message == f'A backend failed to start on the request "{label}".'
    assert lines[fails].details[0] == f"{label}: the server logged: a backend failed to start"
    assert any("exit code: 134" in line for line in lines[fails].server_lines)
    assert outcome.exit_code == 1


def test_a_start_that_aborts_as_the_models_are_put_back_fails_the_run(board):
    board.state.load(board.state.faulty)
    board.state.plant("load", lambda state: setattr(state, "aborts_at_start", state.once()))
    outcome, lines = gate(board, model=[NPU])
    assert (outcome.exit_code, lines["server-pulse"].status) == (1, "FAIL")


@pytest.mark.parametrize(("device", "status"), [("npu", "WAIVED"), ("cpu", "FAIL")])
def test_a_waiver_for_the_abort_does_not_cover_where_the_second_try_ends_up(board, device, status):
    def second_try(state):
        state.aborts_at_start, state.faulty.device = state.once(), device

    board.state.plant("load", second_try)
    expires = date.today() + timedelta(days=9)
    waiver = {"row": "models", "message": "failed to start", "reason": "known", "expires": expires}
    assert gate(board, model=[NPU], waiver=[waiver])[1]["models"].status == status


def test_crashes_from_before_the_run_do_not_count(board):
    state = board.state
    state.load(state.faulty)
    state.crash(state.faulty)
    # Lemonade finds this one only at the gate's first load.
    state.die(state.faulty)
    outcome, _ = gate(board, model=[NPU])
    assert outcome.exit_code == 0, outcome
    assert "Pruning" in "".join(entry["line"] for entry in state.log.after(None)[-40:])


def test_our_own_bad_requests_and_unloads_are_no_crashes(board):
    outcome, lines = gate(board, "chat-npu-limits", "chat-npu-reload", model=[NPU])
    assert outcome.exit_code == 0, outcome
    assert not any(line.warnings for line in lines.values())
    assert not any("server's log" in note for note in outcome.notes)
    assert any(entry["severity"] == "Error" for entry in board.state.log.after(None))


@pytest.mark.parametrize(
    ("what", "preloaded", "has_log", "status", "says"),
    [
        (dies_and_comes_back, True, True, "FAIL", "the server logged: a backend died"),
        (dies_and_comes_back, True, False, "FAIL", "nothing shows that another client asked"),
        (dies_and_comes_back, False, False, "FAIL", "the backend restarted"),
        (another_client_loads_it, True, True, "PASS", "another client loaded this model again"),
        (another_client_loads_it, False, True, "PASS", "another client loaded this model again"),
        (another_client_loads_it, False, False, "UNKNOWN", "only the server's log could tell"),
        (lambda state: state.unload(state.faulty), True, True, "PASS", "the server unloaded this model"),
        (lambda state: state.load(state.find(CPU)), True, False, "PASS", f"another client loaded {CPU}"),
        (lambda state: (state.die(state.faulty), state.load(state.find(CPU))), True, True, "FAIL", "died"),
    ],
)
def test_a_restart_is_excused_only_on_evidence(board, what, preloaded, has_log, status, says):
    if preloaded:
        board.state.load(board.state.faulty, options=LARGE)
    board.state.log.is_served = has_log
    during_the_first_chat(board, what)
    outcome, lines = gate(board, "chat-npu", model=[NPU])
    assert (outcome.status, lines["chat-npu"].status) == (status, status)
    assert says in " ".join((lines["chat-npu"].in_full, *lines["chat-npu"].warnings))
    assert any("the server's log was not read" in note for note in outcome.notes) is not has_log


@pytest.mark.parametrize(
    ("line", "is_a_crash"), [(f"Evicting model: {NPU}", False), (f"Evicting model: {CPU}", True)]
)
def test_an_unload_in_the_last_wait_is_no_crash(line, is_a_crash):
    before, after = Sample(alive=True, pid=1, other_models=(CPU,)), Sample(alive=False)
    wait = made.wait("settle", 6, before=before, after=after, server_log=[line])
    assert bool(made.evidence(wait, model=None).findings.problems) is is_a_crash


def test_an_unload_excuses_each_request_that_ran_beside_it_and_no_later_backend():
    first, second, third = (Sample(alive=True, pid=pid) for pid in (1, 2, 3))
    evidence = made.evidence(
        made.chat(
            "a", "Yes.", before=first, after=first, server_log=[f"Evicting model: {made.NPU_MODEL.id}"]
        ),
        made.chat("b", "Yes.", before=first, after=second, server_log=[]),
        made.chat("c", error="Model not loaded: it", status=404, before=first, after=second, server_log=[]),
        made.chat("d", "Yes.", before=second, after=third, server_log=[]),
    )
    assert {number: each.status for number, each in evidence.findings.problems.items()} == {
        3: "UNKNOWN",
        4: "FAIL",
    }


def test_the_death_of_another_models_backend_fails_the_row_in_which_it_came(board):
    beside = Hosted("embed-FLM", "fastflowlm", "npu", 0.3, labels=("embeddings",))
    board.state.models.append(beside)
    board.state.load(beside)
    during_the_first_chat(board, lambda state: state.crash(beside))
    _, lines = gate(board, model=[NPU])
    assert (lines["models"].status, lines["chat-npu"].status) == ("PASS", "FAIL")


def test_the_lines_reach_each_report_as_text_without_the_key(tmp_path, monkeypatch):
    key, hostile = "a-key-of-27-letters-or-such", "<script>\x1b[2J```"
    monkeypatch.setenv("LEMONADE_API_KEY", key)
    files = {name: tmp_path / name for name in ("record", "log", "html", "markdown", "junit", "json")}
    with SimulatedBoard(fault=FAULTS["aborts-while-loading"], key=key) as board:

        def last_words(state):
            state.log.write("Info", "Process", f"started with {key} {hostile}")
            FAULTS["aborts-while-loading"].act(state)

        board.state.plant("load", last_words)
        _, lines = gate(board, model=[NPU], **files)
    for name, path in files.items():
        assert "exit code: 134" in path.read_text(), name
        assert key not in path.read_text(), name
        assert "\x1b" not in path.read_text(), name
    assert "<script>" not in files["html"].read_text()
    assert "started with ****" in "".join(ElementTree.parse(files["junit"]).getroot().itertext())

    judged = json.loads(releasecheck("judge", files["record"], "--json", "-").out)
    assert judged["results"] == json.loads(files["json"].read_text())["results"]
    assert judged["results"][0]["server_lines"] == list(lines["models"].server_lines)


def test_an_alias_may_lead_to_another_or_in_a_circle():
    class Server:
        async def call(self, label, path):
            pairs = {"one": "two", "two": "user.real", "ring": "round", "round": "ring"}
            return made.call(label, {"aliases": [{"alias": a, "target": t} for a, t in pairs.items()]})

    models = tuple(Model(id=name, fingerprint="same") for name in ("real", "one", "two", "ring"))
    told = asyncio.run(with_aliases(Server(), models))
    assert [model.alias_of for model in told] == [None, "real", "real", None]


def asked_for(board):
    return {body["model"] for path, body in board.state.requests if path.endswith("completions")}


WAYS_TO_TELL = pytest.mark.parametrize(("status", "lists_files"), [(200, False), (401, True), (404, False)])


@WAYS_TO_TELL
def test_an_alias_is_not_tested_beside_its_target(board, status, lists_files):
    state = board.state
    state.aliases, state.aliases_status, state.lists_files = {"fast": NPU}, status, lists_files
    outcome, lines = gate(board, "lemonade", "models", "chat", all_models=True)
    assert (outcome.exit_code, asked_for(board)) == (0, {NPU, CPU}), outcome
    assert f"lists 2 models and other names for them (fast for {NPU})" in lines["lemonade"].in_full
    assert not any("fast" in note for note in outcome.notes)


@WAYS_TO_TELL
@pytest.mark.parametrize("alias", ["fast", "tiny"])
def test_an_alias_can_be_named_and_its_backend_is_watched(board, alias, status, lists_files):
    state = board.state
    state.aliases, state.aliases_status, state.lists_files = {alias: NPU}, status, lists_files
    outcome, _ = gate(board, "models", "chat-npu", model=[alias])
    assert (outcome.exit_code, state.loaded) == (0, []), outcome
    assert not any(NPU in note for note in outcome.notes if note.startswith("not tested"))

    state.log.is_served = False
    during_the_first_chat(board, dies_and_comes_back)
    assert "the backend restarted" in gate(board, model=[alias])[1]["chat-npu"].in_full


@WAYS_TO_TELL
def test_two_models_with_one_checkpoint_are_both_tested(board, status, lists_files):
    state = board.state
    twin = Hosted("sim-1b-copy-FLM", "fastflowlm", "npu", 1.3, checkpoint=f"simulated/{NPU}")
    state.plant("chat", lambda state, turn: turn.say(""), twin)
    state.aliases_status, state.lists_files = status, lists_files
    ran = releasecheck(*gate_options(board), "--all-models", "--row", "chat-npu")
    assert ran.statuses == {"chat-npu": "PASS", f"chat-npu[{twin.id}]": "FAIL"}, ran
