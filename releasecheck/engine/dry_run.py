"""--dry-run: finds the server and plans the run as a real one does, and stops there."""

import asyncio
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

from releasecheck import __version__
from releasecheck.config.settings import Settings
from releasecheck.engine.baselines import with_baseline
from releasecheck.engine.gate import refuse_mistakes
from releasecheck.engine.registry import rows_for
from releasecheck.engine.run import Phases
from releasecheck.engine.surroundings import Listener, Site
from releasecheck.errors import UsageError
from releasecheck.evidence.entries import RunStarted
from releasecheck.judge.costs import Forecast, forecast
from releasecheck.record.journal import Journal
from releasecheck.rowkit.row import Row


def dry_run(settings: Settings, site: Site, listener: Listener, more_rows: Sequence[Row]) -> Forecast:
    if settings.values.get("resume"):
        raise UsageError("give --dry-run or --resume, not both")
    # `key_set` stays off, since the key's lock is tried on the chat route. The key itself is still sent.
    options = replace(with_baseline(settings).options, key_set=False)
    rows = rows_for(options) | {row.name: row for row in more_rows}
    refuse_mistakes(options, rows)
    with closing(Journal(site.secret)) as journal:
        journal.add(RunStarted(tool_version=__version__, at=datetime.now(UTC), options=options))
        asyncio.run(_discover(Phases(journal, rows, site, listener)))
        return forecast(journal.record, rows)


async def _discover(phases: Phases) -> None:
    try:
        await phases.discover()
    finally:
        await phases.around.close()
