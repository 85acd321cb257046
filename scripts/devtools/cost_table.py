"""Measures each row on the simulated board: `python -m scripts.devtools.cost_table` rewrites judge/cost_table.py."""

import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from releasecheck.config.settings import gather
from releasecheck.engine.gate import gate
from releasecheck.engine.registry import load_rows
from releasecheck.engine.signals import StopSignals
from releasecheck.engine.surroundings import Listener, Site
from releasecheck.evidence.record import Record
from releasecheck.judge.costs import cost_of
from releasecheck.record.reading import open_record
from releasecheck.report.files import ReportFiles
from releasecheck.sim import SimulatedBoard
from releasecheck.sim.faults.pictures import with_a_seeing_model
from releasecheck.sim.work import WORKERS
from releasecheck.wire.loose_json import count_at

from .steps import CHECKOUT

Figures = tuple[int, int, int]

_HEAD = '''"""Written by `python -m scripts.devtools.cost_table`, from runs on the healthy simulated board."""

# By row, and then by the profile or backend if that matters: requests, generated tokens and prompt tokens.
COSTS: dict[str, dict[str, tuple[int, int, int]]] = {
'''
_USUAL_BACKEND = "llama.cpp"


def measured(record: Record) -> Iterator[tuple[str, str, Figures]]:
    """Each row that ran, with its model's backend."""
    for check in record.checks:
        exchanges = [each for one in record.rounds_of(check) for each in one.exchanges]
        sent = [each for each in exchanges if each.request.kind != "wait"]
        chats = [each.reply for each in sent if each.request.kind == "chat" and not each.reply.error]
        generated = sum(reply.generated_tokens or 0 for reply in chats)
        prompted = sum(reply.usage.prompt_tokens or 0 for reply in chats)
        calls = (each for each in sent if each.request.kind == "call" and each.ok)
        prompted += sum(count_at(each.json, "usage", "prompt_tokens") or 0 for each in calls)
        yield check.row, check.model.backend if check.model else "", (len(sent), generated, prompted)


def _is_near(one: Figures, other: Figures, share: float) -> bool:
    """A few requests or tokens more are no difference."""
    slacks = (3, 60, 300)
    return all(
        abs(a - b) <= share * max(a, b) + slack for a, b, slack in zip(one, other, slacks, strict=True)
    )


def untrue_costs(record: Record) -> list[str]:
    """The rows of a healthy run that cost far more or less than the table says, or that it lacks."""
    rows, untrue = load_rows(), []
    for row, backend, figures in measured(record):
        cost = cost_of(rows[row], record.options, backend)
        told = cost and (cost.requests, cost.generated_tokens, cost.prompt_tokens)
        # What the engine sends for the machine's rows differs from server to server, and is next to nothing.
        if rows[row].per_model and any(figures) and not (told and _is_near(told, figures, 0.35)):
            untrue.append(f"{row}: {figures}, not {told}")
    return untrue


def _run(profile: str) -> list[tuple[str, str, Figures]]:
    """On a healthy board that has something for every row."""
    with SimulatedBoard(workloads=WORKERS) as board:
        with_a_seeing_model(board.state)
        board.state.has_ollama_routes = True
        record = str(board.root / "record")
        where = {"url": board.url, "kernel_log": str(board.kernel_log), "record": record}
        settings = gather(board.demo_options | where | {"profile": profile, "seed": 1, "ready_wait": 20})
        outcome = gate(settings, Site(root=board.root), ReportFiles({}, {}), Listener(), StopSignals())
        if outcome.status != "PASS":
            sys.exit(f"the healthy board did not pass {profile}: {outcome.summary}")
        with open_record(record) as saved:
            # Of two models on one backend, the first got the row in full.
            first = {each[:2]: each for each in reversed(list(measured(saved.journal.record)))}
        return list(first.values())


def main() -> None:
    with ThreadPoolExecutor() as pool:
        standard, release = pool.map(_run, ("standard", "release"))
    table: dict[str, dict[str, Figures]] = {}
    for profile, runs in (("", standard), ("release", release)):
        for row, backend, figures in sorted(runs, key=lambda each: each[1] != _USUAL_BACKEND):
            cases = table.setdefault(row, {"": figures})
            case = f"{profile} {backend}" if backend != _USUAL_BACKEND else profile
            fallback = next(cases[each] for each in (profile, backend, "") if each in cases)
            if not _is_near(figures, fallback, 0.1):
                cases.setdefault(case.strip(), figures)
    lines = "".join(f"    {row!r}: {cases!r},\n" for row, cases in sorted(table.items()))
    path = CHECKOUT / "releasecheck/judge/cost_table.py"
    path.write_text(_HEAD + lines.replace("'", '"') + "}\n")
    subprocess.run([sys.executable, "-m", "ruff", "format", "-q", path], check=True)


if __name__ == "__main__":
    main()
