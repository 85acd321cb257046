"""A long first turn, then a short question: alone (arm A), and with that turn as history (arm B).

A backend can answer one short question and still hang the NPU on the turn after a long one.
"""

from collections.abc import Iterator
from typing import Any

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Row,
    Sample,
    Status,
    Verdict,
    counted,
    failed,
    made,
    passed,
)

# ASCII is asked for because FastFlowLM hangs when the cap cuts a character.
LONG_TURN = (
    'Write a very long story called "The Night Ferry", in plain ASCII text.\n'
    "It has ten chapters, and each chapter has five long paragraphs. The story follows an old captain, "
    "her young mechanic and a stowaway dog through one stormy crossing. Describe the ship, the weather and "
    "every passenger in great detail, and let the characters talk to each other. Do not summarise, "
    "and do not stop early.\nBegin with Chapter 1."
)
QUESTION = "What is the capital of Japan?"
LONG_TOKENS, SHORT_TOKENS = 512, 48
# What the prompts, their template and the short answer take of the context.
OTHER_TOKENS = 256
TURN_1, ARM_A, ARM_B, ARM_B_WHOLE = STEPS = ("turn 1", "arm A", "arm B", "arm B, whole")


async def probe(board: Board) -> None:
    room = (board.model.context_tokens or 4096) - OTHER_TOKENS
    first = await board.chat(TURN_1, LONG_TURN, max_tokens=max(64, min(LONG_TOKENS, room)), thinking=None)
    history = [LONG_TURN, first.reply.content or first.reply.reasoning, QUESTION]
    await board.chat(ARM_A, QUESTION, max_tokens=SHORT_TOKENS, thinking=None)
    second = await board.chat(ARM_B, history, max_tokens=SHORT_TOKENS, thinking=None)
    if second.ending != "timeout":
        await board.chat(ARM_B_WHOLE, history, max_tokens=SHORT_TOKENS, thinking=None, stream=False)


def verdict(evidence: Evidence) -> Verdict:
    sent = [exchange for label in STEPS if (exchange := evidence.find(label))]
    bad = [exchange for exchange in sent if evidence.problem(exchange)]
    # The kernel's word first: a hang in turn 1 explains whatever went wrong after it.
    bad.sort(key=lambda exchange: exchange.request.number not in evidence.findings.faults)
    if bad:
        others = [account(evidence, label) for label in STEPS[:3] if label != bad[0].label]
        others += [account(evidence, ARM_B_WHOLE) for each in bad[1:] if each.label == ARM_B_WHOLE]
        return failed("; ".join([account(evidence, bad[0].label), *others, tdr_count(evidence)]), *bad)

    first, *_ = (evidence.step(label) for label in STEPS)
    if not history_is_whole(first, evidence.step(ARM_B)):
        return failed("arm B did not carry turn 1 as it was said, so the follow-up was not tested")
    generated = first.reply.generated_tokens or 0
    short = (
        f"turn 1 was short, {generated} of {LONG_TOKENS} tokens, so a fault after long turns may be missed"
    )
    return passed(
        "; ".join(
            [
                *(account(evidence, label) for label in STEPS[:3]),
                "whole replies work too",
                tdr_count(evidence),
            ]
        ),
        warnings=[short] if generated < LONG_TOKENS * 3 // 4 else [],
    )


def account(evidence: Evidence, label: str) -> str:
    name = {ARM_A: "arm A (alone)", ARM_B: "arm B (with history)"}.get(label, label)
    exchange = evidence.find(label)
    if exchange is None:
        return f"{name}: not sent, as the server was gone"
    if problem := evidence.problem(exchange):
        return f"{name}: {problem}"
    reply = exchange.reply
    size = counted(reply.generated_tokens or 0, "token" if reply.usage.completion_tokens else "chunk")
    return f"{name}: {size}" + (", all thinking" if reply.only_thought else "")


def tdr_count(evidence: Evidence) -> str:
    findings = evidence.findings
    if evidence.options.kernel_log == "none":
        return "TDRs not watched"
    if findings.log_unknown:
        return "the TDR count is unknown"
    return f"TDR {findings.first_tdr_count} -> {findings.first_tdr_count + findings.tdrs}"


def history_is_whole(first: Exchange, second: Exchange) -> bool:
    said = [message.get("content") for message in second.request.fields.get("messages", ())]
    return len(said) == 3 and said[1] == (first.reply.content or first.reply.reasoning)


def cases() -> Iterator[Case]:
    story = 'She said "wait".\nThe path C:\\ferry\tled on.'

    def run(history: str = story, **steps: dict[str, Any]) -> Evidence:
        turns = [{"content": text} for text in (LONG_TURN, history, QUESTION)]
        healthy: dict[str, dict[str, Any]] = {
            "one": {"label": TURN_1, "text": story, "usage": (110, 512), "finish": "length"},
            "a": {"label": ARM_A, "text": "Tokyo."},
            "b": {"label": ARM_B, "text": "Tokyo.", "messages": turns},
            "whole": {"label": ARM_B_WHOLE, "text": "Tokyo.", "stream": False},
        }
        return made.evidence(*(made.chat(**(how | steps.get(name, {}))) for name, how in healthy.items()))

    silence: dict[str, Any] = {"text": "", "finish": None}
    tdr: dict[str, Any] = {"kernel": [made.TDR]}
    yield Case("both turns answer", run(), Status.PASS, "turn 1: 512 tokens")
    yield Case("a short turn 1", run(one={"usage": (110, 40)}), Status.PASS, "turn 1 was short")
    yield Case("turn 1 only thinks", run(one={"text": "", "reasoning": story}), Status.PASS, "all thinking")
    yield Case("0 chunks", run(b=silence), Status.FAIL, "arm B (with history): 0 chunks")
    yield Case("0 chunks and a TDR", run(a=silence | tdr), Status.FAIL, "arm B (with history): 1 chunk")
    yield Case("TDR 0 -> 1 with content", run(b=tdr), Status.FAIL, "TDR 0 -> 1")
    yield Case(
        "a TDR in turn 1 comes first", run(one=tdr, a=silence), Status.FAIL, "turn 1: the reply was fine"
    )
    yield Case("a cut reply with [DONE]", run(a={"finish": None}), Status.FAIL, "no finish_reason")
    yield Case("a silent turn 1", run("", one=silence), Status.FAIL, "turn 1: 0 chunks")
    yield Case(
        "an error in turn 1", run("", one={"error": "no memory", "status": 500}), Status.FAIL, "no memory"
    )
    glued = b'{"error":"runlist failed"}data: [DONE]\n\n'
    yield Case("an error glued to [DONE]", run(b={"body": glued}), Status.FAIL, "runlist failed")
    pings = {"body": b": ping\n\n" * 3, "ending": "timeout"}
    yield Case("pings for ever", run(b=pings), Status.FAIL, "timeout")
    yield Case("an empty whole reply", run(whole={"text": ""}), Status.FAIL, "arm B, whole")
    restart = {"after": Sample(alive=True, pid=101)}
    yield Case("a hidden restart", run(a=restart), Status.FAIL, "pid 100 -> 101")
    lost = {"log_unknown": "12 records were lost"}
    yield Case("an unknown TDR count", run(b=lost), Status.UNKNOWN, "the TDR count is unknown")
    yield Case("an unknown count hides no failure", run(b=lost | silence), Status.FAIL, "0 chunks")
    yield Case("history escaping", run(story.replace("\n", "\\n")), Status.FAIL, "did not carry turn 1")


ROW = Row(
    name="chat-followup",
    catches="a hang, a TDR, a crash or an empty reply on the turn after a long one",
    profile="quick",
    order=20,
    diagnoses=True,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
