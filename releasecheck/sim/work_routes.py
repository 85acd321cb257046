"""The simulated server's routes for work other than chat."""

import time
from email.parser import BytesParser
from email.policy import HTTP
from typing import Any

from releasecheck import workloads
from releasecheck.sim import routes
from releasecheck.sim.state import Hosted, State
from releasecheck.sim.work.job import Job

_NPU_WORK = 20


def form_in(content_type: str, body: bytes) -> dict[str, Any]:
    form = BytesParser(policy=HTTP).parsebytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    fields: dict[str, Any] = {}
    for part in form.iter_parts():
        name = str(part.get_param("name", header="content-disposition"))
        fields[name] = part.get_payload(decode=True) if part.get_filename() else part.get_payload()
    return fields


def workload_at(state: State, path: str) -> str | None:
    route = routes.api_route(state, path) or ""
    lacks_it = route == "rerank" and state.dialect == "lemonade-10.7"
    return None if lacks_it else workloads.name_at(route)


def work(state: State, workload: str, fields: dict[str, Any]) -> Job:
    job, worker = Job(fields), state.workers.get(workload)
    # `flm serve` does all its work in one process, and only echoes the model's name.
    hosted = state.models[0] if state.bare_flm else state.find(fields.get("model"))
    if state.bare_flm and worker is None:
        return job
    if hosted is None or worker is None or not (state.bare_flm or hosted.id == worker.model):
        job.status, job.reply = routes.unknown_model(fields.get("model"))
    elif cause := state.load(hosted):
        job.status, job.reply = routes.load_failure(hosted, cause)
    else:
        try:
            job.reply = worker.answer(job)
        except ValueError as refusal:
            job.status, job.reply = routes.error(200 if state.bare_flm else 400, str(refusal), "bad_request")
        else:
            _run(state, hosted, job, is_faulty=workload == state.faulty_workload)
    return job


def _run(state: State, hosted: Hosted, job: Job, *, is_faulty: bool) -> None:
    job.previous, hosted.last_job = hosted.last_job, job
    job.on_npu = hosted.device == "npu"
    if is_faulty:
        state.trigger("work", job, on=hosted)
    # Or each job would keep all the earlier ones alive.
    job.previous = None
    state.machine.npu_worked(_NPU_WORK * job.on_npu)
    if hosted.process:
        hosted.process.worked(_NPU_WORK * job.on_npu)
    hosted.last_use = state.last_busy = time.monotonic()
