"""Reads the record that --baseline names."""

from collections.abc import Sequence
from dataclasses import replace

from releasecheck.config.settings import Settings
from releasecheck.engine.registry import load_rows
from releasecheck.evidence.baseline import Baseline
from releasecheck.evidence.options import Options
from releasecheck.judge.outcome import judge_checks
from releasecheck.policy.baseline import as_baseline
from releasecheck.record.reading import open_record


def read_baseline(path: str, for_run: Options, row_files: Sequence[str] = ()) -> Baseline:
    with open_record(path) as saved:
        old = saved.journal.record
        # It stands for itself. If it had drifted from its own baseline, a new drift would count as no worse.
        old.change_options(baseline=None)
        results = judge_checks(old, load_rows(row_files))
        return as_baseline(old, results, path, simulated=for_run.simulated is not None)


def with_baseline(settings: Settings) -> Settings:
    """With the baseline's seed, a run sends the baseline's requests."""
    if "baseline" not in settings.values:
        return settings
    baseline = read_baseline(settings.values["baseline"], settings.options, settings.options.row_files)
    options = replace(settings.options, baseline=baseline, seed=settings.values.get("seed", baseline.seed))
    return replace(settings, options=options)
