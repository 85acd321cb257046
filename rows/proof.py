"""The backend's own counters moved while the NPU model answered. The device in health is only a label.

Only what the driver counts for one process can prove work. What it counts for the whole device, a monitor or
another client moves too, so that can only show that nothing ran. Where neither tells, the row is a SKIP: a PASS
would claim what was not seen, and an UNKNOWN would stop every healthy board whose driver keeps no such count.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Row,
    Sample,
    Status,
    Verdict,
    counted,
    failed,
    made,
    passed,
    skipped,
    workloads,
)

from .prompts import COUNTING, NOUNS

WORK, LONG, PAUSE, SHORT = "work", "counted work", "pause", "less counted work"
OBSTACLE = "why jobs were not counted"
SHORTEST_PAUSE_S, LONGEST_PAUSE_S = 2.0, 15.0
# Decoding takes at least one job for each token. This leaves room for a backend that guesses ahead.
MOST_TOKENS_PER_JOB = 4
# With this many, a busy time of 0 may be one that the driver does not keep.
SOME_INTERRUPTS = 16
FELL_BACK = "so the model fell back to the CPU"


async def probe(board: Board) -> None:
    # The driver is not asked before this request: that would wake an NPU that might have slept through it.
    work = await give_work(board, WORK, COUNTING, 48)
    if board.problem(work) or by_own_time(work) or by_idle_device(work):
        return
    async with board.counting_npu_jobs() as obstacle:
        if obstacle:
            board.note(OBSTACLE, obstacle)
            return
        first, second = board.random.sample(NOUNS, 2)
        long = await give_work(board, LONG, counting_afresh(first), 32)
        if board.problem(long) or own_jobs(long) is not None or not others_jobs(long):
            return
        # Jobs ran, and their pid does not say for whom. See whether they come and go with the requests.
        await board.wait(PAUSE, min(max(SHORTEST_PAUSE_S, 2 * long.duration_s), LONGEST_PAUSE_S))
        await give_work(board, SHORT, counting_afresh(second), 8)


async def give_work(board: Board, label: str, turns: Sequence[str], tokens: int) -> Exchange:
    if board.model.chat:
        return await board.chat(label, turns, max_tokens=tokens, room=False)
    return await workloads.of_model(board.model).ask_easy(board, label)


def counting_afresh(word: str) -> list[str]:
    """No cache holds this prompt. That matters for a backend that uses the NPU only to read prompts."""
    return [f"{word}: {COUNTING[0]}", *COUNTING[1:]]


def verdict(evidence: Evidence) -> Verdict:
    work = evidence.step(WORK)
    return (
        by_own_time(work)
        or by_idle_device(work)
        or by_jobs(evidence)
        or by_standing_time(work)
        or by_few_interrupts(work)
        or skipped(f"cannot tell whether the NPU did the work: {why_not(evidence)}")
    )


def by_own_time(work: Exchange) -> Verdict | None:
    if busy_ns := growth(work, "npu_busy_ns"):
        return passed(f"the backend's NPU time grew by {busy_ns / 1e6:,.1f} ms {during(work)} (fdinfo)")
    return None


def by_idle_device(work: Exchange) -> Verdict | None:
    # Release 1.0 named the backend's own time first, and waivers may quote that.
    also = [standing.message] if (standing := by_standing_time(work)) else []
    if growth(work, "npu_awake_ms") == 0 and work.before.npu_power == work.after.npu_power == "suspended":
        return failed(f"the NPU stayed suspended {during(work)}, {FELL_BACK}", work, details=also)
    if growth(work, "npu_device_busy_us") == 0:
        return failed(f"the NPU's busy time stood still {during(work)}, {FELL_BACK}", work, details=also)
    return None


def by_jobs(evidence: Evidence) -> Verdict | None:
    long = evidence.find(LONG)
    if long is None or long.before.npu_jobs is None or long.after.npu_jobs is None:
        return None
    jobs = own_jobs(long)
    if jobs:
        few = "that is too few for decoding, so a part of the model may run elsewhere"
        message = f"the backend ran {counted(jobs, 'job')} on the NPU {during(long)} (its contexts' counters)"
        return passed(message, warnings=[few] if is_too_few(jobs, tokens(long)) else [])
    if missed_a_context(long):
        return None
    if jobs == 0:
        return failed(f"the backend's NPU context ran no job {during(long)}, {FELL_BACK}", long)
    if others_jobs(long):
        return by_timing(long, evidence.step(PAUSE), evidence.step(SHORT))
    if long.after.npu_jobs.sees_backend:
        return failed(f"no context on the NPU ran a job {during(long)}, {FELL_BACK}", long)
    return None


def by_timing(long: Exchange, pause: Exchange, short: Exchange) -> Verdict | None:
    """For jobs whose pid is not known as the backend's: in a container, behind a proxy, or in a service."""
    if short.after.npu_jobs is None:
        return None
    in_long, in_pause, in_short = map(others_jobs, (long, pause, short))
    # A few jobs may trail after a reply.
    in_step = [pid for pid in in_long if pid in in_short and in_pause.get(pid, 0) <= in_short[pid] // 10]
    more_tokens = tokens(long) - tokens(short)
    for pid in in_step:
        if more_tokens > 0 and not is_too_few(in_long[pid] - in_short[pid], more_tokens):
            return passed(
                f"the NPU context of pid {pid} ran {in_long[pid]:,} jobs {during(long)}, "
                f"{in_short[pid]:,} {during(short)}, and {in_pause.get(pid, 0)} in the pause between"
            )
    if short.after.npu_jobs.knows_backend and not in_step:
        pids = ", ".join(map(str, in_long))
        return failed(f"only another process (pid {pids}) used the NPU {during(long)}, {FELL_BACK}", long)
    if short.after.npu_jobs.sees_backend and not in_short and not missed_a_context(short):
        return failed(f"no context on the NPU ran a job {during(short)}, {FELL_BACK}", short)
    return None


def by_standing_time(work: Exchange) -> Verdict | None:
    # A counter that has never left 0 may be one that this driver does not keep.
    is_kept = work.after.npu_busy_ns or (growth(work, "npu_interrupts") or 0) < SOME_INTERRUPTS
    if growth(work, "npu_busy_ns") == 0 and is_kept:
        return failed(f"the backend's NPU time stood still {during(work)} (fdinfo), {FELL_BACK}", work)
    return None


def by_few_interrupts(work: Exchange) -> Verdict | None:
    interrupts = growth(work, "npu_interrupts")
    if work.after.npu_interrupts_each_job and interrupts is not None and is_too_few(interrupts, tokens(work)):
        return failed(f"the NPU raised {counted(interrupts, 'interrupt')} {during(work)}, {FELL_BACK}", work)
    return None


def why_not(evidence: Evidence) -> str:
    if evidence.machine.remote:
        return "its counters are on another machine"
    work, long = evidence.step(WORK), evidence.find(LONG)
    if long is None:
        reason = evidence.notes.get(OBSTACLE, "its jobs were not counted")
    elif long.after.npu_jobs is None:
        reason = "the driver stopped listing its contexts"
    elif missed_a_context(long):
        reason = "a context came and went too quickly for its jobs to be counted"
    elif others_jobs(long):
        reason = "the jobs that ran may be another client's; stop that one, or run the gate on the host"
    else:
        reason = (
            "the driver may hide another user's contexts; run as root or as the server's user, on the host"
        )
    reason = f"no NPU time was seen in the backend's fdinfo, and {reason}"
    if busy_us := growth(work, "npu_device_busy_us"):
        return f"{reason}. The NPU was busy for {busy_us / 1000:,.0f} ms, but for whom is not known"
    if interrupts := growth(work, "npu_interrupts"):
        return f"{reason}. The NPU raised {counted(interrupts, 'interrupt')}, but a monitor raises them too"
    return reason


def own_jobs(step: Exchange) -> int | None:
    """None if no context is known to be the backend's."""
    before, after = step.before.npu_jobs, step.after.npu_jobs
    if before is None or after is None or after.own is None:
        return None
    return max(0, after.own - (before.own or 0))


def others_jobs(step: Exchange) -> dict[int, int]:
    """By pid, for those that ran any."""
    before, after = step.before.npu_jobs, step.after.npu_jobs
    if before is None or after is None:
        return {}
    earlier = dict(before.others)
    return {pid: jobs - earlier.get(pid, 0) for pid, jobs in after.others if jobs > earlier.get(pid, 0)}


def missed_a_context(step: Exchange) -> bool:
    """No listed context ran a job, yet two vectors were busy. A monitor's queries come on just one."""
    before, after = step.before.npu_jobs, step.after.npu_jobs
    if before is None or after is None or others_jobs(step):
        return False
    # A context that is only set up, or woken, raises one interrupt.
    return sum(new - old > 1 for old, new in zip(before.interrupts, after.interrupts, strict=False)) > 1


def growth(step: Exchange, counter: str) -> int | None:
    """None too if the counter fell: it then belongs to a new file or interrupt."""
    before, after = getattr(step.before, counter), getattr(step.after, counter)
    return None if before is None or after is None or after < before else int(after - before)


def is_too_few(jobs: int, tokens: int) -> bool:
    return jobs * MOST_TOKENS_PER_JOB < max(tokens, 1)


def tokens(step: Exchange) -> int:
    """Only a chat is known to take a job for each."""
    return (step.reply.generated_tokens or 0) if step.request.kind == "chat" else 0


def during(step: Exchange) -> str:
    return f"during {counted(tokens(step), 'token')}" if step.request.kind == "chat" else "during its request"


def cases() -> Iterator[Case]:
    def step(label: str, generated: int, **counters: tuple[Any, Any]) -> Exchange:
        before = Sample(**{f"npu_{name}": value for name, (value, _) in counters.items()})
        after = Sample(**{f"npu_{name}": value for name, (_, value) in counters.items()})
        return made.chat(label, "1, 2, 3", usage=(50, generated), before=before, after=after)

    def run(**counters: tuple[Any, Any]) -> Evidence:
        return made.evidence(step(WORK, 48, **counters))

    def counting(own: int | None, *others: int, **sight: Any) -> Evidence:
        """Beside a monitor. `others` are one process's jobs in the long request, the pause and the short one."""
        steps = [step(WORK, 48, interrupts=(0, 900), interrupts_each_job=(True, True))]
        for (label, generated), jobs in zip(
            ((LONG, 32), (PAUSE, 0), (SHORT, 8)), others or (0,), strict=False
        ):
            counts = (made.npu_jobs(**sight), made.npu_jobs(own=own, others=((77, jobs),), **sight))
            steps.append(step(label, generated, jobs=counts))
        return made.evidence(*steps)

    asleep, awake = ("suspended", "suspended"), ("active", "active")
    yield Case("NPU time grows", run(busy_ns=(10**9, 3 * 10**9)), Status.PASS, "fdinfo")
    yield Case("NPU time stands", run(busy_ns=(10**9, 10**9)), Status.FAIL, "fell back")
    yield Case("another process uses the NPU", run(busy_ns=(7, 7), interrupts=(0, 900)), Status.FAIL)
    yield Case("a counter that is not kept", run(busy_ns=(0, 0), interrupts=(0, 900)), Status.SKIP)

    yield Case("its context runs jobs", counting(32), Status.PASS, "32 jobs")
    yield Case("it runs one job", counting(1), Status.PASS, "too few for decoding")
    yield Case("its context stands", counting(0, 500), Status.FAIL, "ran no job")
    yield Case("it has no context", counting(None, sees_backend=True), Status.FAIL, "no context")
    for vectors, status in (((60, 1), Status.FAIL), ((9, 33), Status.SKIP)):
        counts = [made.npu_jobs(interrupts=each, sees_backend=True) for each in ((0, 0), vectors)]
        unlisted = made.evidence(step(WORK, 48), step(LONG, 32, jobs=(counts[0], counts[1])))
        yield Case(f"no listed context, and interrupts of {vectors}", unlisted, status)
    yield Case("its context may be hidden", counting(None), Status.SKIP, "run as root")
    yield Case("jobs in step, in a container", counting(None, 40, 0, 16), Status.PASS, "0 in the pause")
    yield Case("a busy stranger, in a container", counting(None, 40, 80, 16), Status.SKIP, "another client")
    yield Case("a stranger's bursts, in a container", counting(None, 99, 0, 99), Status.SKIP)
    stranger = counting(None, 40, 80, 16, knows_backend=True)
    yield Case("a busy stranger, on the host", stranger, Status.FAIL, "only another process")

    yield Case("it slept", run(interrupts=(40, 40), awake_ms=(5, 5), power=asleep), Status.FAIL, "suspended")
    yield Case("it woke", run(awake_ms=(5, 900), power=("suspended", "active")), Status.SKIP)
    yield Case("interrupts", run(interrupts=(40, 1500), power=awake), Status.SKIP, "1,460 interrupts")
    few = run(interrupts=(40, 42), interrupts_each_job=(True, True), power=awake)
    yield Case("too few interrupts", few, Status.FAIL, "2 interrupts")
    yield Case("a polling driver", run(interrupts=(40, 42), awake_ms=(5, 900), power=awake), Status.SKIP)
    yield Case("the device is busy", run(device_busy_us=(0, 900_000)), Status.SKIP, "for whom is not known")
    yield Case("the device is not", run(device_busy_us=(70, 70), power=awake), Status.FAIL, "stood still")
    yield Case("no counters", run(), Status.SKIP, "cannot tell")


def cases_of_other_work() -> Iterator[Case]:
    for busy_ns, status in ((3, Status.PASS), (1, Status.FAIL)):
        work = made.call(WORK, {}, before=Sample(npu_busy_ns=1), after=Sample(npu_busy_ns=busy_ns))
        yield Case(f"NPU time goes from 1 to {busy_ns}", made.evidence(work), status, "its request")


_OF_CHAT = Row(
    name="chat-proof",
    catches="an NPU model that really runs on the CPU",
    scope="npu-model",
    order=25,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
ROWS = [
    _OF_CHAT,
    *(
        replace(_OF_CHAT, name="proof", workload=name, cases=cases_of_other_work)
        for name in workloads.KNOWN
        if name != "chat"
    ),
]
