"""The gate as a function."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from releasecheck.config.kinds import api_key
from releasecheck.config.load import config_from
from releasecheck.config.settings import Settings, gather
from releasecheck.config.table import REPORTS
from releasecheck.engine.gate import gate, report_files
from releasecheck.engine.signals import StopSignals
from releasecheck.engine.surroundings import Listener, Site
from releasecheck.errors import UsageError
from releasecheck.evidence.result import Outcome
from releasecheck.report.files import forget_earlier_reports


class _Notes(Listener):
    """Keeps what the command would say on stderr."""

    def __init__(self) -> None:
        self.said: list[str] = []

    def notice(self, message: str) -> None:
        self.said.append(message)


def run_gate(keys: dict[str, Any]) -> Outcome:
    settings = _settings_of(keys, forgets_reports=True)
    notes, stop = _Notes(), StopSignals()
    arguments = (settings, Site(api_key()), report_files(settings), notes, stop)
    if _is_in_an_event_loop():
        # One thread runs one loop, and the caller's is taken. Signals still come to this thread.
        with stop, ThreadPoolExecutor(1) as other_thread:
            outcome = other_thread.submit(gate, *arguments).result()
    else:
        outcome = gate(*arguments)
    return replace(outcome, notes=(*outcome.notes, *notes.said))


def planned_rows(keys: dict[str, Any]) -> list[str]:
    """The names of the rows that `run_gate` would run. It only looks at the server, as --dry-run does."""
    from releasecheck.engine.dry_run import dry_run

    forecast = dry_run(_settings_of(keys, forgets_reports=False), Site(api_key()), Listener(), ())
    return [each.check.name for each in forecast.rows]


def _settings_of(keys: dict[str, Any], *, forgets_reports: bool) -> Settings:
    keys = _as_toml_gives(keys)
    configs, resume = keys.pop("config", []), keys.pop("resume", False)
    configs = [str(path) for path in (configs if isinstance(configs, list) else [configs])]
    if forgets_reports:
        forget_earlier_reports((str(keys[key]) for key in REPORTS if key in keys), configs)
    if isinstance(resume, str) and keys.setdefault("record", resume) != resume:
        raise UsageError("resume goes on in the record that it is given; leave record out")
    own = config_from(keys, "run_gate", Path.cwd())
    # Its options count as given, like those of a command line, and its rules as those of a last config.
    rules = replace(own, options={}, policy=replace(own.policy, option_keys=()))
    return gather({**own.options, "config": configs, "resume": bool(resume)}, above=[rules])


def _as_toml_gives(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _as_toml_gives(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_as_toml_gives(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _is_in_an_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
