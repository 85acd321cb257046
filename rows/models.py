"""The chosen models are downloaded, load, and run where they should. The engine gathers the evidence."""

from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches

from releasecheck.api import (
    Case,
    Evidence,
    Exchange,
    Machine,
    Model,
    Row,
    Status,
    Verdict,
    error_status,
    failed,
    made,
    passed,
    quote,
    response_problem,
    server_error,
    skipped,
    unknown,
)
from releasecheck.judge.plan import hardware_skip
from releasecheck.wire.loose_json import dig


def verdict(evidence: Evidence) -> Verdict:
    no_hardware = hardware_skip(evidence.machine, evidence.options)
    tested = [model for model in evidence.models if not (model.on_npu and no_hardware)]
    verdicts = [one_model(evidence, model) for model in tested]
    if not no_hardware and (missing := missing_npu_model(evidence)):
        verdicts.append(missing)
    for status in (Status.FAIL, Status.UNKNOWN):
        if bad := [each for each in verdicts if each.status is status]:
            blamed = tuple(number for each in bad for number in each.requests)
            return Verdict(status, "; ".join(each.message for each in bad), requests=blamed)
    left = [f"{model.id} is left out: {no_hardware}" for model in evidence.models if model not in tested]
    if not verdicts:
        return skipped("; ".join(left) or "the server lists no downloaded chat model")
    return passed("; ".join([*(each.message for each in verdicts), *left]))


def missing_npu_model(evidence: Evidence) -> Verdict | None:
    if any(model.on_npu for model in evidence.models):
        return None
    server, options = evidence.server, evidence.options
    listed = (
        any(model.on_npu and model.chat and model.downloaded for model in server.models) if server else False
    )
    if options.models and listed:
        return (
            failed("--hardware require, but --model names no NPU model")
            if options.hardware == "require"
            else None
        )
    if evidence.machine.remote and options.hardware == "auto" and not (server and server.reports_npu):
        return None
    if server and server.kind == "fastflowlm":
        return failed("`flm serve` has no model loaded; start it with the tag of the model to test")
    if server and server.kind == "lemonade":
        hint = "Lemonade drops its FLM models when FastFlowLM or the NPU is not ready, so try `flm validate`"
    else:
        hint = "give --device npu if this server's model runs there, or --hardware skip if none should"
    return failed(f"no NPU model is listed: {hint}")


def one_model(evidence: Evidence, model: Model) -> Verdict:
    if not model.listed:
        names = [other.id for other in evidence.server.models] if evidence.server else []
        close = get_close_matches(model.id, names, n=1)
        npu = "; that is also how an NPU that is not ready looks" if model.on_npu else ""
        return failed(f"{model.id} is not listed" + (f" (did you mean {close[0]}?)" if close else "") + npu)
    if not model.chat:
        return failed(f"{model.id} is not a local chat model (recipe {model.recipe})")
    if model.downloaded is None:
        return unknown(
            f"{model.id} is not the loaded model, and asking for it may download it: `flm serve {model.id}`"
        )
    if not model.downloaded:
        return failed(f"{model.id} is not downloaded, and releasecheck downloads nothing")
    load = evidence.find(f"load {model.id}")
    if load and (problem := response_problem(load)):
        if error_status(load) == 409:
            return unknown(f"{model.id} could not be loaded while another client holds the slots: {problem}")
        return failed(f"{model.id} did not load: {problem}", load)
    if not model.loaded:
        if load is None:
            return unknown(f"{model.id} was never loaded")
        health = evidence.step(f"health {model.id}")
        if isinstance(dig(health.json, "all_models_loaded"), list) or not health.ok:
            return failed(f"{model.id} was said to load, but {health_words(health)}", load, health)
    wanted = "npu" if model.on_npu else evidence.options.device if evidence.options.models else None
    if model.device and wanted and wanted not in model.device.lower().split("|"):
        return failed(f"{model.id} should run on the {wanted.upper()}, but loaded on {quote(model.device)}")
    where = model.device or (evidence.options.device if not model.recipe else None) or wanted
    took = f"loaded in {load.duration_s:.1f} s" if load else "is loaded"
    return passed(f"{model.id} {took}" + (f", on the {where.upper()}" if where else ""))


def health_words(health: Exchange) -> str:
    if server_error(health) or not health.ok:
        return f"health then failed: {response_problem(health)}"
    return "health does not list it"


def cases() -> Iterator[Case]:
    npu, cpu = replace(made.NPU_MODEL, loaded=True), replace(made.CPU_MODEL, loaded=True)
    load = f"load {npu.id}"

    def chosen(*models: Model, did: tuple[Exchange, ...] = (), machine: Machine = made.BOARD) -> Evidence:
        server = replace(made.LEMONADE, models=models)
        return made.evidence(*did, model=None, models=models, server=server, machine=machine)

    loaded = (made.call(load, {"status": "success"}),)
    yield Case("both load", chosen(npu, cpu, did=loaded), Status.PASS, "on the NPU")
    yield Case(
        "it loads on the CPU", chosen(replace(npu, device="cpu")), Status.FAIL, "should run on the NPU"
    )
    yield Case("no NPU model", chosen(cpu), Status.FAIL, "no NPU model is listed")
    yield Case("not listed", chosen(replace(npu, listed=False)), Status.FAIL, "not listed")
    yield Case("not downloaded", chosen(replace(npu, downloaded=False)), Status.FAIL, "not downloaded")
    yield Case("perhaps not downloaded", chosen(replace(npu, downloaded=None)), Status.UNKNOWN)
    for status, outcome in ((500, Status.FAIL), (200, Status.FAIL), (409, Status.UNKNOWN)):
        refused = (made.call(load, {"error": {"message": "no room"}}, status=status),)
        yield Case(f"an error under {status}", chosen(made.NPU_MODEL, did=refused), outcome, "no room")
    vanished = (*loaded, made.call(f"health {npu.id}", {"all_models_loaded": []}))
    yield Case("it dies once loaded", chosen(made.NPU_MODEL, did=vanished), Status.FAIL, "does not list it")
    hung = (made.call(load, {"status": "success"}, kernel=[made.TDR]),)
    yield Case("a TDR during the load", chosen(npu, did=hung), Status.FAIL, "TDR")
    vm = Machine(virtual="kvm")
    yield Case("a VM with a CPU model", chosen(npu, cpu, machine=vm), Status.PASS, "left out")
    yield Case("a VM with no model", chosen(machine=vm), Status.SKIP)


ROW = Row(
    name="models",
    catches="a model that is missing, is not downloaded, does not load, or loads on the wrong device",
    profile="quick",
    scope="machine",
    order=9,
    verdict=verdict,
    cases=cases,
)
