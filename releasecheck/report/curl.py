"""A failure's requests as a script that any POSIX shell runs. It is printable ASCII, so no format alters it.

The script exits 1 if the fault shows, 0 if it does not, and 3 if it could not have seen it.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from functools import cached_property
from urllib.parse import quote

from releasecheck.backends import known_gap, stack_of
from releasecheck.checks.replies import server_error
from releasecheck.evidence.exchange import Exchange, Request
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Outcome, Result
from releasecheck.kernel.timeline import Timeline
from releasecheck.report import curl_checks
from releasecheck.report.facts import failures
from releasecheck.report.neighbours import neighbourhood_of, overlaps
from releasecheck.scenario.recorded import FailingPart, failing_part

_MOST_BLAMED = 3
# A fault may not come each time.
_TIMES = 3
_MOST_REQUESTS = 40
_LATE_LINE_S = 6
_OPENING = (
    "# It exits 1 if the fault shows, 0 if it does not, and 3 if it cannot tell.",
    "(",
    """set +e; export LC_ALL=C; command -v curl > /dev/null && d=$(mktemp -d) || exit 3; trap 'rm -rf "$d"' EXIT""",
)
# These rows blame a request for what the NPU's counters did meanwhile, which no reply shows.
_OF_COUNTERS = "-proof"
# Linux takes 128 KiB in one argument; printf is built into the shell and has no such limit.
_LONGEST_ARGUMENT = 100_000
# Not every interactive shell takes `#` for a comment, so one holds nothing that a shell would act on.
_NOT_FOR_A_COMMENT = re.compile(r"[^A-Za-z0-9 ,.:+-]")


def scripts(record: Record, outcome: Outcome, limit: int) -> dict[str, str]:
    """By result name. Commands that would take a script past `limit` characters are only named."""
    found = {}
    for result in failures(outcome):
        script = _Script(record, result, limit)
        if script.sends_anything:
            found[result.name] = script.text()
    return found


def command(request: Request, *, timeout_s: float | None = None) -> str:
    if request.kind == "wait":
        return f"sleep {request.timeout_s:g}"
    words = [f"curl -sS -N -g --noproxy '*' --max-time {timeout_s or request.timeout_s:g}"]
    if request.with_key:
        words.append('-H "Authorization: Bearer $LEMONADE_API_KEY"')
    words += (f"-H {shlex.quote(f'{name}: {value}')}" for name, value in request.headers.items())
    words.append("--url " + shlex.quote(quote(request.url, safe=":/?#[]@!$&'()*+,;=%", errors="replace")))
    if request.method == "GET":
        return " ".join(words)
    words.append("-H 'Content-Type: application/json'")
    body = request.body
    if body.isascii() and body.isprintable() and len(body) < _LONGEST_ARGUMENT:
        return " ".join([*words, "--data-raw", shlex.quote(body)])
    spelt = "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b"\\%-" else f"\\{byte:03o}"
        for byte in body.encode("utf-8", "replace")
    )
    return " ".join(["printf", shlex.quote(spelt), "|", *words, "--data-binary @-"])


class _Script:
    def __init__(self, record: Record, result: Result, limit: int) -> None:
        self._record, self._numbers = record, result.requests[:_MOST_BLAMED]
        self._part: FailingPart | None = failing_part(record, result) if self._numbers else None
        self._model = self._part.model if self._part else None
        self._symptoms = self._part.symptoms if self._part else None
        self._stack = stack_of(record.server, self._model)
        nearby = filter(None, (neighbourhood_of(record, number) for number in self._numbers))
        self._sent = self._with_the_rest_of_the_row([each for around in nearby for each in around.exchanges])
        self._blamed = [each for each in self._sent if each.request.number in self._numbers]
        self._commands = _commands(self._sent, self._numbers, limit)
        self._is_of_counters = _OF_COUNTERS in result.name and self._symptoms is None

    @property
    def sends_anything(self) -> bool:
        return any(each.request.kind != "wait" for each in self._sent) and not self._is_of_counters

    def _with_the_rest_of_the_row(self, nearby: list[Exchange]) -> list[Exchange]:
        rest = self._part.sent if self._part else ()
        if self._stack.dialect.backend.connection_slots:
            # Each stream that curl closes would cost this server a slot for good.
            rest = tuple(each for each in rest if each.ending != "abandoned")
        by_number = {each.request.number: each for each in (*rest[-_MOST_REQUESTS:], *nearby)}
        return [by_number[number] for number in sorted(by_number)]

    def text(self) -> str:
        watches, before, after = self._watches()
        body = [*before, *self._requests(), *self._judging_of_the_answers(), *after]
        if not any(each.ending == "abandoned" for each in self._sent):
            body = [f"for time in {' '.join(map(str, range(1, _TIMES + 1)))}; do", *body, "done"]
        body += self._conclusion()
        checks = "\n".join(line for line in (*watches, *body) if "curl " not in line or line in watches)
        used = {
            name for name in curl_checks.FUNCTIONS if re.search(rf"(^|[;|&] ){name} ", checks, re.MULTILINE)
        }
        used |= {"text"} if "holds" in used or "$(text " in checks else set()
        functions = (text for name, text in curl_checks.FUNCTIONS.items() if name in {*used, "fail", "show"})
        # The brackets keep `exit` from closing a terminal that this is pasted into.
        return "\n".join([*_OPENING, *functions, *watches, *body, ")"])

    def _requests(self) -> Iterator[str]:
        running: list[Exchange] = []
        for each, following in zip(self._sent, [*self._sent[1:], None], strict=True):
            request = each.request
            comment = f"# request {request.number}, {_NOT_FOR_A_COMMENT.sub('_', request.step[:80])}"
            if each.ending == "abandoned":
                comment += ": hung up on purpose"
            yield f"{comment}: FAILED" if request.number in self._numbers else comment
            if request.number not in self._commands:
                yield "# It is too large for this report. The record has it."
            elif following and overlaps(each, following):
                running.append(each)
                yield f"{self._commands[request.number]} &"
                lead_s = following.request.sent_at_s - request.sent_at_s
                if lead_s >= 0.01:
                    yield f"sleep {lead_s:.2f}"
            else:
                running.append(each)
                yield self._commands[request.number]
            if not (following and any(overlaps(other, following) for other in running)):
                yield from ["wait"] if running and running != [each] else []
                yield from self._checks_of(running)
                running.clear()

    def _checks_of(self, ended: Sequence[Exchange]) -> Iterator[str]:
        for each in ended:
            if calls := [f"{name} {each.request.number}" for name in self._plain_checks(each)]:
                yield "; ".join(calls)
        if ended and self._health_url:
            # After a load or an unload, a new backend is no crash.
            may_restart = any(each.request.kind == "call" and not each.request.checked for each in ended)
            yield "pids=; alive" if may_restart else "alive"

    def _plain_checks(self, exchange: Exchange) -> list[str]:
        if exchange.request.kind == "wait":
            return []
        return curl_checks.plain_checks(
            exchange,
            is_blamed_error=exchange.request.number in self._numbers and bool(server_error(exchange)),
            finishes=not known_gap("finish-reason", self._model, None),
        )

    @cached_property
    def _shows_plainly(self) -> bool:
        return any(curl_checks.would_fail(each, self._plain_checks(each)) for each in self._blamed)

    @property
    def _is_in_the_answers(self) -> bool:
        """Whether the replies came and ended well, and the fault lies in what they said."""
        return not self._shows_plainly and (self._symptoms is None or self._symptoms.reply is not None)

    def _judging_of_the_answers(self) -> Iterator[str]:
        if not self._is_in_the_answers:
            return
        digests = self._digests()
        if digests:
            same = " && ".join(f"same {number} {digest}" for number, digest in digests.items())
            yield f"{same} && show {next(iter(digests))} 'got the same wrong reply again'"
        for number, expected in self._expected().items():
            if self._part and not self._part.scenario.row:
                yield f"holds {number} {shlex.quote(expected)} || show {number} 'lacks its answer'"

        for each in self._blamed:
            # What is left of a request before it may differ each time, and make another wrong reply.
            if twin := self._twin_of(each):
                number = each.request.number
                yield f"""[ "$(text {twin})" = "$(text {number})" ] || show {number} 'differs from request {twin}'"""

    def _twin_of(self, blamed: Exchange) -> int | None:
        """The same greedy request, which got another answer before."""
        if blamed.request.kind != "chat" or blamed.request.fields.get("temperature") != 0:
            return None
        for each in self._sent:
            if each.request.number in self._numbers:
                break
            is_same = each.request.body == blamed.request.body and each.request.number in self._commands
            if is_same and each.ok and each.reply.answer != blamed.reply.answer:
                return each.request.number
        return None

    def _digests(self) -> dict[int, str]:
        digests = {each.request.number: curl_checks.digest_of(each) for each in self._blamed}
        return {number: digest for number, digest in digests.items() if digest and number in self._commands}

    def _expected(self) -> dict[int, str]:
        """Only text that JSON spells as it is."""
        steps = self._part.scenario.requests if self._part else ()
        plain = (step for step in steps if re.fullmatch(r"[A-Za-z0-9 ,.-]+", step.expect or ""))
        return {step.origin: str(step.expect) for step in plain if step.origin in self._commands}

    @cached_property
    def _health_url(self) -> str | None:
        """Where a backend's silent restart shows, if the fault was one."""
        symptoms, server = self._symptoms, self._record.server
        path = self._stack.dialect.health_path
        if not (symptoms and symptoms.crashed and server and path):
            return None
        return server.origin + (path if path.startswith("/") else f"{server.prefix}/{path}")

    @cached_property
    def _log_function(self) -> str | None:
        events = [each for each in Timeline.of_run(self._record).faults if each.place.number in self._numbers]
        source = self._record.machine.log_source
        return curl_checks.log_function(source, Timeline.most_telling(events)) if events else None

    def _watches(self) -> tuple[list[str], list[str], list[str]]:
        """The further functions, what comes before the requests, and what comes after them."""
        functions, before, after = [], [], []
        if self._health_url:
            asking = command(
                Request(
                    label="",
                    method="GET",
                    url=self._health_url,
                    timeout_s=10,
                    with_key=self._record.options.key_set,
                )
            )
            functions.append(
                f"""alive() {{ was=$pids; pids=$({asking} 2>&1 | grep -aoE '"pid" *: *[0-9]+' | tr -cd '0-9\\n'); """
                """for pid in $was; do echo "$pids" | grep -qx "$pid" || fail "the backend $pid is gone"; done; }"""
            )
            before.append("pids=; alive")
        if self._log_function:
            functions.append(self._log_function)
            before.append("lines=$(logged)")
            wait_s = self._record.options.settle_s
            after.append(f"sleep {_LATE_LINE_S if wait_s is None else wait_s:g}")
            after.append(
                """[ -z "$lines" ] || [ "$(logged)" = "$lines" ] || fail 'the kernel logged the fault again'"""
            )
        return functions, before, after

    def _conclusion(self) -> list[str]:
        blind = """{{ echo 'UNKNOWN: {}; use releasecheck replay'; exit 3; }}"""
        lines = []
        if not any(number in self._commands for number in self._numbers):
            return [blind.format("the failing request is too large for this script")]
        if self._shows_plainly:
            pass
        elif self._is_in_the_answers and (self._digests() or self._expected()):
            for number, expected in self._expected().items():
                lacks = blind.format(f"request {number} got another reply, which also lacks its answer")
                lines.append(f"holds {number} {shlex.quote(expected)} || {lacks}")
        elif self._log_function:
            lines.append(f'[ -n "$lines" ] || {blind.format("the kernel log cannot be read here")}')
        elif self._health_url:
            lines.append(f'[ -n "$pids" ] || {blind.format("the server does not name its backend")}')
        else:
            return [blind.format("curl cannot see this fault")]
        left_out = len(self._sent) - len(self._commands)
        but = f", less {left_out} too large for this script" if left_out else ""
        return [*lines, f"echo 'PASS: the fault did not show in these requests{but}'"]


def _commands(sent: Sequence[Exchange], blamed: Sequence[int], limit: int) -> dict[int, str]:
    """By request number. The failing requests get the room first, then the newest."""
    commands = {}
    for each in sorted(sent, key=lambda each: (each.request.number not in blamed, -each.request.number)):
        number = each.request.number
        hang_up_s = max(round(each.duration_s, 3), 0.001) if each.ending == "abandoned" else None
        line = command(each.request, timeout_s=hang_up_s)
        if each.request.kind != "wait":
            line += f""" -w '\\nHTTP %{{http_code}}\\n' > "$d/{number}" 2> "$d/{number}.err\""""
        if len(line) <= limit and not each.request.files:
            commands[number] = line
            limit -= len(line)
    return commands
