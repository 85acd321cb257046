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
    made,
    passed,
    quote,
    server_error,
)

from .prompts import COUNTING, canary, copy_turns, counting, filler
from .replies import text_of
from .telling import failed_in_all

CAPS, REFERENCE_TOKENS = (1, 8), 32
MODES = {"streamed": True, "whole": False}
# A prompt beyond this is no longer cheap to send and refuse.
LONGEST_CONTEXT = 300_000
REFERENCE, SHORTER, NO_MESSAGES, NOT_JSON = "reference", "shorter prompt", "no messages", "not JSON"
TOO_LONG, UNKNOWN_MODEL = "over-long prompt", "unknown model"
IN_A_CHARACTER, AT_THE_END = "cut inside a character", "reply at the end of the context"
# Its first character has four bytes, and is too rare to be one token.
RARE_TEXT = "\U0001d11e is a clef"
RARE_CHARACTERS = "\U0001d11e\U0001d122\U0001d121\U0001d12b"
# The prompt leaves the reply this many tokens of the context. A larger context takes too long to fill.
TOKENS_LEFT, LONGEST_FILLED_CONTEXT = 12, 8192
NOTED_GAPS = ("stop", "length-whole", "malformed", "refuse-long", "unknown-model", "error-status")


async def probe(board: Board) -> None:
    count = counting(board, REFERENCE_TOKENS)
    reference = await board.chat(REFERENCE, count, max_tokens=REFERENCE_TOKENS)
    if board.problem(reference):
        return
    shorter = await board.chat(SHORTER, COUNTING[-1], max_tokens=4, may_be_empty=True)
    if board.thinking and not board.lacks("cut-character"):
        await cut_a_character_after_a_thought(board)
    elif not board.lacks("cut-character"):
        for mode, stream in MODES.items():
            copy = copy_turns(RARE_TEXT)
            await board.chat(
                f"{IN_A_CHARACTER}, {mode}", copy, max_tokens=1, stream=stream, may_be_empty=True
            )
    stop = stop_string(shown(reference))
    for mode, stream in MODES.items():
        for cap in CAPS:
            await board.chat(f"cap {cap}, {mode}", count, max_tokens=cap, stream=stream, may_be_empty=True)
        if stop and not board.lacks("stop"):
            await board.chat(f"stop, {mode}", count, max_tokens=REFERENCE_TOKENS, stream=stream, stop=[stop])
    context_tokens = board.model.context_tokens or reference.reply.usage.context_tokens
    if board.options.profile == "release" and context_tokens:
        await run_into_the_end(board, context_tokens, shorter.reply.usage.prompt_tokens)
    await send_bad_requests(board, context_tokens)


async def cut_a_character_after_a_thought(board: Board) -> None:
    """A greedy model thinks the same again, so its first reply shows where the characters will come."""
    copy = copy_turns(RARE_CHARACTERS)
    uncut = await board.chat("rare characters", copy, max_tokens=REFERENCE_TOKENS, uncached=True)
    if board.problem(uncut) or (tokens := uncut.reply.generated_tokens or 0) <= 2:
        return
    for mode, stream in MODES.items():
        how: dict[str, Any] = {"room": False, "uncached": True, "may_be_empty": True, "patience": 4}
        await board.chat(f"{IN_A_CHARACTER}, {mode}", copy, max_tokens=tokens - 2, stream=stream, **how)


async def run_into_the_end(board: Board, context_tokens: int, question_tokens: int | None) -> None:
    """The context fills up in mid-reply. The server may refuse, cut the reply or make room, but not crash or hang."""
    if not question_tokens or context_tokens > LONGEST_FILLED_CONTEXT:
        return
    padding = "".join(filler(board.random, context_tokens - question_tokens - TOKENS_LEFT))
    await board.chat(
        AT_THE_END,
        f"{padding}\n{COUNTING[-1]}",
        max_tokens=2 * TOKENS_LEFT,
        room=False,
        may_refuse=True,
        may_be_empty=True,
        patience=max(1, context_tokens / 2048),
    )


async def send_bad_requests(board: Board, context_tokens: int | None) -> None:
    bad: dict[str, Any] = {"max_tokens": 8, "may_refuse": True, "may_be_empty": True}
    await board.call(NOT_JSON, "chat/completions", '{"model": ')
    too_long = over_long_prompt(board, context_tokens)
    for mode, stream in MODES.items():
        if not board.lacks("malformed"):
            await board.chat(f"{NO_MESSAGES}, {mode}", None, stream=stream, **bad)
        if too_long and not board.lacks("refuse-long"):
            sent = await board.chat(f"{TOO_LONG}, {mode}", too_long, stream=stream, **bad)
            if not server_error(sent):
                too_long = None  # The server read it all, and once is costly enough.
    # Last, and never where a server would go and fetch some other model.
    if not board.lacks("unknown-model"):
        for mode, stream in MODES.items():
            name = f"no-such-model-{canary(board.random).lower()}"
            await board.chat(f"{UNKNOWN_MODEL}, {mode}", "Hello.", stream=stream, model=name, **bad)


def over_long_prompt(board: Board, context_tokens: int | None) -> str | None:
    if context_tokens and context_tokens <= LONGEST_CONTEXT:
        return "".join(filler(board.random, context_tokens * 5 // 4 + 64))
    return None


def shown(exchange: Exchange) -> str:
    """Servers differ in whether a stop string holds in a thought."""
    return exchange.reply.answer if exchange.request.room else exchange.reply.content


def stop_string(text: str) -> str | None:
    """Three characters from the middle of the reference reply, which it does not open with."""
    candidates = (text[start : start + 3] for start in range(len(text) // 2, len(text) - 3))
    return next((c for c in candidates if c == c.strip() and c.isascii() and text.find(c) > 3), None)


def verdict(evidence: Evidence) -> Verdict:
    reference = evidence.step(REFERENCE)
    faults = [
        (exchange, problem)
        for exchange in evidence.exchanges
        if (problem := first_problem(evidence, exchange, reference))
    ]
    longer, shorter = reference.reply.usage.prompt_tokens, evidence.step(SHORTER).reply.usage.prompt_tokens
    if longer and shorter and longer <= shorter and not evidence.lacks("prompt-count"):
        faults.append((reference, f"prompt_tokens is {longer} with a history and {shorter} without it"))
    if faults:
        first = faults[0][0]
        cause = f"a bad request ({subject(first)}) was not refused properly" if is_bad_request(first) else ""
        return failed_in_all(evidence, faults, cause)

    # Without these steps the row is UNKNOWN.
    for mode in MODES:
        evidence.step(f"cap {CAPS[-1]}, {mode}")
    held = "max_tokens and stop strings hold" if evidence.find("stop, whole") else "max_tokens holds"
    refused = (subject(each) for each in evidence.exchanges if is_bad_request(each) and server_error(each))
    notes = [f"note: {gap}" for gap in map(evidence.lacks, NOTED_GAPS) if gap]
    message = f"{held}; refused: {', '.join(dict.fromkeys(refused))}"
    return passed(message, details=notes, warnings=remarks(evidence))


def subject(exchange: Exchange) -> str:
    """Its label without the mode."""
    return exchange.label.partition(",")[0]


def is_bad_request(exchange: Exchange) -> bool:
    return subject(exchange) in (NOT_JSON, NO_MESSAGES, TOO_LONG, UNKNOWN_MODEL)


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
        if may_accept(evidence, exchange):
            return None
        return f"it was answered, with {quote(exchange.reply.content, 30)}"
    if not error.framed and not evidence.lacks("error-status"):
        return f"the error came under HTTP 200 and outside any event, where a client drops it: {quote(error.message)}"
    return None


def may_accept(evidence: Evidence, exchange: Exchange) -> bool:
    """A server that we know nothing of may shorten prompts, or serve its one model under any name."""
    if evidence.server is None or evidence.stack.dialect.refusals_are_known:
        return False
    if subject(exchange) == UNKNOWN_MODEL:
        return len(evidence.server.models) == 1
    return subject(exchange) == TOO_LONG


def usage_problem(exchange: Exchange) -> str | None:
    usage = exchange.reply.usage
    prompt, generated, total = usage.prompt_tokens, usage.completion_tokens, usage.total_tokens
    if prompt is not None and generated is not None and total is not None and total != prompt + generated:
        return f"usage does not add up: {prompt} + {generated} tokens, and a total of {total}"
    if prompt is not None and prompt <= 0:
        return f"usage says {prompt} prompt tokens"
    # No token holds two words, and some backends do not count the first.
    words = len(text_of(exchange).split())
    if generated is not None and generated + 1 < words:
        return f"usage says {counted(generated, 'token')} for {counted(words, 'word')}"
    return None


def ending_problem(evidence: Evidence, exchange: Exchange, reference: Exchange) -> str | None:
    reply, fields = exchange.reply, exchange.request.fields
    cap = fields["max_tokens"]
    size = max(reply.usage.completion_tokens or 0, len(text_of(exchange).split()))
    if size > cap + 1:
        return f"max_tokens was {cap}, and {size} tokens came"
    if len(reply.finish_reasons) > 1:
        return f"the stream has {len(reply.finish_reasons)} finish_reasons: {', '.join(reply.finish_reasons[:4])}"
    if fields.get("stop"):
        return stop_problem(exchange, fields["stop"][0], reference)
    if exchange.label.startswith("cap"):
        return cap_problem(evidence, exchange, cap, reference)
    return None


def stop_problem(exchange: Exchange, stop: str, reference: Exchange) -> str | None:
    reply = exchange.reply
    if stop in shown(exchange):
        return f"the stop string {quote(stop)} is in the reply"
    stopped_there = shown(reference).partition(stop)[0].strip() == shown(exchange).strip()
    if stopped_there and reply.finish_reason == "length":
        return "a stop string ended the reply, which says 'length'"
    return None


def cap_problem(evidence: Evidence, exchange: Exchange, cap: int, reference: Exchange) -> str | None:
    reply, text, uncut = exchange.reply, text_of(exchange), text_of(reference)
    was_cut = uncut.startswith(text) and len(uncut.rstrip()) > len(text)
    # A model may word its reply otherwise each time, but not in so many fewer tokens.
    used_the_cap = (reply.usage.completion_tokens or 0) >= cap
    was_cut |= used_the_cap and (reference.reply.generated_tokens or 0) > 2 * cap + 4
    if not was_cut:
        return None
    excused = evidence.lacks("length-stream" if exchange.request.streamed else "length-whole")
    if reply.finish_reason != "length" and not excused:
        return f"the cap cut the reply, which says {reply.finish_reason!r} and not 'length'"
    # Some tokens show no text. The reference's chunks tell whether that many can have been such tokens.
    if cap > 1 and reply.silent and len(reference.reply.pieces) > REFERENCE_TOKENS - cap + 1:
        return f"the reply is empty, though {cap} tokens were allowed"
    return None


def remarks(evidence: Evidence) -> Iterator[str]:
    reference = evidence.step(REFERENCE)
    if reference.content_type and "text/event-stream" not in reference.content_type:
        yield f"a stream's Content-Type is {quote(reference.content_type)}"
    if evidence.step(f"cap {CAPS[-1]}, whole").reply.usage.total_tokens is None:
        yield "an unstreamed reply has no usage"
    if not evidence.find(f"{TOO_LONG}, streamed") and not evidence.lacks("refuse-long"):
        yield "the size of the context is unknown or huge, so no over-long prompt was sent"
    for exchange in evidence.exchanges:
        if is_bad_request(exchange) and not server_error(exchange):
            yield f"the server accepts an {subject(exchange)}"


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
    for ending in ("timeout", "cut"):
        endless = refusal(TOO_LONG, error="too long", ending=ending, messages=["word " * 5000])
        yield Case(f"an error stream that ends in a {ending}", run(endless), Status.FAIL, "'too long'; then")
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
