"""trend --html: one page that needs nothing else."""

from collections.abc import Iterator
from dataclasses import dataclass

from releasecheck import __version__
from releasecheck.report.axis import Axis
from releasecheck.report.frame import fill
from releasecheck.report.plots import Plot
from releasecheck.trend.history import History, SpeedMove, Trend, when
from releasecheck.trend.runs import Cell, Run
from releasecheck.trend.series import Series


@dataclass(frozen=True)
class _Mark:
    """The runs over which a speed moved, as percentages of a plot's width."""

    left: float
    right: float
    change: str


class _Section:
    """Of one board."""

    def __init__(self, history: History) -> None:
        self.history, runs = history, history.runs
        self.places = {run: place for place, run in enumerate(runs)}
        self.axis = Axis(-0.5, len(runs) - 0.5)
        self.rows = list(dict.fromkeys(cell.name for run in runs for cell in run.cells.values()))
        self.new_versions = history.new_versions()
        self.changed = {event.first for event in history.events}

    def cells(self, run: Run) -> list[Cell | None]:
        by_name = {cell.name: cell for cell in run.cells.values()}
        return [by_name.get(name) for name in self.rows]

    def plots(self) -> Iterator[tuple[Plot, str, list[_Mark]]]:
        """Each with the path of its dots, and its marks."""
        for series in self.history.series:
            measure, places = series.measure, [self.places[run] for run in series.values]
            across, values = f"{measure.name}, {measure.unit}", list(series.values.values())
            plot = Plot(series.model, across, self.axis, places, values, joined=True)
            yield plot, plot.path.replace("L", "h0M") + "h0", list(self._marks(series))

    def _marks(self, series: Series) -> Iterator[_Mark]:
        for event in self.history.events:
            for move in event.moves:
                if isinstance(move, SpeedMove) and move.series is series:
                    left, right = (self.axis.percent(self.places[run]) for run in (event.since, event.last))
                    yield _Mark(left, round(100 - right, 2), move.change)


def render(trend: Trend) -> str:
    events = [event for history in trend.histories for event in history.events]
    return fill(
        "trend/page.html.j2",
        {"when": when},
        trend=trend,
        sections=[_Section(history) for history in trend.histories],
        events=events,
        version=__version__,
    )
