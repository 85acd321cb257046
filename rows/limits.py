"""The server does what a request says, tells the truth about it, and refuses a bad one where a client can see."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Row,
    Status,
    Verdict,
    counted,
    failed,
    made,
    passed,
    quote,
    server_error,
)

from .prompts import COUNTING, canary, filler

CAPS, REFERENCE_TOKENS = (1, 8), 32
MODES = {"streamed": True, "whole": False}
# A prompt beyond this is no longer cheap to send and refuse.
LONGEST_CONTEXT = 300_000
REFERENCE, SHORTER, NO_MESSAGES, NOT_JSON = "reference", "shorter prompt", "no messages", "not JSON"
TOO_LONG, UNKNOWN_MODEL = "over-long prompt", "unknown model"


async def probe(board: Board) -> None:
    reference = await board.chat(REFERENCE, COUNTING, max_tokens=REFERENCE_TOKENS)
    if board.problem(reference):
        return
    await board.chat(SHORTER, COUNTING[-1], max_tokens=4, may_be_empty=True)
    stop = stop_string(reference.reply.content)
    context = board.model.context_tokens or reference.reply.usage.context_tokens
    bad: dict[str, Any] = {"max_tokens": 8, "may_refuse": True, "may_be_empty": True}
    for mode, stream in MODES.items():
        for cap in CAPS:
            await board.chat(f"cap {cap}, {mode}", COUNTING, max_tokens=cap, stream=stream, may_be_empty=True)
        if stop and not board.lacks("stop"):
            await board.chat(
                f"stop, {mode}", COUNTING, max_tokens=REFERENCE_TOKENS, stream=stream, stop=[stop]
            )
    await board.call(NOT_JSON, "chat/completions", '{"model": ')
    too_long = context and context <= LONGEST_CONTEXT and "".join(filler(board.random, context * 5 // 4 + 64))
    for mode, stream in MODES.items():
        if not board.lacks("malformed"):
            await board.chat(f"{NO_MESSAGES}, {mode}", None, stream=stream, **bad)
        if too_long and not board.lacks("refuse-long"):
            taken = await board.chat(f"{TOO_LONG}, {mode}", too_long, stream=stream, **bad)
            too_long = too_long if server_error(taken) else None  # Once is costly enough.
    # Last, and never where a server would go and fetch some other model.
    for mode, stream in MODES.items():
        if not board.lacks("unknown-model"):
            name = f"no-such-model-{canary(board.random).lower()}"
            await board.chat(f"{UNKNOWN_MODEL}, {mode}", "Hello.", stream=stream, model=name, **bad)


def stop_string(text: str) -> str | None:
    """Three characters from the middle of the reference reply, which it does not open with."""
    candidates = (text[start : start + 3] for start in range(len(text) // 2, len(text) - 3))
    return next((c for c in candidates if c == c.strip() and c.isascii() and text.find(c) > 3), None)


def verdict(evidence: Evidence) -> Verdict:
    reference = evidence.step(REFERENCE)
    faults = [
        (exchange, f"{exchange.label}: {problem}")
        for exchange in evidence.exchanges
        if (problem := first_problem(evidence, exchange, reference))
    ]
    longer, shorter = reference.reply.usage.prompt_tokens, evidence.step(SHORTER).reply.usage.prompt_tokens
    if longer and shorter and longer <= shorter and not evidence.lacks("prompt-count"):
        faults.append((reference, f"prompt_tokens is {longer} with a history and {shorter} without it"))
    if faults:
        more = f" (and {len(faults) - 3} more)" if len(faults) > 3 else ""
        return failed(
            "; ".join(words for _, words in faults[:3]) + more, *(exchange for exchange, _ in faults)
        )

    for mode in MODES:
        evidence.step(f"cap {CAPS[-1]}, {mode}")
    refused = (e.label.partition(",")[0] for e in evidence.exchanges if is_bad_request(e) and server_error(e))
    held = "max_tokens" + (" and stop strings hold" if evidence.find("stop, whole") else " holds")
    features = ("stop", "length-whole", "malformed", "refuse-long", "unknown-model", "error-status")
    gaps = "".join(f"; note: {gap}" for gap in filter(None, map(evidence.lacks, features)))
    return passed(f"{held}; refused: {', '.join(dict.fromkeys(refused))}{gaps}", warnings=remarks(evidence))


def is_bad_request(exchange: Exchange) -> bool:
    return exchange.label.startswith((NOT_JSON, NO_MESSAGES, TOO_LONG, UNKNOWN_MODEL))


def first_problem(evidence: Evidence, exchange: Exchange, reference: Exchange) -> str | None:
    if is_bad_request(exchange):
        return refusal_problem(evidence, exchange)
    if exchange.label.startswith("sentinel"):
        return None
    return (
        evidence.problem(exchange) or usage_problem(exchange) or ending_problem(evidence, exchange, reference)
    )


def refusal_problem(evidence: Evidence, exchange: Exchange) -> str | None:
    error = server_error(exchange)
    if error is None and exchange.ending == "complete" and exchange.reply.silent:
        what = "stream" if exchange.request.streamed else "reply"
        return f"an empty {what} under HTTP {exchange.status}, and no error"
    if problem := evidence.problem(exchange):
        return problem
    if error is None:
        if exchange.ending != "complete":
            return f"no error came, and the request ended as {exchange.ending!r}"
        return (
            None
            if may_accept(evidence, exchange)
            else f"it was answered, with {quote(exchange.reply.content, 30)}"
        )
    if not error.framed and not evidence.lacks("error-status"):
        return f"the error came under HTTP 200 and outside any event, where a client drops it: {quote(error.message)}"
    return None


def may_accept(evidence: Evidence, exchange: Exchange) -> bool:
    """A server that we know nothing of may shorten prompts, or serve its one model under any name."""
    server = evidence.server
    if server is None or server.kind != "openai":
        return False
    return exchange.label.startswith(TOO_LONG) or (
        exchange.label.startswith(UNKNOWN_MODEL) and len(server.models) == 1
    )


def usage_problem(exchange: Exchange) -> str | None:
    reply, usage = exchange.reply, exchange.reply.usage
    prompt, generated, total = usage.prompt_tokens, usage.completion_tokens, usage.total_tokens
    if prompt is not None and generated is not None and total is not None and total != prompt + generated:
        return f"usage does not add up: {prompt} + {generated} tokens, and a total of {total}"
    if prompt is not None and prompt <= 0:
        return f"usage says {prompt} prompt tokens"
    # No token holds two words, and FastFlowLM does not count the first.
    if generated is not None and generated + 1 < (words := len((reply.reasoning + reply.content).split())):
        return f"usage says {counted(generated, 'token')} for {counted(words, 'word')}"
    return None


def ending_problem(evidence: Evidence, exchange: Exchange, reference: Exchange) -> str | None:
    reply, fields = exchange.reply, exchange.request.fields
    text, cap = reply.reasoning + reply.content, fields["max_tokens"]
    size = max(reply.usage.completion_tokens or 0, len(text.split()))
    if size > cap + 1:
        return f"max_tokens was {cap}, and {size} tokens came"
    if len(reply.finish_reasons) > 1:
        return f"the stream has {len(reply.finish_reasons)} finish_reasons: {', '.join(reply.finish_reasons[:4])}"
    if stops := fields.get("stop"):
        if stops[0] in reply.content:
            return f"the stop string {quote(stops[0])} is in the reply"
        early = reference.reply.content.partition(stops[0])[0].strip() == reply.content.strip()
        return (
            f"a stop string ended the reply, which says {reply.finish_reason!r}"
            if early and exchange.reply.finish_reason == "length"
            else None
        )
    whole = reference.reply.reasoning + reference.reply.content
    was_cut = exchange.label.startswith("cap") and whole.startswith(text) and len(whole.rstrip()) > len(text)
    excused = evidence.lacks("length-stream" if exchange.request.streamed else "length-whole")
    if was_cut and reply.finish_reason != "length" and not excused:
        return f"the cap cut the reply, which says {reply.finish_reason!r} and not 'length'"
    if was_cut and cap > 1 and reply.silent and len(reference.reply.pieces) > REFERENCE_TOKENS - cap + 1:
        return f"the reply is empty, though {cap} tokens were allowed"
    return None


def remarks(evidence: Evidence) -> Iterator[str]:
    reference = evidence.step(REFERENCE)
    if reference.content_type and "text/event-stream" not in reference.content_type:
        yield f"a stream's Content-Type is {quote(reference.content_type)}"
    if evidence.step(f"cap {CAPS[-1]}, whole").reply.usage.total_tokens is None:
        yield "a whole reply has no usage"
    if not evidence.find(f"{TOO_LONG}, streamed") and not evidence.lacks("refuse-long"):
        yield "the size of the context is unknown or huge, so no over-long prompt was sent"
    for exchange in evidence.exchanges:
        if is_bad_request(exchange) and not server_error(exchange):
            yield f"the server accepts an {exchange.label.partition(',')[0]}"


def cases() -> Iterator[Case]:
    count = "1 2 3 4 5 6 7 8 9 10 11 12"

    def run(*changed: Exchange, **setting: Any) -> Evidence:
        setting.setdefault("model", made.CPU_MODEL)
        steps = [
            made.chat(REFERENCE, count, finish="length", usage=(50, 32), max_tokens=32),
            made.chat(SHORTER, "1 2", finish="length", usage=(20, 4), max_tokens=4),
            *(capped(mode) for mode in MODES),
            refusal(TOO_LONG, error="too long"),
        ]
        return made.evidence(*{e.label: e for e in (*steps, *changed)}.values(), **setting)

    def capped(mode: str, text: str = "1 2 3 4", finish: str = "length", **how: Any) -> Exchange:
        how = {"usage": (50, 8)} | how
        return made.chat(f"cap 8, {mode}", text, finish=finish, stream=MODES[mode], max_tokens=8, **how)

    def refusal(label: str, text: str = "", **how: Any) -> Exchange:
        return made.chat(f"{label}, streamed", text, may_refuse=True, may_be_empty=True, **how)

    yield Case("all holds", run(), Status.PASS, "refused: over-long prompt")
    yield Case("the cap is ignored", run(capped("whole", count, usage=None)), Status.FAIL, "12 tokens came")
    says_stop = capped("whole", finish="stop")
    yield Case("a cut says stop", run(says_stop), Status.FAIL, "not 'length'")
    yield Case(
        "the same on FastFlowLM", run(says_stop, model=made.NPU_MODEL), Status.PASS, "note: FastFlowLM"
    )
    sums = b'{"choices":[{"message":{"content":"1"},"finish_reason":"length"}],"usage":{%s}}'
    wrong = capped("whole", body=sums % b'"prompt_tokens":50,"completion_tokens":8,"total_tokens":8')
    yield Case("usage does not add up", run(wrong), Status.FAIL, "does not add up")
    flat = made.chat(SHORTER, "1", finish="length", usage=(50, 4), max_tokens=4)
    yield Case("prompt_tokens is constant", run(flat), Status.FAIL, "without it")
    ran_on = made.chat("stop, whole", count, stream=False, max_tokens=32, stop=["6 7"])
    yield Case("a stop string is ignored", run(ran_on), Status.FAIL, "stop string")
    yield Case("an empty stream", run(refusal(TOO_LONG, finish=None)), Status.FAIL, "an empty stream")
    yield Case("an unknown model answers", run(refusal(UNKNOWN_MODEL, "Hello")), Status.FAIL, "was answered")
    bare = refusal(TOO_LONG, body=b'{"error":{"message":"too long"}}')
    yield Case("an error outside any event", run(bare), Status.FAIL, "outside any event")
    old = replace(made.LEMONADE, version="10.7.0")
    yield Case("the same on Lemonade 10.7", run(bare, server=old), Status.PASS, "before 11.6")
    crash = refusal(TOO_LONG, error="reset by the backend watchdog")
    yield Case("a refusal that is a crash", run(crash), Status.FAIL, "watchdog")


ROW = Row(
    name="chat-limits",
    catches="an ignored cap or stop string, untrue usage, and a bad request that gets no visible error",
    order=70,
    stressful=True,
    diagnoses=True,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
