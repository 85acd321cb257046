import json
import threading

import pytest

from releasecheck import run_gate
from releasecheck.cli.fleet_options import rehearse
from releasecheck.sim import SimulatedBoard
from tests.engine.simulated import gate
from tests.in_process import on_a_bare_machine, releasecheck
from tests.scenario.boards import broken_by, on
from tests.scripted import STREAM_END, STREAM_HEAD, chunk, event, good_reply, response, scripted


def ask(text="What is the capital of France?", **fields):
    return {"messages": [{"role": "user", "content": text}], **fields}


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, *requests, **more):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps({"requests": requests, **more}))
        return name

    return write


def run(server, *arguments):
    with on_a_bare_machine():
        return releasecheck(*server.options, "--row", "scenario-*", *arguments)


def test_a_folder_is_a_row_for_each_file_and_the_record_needs_none_of_them(write, tmp_path):
    body = ask(model="theirs", thinking={"type": "enabled"}, stop=None)
    write("site/chat ok.json", {"body": body, "expect": "paris", "headers": {"X-Lab": "3"}})
    write("site/wrong.jsonl", {"body": ask(), "expect": "Tokyo"}, ask("never sent"))
    (tmp_path / "site/gate.toml").write_text('scenario = "."')
    with scripted() as server:
        ran = run(server, "--config", "site/gate.toml", "--record", "run")
    assert ran.statuses == {"scenario-chat-ok": "PASS", "scenario-wrong": "FAIL"}, ran
    assert "does not hold 'Tokyo'" in ran.messages["scenario-wrong"]
    assert [fields for _, fields, headers in server.seen if "x-lab" in headers] == [body | {"model": "tiny"}]
    assert "never sent" not in str(server.seen)
    for file in (tmp_path / "site").iterdir():
        file.unlink()
    assert releasecheck("judge", "run").messages == ran.messages


def test_it_keeps_its_name_on_an_npu_model(write):
    with SimulatedBoard() as board:
        ran = gate(board, "--scenario", write("chat.json", ask()), "--row", "scenario-chat")
    assert ran.statuses == {"scenario-chat": "PASS", "scenario-chat[sim-135m-GGUF]": "PASS"}, ran


def test_an_overlap_a_pause_and_a_hang_up_happen(write):
    second_came, overlapped = threading.Event(), []

    def chat(fields):
        text = fields["messages"][0]["content"]
        if text == "second":
            second_came.set()
        if text not in ("first", "left"):
            yield good_reply(fields)
            return
        yield STREAM_HEAD + chunk(event("One"))
        if text == "first":
            overlapped.append(second_came.wait(60))
            yield chunk(event(finish="stop") + b"data: [DONE]\n\n") + STREAM_END

    name = write(
        "busy.json",
        ask("first", stream=True),
        {"body": ask("second"), "overlap": "first-chunk"},
        {"body": ask("left", stream=True), "hang_up_after": 1, "pause_s": 0.01},
    )
    with scripted(chat) as server:
        ran = run(server, "--scenario", name)
    assert (ran.messages, overlapped) == ({"scenario-busy": "3 requests went well"}, [True]), ran


@pytest.mark.parametrize(
    ("reply", "status"),
    [(b'{"message": {"content": "Pa"}}\n{"message": {"content": "ris"}}', "PASS"), (b"{}", "FAIL")],
)
def test_another_route_is_held_to_expect(write, reply, status):
    name = write("ollama.json", ask(), {"path": "/api/chat", "body": ask(), "expect": "Paris"})
    with on_a_bare_machine(), scripted(**{"/api/chat": response(reply)}) as server:
        outcome = run_gate(
            url=server.url, hardware="skip", kernel_log="none", scenario=name, row="scenario-*"
        )
    assert [result.status for result in outcome.results] == [status]


def test_nothing_is_sent_that_would_harm_the_server(write):
    name = write("other.json", {"body": ask(model="unknown"), "keep_model": True})
    with SimulatedBoard("fastflowlm") as board:
        ran = gate(board, "--scenario", name, "--row", "scenario-other")
    assert (ran.code, "would harm this server" in ran.out) == (3, True), ran


def test_mistakes_stop_the_run_before_it_begins(write, tmp_path):
    write("a/x.json", ask())
    write("b/x.json", ask())
    (tmp_path / "empty").mkdir()
    for paths, says in ((["a", "b"], "rename one"), (["empty"], "no .json"), (["gone"], "cannot read")):
        with scripted() as server:
            ran = run(server, *(f"--scenario={path}" for path in paths))
        assert (ran.code, says in ran.err, server.seen) == (2, True, []), ran


def test_fleet_takes_them_along(write):
    job = rehearse(("--scenario", write("one.json", ask()), "--scenario", write("more/two.json", ask())[:4]))
    assert job.file_options == [("--scenario", "scenario-1/one.json"), ("--scenario", "scenario-2")]
    assert set(job.copies) == {"scenario-1/one.json", "scenario-2/two.json"}


@pytest.mark.parametrize(("status", "expected"), [(400, "PASS"), (503, "PASS"), (500, "FAIL")])
def test_a_request_that_may_be_refused_cleanly_must_not_break_the_server(status, expected, tmp_path):
    def refuses(state, turn):
        if turn.question == "Hard":
            turn.error = (status, {"message": "no"})

    item = {"body": {"messages": [{"role": "user", "content": "Hard"}]}, "may_refuse": "cleanly"}
    (tmp_path / "hard.json").write_text(json.dumps({"requests": [item]}))
    with broken_by(refuses) as board:
        chosen = ("--model", "sim-1b-FLM", "--row", "scenario-hard")
        ran = on(board, "run", "--scenario", tmp_path / "hard.json", *chosen)
    assert ran.statuses == {"scenario-hard": expected}, ran
