"""A long first turn, then a short question: alone, and with that turn as history.
Then the long turn once more, and the question straight after it, which continues it from the cache.

A backend can answer one short question and still hang the NPU on the turn after a long one.
"""

from collections.abc import Iterator
from dataclasses import replace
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
    quote,
)

from . import new_loops
from .counting import is_salad
from .prompts import JAPAN
from .thoughts import any_text

# ASCII is asked for because FastFlowLM hangs when the cap cuts a character.
LONG_TURN = (
    'Write a very long story called "The Night Ferry", in plain ASCII text.\n'
    "It has ten chapters, and each chapter has five long paragraphs. The story follows an old captain, "
    "her young mechanic and a stowaway dog through one stormy crossing. Describe the ship, the weather and "
    "every passenger in great detail, and let the characters talk to each other. Do not summarise, "
    "and do not stop early.\nBegin with Chapter 1."
)
QUESTION = JAPAN.question
LONG_TOKENS, SHORT_TOKENS = 512, 48
# What the prompts, their template and the short answer take of the context.
OTHER_TOKENS = 256
THINKING_CONTEXT = 3072
# Records and baselines hold these labels. People read each exchange's `step`.
TURN_1, ALONE, WITH_HISTORY, UNSTREAMED = STEPS = ("turn 1", "arm A", "arm B", "arm B, whole")
# The lone question empties a cache of one chat, and must itself follow a long turn. So the cache needs another.
TURN_1_AGAIN, CACHED = CACHE_STEPS = ("turn 1 again", "next turn from the cache")
IN_WORDS = {
    TURN_1: "the long first turn of a chat",
    ALONE: "a short question after a long turn",
    WITH_HISTORY: "the second turn of a chat",
    UNSTREAMED: "the second turn of an unstreamed chat",
    TURN_1_AGAIN: "the long first turn of a second chat",
    CACHED: "a second turn that follows on from the cache",
}


async def probe(board: Board) -> None:
    room = (board.model.context_tokens or 4096) - OTHER_TOKENS
    sent: list[Exchange] = []

    async def long_turn(label: str) -> list[str]:
        # In a small context, a thought and a story would leave nothing for the turn after them.
        for_a_thought = None if room >= THINKING_CONTEXT else False
        cap = max(64, min(LONG_TOKENS, room))
        sent.append(await board.chat(label, LONG_TURN, max_tokens=cap, room=for_a_thought, thinking=None))
        return [LONG_TURN, sent[-1].reply.content or sent[-1].reply.reasoning, QUESTION]

    async def ask(label: str, messages: str | list[str], **how: Any) -> None:
        # The other replies only have to come, and be sound.
        is_read = label in (WITH_HISTORY, CACHED)
        cap: dict[str, Any] = {"max_tokens": SHORT_TOKENS} if is_read else any_text(board, SHORT_TOKENS)
        sent.append(await board.chat(label, messages, thinking=None, **cap, **how))

    history = await long_turn(TURN_1)
    await ask(ALONE, QUESTION)
    await ask(WITH_HISTORY, history)
    if sent[-1].ending != "timeout":
        await ask(UNSTREAMED, history, stream=False)
    if any(map(board.problem, sent)):
        return
    history = await long_turn(TURN_1_AGAIN)
    if not board.problem(sent[-1]):
        await ask(CACHED, history)
        await new_loops.probe(board, [each for each in sent if each.label.startswith(TURN_1)])


def verdict(evidence: Evidence) -> Verdict:
    sent = [exchange for label in (*STEPS, *CACHE_STEPS) if (exchange := evidence.find(label))]
    bad = [exchange for exchange in sent if evidence.problem(exchange)]
    # The kernel's word first: a hang in turn 1 explains whatever went wrong after it.
    bad.sort(key=lambda exchange: exchange.request.number not in evidence.findings.faults)
    if bad:
        return failure(evidence, bad)

    first, _, with_history, _ = map(evidence.step, STEPS)
    if not history_is_whole(first, with_history):
        return failed(
            "follow-up with history did not carry turn 1 as it was said, so the follow-up was not tested"
        )
    if looping := new_loops.judge(evidence, list(evidence.steps(TURN_1))):
        return looping
    warnings = []
    generated = first.reply.generated_tokens or 0
    if generated < LONG_TOKENS * 3 // 4:
        size = f"{generated} of {LONG_TOKENS} tokens"
        warnings.append(f"turn 1 was short, {size}, so a fault after long turns may be missed")
    also = "unstreamed too"
    # A record of release 1.0 ends before this.
    if evidence.find(TURN_1_AGAIN):
        cached = evidence.step(CACHED)
        also = "unstreamed and from the cache too"
        if knows_it(with_history) and not (knows_it(cached) or cached.reply.only_thought):
            said = f"{CACHED} said {quote(cached.reply.answer)}, "
            said += f"and {with_history.step} {quote(with_history.reply.answer)}"
            # A weak model may tip either way, as the cache rounds differently.
            if is_salad(cached.reply.answer):
                return failed(said, cached).headed(
                    "The second turn of a chat is word salad when it follows on from the cache."
                )
            warnings.append(said)
    accounts = [account(evidence, label) for label in STEPS[:3]]
    return passed("; ".join([*accounts, also, tdr_count(evidence)]), warnings=warnings)


def failure(evidence: Evidence, bad: list[Exchange]) -> Verdict:
    told = dict.fromkeys([bad[0].label, *STEPS[:3], *(each.label for each in bad)])
    verdict = failed("; ".join([*(account(evidence, label) for label in told), tdr_count(evidence)]), *bad)
    in_order = [label for label in (*STEPS, *CACHE_STEPS) if label in told]
    details = [*accounts_without_repeats(evidence, in_order), tdr_count(evidence)]
    return verdict.headed(first_line(evidence, bad), details)


def first_line(evidence: Evidence, bad: list[Exchange]) -> str:
    causes = evidence.findings.causes
    worst = next((exchange for exchange in bad if exchange.request.number in causes), None)
    if worst is None:
        return account(evidence, bad[0].label)
    cause, then = causes[worst.request.number], ""
    if worst.label == WITH_HISTORY:
        # The second turn is sent in both modes, and the faults of both are that turn's.
        both = (each.request.number for each in bad if each.label in (WITH_HISTORY, UNSTREAMED))
        cause = replace(
            cause, faults=[fault for each in both for fault in evidence.findings.faults.get(each, ())]
        )
        if (alone := evidence.find(ALONE)) and not evidence.problem(alone):
            then = "The same question without history works."
    return cause.sentence(IN_WORDS[worst.label], then)


def accounts_without_repeats(evidence: Evidence, labels: list[str]) -> Iterator[str]:
    last = None
    for label in labels:
        exchange = evidence.find(label)
        problem = evidence.problem(exchange) if exchange else None
        if exchange and problem and problem == last:
            yield f"{exchange.step}: the same"
        else:
            yield account(evidence, label)
        last = problem


def knows_it(exchange: Exchange) -> bool:
    return JAPAN.answer.lower() in exchange.reply.answer.lower()


def account(evidence: Evidence, label: str) -> str:
    exchange = evidence.find(label)
    if exchange is None:
        name = {ALONE: "follow-up alone", WITH_HISTORY: "follow-up with history"}.get(label, label)
        return f"{name}: not sent, as the server was gone"
    if problem := evidence.problem(exchange):
        return f"{exchange.step}: {problem}"
    reply = exchange.reply
    size = counted(reply.generated_tokens or 0, "token" if reply.usage.completion_tokens else "chunk")
    return f"{exchange.step}: {size}" + (", all thinking" if reply.only_thought else "")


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
            "one": {"label": TURN_1, "text": [story], "usage": (110, 512), "finish": "length"},
            "a": {"label": ALONE, "text": "Tokyo."},
            "b": {"label": WITH_HISTORY, "text": "Tokyo.", "messages": turns},
            "whole": {"label": UNSTREAMED, "text": "Tokyo.", "stream": False},
            "again": {"label": TURN_1_AGAIN, "text": [story]},
            "cached": {"label": CACHED, "text": "Tokyo."},
        }
        return made.evidence(*(made.chat(**(how | steps.get(name, {}))) for name, how in healthy.items()))

    silence: dict[str, Any] = {"text": "", "finish": None}
    tdr: dict[str, Any] = {"kernel": [made.TDR]}
    yield Case("both turns answer", run(), Status.PASS, "turn 1: 512 tokens")
    yield Case("a short turn 1", run(one={"usage": (110, 40)}), Status.PASS, "turn 1 was short")
    yield Case("turn 1 only thinks", run(one={"text": "", "reasoning": story}), Status.PASS, "all thinking")
    yield Case("0 chunks", run(b=silence), Status.FAIL, "follow-up with history: 0 chunks")
    yield Case("0 chunks and a TDR", run(a=silence | tdr), Status.FAIL, "follow-up with history: 1 chunk")
    yield Case("TDR 0 -> 1 with content", run(b=tdr), Status.FAIL, "TDR 0 -> 1")
    yield Case("the TDR comes first", run(one=tdr, a=silence), Status.FAIL, "turn 1: the reply was fine")
    yield Case("a cut reply with [DONE]", run(a={"finish": None}), Status.FAIL, "no finish_reason")
    yield Case("a silent turn 1", run("", one=silence), Status.FAIL, "turn 1: 0 chunks")
    yield Case("turn 1 errs", run("", one={"error": "no memory", "status": 500}), Status.FAIL, "no memory")
    glued = b'{"error":"runlist failed"}data: [DONE]\n\n'
    yield Case("an error glued to [DONE]", run(b={"body": glued}), Status.FAIL, "runlist failed")
    pings = {"body": b": ping\n\n" * 3, "ending": "timeout"}
    yield Case("pings for ever", run(b=pings), Status.FAIL, "timeout")
    yield Case("an empty unstreamed reply", run(whole={"text": ""}), Status.FAIL, "history, unstreamed")
    restart = {"after": Sample(alive=True, pid=101)}
    yield Case("a hidden restart", run(a=restart), Status.FAIL, "pid 100 -> 101")
    lost = {"log_unknown": "12 records were lost"}
    yield Case("an unknown TDR count", run(b=lost), Status.UNKNOWN, "the TDR count is unknown")
    yield Case("an unknown count hides no failure", run(b=lost | silence), Status.FAIL, "0 chunks")
    yield Case("only the cache hangs", run(cached=silence | tdr), Status.FAIL, f"{CACHED}: 0 chunks")
    salad = {"text": "taPT maol, verA ingsub exro. mentta olPT Aing verma subex tama, roA PTver olment"}
    yield Case("salad from the cache", run(cached=salad), Status.FAIL, "with history 'Tokyo.'")
    yield Case("another answer from the cache", run(cached={"text": "Kyoto."}), Status.PASS, "'Kyoto.'")
    yield from new_loops.cases(TURN_1, run())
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
