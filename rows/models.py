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
    Sample,
    Status,
    Verdict,
    error_status,
    failed,
    made,
    passed,
    quote,
    response_problem,
    skipped,
    unknown,
    workloads,
)


def verdict(evidence: Evidence) -> Verdict:
    no_hardware = evidence.hardware_skip
    tested = [model for model in evidence.models if not (model.on_npu and no_hardware)]
    verdicts = [one_model(evidence, model) for model in tested]
    if not no_hardware and (missing := missing_npu_model(evidence)):
        verdicts.append(missing)
    for status in (Status.FAIL, Status.UNKNOWN):
        if bad := [each for each in verdicts if each.status is status]:
            blamed = tuple(number for each in bad for number in each.requests)
            return Verdict(status, "; ".join(each.message for each in bad), requests=blamed)

    left_out = [f"{model.id} is left out: {no_hardware}" for model in evidence.models if model not in tested]
    if verdicts:
        warnings = [warning for each in verdicts for warning in each.warnings]
        return passed("; ".join([each.message for each in verdicts] + left_out), warnings=warnings)
    reason = "; ".join(left_out) or "the server lists no downloaded chat model"
    # Only a missing NPU explains an empty list: a server may hide the models that need one.
    return skipped(reason) if no_hardware else unknown(reason)


def missing_npu_model(evidence: Evidence) -> Verdict | None:
    if any(model.on_npu for model in evidence.models):
        return None
    server, options = evidence.server, evidence.options
    listed = server.models if server else ()
    if options.models and any(
        model.on_npu and workloads.can_test(model) and model.downloaded for model in listed
    ):
        if options.hardware == "require":
            return failed("--hardware require, but --model names no NPU model")
        return None
    # Of another machine's NPU, only its server can tell.
    if evidence.machine.remote and options.hardware == "auto" and not (server and server.reports_npu):
        return None
    return failed(evidence.stack.dialect.no_npu_model)


def one_model(evidence: Evidence, model: Model) -> Verdict:
    load = evidence.find(f"load {model.id}")
    if problem := listing_problem(evidence, model) or load_problem(evidence, model, load):
        return problem
    wanted = wanted_device(evidence, model)
    if model.device and wanted and wanted not in model.device.lower().split("|"):
        return failed(f"{model.id} should run on the {wanted.upper()}, but loaded on {quote(model.device)}")

    message = f"{model.id} loaded in {load.duration_s:.1f} s" if load else f"{model.id} is loaded"
    look = evidence.find(f"look at {model.id}")
    if look and look.after.has_gpu_open is False:
        fallen = f"{model.id} should run on the GPU, but its backend has no GPU open, so it runs on the CPU"
        # A server may pick its GPU build by default, also in a VM that has no hardware to test.
        if not evidence.hardware_skip:
            return failed(fallen, look)
        return passed(message, warnings=[fallen])
    where = model.device or wanted
    return passed(f"{message}, on the {where.upper()}" if where else message)


def listing_problem(evidence: Evidence, model: Model) -> Verdict | None:
    if not model.listed:
        message = f"{model.id} is not listed"
        names = [other.id for other in evidence.server.models] if evidence.server else []
        if close := get_close_matches(model.id, names, n=1):
            message += f" (did you mean {close[0]}?)"
        if model.on_npu:
            message += "; that is also how an NPU that is not ready looks"
        return failed(message)
    if not workloads.can_test(model):
        kinds = ", ".join(each.title for each in workloads.KNOWN.values())
        return failed(
            f"{model.id} (recipe {model.recipe}) is not a local chat model, nor of another kind that can be tested",
            details=[f"kinds: {kinds}"],
        )
    if model.downloaded is None:
        advice = evidence.stack.dialect.load_advice(model)
        return unknown(f"{model.id} is not the loaded model, and asking for it may download it: {advice}")
    if not model.downloaded:
        return failed(f"{model.id} is not downloaded, and releasecheck downloads nothing")
    return None


def load_problem(evidence: Evidence, model: Model, load: Exchange | None) -> Verdict | None:
    if load is None:
        return None if model.loaded else unknown(f"{model.id} was never loaded")
    if problem := response_problem(load):
        if error_status(load) == 409:
            return unknown(f"{model.id} could not be loaded while another client holds the slots: {problem}")
        return failed(f"{model.id} did not load: {problem}", load)
    if model.loaded:
        return None
    health = evidence.step(f"health {model.id}")
    if problem := response_problem(health):
        return failed(f"{model.id} was said to load, but health then failed: {problem}", load, health)
    # An old server's health lists no models at all, and a run can stop before it has noted what health said.
    if evidence.stack.dialect.read_health(health.json, model.id).alive is not False:
        return None
    return failed(f"{model.id} was said to load, but health does not list it", load, health)


def wanted_device(evidence: Evidence, model: Model) -> str | None:
    if model.meant_for in ("gpu", "cpu"):
        return model.meant_for
    if model.on_npu:
        return "npu"
    # A record of release 1.0 has only the option.
    return evidence.options.device if evidence.options.models and not evidence.options.devices else None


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
    fallen = replace(cpu, device="cpu", meant_for="gpu")
    yield Case("a GPU model loads on the CPU", chosen(npu, fallen), Status.FAIL, "should run on the GPU")
    labelled = replace(cpu, device="gpu", meant_for="gpu")
    for has_gpu_open, outcome in ((False, Status.FAIL), (True, Status.PASS), (None, Status.PASS)):
        look = made.wait(f"look at {cpu.id}", 0, after=Sample(has_gpu_open=has_gpu_open))
        yield Case(f"a GPU is open: {has_gpu_open}", chosen(npu, labelled, did=(look,)), outcome, "GPU")
    yield Case("no NPU model", chosen(cpu), Status.FAIL, "no NPU model is listed")
    yield Case("not listed", chosen(replace(npu, listed=False)), Status.FAIL, "not listed")
    yield Case("not downloaded", chosen(replace(npu, downloaded=False)), Status.FAIL, "not downloaded")
    yield Case("perhaps not downloaded", chosen(replace(npu, downloaded=None)), Status.UNKNOWN)
    for status, outcome in ((500, Status.FAIL), (200, Status.FAIL), (409, Status.UNKNOWN)):
        refused = (made.call(load, {"error": {"message": "no room"}}, status=status),)
        yield Case(f"an error under {status}", chosen(made.NPU_MODEL, did=refused), outcome, "no room")
    vanished = (*loaded, made.call(f"health {npu.id}", {"all_models_loaded": []}))
    yield Case("it dies once loaded", chosen(made.NPU_MODEL, did=vanished), Status.FAIL, "does not list it")
    erring = (*loaded, made.call(f"health {npu.id}", {"error": "router busy"}))
    yield Case("health errs under 200", chosen(made.NPU_MODEL, did=erring), Status.FAIL, "router busy")
    hung = (made.call(load, {"status": "success"}, kernel=[made.TDR]),)
    yield Case("a TDR during the load", chosen(npu, did=hung), Status.FAIL, "TDR")
    vm = Machine(virtual="kvm")
    yield Case("a VM with a CPU model", chosen(npu, cpu, machine=vm), Status.PASS, "left out")
    yield Case("a VM with no model", chosen(machine=vm), Status.SKIP)
    yield Case("another machine with no model", chosen(machine=Machine(remote=True)), Status.UNKNOWN)


ROW = Row(
    name="models",
    catches="a model that is missing, is not downloaded, does not load, or loads on the wrong device",
    profile="quick",
    scope="machine",
    order=9,
    phase="load",
    verdict=verdict,
    cases=cases,
)
