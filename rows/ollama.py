"""Asks one easy question on the OpenAI route, and then on the Ollama-style routes, which have handlers of their own."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Row,
    Server,
    Status,
    Verdict,
    failed,
    find_garbage,
    holds_expected,
    made,
    passed,
    quote,
    response_problem,
    skipped,
)

from .prompts import FRANCE

QUESTION = f"{FRANCE.question} Answer in one word."
# Some servers put no chat template round a prompt. This one leads to the same word either way.
PROMPT = "The capital of France is"
TOKENS = 12
CONTROL, AFTER = "OpenAI route", "OpenAI route afterwards"
UNSTREAMED, GENERATE, STREAMED = "unstreamed /api/chat", "streamed /api/generate", "streamed /api/chat"
# The last is the one that has been seen to kill a server.
STEPS = (UNSTREAMED, GENERATE, STREAMED)


async def probe(board: Board) -> None:
    async def ask_openai(label: str) -> Exchange:
        return await board.chat(label, QUESTION, max_tokens=TOKENS, expected=FRANCE.answer)

    # It also sets what FastFlowLM's /api/generate does not read: greedy sampling, and no thinking.
    control = await ask_openai(CONTROL)
    if board.problem(control):
        return
    for label in STEPS:
        sent = await board.call(
            label,
            path_of(label),
            body_of(label, board.model.id, TOKENS + control.request.room),
            timeout_s=control.request.timeout_s,
            expected=FRANCE.answer,
            checked=True,
            may_refuse=True,
        )
        if board.problem(sent):
            break
    await ask_openai(AFTER)


def path_of(label: str) -> str:
    return label.split()[-1]


def body_of(label: str, model: str, tokens: int = TOKENS) -> dict[str, Any]:
    body: dict[str, Any] = {"model": model, "stream": label != UNSTREAMED, "think": False}
    body["options"] = {"num_predict": tokens, "temperature": 0}
    if label == GENERATE:
        # FastFlowLM takes this route's cap from the top level, and would else write 4,096 tokens.
        return body | {"prompt": PROMPT, "max_tokens": tokens}
    return body | {"messages": [{"role": "user", "content": QUESTION}]}


def verdict(evidence: Evidence) -> Verdict:
    control = evidence.step(CONTROL)
    sent = [evidence.step(UNSTREAMED), *filter(None, map(evidence.find, STEPS[1:]))]
    if all(each.status == 404 for each in sent) and not (evidence.server and evidence.server.ollama_routes):
        return skipped("this server has no Ollama-style routes")
    for exchange in sent:
        if problem := problem_of(exchange, control):
            return failure_of(evidence, exchange, problem)
    evidence.step(STREAMED)
    after = evidence.step(AFTER)
    if holds_expected(control) and is_wrong(after):
        was, now = quote(control.reply.answer), quote(after.reply.answer)
        cause = "The Ollama-style routes leave the model damaged"
        return failed(cause, after, details=[f"the same question got {was} before them, and {now} after"])
    if silent := [each.label for each in sent if each.reply.silent and each.label != GENERATE]:
        return skipped(f"{silent[0]}: the model spent its tokens on a thought, which this route leaves out")
    said = evidence.step(STREAMED).reply
    what = quote(said.answer, 40) if said.answer else "a thought"
    others = "an unstreamed one and /api/generate work too"
    if evidence.step(GENERATE).reply.silent:
        others = "an unstreamed one works too"
    return passed(f"a streamed /api/chat gave {what}; {others}")


def problem_of(exchange: Exchange, control: Exchange) -> str | None:
    reply = exchange.reply
    if problem := response_problem(exchange):
        return f"fails: {problem}"
    if reply.error:
        return f"ends in an error: {quote(reply.error.message)}"
    if reply.flaws:
        return f"holds {reply.flaws[0]}"
    if reply.silent and not (control.reply.only_thought and reached_cap(exchange)):
        return "ends with no text"
    if not reply.done:
        return "is cut: no line says `done`"
    for text in (reply.reasoning, reply.answer):
        # FastFlowLM's handlers leave a thought's markup in the text, and no client of theirs expects otherwise.
        findings = (each for each in find_garbage(text, cut=True) if each.fatal)
        if garbage := next((f for f in findings if f.kind != "markup" or control.reply.answer), None):
            return f"holds {garbage.message}"
    if exchange.label != GENERATE and holds_expected(control) and is_wrong(exchange):
        return f"gives a wrong answer: {quote(reply.answer)}"
    return None


def reached_cap(exchange: Exchange) -> bool:
    """By the count, since Lemonade says `stop` there."""
    return (exchange.reply.generated_tokens or 0) >= TOKENS - 1 or exchange.reply.finish_reason == "length"


def is_wrong(exchange: Exchange) -> bool:
    answer = exchange.reply.answer
    is_on_its_way = reached_cap(exchange) and re.search("capital|france|answer", answer, re.IGNORECASE)
    return bool(answer) and not holds_expected(exchange) and not is_on_its_way


def failure_of(evidence: Evidence, exchange: Exchange, problem: str) -> Verdict:
    control, after = evidence.step(CONTROL), evidence.find(AFTER)
    said = quote(control.reply.answer or control.reply.reasoning, 40)
    details = [f"before it, the OpenAI route answered {said}"]
    cause = f"The {exchange.label} {problem}"
    is_last = exchange.label == STREAMED or exchange.ending == "cut"
    if is_last and (exchange.after.alive is False or (after and after.ending == "unreachable")):
        cause, details = f"The {exchange.label} kills the server", [f"it {problem}", *details]
    elif exchange.label == STREAMED and exchange.ok and exchange.reply.silent and not exchange.reply.error:
        return evidence.lay_on("empty-ollama-stream", failed(cause, exchange, details=details))
    return failed(cause, exchange, details=details)


def cases() -> Iterator[Case]:
    server = replace(made.LEMONADE, ollama_routes=True)
    done = {"done": True, "done_reason": "stop", "eval_count": 2}
    at_cap = done | {"eval_count": TOKENS}

    def says(text: str, field: str = "content") -> dict[str, Any]:
        return {"message": {field: text}, "done": False}

    def step(label: str, *lines: dict[str, Any], **how: Any) -> Exchange:
        body = "".join(f"{json.dumps(line)}\n" for line in lines).encode()
        sent = made.call(label, body, expected=FRANCE.answer, checked=True, may_refuse=True, **how)
        request = replace(sent.request, url=path_of(label), body=json.dumps(body_of(label, "tiny")))
        return replace(sent, request=request)

    def openai(label: str, text: str = "Paris", **how: Any) -> Exchange:
        return made.chat(label, text, expected=FRANCE.answer, **how)

    healthy = [openai(CONTROL), step(UNSTREAMED, says("Paris") | done)]
    healthy += [step(GENERATE, {"response": " Paris"}, done), step(STREAMED, says("Paris"), done, done)]

    def run(*changed: Exchange, server: Server = server) -> Evidence:
        steps = {each.label: each for each in (*healthy, openai(AFTER), *changed)}
        return made.evidence(*steps.values(), server=server)

    yield Case("all answer", run(), Status.PASS, "'Paris'")
    yield Case("an empty stream", run(step(STREAMED, says("") | done)), Status.FAIL, "ends with no text")
    killed = step(STREAMED, status=None, ending="cut"), openai(AFTER, status=None, ending="unreachable")
    yield Case("the server dies", run(*killed), Status.FAIL, "kills the server")
    yield Case("no last line", run(step(STREAMED, says("Paris"))), Status.FAIL, "is cut")
    yield Case("done too early", run(step(STREAMED, done, says("Paris"))), Status.FAIL, "stop reading")
    broke = step(STREAMED, says("Par"), {"error": "runlist failed"})
    yield Case("an error in the stream", run(broke), Status.FAIL, "runlist failed")
    yield Case("garbage", run(step(GENERATE, {"response": "/" * 48}, at_cap)), Status.FAIL, "'/'")
    hello = step(UNSTREAMED, says("Hello!") | done)
    yield Case("the question is lost", run(hello), Status.FAIL, "wrong answer")
    yield Case("a weak model", run(openai(CONTROL, "Hello!"), hello), Status.PASS)
    yield Case("a wordy one", run(step(STREAMED, says("Sure! The capital of"), at_cap)), Status.PASS)
    yield Case("damage", run(openai(AFTER, "ta ma PT")), Status.FAIL, "damaged")
    thinks = openai(CONTROL, "", reasoning="Let me see", finish="length")
    yield Case(
        "a thought", run(thinks, step(STREAMED, says("Hm", "thinking"), at_cap)), Status.PASS, "thought"
    )
    yield Case("a hidden thought", run(thinks, step(STREAMED, at_cap)), Status.SKIP, "leaves out")
    yield Case("a thinker's empty stream", run(thinks, step(STREAMED, done)), Status.FAIL, "no text")
    missing = [step(label, {"error": "not found"}, status=404) for label in STEPS]
    yield Case("routes that have gone", run(*missing), Status.FAIL, "404")
    yield Case("no such routes, by name", run(*missing, server=made.LEMONADE), Status.SKIP)


ROW = Row(
    name="chat-ollama",
    catches="an Ollama-style route that ends with no text, answers wrongly or kills the server",
    order=99,
    applies=lambda model, server: server.ollama_routes,
    diagnoses=True,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
