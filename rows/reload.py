"""Unloads and loads the model under test three times, and asks a question after each. No other model is touched."""

from collections.abc import Iterator
from typing import Any

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Row,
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
from releasecheck.judge.catalogue import health_entry

from .prompts import EASY

CYCLES = (1, 2, 3)


async def probe(board: Board) -> None:
    if board.server.kind not in ("lemonade", "ollama"):
        return
    question, answer = EASY[0]
    await board.chat("question 0", question, max_tokens=16, expected=answer)
    name = board.model.id
    if board.server.kind == "ollama":
        unload, load = ("/api/generate", {"model": name, "keep_alive": 0}), ("/api/generate", {"model": name})
    else:
        # The options that it runs with now, so that we leave it as we found it.
        options = (health_entry((await board.call("options", "health")).json, name) or {}).get(
            "recipe_options"
        )
        kept = options if isinstance(options, dict) else {}
        unload, load = ("unload", {"model_name": name}), ("load", kept | {"model_name": name})
    for cycle in CYCLES:
        for step, (path, body) in (("unload", unload), ("load", load)):
            done = await board.call(f"{step} {cycle}", path, body, restarts_backend=True)
            if response_problem(done):
                return
            if board.server.kind == "lemonade":
                await board.call(f"health after {step} {cycle}", "health")
        if board.problem(await board.chat(f"question {cycle}", question, max_tokens=16, expected=answer)):
            return


def verdict(evidence: Evidence) -> Verdict:
    if not evidence.server or evidence.server.kind not in ("lemonade", "ollama"):
        return skipped("this server has no route that unloads a model")
    control = evidence.step("question 0")
    for cycle in CYCLES:
        for step in ("unload", "load"):
            done = evidence.step(f"{step} {cycle}")
            if problem := response_problem(done) or health_problem(evidence, step, cycle):
                if error_status(done) == 409:
                    return unknown(f"{done.label}: another client holds the model: {problem}")
                return failed(f"{done.label}: {problem}", done)
        asked = evidence.step(f"question {cycle}")
        if holds_expected(control) and not holds_expected(asked):
            was, now = quote(control.reply.answer), quote(asked.reply.answer)
            return failed(f"the same question got {was} at first, and {now} after load {cycle}", asked)
    slowest_s = max(load.duration_s for load in evidence.steps("load "))
    return passed(
        f"unloaded, loaded and answered {len(CYCLES)} times; the slowest load took {slowest_s:.1f} s"
    )


def health_problem(evidence: Evidence, step: str, cycle: int) -> str | None:
    health, model = evidence.find(f"health after {step} {cycle}"), evidence.model
    if (
        health is None
        or model is None
        or not isinstance(health.json, dict)
        or "all_models_loaded" not in health.json
    ):
        return response_problem(health) if health else None
    entry = health_entry(health.json, model.id)
    if step == "unload":
        return "it was said to unload, but health still lists it" if entry else None
    if entry is None:
        return "it was said to load, but health does not list it"
    device = entry.get("device")
    return (
        f"it came back on {device!r}, not on {model.device!r}"
        if device and model.device and device != model.device
        else None
    )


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
    yield Case("it comes back on the CPU", run(health("load 2", "cpu")), Status.FAIL, "came back on 'cpu'")
    yield Case("it never unloads", run(health("unload 1", "npu")), Status.FAIL, "still lists it")
    yield Case("it comes back wrong", run(made.chat("question 2", "ta ma", expected="Paris")), Status.FAIL)
    yield Case("no such route", made.evidence(server=None), Status.SKIP)


ROW = Row(
    name="chat-reload",
    catches="a driver fault on unload, or a model that does not come back the same",
    profile="release",
    order=95,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
