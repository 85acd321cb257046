"""What --dry-run prints."""

from collections.abc import Iterator
from itertools import groupby

from releasecheck.judge.costs import USUAL_TOKENS_PER_S, Cost, Forecast, Planned
from releasecheck.report.lines import heading
from releasecheck.report.safe_text import printable
from releasecheck.text.wording import counted

LAST_LINE = "RESULT: UNKNOWN (a dry run: nothing was tested, and no file was written)"


def lines(forecast: Forecast) -> list[str]:
    if forecast.problem:
        body = [printable(f"no plan can be made without the server's models: {forecast.problem}")]
    else:
        body = [
            printable(f"the plan for {forecast.server}"),
            *_table(forecast),
            *map(printable, _assumptions(forecast)),
        ]
    return [heading(forecast.started), *body, LAST_LINE]


def _table(forecast: Forecast) -> Iterator[str]:
    width = max(len(each.check.name) for each in forecast.rows) + 2

    def line(name: str, *cells: str) -> str:
        return f"{name:{width}}" + "".join(f"{cell:>11}" for cell in cells)

    yield line("row", "requests", "generated", "prompt", "time")
    for title, planned in groupby(forecast.rows, _title):
        yield printable(title)
        for each in planned:
            name = f"  {printable(each.check.name)}"
            if each.left_out or each.cost is None:
                yield f"{line(name)}   {printable(each.left_out or 'cost not known')}"
            else:
                yield line(name, *_cells(each.cost))
    yield line("total", *_cells(forecast.total))


def _title(planned: Planned) -> str:
    model = planned.check.model
    return f"on {model.id}:" if model else "on the board:"


def _cells(cost: Cost) -> tuple[str, ...]:
    return f"{cost.requests:,}", f"{cost.generated_tokens:,}", f"{cost.prompt_tokens:,}", _rough(cost.seconds)


def _rough(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _assumptions(forecast: Forecast) -> Iterator[str]:
    own = [
        f"{rate:.0f} tokens/s for {model}, as in the baseline"
        for model, rate in forecast.tokens_per_s.items()
    ]
    speeds = "; else ".join([*own, f"{USUAL_TOKENS_PER_S:g} tokens/s"])
    yield f"note: the time is rough, at {speeds}. A load, a wordy model and one that thinks cost more"
    if unknown := sum(each.cost is None for each in forecast.rows):
        yield f"note: the total lacks {counted(unknown, 'row')} whose cost is not known"
