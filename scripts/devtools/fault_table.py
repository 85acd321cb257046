"""Prints docs/faults.md: python -m scripts.devtools.fault_table > docs/faults.md"""

from itertools import groupby

from releasecheck.sim import FAULTS

_HEAD = """\
# Simulated faults

`releasecheck demo --fault NAME` plants one of these in the simulated board. A test runs each one and requires
that the row named here is the first to fail. The profile is the lowest that catches the fault. Faults act on what
a request is like (its length, its order, what runs beside it), never on a row's wording.

They are simulated: they model public bug reports, and none was recorded on a real NPU.
`python -m scripts.devtools.fault_table` generates this page."""


def main() -> None:
    print(_HEAD)
    for kind, faults in groupby(sorted(FAULTS.values(), key=lambda f: f.kind), key=lambda f: f.kind):
        print(f"\n## {kind[0].upper()}{kind[1:]}\n\n| Fault | Row | Profile | Server | What happens |")
        print("|---|---|---|---|---|")
        for fault in faults:
            story = fault.story.replace("|", "\\|").replace("<", "&lt;")
            print(f"| `{fault.name}` | `{fault.row}` | {fault.profile} | {fault.dialect} | {story} |")


if __name__ == "__main__":
    main()
