"""Boards and installations that are broken in a way which no single row is there to see."""

import json

import pytest

from releasecheck.api import Row, passed
from releasecheck.engine import registry
from tests.engine.small_board import ROWS, an_error
from tests.in_process import on_a_bare_machine, releasecheck
from tests.scripted import STREAM_END, STREAM_HEAD, chunk, good_reply, response, scripted


def only_thinks(finish):
    def chat(fields):
        said = {"content": "", "reasoning_content": "It is Paris."}
        choices = {
            "choices": [{"delta" if fields.get("stream") else "message": said, "finish_reason": finish}]
        }
        if not fields.get("stream"):
            return response(choices)
        return STREAM_HEAD + chunk(f"data: {json.dumps(choices)}\n\ndata: [DONE]\n\n".encode()) + STREAM_END

    return chat


def test_answers_that_all_land_in_the_reasoning_fail(board):
    board.chat = only_thinks("stop")
    ran = board.run()
    assert (ran.code, ran.failed[0]) == (1, "chat-npu"), ran
    assert "a thought and no answer" in ran.messages["chat-npu"]


def test_a_model_that_never_gets_past_its_thoughts_is_no_pass(board):
    board.chat = only_thinks("length")
    assert (ran := board.run()).code != 0, ran


@pytest.mark.parametrize("skipped", ["chat*", "*"])
def test_a_run_that_sent_no_chat_is_no_pass(board, skipped):
    ran = board.run("--skip", skipped, rows=())
    assert (ran.code != 0, board.chats) == (True, []), ran


def test_a_server_without_models_is_no_pass_in_a_vm():
    with on_a_bare_machine(), scripted(**{"/v1/models": response({"data": []})}) as server:
        ran = releasecheck(*server.options)
    assert (ran.code, "no chat request was sent" in ran.out) == (3, True), ran


def test_the_machine_alone_can_be_asked_for(board):
    ran = board.run(rows=["npu", "kernel-log"])
    assert (ran.code, "no chat request was sent, as --row asked for none" in ran.out) == (0, True), ran


@pytest.mark.parametrize("waits", [True, False])
def test_a_tdr_during_a_plugins_last_row_fails_live_as_it_does_in_judge(board, monkeypatch, waits):
    async def probe(seen):
        board.machine.log_tdr()
        if waits:
            await seen.wait("pause", 0)

    late = Row(
        name="late",
        catches="nothing",
        scope="run",
        order=100,
        probe=probe,
        verdict=lambda _: passed("fine"),
        cases=tuple,
    )
    built_in = registry._built_in_rows()
    monkeypatch.setattr(registry, "_built_in_rows", lambda: [*built_in, late])
    ran = board.run(rows=[*ROWS, "late"])
    assert (ran.code, ran.statuses["kernel-log"]) == (1, "FAIL"), ran


@pytest.mark.parametrize("named", ["before the run", "after the fault", "never"])
def test_an_iommu_fault_at_an_address_that_only_the_log_gives(board, named):
    def name_the_npu():
        board.machine.log("amdxdna 0000:77:00.1: enabling device (0000 -> 0002)")

    def chat(fields):
        if len(board.chats) == 1:
            board.machine.log(
                "iommu ivhd0: AMD-Vi: Event logged [IO_PAGE_FAULT device=77:00.1 domain=0x0001]"
            )
        elif named == "after the fault":
            name_the_npu()
        return good_reply(fields)

    if named == "before the run":
        name_the_npu()
    board.chat = chat
    ran = board.run()
    assert set(ran.failed) == (set() if named == "never" else {"chat-npu", "kernel-log"}), ran


def test_the_built_in_rows_need_no_package_metadata(board, monkeypatch):
    monkeypatch.setattr(registry, "entry_points", lambda group: [])
    assert releasecheck("--self-test").statuses["chat-followup"] == "PASS"
    board.chat = an_error
    assert (ran := board.run()).code == 1, ran


def test_an_installation_without_its_rows_passes_nothing(board, monkeypatch):
    monkeypatch.setattr(registry.pkgutil, "iter_modules", lambda *_: [])
    with scripted() as server:
        for ran in (releasecheck("--self-test"), releasecheck(*server.options)):
            assert (ran.code, "built-in rows are missing" in ran.err) == (3, True), ran
