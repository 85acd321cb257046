"""The tokens that a simulated board generates before the first FAIL, over every fault that can be planted."""

import json
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import mean, median

from releasecheck.record.reading import open_record
from releasecheck.sim import FAULTS, Fault

from .measure import Bench, Figure

# The runs mostly sleep, and a count of tokens does not depend on the load.
AT_ONCE = 6


def figures(bench: Bench) -> Iterator[Figure]:
    with ThreadPoolExecutor(AT_ONCE) as pool:
        records = pool.map(partial(run_until_it_fails, bench.gate, bench.folder), FAULTS.values())
        tokens = {name: tokens_before_failing(record) for name, record in zip(FAULTS, records, strict=True)}
    dearest = max(tokens, key=tokens.__getitem__)
    yield Figure(
        f"Generated tokens before the first FAIL, the mean of {len(tokens)} faults",
        f"median {median(tokens.values()):,.0f}; most {tokens[dearest]:,}, for `{dearest}`",
        round(mean(tokens.values())),
        None,
        "",
    )


def run_until_it_fails(gate: Path, folder: Path, fault: Fault) -> Path:
    record = folder / f"{fault.name}.jsonl"
    profile = "release" if fault.profile == "release" else "standard"
    options = ["--fault", fault.name, "--profile", profile, "--seed", "1", "--record", str(record)]
    options += ["--ready-wait", "20"]  # On a busy machine, a slow start must not be the first FAIL.
    with subprocess.Popen([str(gate), "demo", *options], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        if not any(line.startswith("FAIL") for line in process.stdout):
            raise RuntimeError(f"the fault {fault.name} failed nothing")
        process.terminate()
        process.communicate()
    return record


def tokens_before_failing(record: Path) -> int:
    requests = 0
    for entry in map(json.loads, record.read_bytes().splitlines()):
        if entry["event"] == "request-ended":
            requests += 1
        elif entry["event"] == "row-judged" and entry["result"]["status"] == "FAIL":
            break
    with open_record(str(record)) as saved:
        chats = (each for each in saved.journal.record.exchanges[:requests] if each.request.kind == "chat")
        return sum(chat.reply.generated_tokens or 0 for chat in chats)
