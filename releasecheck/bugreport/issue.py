"""ISSUE.md. Its sections are the fields of Lemonade's bug form, with what the driver's maintainers ask for besides.

Outside text stands only in code spans and fences, as in --markdown.
"""

from collections.abc import Collection, Iterable, Iterator

from releasecheck.bugreport.contents import RECORD, REPLY, SCENARIO, SCRIPT, SERVER_LOG, Contents
from releasecheck.evidence.exchange import Exchange
from releasecheck.policy.waivers import KEYS_LEAD
from releasecheck.report.abridging import both_ends
from releasecheck.report.facts import caveat, failures
from releasecheck.report.kernel_events import KernelEvents
from releasecheck.report.lines import lines_below, message_line
from releasecheck.report.markdown import code_span, fenced, table_cell
from releasecheck.report.requests import gist
from releasecheck.report.safe_text import one_line, visible
from releasecheck.text.wording import counted

# Together these keep it within the 65,536 characters of an issue on GitHub.
_LONGEST_BLOCK, _LONGEST_REPLY, _MOST_OTHERS = 8000, 3000, 10
_ATTACHMENTS = {
    RECORD: "every request, reply and log line of the run; `releasecheck show record.jsonl` reads it",
    SCENARIO: "the requests that bring the failure about",
    SCRIPT: "the run's own failing requests, with curl",
    REPLY: "the failing reply, byte for byte",
    SERVER_LOG: "the server's log around the failure",
}


def render(contents: Contents, attached: Collection[str]) -> str:
    parts = [f"# {code_span(message_line(contents.result))}"]
    if warning := caveat(contents.record):
        parts.append(f"> **{warning}.**")
    sections = {
        "What happened": _description(contents),
        "Steps to reproduce": _steps(contents),
        "Expected and got": _expected_and_got(contents),
        "Kernel log": _kernel_log(contents),
        "Server log": _server_log(contents),
        "System": [_table(_system(contents))],
        "Attachments": [
            "\n".join(f"- `{name}`: {what}" for name, what in _ATTACHMENTS.items() if name in attached),
            "Keys, host names and user names are masked with stars, here and in each file.",
        ],
    }
    for title, paragraphs in sections.items():
        parts += [f"## {title}", *paragraphs]
    return "\n\n".join(parts) + "\n"


def _description(contents: Contents) -> Iterator[str]:
    result = contents.result
    on_model = f" on the model {code_span(result.model)}" if result.model else ""
    yield f"The row {code_span(result.name)} of releasecheck failed{on_model}:"
    # A maintainer has no use for our waivers.
    below = (line for line in lines_below(result) if not line.startswith(KEYS_LEAD))
    yield _block([message_line(result), *(f"  {line}" for line in below)])
    if others := [each for each in failures(contents.outcome) if each is not result]:
        yield f"The same run had {counted(len(others), 'more failure')}:"
        yield _block(f"{each.name}: {message_line(each)[:300]}" for each in others[:_MOST_OTHERS])


def _steps(contents: Contents) -> Iterator[str]:
    scenario = contents.scenario
    if scenario is None:
        yield "No request to a model led to it. On the board, run:"
        yield _block([contents.result.repeat_command or "releasecheck"], "sh")
        return
    size = counted(len(scenario.requests), "request")
    if contents.shrunk:
        often = f", sent up to {scenario.repeat} times" * (scenario.repeat > 1)
        yield f"The smallest reproduction is {size}{often}. It is in `{SCENARIO}`."
    else:
        yield f"`{SCENARIO}` holds the failing part of the run, {size}. It has not been shrunk."
    commands = contents.shrunk_commands or (contents.script or "").splitlines()
    if commands and len("\n".join(commands)) <= _LONGEST_BLOCK:
        yield "With the server running:" if contents.shrunk_commands else "The run's requests, with curl:"
        yield _block(commands, "sh")
    elif contents.script:
        yield f"With the server running, `sh {SCRIPT}` sends the run's requests, and needs only curl."
    yield f"With releasecheck, this exits 1 while the fault is there: `releasecheck replay {SCENARIO}`"


def _expected_and_got(contents: Contents) -> Iterator[str]:
    culprit = contents.culprit
    yield f"**Expected:** {_expected(culprit)}"
    yield f"**Got:** {code_span(message_line(contents.result))}"
    if culprit is None or culprit.request.kind == "wait":
        return
    request = culprit.request
    if request.body:
        yield f"The request that failed in the run, {code_span(f'{request.method} {request.url}')}:"
        yield _block(both_ends(request.body, _LONGEST_REPLY).split("\n"), "json")
    if request.kind == "chat" and culprit.reply.content:
        yield "The text of its reply:"
        yield _block(both_ends(culprit.reply.content, _LONGEST_REPLY).split("\n"))
    status = f"HTTP {culprit.status}" if culprit.status else "no response"
    about = ", ".join(
        filter(None, dict.fromkeys((status, culprit.content_type, gist(culprit), culprit.ending_detail)))
    )
    yield f"The reply's {counted(len(culprit.body), 'byte')} ({code_span(about)})" + (
        ":" if culprit.body else "."
    )
    if culprit.body:
        text = culprit.body.decode("utf-8", "backslashreplace").rstrip("\n")
        yield _block(both_ends(text, _LONGEST_REPLY).split("\n"))


def _expected(culprit: Exchange | None) -> str:
    if culprit is None:
        return "that the row finds nothing wrong, as on a healthy board."
    if culprit.request.kind == "wait":
        return "no fault in the kernel log, and a backend that stays up."
    holding = f" that holds {code_span(culprit.request.expected)}" if culprit.request.expected else ""
    refusal = " or a clean refusal" if culprit.request.may_refuse else ""
    return f"a complete, sound reply{holding}{refusal}, with no crash and no fault in the kernel log."


def _kernel_log(contents: Contents) -> Iterator[str]:
    kernel, machine = KernelEvents(contents.record), contents.record.machine
    lines = [*["-- before the run"] * bool(kernel.earlier), *kernel.earlier, *kernel.lines]
    if kernel.lines_left_out:
        lines.append(f"-- and {kernel.lines_left_out:,} more lines, in the record")
    if lines:
        yield _block(one_line(line, 300) for line in lines)
    elif machine.log_unreadable or machine.log_source == "none":
        yield f"Not read: {code_span(machine.log_unreadable or '--kernel-log none')}"
    else:
        yield "No fault was seen in it."


def _server_log(contents: Contents) -> Iterator[str]:
    legs = contents.record.legs
    reason = next((leg.server_log_unread for leg in legs if leg.server_log_unread), None)
    if contents.server_log:
        yield _block(contents.server_log)
    elif any(leg.server_log_was_read for leg in legs):
        yield "The server logged nothing around the failure."
    else:
        yield "Not recorded. A run with `--server-log PATH` keeps it."
    if reason:
        yield f"Lines may be missing: {code_span(reason)}"


def _system(contents: Contents) -> dict[str, str | None]:
    """None for what was not recorded, and nothing for what was looked for and not found."""
    record = contents.record
    machine, server, npu = record.machine, record.server, record.machine.npu
    found = {"Distribution": machine.distribution, "CPU": machine.cpu, "Product and BIOS": machine.product}
    found["Kernel"] = machine.kernel or None
    found |= dict.fromkeys(("NPU", "Driver", "Firmware"), None if machine.remote else "")
    if npu:
        found["NPU"] = f"{npu.chip} at {npu.address}"
        found["Driver"] = " ".join(filter(None, (npu.driver, npu.driver_version)))
        found["Firmware"] = npu.firmware or ""
        if npu.tdr_timeout_ms is not None:
            found["TDR timeout"] = f"{npu.tdr_timeout_ms} ms"
    found["XRT, or other NPU runtime"] = machine.runtimes
    found["Server"] = f"{server.kind} {server.version or '(it gives no version)'}" if server else None
    backends = sorted(server.backend_versions.items()) if server else ()
    found["Backend versions"] = ", ".join(f"{name} {version}" for name, version in backends)
    if model := record.leg.model(contents.result.model):
        context = f"context {model.context_tokens}" if model.context_tokens else None
        found["Model"] = ", ".join(filter(None, (model.id, model.backend, model.device, context)))
    if server and server.power_mode:
        found["Power mode"] = server.power_mode
    options, started = record.options, record.started
    found["Run"] = (
        f"releasecheck {started.tool_version}, profile {options.profile}, seed {options.seed}, "
        f"{started.at:%Y-%m-%d %H:%M %Z}"
    )
    return found


def _table(rows: dict[str, str | None]) -> str:
    lines = ["| Part | Seen |", "|---|---|"]
    for name, value in rows.items():
        missing = "not recorded" if value is None else "not found"
        lines.append(f"| {name} | {table_cell(value) if value else missing} |")
    return "\n".join(lines)


def _block(lines: Iterable[str], language: str = "text") -> str:
    text = "\n".join(lines)
    return fenced(both_ends(visible(text, len(text)), _LONGEST_BLOCK).split("\n"), language)
