"""The simulated board's models of other workloads than chat. Each file here holds one."""

from releasecheck.errors import UsageError
from releasecheck.sim.work import embedding, reranking, transcription
from releasecheck.sim.work.job import Worker

WORKERS: dict[str, Worker] = {
    each.workload: each for each in (embedding.WORKER, reranking.WORKER, transcription.WORKER)
}


def find_worker(workload: str) -> Worker:
    if workload not in WORKERS:
        raise UsageError(f"there is no workload named {workload!r}; the choices are {', '.join(WORKERS)}")
    return WORKERS[workload]
