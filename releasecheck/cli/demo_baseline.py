"""The baseline that a demo brings along: a short run on the same simulated board without its fault."""

from dataclasses import replace

from releasecheck import workloads
from releasecheck.config.settings import gather
from releasecheck.engine.baselines import read_baseline
from releasecheck.engine.gate import gate
from releasecheck.engine.signals import StopSignals
from releasecheck.engine.surroundings import Listener, Site
from releasecheck.evidence.baseline import Baseline
from releasecheck.evidence.options import Options
from releasecheck.report.files import ReportFiles
from releasecheck.sim import SimulatedBoard


def baseline_from(healthy: SimulatedBoard, for_run: Options, row: str) -> Baseline:
    """`row` is the one that should catch the fault."""
    record = str(healthy.root / "baseline.jsonl")
    where = {"url": healthy.url, "kernel_log": str(healthy.kernel_log), "record": record}
    rows = ["chat", row.replace("-npu", ""), *(workloads.KNOWN[name].row for name in healthy.state.workers)]
    what = {"row": rows, "model": list(for_run.models), "seed": for_run.seed, "settle": 0}
    settings = gather(where | what)
    settings = replace(settings, options=replace(settings.options, simulated=""))
    gate(settings, Site(root=healthy.root), ReportFiles({}, {}), Listener(), StopSignals())
    # The file goes with its board, so no repeat command may name it.
    return replace(read_baseline(record, for_run), path="")
