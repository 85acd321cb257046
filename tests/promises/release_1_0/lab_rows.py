"""A row package written against release 1.0.0. It uses all that the manual of that release offered. Never edit it."""

import asyncio
from dataclasses import replace

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Machine,
    Model,
    Npu,
    Reply,
    Row,
    Sample,
    Server,
    Status,
    Verdict,
    counted,
    error_status,
    failed,
    holds_expected,
    made,
    passed,
    quote,
    response_problem,
    says_too_long,
    server_error,
    skipped,
    unknown,
)
from releasecheck.text import VocabMasks, spells

QUESTION = "What is the capital of France?"


async def ask(board: Board) -> None:
    assert (type(board.model), type(board.server), type(board.machine)) == (Model, Server, Machine)
    started = asyncio.Event()
    first = await board.chat(
        "ask 1", QUESTION, max_tokens=16, thinking=False, expected="Paris", patience=2, first_event=started
    )
    turns = [{"role": "user", "content": QUESTION}, first.reply.content, QUESTION]
    await board.chat("ask 2", turns, stream=False, may_refuse=True, may_be_empty=True, top_p=None, seed=1)
    await board.chat("leave", "Count from 1 to 400.", hang_up_after=2)
    await board.call("list", "models", timeout_s=5, with_key=True, restarts_backend=False)
    await board.wait("pause", 0.01)
    board.note(
        "seen",
        {
            "problem": board.problem(first),
            "lacks": board.lacks("stop"),
            "began": started.is_set(),
            "reference": board.reference,
            "dice": board.random.randrange(6),
            "profile": board.options.profile,
            "timeout_s": board.options.timeout_s,
        },
    )


def judge_asking(evidence: Evidence) -> Verdict:
    first: Exchange = evidence.step("ask 1")
    reply: Reply = first.reply
    answer = evidence.answer("ask 1")
    if evidence.problem(first) or response_problem(first) or server_error(first) or error_status(first):
        return failed("too long" if says_too_long(first) else f"it broke: {evidence.problem(first)}", first)
    if not holds_expected(first):
        return failed(f"it said {quote(answer)}", first, warnings=["a wrong capital"])
    if evidence.notes["seen"]["lacks"] != evidence.lacks("stop") or evidence.find("nothing") is not None:
        return unknown("the probe and the verdict disagree")
    facts = (
        (first.request.label, first.request.number, first.request.row, first.request.round, first.status),
        (first.body, first.ending, first.duration_s, first.first_token_s, first.tokens_per_s, first.json),
        (first.before.pid, first.after.alive, first.after.npu_busy_ns, first.after.npu_interrupts),
        (reply.content, reply.reasoning, reply.answer, reply.tool_calls, reply.finish_reason, reply.error),
        (reply.usage.prompt_tokens, evidence.model.id, evidence.model.on_npu, evidence.server.kind),
        (evidence.options.seed, evidence.options.rows, evidence.options.config, evidence.machine.npu),
    )
    return passed(f"{counted(len(list(evidence.steps('ask'))), 'question')}, {len(facts)} kinds of fact")


def asking_cases():
    def said(text="", **how):
        notes = {"seen": {"lacks": None}}
        exchange = made.chat("ask 1", text, expected="Paris", **how)
        return made.evidence(exchange, model=made.CPU_MODEL, server=made.LEMONADE, notes=notes, seed=3)

    yield Case("right", said("Paris", usage=(9, 1), seconds_per_chunk=0.1), Status.PASS, "1 question")
    yield Case("wrong", said("Lyon"), Status.FAIL, says="a wrong capital")
    yield Case("a thought", said(reasoning="Let me see"), Status.SKIP)
    yield Case("a TDR", said("Paris", kernel=[made.TDR]), Status.FAIL, "TDR count 0 -> 1")
    yield Case("a restart", said("Paris", after=Sample(alive=True, pid=7)), Status.FAIL)
    yield Case("an error", said(error="no", status=500), Status.FAIL)
    yield Case("no step", made.evidence(made.call("list", {}), made.wait("pause", 1)), Status.UNKNOWN)
    yield Case("other exchanges", replace(said("Lyon"), exchanges=said("Paris").exchanges), Status.PASS)


def judge_firmware(evidence):
    npu: Npu | None = evidence.machine.npu
    if npu is None:
        return skipped("no NPU")
    return passed(npu.firmware) if npu.firmware else Verdict(Status.FAIL, "no firmware", (), ())


def firmware_cases():
    bare = Machine(npus=(Npu(address="0000:c6:00.1", chip="Strix Halo"),))
    yield Case("reported", made.evidence(model=None, machine=made.BOARD), Status.PASS)
    yield Case("not reported", made.evidence(model=None, machine=bare), Status.FAIL)
    yield Case("in a VM", made.evidence(machine=Machine(virtual="kvm")), Status.SKIP)


async def last_look(board):
    await board.call("last list", "models")


def judge_whole_run(evidence):
    chats = sum(exchange.request.kind == "chat" for exchange in evidence.exchanges)
    return passed(counted(chats, "chat")) if chats and evidence.step("last list").ok else failed("no chat")


def whole_run_cases():
    yield Case("a chat", made.evidence(made.chat("a", "Hello"), made.call("last list", {})), Status.PASS)
    yield Case("none", made.evidence(made.call("last list", {})), Status.FAIL)


assert callable(spells) and callable(VocabMasks) and made.NPU_MODEL.on_npu

ASKING = {"probe": ask, "verdict": judge_asking, "cases": asking_cases, "profile": "quick"}
ROWS = [
    Row(name="lab-ask", catches="a wrong capital", order=15, stressful=True, diagnoses=True, **ASKING),
    Row(name="chat-lab-on-npu", catches="the same, on the NPU alone", scope="npu-model", **ASKING),
    Row(
        name="lab-firmware",
        catches="no firmware version",
        scope="machine",
        profile="quick",
        hardware=True,
        verdict=judge_firmware,
        cases=firmware_cases,
    ),
    Row(
        name="lab-whole-run",
        catches="a run without a chat",
        scope="run",
        profile="quick",
        order=100,
        probe=last_look,
        verdict=judge_whole_run,
        cases=whole_run_cases,
    ),
]
