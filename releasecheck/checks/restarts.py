"""Whether a backend crashed, by the samples around each request and by the server's log.

A restart is excused only on evidence that somebody asked for it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from releasecheck.backends import stack_of
from releasecheck.backends.names import same_name
from releasecheck.checks.replies import server_error
from releasecheck.evidence.exchange import Exchange, Sample
from releasecheck.evidence.machine import Model, Server
from releasecheck.evidence.server_log import Meaning

_LINES_BEFORE = 2
_DIED, _RESTARTED, _LOGGED = "the backend died", "the backend restarted", "the server logged: "


@dataclass
class Seen:
    """What became of the backends around one request."""

    crashes: list[str] = field(default_factory=list)
    """As the samples show them."""
    logged: str | None = None
    """The faults in the server's log."""
    excused: dict[str, str] = field(default_factory=dict)
    """Each cause of an orderly restart, and when it came."""
    doubt: str | None = None
    """A restart that may have been either."""

    @property
    def in_brief(self) -> str | None:
        """The crash, without its pids and options."""
        if self.crashes:
            return _DIED if self.crashes[0].startswith(_DIED) else _RESTARTED
        return self.logged and self.logged.removeprefix(_LOGGED)


class Restarts:
    """Is shown one round's exchanges in their order."""

    def __init__(self, model: Model | None, server: Server | None) -> None:
        self._meaning_of = stack_of(server, model).dialect.log_meaning
        self._name = model.own_name if model else ""
        listed = server.models if server else ()
        found_loaded = [each.id for each in listed if each.loaded]
        self._was_preloaded = _is_among(self._name, found_loaded)
        self._lived = {self._name, *found_loaded}
        """The models that are known to have had a backend during this run."""
        self._unloaded_pids: set[int] = set()
        """The backends that the log shows to have been ended in order."""

    def around(self, exchange: Exchange) -> Seen:
        lines = exchange.server_log.lines if exchange.server_log else ()
        meanings = [meaning for line in lines if (meaning := self._meaning_of(line))]
        faults = [each for each in meanings if self._is_new_fault(each, exchange)]
        self._lived.update(each.model for each in meanings if each.kind == "load" and each.model)
        unloaded = [each.model for each in meanings if each.kind == "unload" and each.model]
        if not faults and any(self._is_watched(name, exchange) for name in unloaded):
            # The samples may show it only later, or to a request that runs beside this one.
            samples = (exchange.earlier or exchange.before, exchange.before)
            self._unloaded_pids.update(sample.pid for sample in samples if sample.pid)

        seen = Seen()
        if faults:
            seen.logged = _LOGGED + _in_words(faults)
        spans = (
            ("before", exchange.earlier or exchange.before, exchange.before),
            ("during", exchange.before, exchange.after),
        )
        for when, old, new in spans:
            change = backend_change(old, new)
            if change is None:
                continue
            if when == "before":
                change += " just before"
            if faults:
                seen.crashes.append(change)
            elif cause := self._who_asked(old, new, exchange):
                seen.excused[cause] = when
            elif _has_new_options(old, new):
                change += f" with other options, {old.load_options} -> {new.load_options}"
                self._add_unexplained(change, seen)
            else:
                seen.crashes.append(change)
        return seen

    def _is_new_fault(self, meaning: Meaning, exchange: Exchange) -> bool:
        if exchange.request.kind != "call":
            return meaning.is_fault
        if meaning.kind == "found-dead" and meaning.model:
            # The first load of a run also clears away the backends that died before it.
            return _is_among(meaning.model, self._lived)
        if meaning.kind == "failed-start":
            # A load that says that it failed is for its row to judge, which words it better.
            return server_error(exchange) is None
        return meaning.is_fault

    def _who_asked(self, old: Sample, new: Sample, exchange: Exchange) -> str | None:
        newcomers = set(new.other_models) - set(old.other_models)
        if newcomers and not new.alive:
            return f"another client loaded {min(newcomers)}, which evicted this model"
        # Release 1.0 read no log, and its records are judged without one.
        if _has_new_options(old, new) and (old.pid in self._unloaded_pids or exchange.server_log is None):
            return "another client loaded this model again with new options"
        if old.pid in self._unloaded_pids:
            return "the server unloaded this model, for another client or as it was idle"
        return None

    def _add_unexplained(self, change: str, seen: Seen) -> None:
        """A dead backend comes back with the default options, and these can vary with the free memory."""
        if self._was_preloaded:
            seen.crashes.append(f"{change}, and nothing shows that another client asked for that")
        else:
            seen.doubt = f"{change}; only the server's log could tell another client's load from a crash"

    def _is_watched(self, name: str, exchange: Exchange) -> bool:
        """Whether the samples are of this model. The last wait has no model of its own, and still takes samples."""
        if self._name:
            return same_name(name, self._name)
        return not _is_among(name, exchange.before.other_models)


def _in_words(faults: list[Meaning]) -> str:
    """One death takes several lines, of which the first says most."""
    summaries: dict[bool, str] = {}
    for fault in faults:
        summaries.setdefault(fault.kind == "failed-start", fault.summary)
    return ", and ".join(summaries.values())


def _is_among(name: str, names: Iterable[str]) -> bool:
    return any(same_name(name, other) for other in names)


def backend_change(old: Sample, new: Sample) -> str | None:
    if old.pid and new.pid and old.pid != new.pid:
        return f"{_RESTARTED} (pid {old.pid} -> {new.pid})"
    if old.alive and new.alive is False:
        return f"{_DIED} (pid {old.pid} is gone)" if old.pid else _DIED
    return None


def _has_new_options(old: Sample, new: Sample) -> bool:
    return None not in (old.load_options, new.load_options) and old.load_options != new.load_options


def fault_lines(exchange: Exchange, server: Server | None) -> list[str]:
    """The lines of the server's log that tell of a fault during this request."""
    meaning_of = stack_of(server, None).dialect.log_meaning
    lines = exchange.server_log.lines if exchange.server_log else ()
    places = [place for place, line in enumerate(lines) if (meaning := meaning_of(line)) and meaning.is_fault]
    if not places:
        return []
    # The backend's last words, where the server logs them, stand just before.
    before = lines[max(0, places[0] - _LINES_BEFORE) : places[0]]
    return [*before, *(lines[place] for place in places)]
