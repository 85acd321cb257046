"""A board may read prompts slowly, or take none above 1,024 tokens. Neither hides a fault."""

import pytest

from releasecheck.api import Status, made
from releasecheck.record.reading import open_record
from releasecheck.sim import FAULTS, SimulatedBoard, model
from releasecheck_rows import lengths
from tests.engine.simulated import gate
from tests.rows.scripted_model import run

ONE_MODEL = ("--model", "sim-1b-FLM", "--seed", 7)


def sweep(is_refused, status, words):
    def server(fields):
        tokens = model.prompt_tokens(fields["messages"])
        if is_refused(tokens):
            return {"error": words, "status": status}
        return {"text": model.answer(fields["messages"]), "usage": (tokens, 3)}

    return run(lengths, server)[0]


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (500, "Check 'size <= m_max_prompt_len' failed"),
        (200, "The input is bigger than this device was built for"),
        (400, "Request processing failed"),
        (413, ""),
    ],
)
def test_a_clean_refusal_above_1024_tokens_passes_and_is_told(status, words):
    verdict = sweep(lambda tokens: tokens > 1024, status, words)
    assert (verdict.status, verdict.warnings) == (
        Status.PASS,
        ("the server refuses 1025 tokens as too long",),
    )


@pytest.mark.parametrize(
    ("is_refused", "status", "words"),
    [
        (lambda tokens: tokens > 42, 500, "the prompt exceeds the limit"),
        (lambda tokens: tokens > 700, 400, "the prompt exceeds the limit"),
        (lambda tokens: tokens > 2048, 500, "the prompt exceeds the limit"),
        (lambda tokens: tokens == 1025, 400, "the prompt exceeds the limit"),
        (lambda tokens: tokens > 1024, 500, "Internal error"),
        (lambda tokens: tokens > 1024, 500, "failed to allocate: more than the device's memory"),
    ],
)
def test_any_other_error_by_length_fails(is_refused, status, words):
    assert sweep(is_refused, status, words).status is Status.FAIL


def test_each_prompt_gets_time_for_a_board_that_reads_15_tokens_a_second(monkeypatch):
    requests = []
    original = made.evidence
    monkeypatch.setattr(
        made, "evidence", lambda *sent, **how: requests.extend(sent) or original(*sent, **how)
    )
    assert sweep(lambda _: False, 200, "").status is Status.PASS
    needs = [(each.reply.usage.prompt_tokens / 15, each.request.timeout_s) for each in requests]
    assert max(needs)[0] > 120
    assert all(1.4 * needed_s < timeout_s <= max(120, 3 * needed_s) for needed_s, timeout_s in needs), needs


@pytest.mark.slow
def test_a_slow_reader_passes_and_its_hang_still_fails():
    with SimulatedBoard(habits=["reads-slowly"]) as board:
        assert gate(board, *ONE_MODEL, "--row", "chat").code == 0
    with SimulatedBoard(fault=FAULTS["stall"], habits=["reads-slowly"]) as board:
        ran = gate(board, *ONE_MODEL, "--row", "chat-followup", "--timeout", 15)
    assert (ran.failed, "100 chunks" in ran.messages["chat-npu-followup"]) == (["chat-npu-followup"], True), (
        ran
    )


@pytest.mark.slow
@pytest.mark.parametrize("dialect", ["lemonade", "fastflowlm", "llama.cpp"])
def test_no_request_of_standard_is_too_long_for_either(dialect):
    """The slow reader's own run takes half an hour, so its times are worked out from a plain board's record."""
    with SimulatedBoard(dialect) as board:
        one_model = ("--model", board.state.models[0].id, "--seed", 7)
        plain = gate(board, *one_model)
        with open_record(str(board.root / "run.jsonl")) as saved:
            for each in saved.journal.record.exchanges:
                if usage := each.request.kind == "chat" and each.reply.usage:
                    needed_s = (usage.prompt_tokens or 0) / 15 + (usage.completion_tokens or 0) / 8
                    assert needed_s < each.request.timeout_s, each.request.title
    with SimulatedBoard(dialect, habits=["refuses-long-prompts"]) as board:
        ran = gate(board, *one_model)
    assert (ran.code, ran.statuses) == (0, plain.statuses), ran
