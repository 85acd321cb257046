"""Unloads and loads the model under test three times, and asks a question after each. No other model is touched."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Model,
    Row,
    Server,
    Status,
    Verdict,
    error_status,
    failed,
    holds_expected,
    made,
    passed,
    quote,
    response_problem,
    skipped,
    unknown,
)

from .prompts import EASY

CYCLES = (1, 2, 3)
STEPS = ("unload", "load")


async def probe(board: Board) -> None:
    dialect = board.stack.dialect
    if not dialect.can_reload:
        return
    question, answer = EASY[0]
    await board.chat("question 0", question, max_tokens=16, expected=answer)
    posts = await dialect.reload_posts(board, board.model)
    for cycle in CYCLES:
        for step, post in zip(STEPS, posts, strict=True):
            done = await board.call(f"{step} {cycle}", post.path, post.body, restarts_backend=True)
            if response_problem(done):
                return
            if dialect.health_path:
                await board.call(f"health after {step} {cycle}", dialect.health_path)
        asked = await board.chat(f"question {cycle}", question, max_tokens=16, expected=answer)
        if board.problem(asked):
            return


def verdict(evidence: Evidence) -> Verdict:
    if evidence.server is None or evidence.model is None:
        return unknown("the server was never looked at")
    if not evidence.stack.dialect.can_reload:
        return skipped("this server has no route that unloads a model")
    control = evidence.step("question 0")
    for cycle in CYCLES:
        for step in STEPS:
            done = evidence.step(f"{step} {cycle}")
            if problem := response_problem(done) or health_problem(evidence, evidence.model, step, cycle):
                if error_status(done) == 409:
                    return unknown(f"{done.label}: another client holds the model: {problem}")
                which = f"{step} {cycle} of {len(CYCLES)} of the same model"
                cause = evidence.cause(done, which) or f"after {which}, {problem}"
                return failed(f"{done.step}: {problem}", done).headed(cause)
        asked = evidence.step(f"question {cycle}")
        if holds_expected(control) and not holds_expected(asked):
            was, now = quote(control.reply.answer), quote(asked.reply.answer)
            return failed(f"the same question got {was} at first, and {now} after load {cycle}", asked)
    slowest_s = max(load.duration_s for load in evidence.steps("load "))
    return passed(
        f"unloaded, loaded and answered {len(CYCLES)} times; the slowest load took {slowest_s:.1f} s"
    )


def health_problem(evidence: Evidence, model: Model, step: str, cycle: int) -> str | None:
    health = evidence.find(f"health after {step} {cycle}")
    if health is None:
        return None
    if problem := response_problem(health):
        return problem
    seen = evidence.stack.dialect.read_health(health.json, model.own_name)
    if seen.alive is None:
        # An old server's health never lists its models, and then the model was not seen loaded either.
        return "health no longer says which models are loaded" if model.loaded else None
    if step == "unload":
        return "it was said to unload, but health still lists it" if seen.alive else None
    if not seen.alive:
        return "it was said to load, but health does not list it"
    if seen.device and model.device and seen.device != model.device:
        return f"it came back on {seen.device!r}, not on {model.device!r}"
    return None


def cases() -> Iterator[Case]:
    def health(label: str, device: str | None) -> Exchange:
        entries = [{"model_name": made.NPU_MODEL.id, "device": device}] if device else []
        return made.call(f"health after {label}", {"all_models_loaded": entries})

    def run(*changed: Exchange, **setting: Any) -> Evidence:
        steps = [made.chat("question 0", "Paris.", expected="Paris")]
        for cycle in CYCLES:
            steps += [made.call(f"unload {cycle}", {}), health(f"unload {cycle}", None)]
            steps += [made.call(f"load {cycle}", {}), health(f"load {cycle}", "npu")]
            steps += [made.chat(f"question {cycle}", "Paris.", expected="Paris")]
        return made.evidence(*{e.label: e for e in (*steps, *changed)}.values(), **setting)

    yield Case("three good cycles", run(), Status.PASS, "3 times")
    yield Case(
        "a load fails", run(made.call("load 3", {"error": "no context"}, status=500)), Status.FAIL, "load 3"
    )
    yield Case("a TDR on unload", run(made.call("unload 2", {}, kernel=[made.TDR])), Status.FAIL, "unload 2")
    aborted = made.call(
        "load 2", {}, server_log=["[Error] (Router) Backend load failed: flm failed to start"]
    )
    yield Case("a load works at the second try", run(aborted), Status.FAIL, "load 2: the server logged")
    orderly = made.call("unload 2", {}, server_log=[f"[Info] (Router) Evicting model: {made.NPU_MODEL.id}"])
    yield Case("the log tells of our own unload", run(orderly), Status.PASS)
    yield Case("it comes back on the CPU", run(health("load 2", "cpu")), Status.FAIL, "came back on 'cpu'")
    yield Case("it never unloads", run(health("unload 1", "npu")), Status.FAIL, "still lists it")
    yield Case("it comes back wrong", run(made.chat("question 2", "ta ma", expected="Paris")), Status.FAIL)
    mute, loaded = made.call("health after load 2", {}), replace(made.NPU_MODEL, loaded=True)
    yield Case("health falls silent", run(mute, model=loaded), Status.FAIL, "no longer says")
    yield Case("no such route", made.evidence(server=Server(origin="http://board")), Status.SKIP)


ROW = Row(
    name="chat-reload",
    catches="a driver fault on unload, or a model that does not come back the same",
    profile="release",
    order=95,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
