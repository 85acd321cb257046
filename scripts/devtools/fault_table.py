"""Prints the table of simulated faults: python -m scripts.devtools.fault_table > docs/contributing/faults.md"""

from itertools import groupby

from releasecheck.sim import FAULTS
from releasecheck.sim.habits import HABITS

_HEAD = """\
# Simulated faults

`releasecheck demo --fault NAME` plants one of these in the simulated board. The row named here is the first to fail:
the everyday tests run that row, and the slow ones the whole profile, which is the one that the demo runs.
Faults act on what a request is like (its length, its order, what runs beside it), never on a row's wording.

They are simulated: they model public bug reports, and none was recorded on a real NPU.
`python -m scripts.devtools.fault_table` generates this page."""
_HABITS = """
## Healthy habits

`releasecheck demo --habit NAME` gives every model one of these, with or without a fault. Each must pass.

| Habit | What the model does |
|---|---|"""


def main() -> None:
    print(_HEAD)
    for kind, faults in groupby(sorted(FAULTS.values(), key=lambda f: f.kind), key=lambda f: f.kind):
        print(f"\n## {kind[0].upper()}{kind[1:]}\n\n| Fault | Row | Profile | Server | What happens |")
        print("|---|---|---|---|---|")
        for fault in faults:
            text = fault.description.replace("|", "\\|").replace("<", "&lt;")
            print(f"| `{fault.name}` | `{fault.row}` | {fault.profile} | {fault.dialect} | {text} |")
    print(_HABITS)
    for habit in HABITS.values():
        print(f"| `{habit.name}` | {habit.description} |")


if __name__ == "__main__":
    main()
