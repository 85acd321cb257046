"""The NPU's own counters moved while the NPU model answered. The device in health is only a label."""

from collections.abc import Iterator
from typing import Any

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Row,
    Sample,
    Status,
    Verdict,
    failed,
    made,
    passed,
    skipped,
)

from .prompts import COUNTING

# A monitor's queries raise a few interrupts too; decoding raises at least one for each token.
LEAST_INTERRUPTS = 16
FELL_BACK = "so the model fell back to the CPU"


async def probe(board: Board) -> None:
    await board.chat("work", COUNTING, max_tokens=48)


def verdict(evidence: Evidence) -> Verdict:
    work = evidence.step("work")
    before, after = work.before, work.after
    during = f"during {work.reply.generated_tokens} tokens"
    busy_ns = growth(before.npu_busy_ns, after.npu_busy_ns)
    interrupts = growth(before.npu_interrupts, after.npu_interrupts)
    awake_ms = growth(before.npu_awake_ms, after.npu_awake_ms)
    interrupted = (interrupts or 0) >= LEAST_INTERRUPTS

    if busy_ns:
        return passed(f"the backend's NPU time grew by {busy_ns / 1e6:,.1f} ms {during} (fdinfo)")
    # A counter that has never left 0 may be one that this driver does not keep.
    if busy_ns == 0 and (after.npu_busy_ns or not interrupted):
        return failed(f"the backend's NPU time stood still {during} (fdinfo), {FELL_BACK}", work)
    if interrupted:
        return passed(f"the NPU raised {interrupts:,} interrupts {during}")
    if awake_ms == 0 and before.npu_power == after.npu_power == "suspended":
        return failed(f"the NPU stayed suspended {during}, {FELL_BACK}", work)
    if awake_ms and before.npu_power == "suspended":
        weak = "any query wakes it, so this is weak proof; as root, fdinfo may tell more"
        return passed(f"the NPU woke {during} (runtime power)", warnings=[weak])
    if evidence.machine.remote:
        return skipped("cannot tell whether the NPU did the work: its counters are on another machine")
    seen = (
        "no interrupt count" if interrupts is None else f"{interrupts} interrupts (a driver may poll instead)"
    )
    return skipped(
        f"cannot tell whether the NPU did the work: no NPU time in the backend's fdinfo (it needs root or the "
        f"server's user, and a driver that keeps it), {seen}, runtime power {after.npu_power or 'unknown'}"
    )


def growth(before: int | None, after: int | None) -> int | None:
    """None too if the counter fell: it then belongs to a new file or interrupt."""
    return None if before is None or after is None or after < before else after - before


def cases() -> Iterator[Case]:
    def run(**counters: tuple[Any, Any]) -> Evidence:
        before, after = (
            Sample(**{f"npu_{name}": pair[n] for name, pair in counters.items()}) for n in (0, 1)
        )
        return made.evidence(made.chat("work", "1, 2, 3", usage=(50, 48), before=before, after=after))

    asleep, awake = ("suspended", "suspended"), ("active", "active")
    yield Case("NPU time grows", run(busy_ns=(10**9, 3 * 10**9)), Status.PASS, "fdinfo")
    yield Case("NPU time stands", run(busy_ns=(10**9, 10**9)), Status.FAIL, "fell back")
    yield Case("another process uses the NPU", run(busy_ns=(7, 7), interrupts=(0, 900)), Status.FAIL)
    yield Case("a counter that is not kept", run(busy_ns=(0, 0), interrupts=(0, 900)), Status.PASS)
    yield Case("interrupts", run(interrupts=(40, 1500), power=awake), Status.PASS, "1,460 interrupts")
    yield Case("it slept", run(interrupts=(40, 40), awake_ms=(5, 5), power=asleep), Status.FAIL, "suspended")
    yield Case("it woke", run(awake_ms=(5, 900), power=("suspended", "active")), Status.PASS, "weak proof")
    yield Case("a polling driver", run(interrupts=(40, 42), awake_ms=(5, 900), power=awake), Status.SKIP)
    yield Case("no counters", run(), Status.SKIP, "cannot tell")


ROW = Row(
    name="chat-proof",
    catches="an NPU model that really runs on the CPU",
    scope="npu-model",
    order=25,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
