"""Where a run takes place: the machine, its kernel log and its server, all reached through one recorder."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from releasecheck.backends import dialect_named
from releasecheck.board.address import DEFAULT_URLS, is_this_machine, parse_address
from releasecheck.board.devices import find_npus
from releasecheck.board.host import describe_host
from releasecheck.board.http import Http
from releasecheck.board.kernel_log import KernelWatch
from releasecheck.board.kernel_log.late_timeouts import USUAL_WAIT_S
from releasecheck.board.recorder import Progress, Recorder
from releasecheck.board.sampler import Sampler
from releasecheck.board.server_log.log_file import FileAndStream, LogFile
from releasecheck.board.server_log.log_stream import LogStream
from releasecheck.board.server_log.watch import ServerLogWatch, Source
from releasecheck.config.kinds import KEY_VARIABLE
from releasecheck.engine import discovery
from releasecheck.evidence import entries
from releasecheck.evidence.hardware import hardware_skip
from releasecheck.evidence.machine import Machine, Model, Npu, Server
from releasecheck.evidence.options import LOCAL_LOG_SOURCES
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Result
from releasecheck.kernel.timeline import kernel_rules
from releasecheck.npus import timeout_comes_within_s
from releasecheck.record.journal import Journal

_REMOTE_LOG = (
    "the server is on another machine, whose kernel log this is not; "
    "run releasecheck there, or give --kernel-log PATH or none"
)


@dataclass(frozen=True)
class Site:
    """What a run needs and its record must not hold."""

    key: str | None = None
    root: Path = Path("/")
    """Where sysfs and /proc are."""

    @property
    def secret(self) -> str:
        """What to mask. `demo` sends no key, but a site check's command still inherits it."""
        return self.key or os.environ.get(KEY_VARIABLE, "").strip()


class Listener:
    """Is told how a run goes. This one says nothing."""

    progress: Progress | None = None

    def started(self, record: Record) -> None: ...

    def notice(self, message: str) -> None: ...

    def judged(self, result: Result) -> None: ...

    def ended(self) -> None:
        """No more results will come, and the reports are about to be written."""


class Surroundings:
    def __init__(self, journal: Journal, site: Site, listener: Listener) -> None:
        self._journal, self._root, self._listener = journal, site.root, listener
        self._record, self._options = journal.record, journal.record.options
        self._addresses = [
            parse_address(url) for url in ([self._options.url] if self._options.url else DEFAULT_URLS)
        ]
        self._address = self._addresses[0]
        self._remote = not is_this_machine(self._address)
        self._npus: dict[Path, Npu] = {}
        self._stopped_at = self._record.log_bookmark
        self.server = Server(origin=self._address.origin, usable=False)
        self.recorder = Recorder(
            Http(site.key),
            journal.add,
            progress=listener.progress,
            no_log_reason=_REMOTE_LOG,
            last_number=self._record.last_request_number,
            elapsed_s=self._record.last_seen_s,
        )

    def look_at_machine(self) -> None:
        """Also begins to follow its kernel log."""
        machine = Machine(hostname=self._address.host, remote=True, log_unreadable=_REMOTE_LOG)
        if not self._remote:
            npus = find_npus(self._root)
            machine = describe_host(self._root, tuple(npus.values()))
            self._npus = npus
        if self.recorder.log:
            self.recorder.log.close()
        if not (self._remote and self._options.kernel_log in LOCAL_LOG_SOURCES):
            log = KernelWatch(
                self._options.kernel_log, kernel_rules(machine, self._options), self._stopped_at
            )
            self.recorder.log = log
            machine = replace(
                machine,
                log_source=log.source,
                log_unreadable=log.unreadable,
                log_history=log.history,
                log_since_stop=log.since_bookmark,
                log_npu_addresses=log.npu_addresses,
            )
        self._journal.add(entries.MachineSeen(machine=machine))

    async def wait_for_server(self) -> float:
        """Gives how long the first question to it may take."""
        had_to_wait, wait_s = False, self._options.ready_wait_s

        def waiting() -> None:
            nonlocal had_to_wait
            if not had_to_wait:
                places = " or ".join(address.origin for address in self._addresses)
                self._listener.notice(
                    f"waiting up to {wait_s:g} s for a chat server at {places}. "
                    "No board here? Try `releasecheck demo` or `releasecheck --self-test`."
                )
            had_to_wait = True

        found = await discovery.wait_for_server(self.recorder.http, self._addresses, wait_s, waiting)
        self._address, prefix, timeout_s = found
        self.server = Server(origin=self._address.origin, prefix=prefix)
        if had_to_wait:
            # Started at boot, we looked too early: the driver's own start is not a reload, nor the boot a reboot.
            self.look_at_machine()
        return timeout_s

    def meet(self, server: Server) -> None:
        self.server = server
        self._journal.add(entries.ServerSeen(server=server))
        if server.usable:
            self.recorder.pulse_url = f"{server.origin}{server.prefix}/models"
        if server.usable and (source := self._log_of(server)):
            self.recorder.server_log = ServerLogWatch(source, dialect_named(server.kind).log_meaning)

    def _log_of(self, server: Server) -> Source | None:
        file = LogFile(self._options.server_log) if self._options.server_log else None
        stream = LogStream(server.log_urls, self.recorder.http.key) if server.log_urls else None
        return FileAndStream(file, stream) if file and stream else file or stream

    def watch_backend_of(self, model: Model | None) -> None:
        """With None it watches none, as while a load replaces one backend with another."""
        self.recorder.sampler = None
        if model is None:
            return
        root = None if self._remote else self._root
        self.recorder.sampler = Sampler(
            self.recorder.http,
            self.server,
            model.own_name,
            port=self._address.port,
            root=root,
            npus=self._npus,
        )
        npus, late = self._record.machine.npus, self.recorder.late_timeouts
        driver_s = max((timeout_comes_within_s(npu) or USUAL_WAIT_S for npu in npus), default=USUAL_WAIT_S)
        late.least_s = self._watch_s(min(driver_s, USUAL_WAIT_S))
        late.driver_s = self._watch_s(driver_s) if model.on_npu else 0.0

    def last_watch_s(self) -> float:
        return self._watch_s(max(USUAL_WAIT_S, self.recorder.late_timeouts.owed_s))

    def _watch_s(self, default_s: float) -> float:
        """How long to wait for a late line in the log. Without a log or an NPU there is none to wait for."""
        machine = self._record.machine
        if self.recorder.log is None or self.recorder.log.source == "none":
            return 0.0
        if self._options.settle_s is not None:
            return self._options.settle_s
        has_npu_model = any(model.on_npu for model in self._record.models)
        tests_an_npu = has_npu_model and not hardware_skip(machine, self._options)
        return default_s if machine.npus or tests_an_npu else 0.0

    async def close(self) -> None:
        await self.recorder.http.close()
        if self.recorder.server_log:
            self.recorder.server_log.close()
        if self.recorder.log:
            self.recorder.log.close()
