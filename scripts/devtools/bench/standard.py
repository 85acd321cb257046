"""What one `standard` run on llama.cpp costs: the gate's CPU time and memory, and the board's tokens."""

import json
from collections.abc import Iterator

from .measure import MOST_MEMORY_MB, Bench, Figure

PROFILE = "standard"
BOARD_TOKENS_PER_S = 17


def figures(bench: Bench) -> Iterator[Figure]:
    report = bench.folder / "standard.json"
    # It follows this machine's kernel log and keeps a record, as on a board.
    board = ("--url", bench.llama().url, "--hardware", "skip", "--profile", PROFILE, "--seed", "1")
    cost = bench.cost(bench.gate, *board, "--record", bench.folder / "standard.jsonl", "--json", report)
    (speed,) = json.loads(report.read_text())["speeds"]
    generated, prompted = speed["generated_tokens"], speed["prompt_tokens"]
    board_s = generated / BOARD_TOKENS_PER_S
    yield Figure(
        f"CPU time of `{PROFILE}` against the board's time at {BOARD_TOKENS_PER_S} tokens/s",
        f"{cost.cpu_s:.2f} s against {board_s:.0f} s; the run took {cost.wall_s:.0f} s",
        100 * cost.cpu_s / board_s,
        0.5,
        "%",
    )
    requests = f"{speed['requests']} requests"
    yield Figure(f"Peak memory of `{PROFILE}`", requests, cost.peak_mb, MOST_MEMORY_MB, " MB")
    yield Figure(f"Generated tokens of `{PROFILE}`", requests, generated, 4000, "")
    yield Figure(f"Prompt tokens of `{PROFILE}`", requests, prompted, 30_000, "")
