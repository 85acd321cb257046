"""The models that the image must ship are listed and downloaded. None is loaded for this."""

from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches

from releasecheck.backends.catalogue import find_model, missing_model
from releasecheck.evidence.hardware import hardware_skip
from releasecheck.evidence.machine import Machine, Model
from releasecheck.evidence.policy import Policy
from releasecheck.evidence.result import Status
from releasecheck.evidence.verdict import Verdict, all_failed, passed, skipped, unknown
from releasecheck.rowkit import made
from releasecheck.rowkit.evidence import Evidence
from releasecheck.rowkit.row import Case, Row


def verdict(evidence: Evidence) -> Verdict:
    expected, server = evidence.options.policy.expected_models, evidence.server
    if not expected:
        return skipped("the config expects no models")
    if server is None or not server.usable:
        return unknown("the server gave no model list")
    no_hardware = hardware_skip(evidence.machine, evidence.options)
    there, wrong, doubtful, left_out = [], [], [], []
    for name in expected:
        model = find_model(server.models, name)
        if model and model.downloaded:
            there.append(name)
        elif no_hardware and (model or missing_model(name, server.kind)).on_npu:
            # Lemonade lists its NPU models only where there is an NPU.
            left_out.append(f"{name} is left out: {no_hardware}")
        elif model is None:
            others = [other.id for other in server.models if other.id not in expected]
            hint = "".join(f" (did you mean {close}?)" for close in get_close_matches(name, others, n=1))
            wrong.append(f"{name} is not listed{hint}")
        elif model.downloaded is None:
            doubtful.append(name)
        else:
            wrong.append(f"{name} is not downloaded")
    if wrong:
        return all_failed(wrong)
    if doubtful:
        return unknown(f"the server does not say whether it has downloaded {', '.join(doubtful)}")
    if not there:
        return skipped("; ".join(left_out))
    return passed("; ".join([f"listed and downloaded: {', '.join(there)}", *left_out]))


def cases() -> Iterator[Case]:
    npu, cpu = made.NPU_MODEL, made.CPU_MODEL

    def listing(*models: Model, machine: Machine = made.BOARD, usable: bool = True) -> Evidence:
        server = replace(made.LEMONADE, models=models, usable=usable)
        return made.evidence(server=server, machine=machine, policy=Policy(expected_models=(npu.id, cpu.id)))

    vm = Machine(virtual="kvm")
    yield Case("both are there", listing(npu, cpu), Status.PASS)
    yield Case("one is missing", listing(cpu), Status.FAIL, "tiny-FLM is not listed")
    yield Case("not downloaded", listing(npu, replace(cpu, downloaded=False)), Status.FAIL, "not downloaded")
    yield Case("perhaps not downloaded", listing(replace(npu, downloaded=None), cpu), Status.UNKNOWN)
    yield Case("no list", listing(usable=False), Status.UNKNOWN)
    yield Case("a VM lists no NPU model", listing(cpu, machine=vm), Status.PASS, "left out")
    yield Case("a VM lacks the other", listing(machine=vm), Status.FAIL, "tiny-GGUF")


ROW = Row(
    name="expected-models",
    catches="a model of the config's expected_models that is not listed or not downloaded",
    profile="quick",
    scope="machine",
    order=5,
    verdict=verdict,
    cases=cases,
)
