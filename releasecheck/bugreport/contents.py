"""What a bug report is about, and its attachments. The record has been masked before it gets here."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlsplit

from releasecheck.evidence.exchange import Exchange, Request
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Outcome, Result
from releasecheck.report import curl
from releasecheck.report.neighbours import neighbourhood_of
from releasecheck.report.safe_text import one_line
from releasecheck.scenario.recorded import scenario_of
from releasecheck.scenario.steps import MODEL_KEYS, Scenario, Step
from releasecheck.scenario.writing import to_text

ISSUE, RECORD, SCENARIO = "ISSUE.md", "record.jsonl", "scenario.json"
SCRIPT, REPLY, SERVER_LOG = "reproduce.sh", "reply.txt", "server.log"
ALL_FILES = (ISSUE, RECORD, SCENARIO, SCRIPT, REPLY, SERVER_LOG)

_LONGEST_SCRIPT = 500_000
_REQUESTS_BEFORE, _REQUESTS_AFTER = 5, 3


@dataclass(frozen=True)
class Contents:
    record: Record
    outcome: Outcome
    result: Result
    shrunk: Scenario | None

    @cached_property
    def scenario(self) -> Scenario | None:
        return self.shrunk or scenario_of(self.record, self.result)

    @cached_property
    def culprit(self) -> Exchange | None:
        found = (neighbourhood_of(self.record, number) for number in self.result.requests)
        return next((each.culprit for each in found if each), None)

    @cached_property
    def script(self) -> str | None:
        """The record's own requests."""
        script = curl.scripts(self.record, self.outcome, _LONGEST_SCRIPT).get(self.result.name)
        server = self.record.server
        return script.replace(server.origin, self._origin) if script and server else None

    @cached_property
    def shrunk_commands(self) -> list[str]:
        """Empty unless curl alone can send the shrunk scenario, one request after the other."""
        scenario = self.shrunk
        if scenario is None or scenario.row:
            return []
        if any(step.overlap or step.files or step.hang_up_after is not None for step in scenario.requests):
            return []
        lines = [line for step in scenario.requests for line in self._commands_of(step)]
        return (
            lines if scenario.repeat == 1 else [f"for time in $(seq {scenario.repeat}); do", *lines, "done"]
        )

    @cached_property
    def server_log(self) -> list[str]:
        """A line can come late, so those of the next requests are taken too."""
        numbers = self.result.requests or (self.record.last_request_number,)
        near = {at + step for at in numbers for step in range(-_REQUESTS_BEFORE, _REQUESTS_AFTER + 1)}
        lines = []
        for exchange in self.record.exchanges:
            request, log = exchange.request, exchange.server_log
            if request.number in near and log and (log.lines or log.left_out):
                mark = ": FAILED" if request.number in self.result.requests else ""
                lines += [f"-- up to the end of {request.title}{mark}", *log.lines]
                if log.left_out:
                    lines.append(f"-- {log.left_out:,} more lines among these were not kept")
        return [one_line(line, 1000) for line in lines]

    def attachments(self) -> dict[str, bytes]:
        """All but the record."""
        texts = {
            SCENARIO: self.scenario and to_text(self.scenario),
            SCRIPT: self.script and f"#!/bin/sh\n{self.script}\n",
            SERVER_LOG: "".join(f"{line}\n" for line in self.server_log),
        }
        files = {name: text.encode(errors="backslashreplace") for name, text in texts.items() if text}
        if self.culprit and self.culprit.body:
            files[REPLY] = self.culprit.body
        return files

    @property
    def _origin(self) -> str:
        """A masked host leads nowhere, and the reader's server is their own."""
        origin = self.record.server.origin if self.record.server else ""
        if "*" not in origin:
            return origin
        address = urlsplit(origin.replace("[", "").replace("]", ""))
        return f"{address.scheme}://localhost" + (f":{address.port}" if address.port else "")

    def _commands_of(self, step: Step) -> Iterator[str]:
        body, server = step.body, self.record.server
        if isinstance(body, dict) and not step.keep_model:
            model = self.result.model or next((each.id for each in self.record.models), "MODEL")
            body = body | dict.fromkeys([key for key in MODEL_KEYS if key in body] or ["model"], model)
        prefix = "" if step.path.startswith("/") else f"{server.prefix if server else '/v1'}/"
        if step.pause_s:
            yield f"sleep {step.pause_s:g}"
        yield curl.command(
            Request(
                label=step.label,
                method="GET" if body is None else "POST",
                url=f"{self._origin}{prefix}{step.path}",
                body=json.dumps(body) if isinstance(body, dict) else body or "",
                headers=dict(step.headers),
                with_key=self.record.options.key_set,
                timeout_s=self.record.options.timeout_s * step.patience,
            )
        )
