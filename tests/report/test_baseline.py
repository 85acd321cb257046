import json
import re
from dataclasses import replace
from datetime import UTC, date, datetime
from itertools import chain, cycle, repeat
from random import Random

import pytest

from releasecheck.engine.registry import load_rows
from releasecheck.evidence import entries
from releasecheck.evidence.baseline import Baseline
from releasecheck.evidence.policy import Policy, Waiver
from releasecheck.judge.outcome import judge_checks
from releasecheck.policy import baseline as compare
from releasecheck.record.reading import open_record
from tests.command import releasecheck
from tests.report import records
from tests.scripted import good_reply, scripted

MODEL, FOLLOWUP = "sim-1b-FLM", "chat-npu-followup"


@pytest.fixture(scope="module")
def old(good_run, tmp_path_factory):
    """20 tokens/s, and 0.4 s to the first."""
    return records.write(
        tmp_path_factory.mktemp("old") / "old", records.retimed(records.read(good_run.record))
    )


@pytest.fixture
def compared(old, tmp_path):
    return lambda found, *options: releasecheck(
        "compare", old, records.write(tmp_path / "new", found), *options
    )


@pytest.fixture
def verdict(old, tmp_path):
    """What `compare` decides, without the cost of a process."""

    def decide(found, before=old):
        rows, path = load_rows(), records.write(tmp_path / "new", found)
        with open_record(str(before)) as first, open_record(str(path)) as second:
            earlier, later = first.journal.record, second.journal.record
            baseline = compare.summarise(earlier, judge_checks(earlier, rows))
            return compare.verdict_on(compare.compare(baseline, later, judge_checks(later, rows), rows))

    return decide


def slowed(path, *swaps, times=2.1):
    return records.retimed(records.read(path, *swaps), pause_s=lambda: 0.05 * times)


def unplanned(found, name):
    return [
        replace(e, checks=tuple(c for c in e.checks if c.name != name))
        if isinstance(e, entries.RunPlanned)
        else e
        for e in found
    ]


def with_options(found, **options):
    return [replace(found[0], options=replace(found[0].options, **options)), *found[1:]]


def test_a_row_that_got_worse_fails_and_one_that_got_better_does_not(old, tdr_run):
    worse = releasecheck("compare", old, tdr_run.record)
    assert worse.code == 1 and f"worse: {FOLLOWUP} PASS -> FAIL: The NPU timed out" in worse.out
    better = releasecheck("compare", tdr_run.record, old, "--speed-ratio", 0)
    assert better.code == 0 and f"better: {FOLLOWUP} FAIL -> PASS" in better.out


def test_a_run_that_fails_as_the_baseline_did_is_no_worse_and_is_not_called_good(tdr_run):
    ran = releasecheck("compare", tdr_run.record, tdr_run.record)
    assert ran.code == 0 and "by itself the new run is FAIL" in ran.out


def test_a_row_that_no_longer_runs_fails(old, compared):
    ran = compared(unplanned(records.read(old), FOLLOWUP))
    assert ran.code == 1 and f"worse: {FOLLOWUP} PASS -> absent" in ran.out


def test_a_row_that_is_now_skipped_fails(old, verdict):
    found = verdict(with_options(records.read(old), hardware="skip"))
    assert found.status == "FAIL" and f"{FOLLOWUP} PASS -> SKIP" in found.in_full


def test_a_row_that_the_options_leave_out_is_a_warning(old, verdict):
    found = verdict(with_options(unplanned(records.read(old), FOLLOWUP), skips=(FOLLOWUP,)))
    assert found.status == "PASS" and f"left out by the options: {FOLLOWUP}" in found.warnings


def test_a_new_run_that_was_cut_is_never_a_pass(old, verdict, compared):
    whole = records.read(old)
    assert compared(whole[:-1]).code == 3
    assert all(verdict(whole[:length]).status != "PASS" for length in range(1, len(whole), 4))


def test_half_the_speed_fails_and_the_ratio_can_be_set(old, compared):
    ran = compared(slowed(old))
    assert ran.code == 1 and f"too slow: {MODEL}: decoding 20.0 -> 9.5 tokens/s" in ran.out
    assert compared(slowed(old), "--speed-ratio", 0.4).code == 0
    assert compared(slowed(old, times=1.3), "--speed-ratio", 0.8).code == 1


def paced(path, tokens_per_s, *swaps, jitter=0.0, seed=0):
    random = Random(seed)

    def pause_s():
        return random.lognormvariate(-(jitter**2) / 2, jitter) / tokens_per_s

    return records.retimed(records.read(path, *swaps), pause_s=pause_s)


@pytest.fixture(scope="module")
def at_17_8(old, tmp_path_factory):
    return records.write(tmp_path_factory.mktemp("old") / "old", paced(old, 17.8, jitter=0.05, seed=1))


@pytest.mark.parametrize(
    ("tokens_per_s", "jitter", "status"),
    [
        (9, 0.05, "FAIL"),
        (9, 0.3, "FAIL"),
        (13, 0.05, "FAIL"),
        (8, 1.0, "FAIL"),
        (16.5, 0.05, "PASS"),
        (14, 0, "PASS"),
    ],
)
def test_the_margin_follows_the_noise_between_a_floor_and_half(
    old, at_17_8, verdict, tokens_per_s, jitter, status
):
    found = verdict(paced(old, tokens_per_s, jitter=jitter), before=at_17_8)
    assert (found.status, found.warnings) == (status, ()), found


def test_the_noise_of_either_run_excuses_a_loss_and_says_so(old, at_17_8, verdict, tmp_path):
    noisy = records.write(tmp_path / "noisy", paced(old, 17.8, jitter=0.6))
    for found in (verdict(paced(old, 12), before=noisy), verdict(paced(old, 12, jitter=0.6), before=at_17_8)):
        assert found.status == "PASS" and "within the noise" in found.warnings[0]


def test_chunks_that_come_in_bunches_are_no_noise(old, at_17_8, verdict):
    pauses_s = cycle([0, 0, 0, 0, 5 / 12])
    found = verdict(records.retimed(records.read(old), pause_s=pauses_s.__next__), before=at_17_8)
    assert found.status == "FAIL" and "a limit of 0.75" in found.in_full


def test_a_low_power_mode_fails_and_is_named_by_compare_and_judge_alike(old, at_17_8, tmp_path):
    new = records.write(
        tmp_path / "new", paced(old, 9, ('"power_mode":"default"', '"power_mode":"powersaver"'))
    )
    compared, judged = (
        releasecheck("compare", at_17_8, new),
        releasecheck("judge", new, "--baseline", at_17_8),
    )
    assert (compared.code, judged.code) == (1, 1)
    assert compared.messages["baseline"] == judged.messages["baseline"]
    assert re.search(
        r"17\.\d -> 9\.0 tokens/s \(0\.5. of the speed\), with a limit of 0\.75 at", compared.out
    )
    assert "power mode is powersaver, and was default" in compared.messages["baseline"]
    assert "--speed-ratio" not in judged.out
    assert releasecheck("compare", at_17_8, new, "--speed-ratio", 0.5).code == 0


@pytest.mark.parametrize(
    ("options", "ratio"),
    [
        ({"speed_ratio": 0.5}, None),
        ({"speed_ratio": 0.4}, 0.4),
        ({"speed_ratio": 0.5, "policy": Policy(option_keys=("speed_ratio",))}, 0.5),
        (
            {"speed_ratio": 0.5, "baseline": Baseline(path="old", started=datetime(2026, 1, 1, tzinfo=UTC))},
            0.5,
        ),
    ],
)
def test_a_record_of_1_0_keeps_a_ratio_that_was_chosen_or_used(old, tmp_path, options, ratio):
    started, *rest = with_options(records.read(old), **options)
    path = records.write(tmp_path / "new", [replace(started, tool_version="1.0.0"), *rest])
    with open_record(str(path)) as saved:
        compare.drop_old_default_ratio(saved.journal.record)
        assert saved.journal.record.options.speed_ratio == ratio


def test_a_waiver_in_the_new_run_covers_its_slowdown_in_compare_too(old, compared):
    waiver = Waiver(row="baseline", reason="safe clocks", expires=date(2999, 1, 1), message="too slow")
    ran = compared(with_options(slowed(old), policy=Policy(waivers=(waiver,))))
    assert (ran.code, ran.statuses) == (0, {"baseline": "WAIVED"})


def test_twice_the_wait_for_the_first_token_fails(old, verdict):
    found = verdict(records.retimed(records.read(old), first_token_s=lambda: 0.85))
    assert found.status == "FAIL" and "first token 0.40 -> 0.85 s" in found.in_full


def test_a_reply_that_stalls_again_and_again_is_slow(old, verdict):
    random = Random(0)
    stalling = records.retimed(records.read(old), pause_s=lambda: 2 if random.random() < 0.05 else 0.05)
    assert verdict(stalling).status == "FAIL"


@pytest.mark.parametrize(
    ("swap", "reason"),
    [((MODEL, "other-FLM"), "the baseline did not time it"), (("Strix Halo", "Krackan"), "the chip differs")],
)
def test_another_model_or_chip_is_not_timed(old, verdict, swap, reason):
    found = verdict(slowed(old, swap, times=10))
    assert found.status == "PASS" and reason in found.warnings[0]


def test_the_same_chip_on_another_board_is_timed(old, verdict):
    assert verdict(slowed(old, ("simulated-board", "another-board"))).status == "FAIL"


@pytest.mark.parametrize("seed", range(8))
def test_jitter_fails_nothing(old, verdict, seed):
    random = Random(seed)
    load = random.uniform(0.7, 1.4)
    jittery = records.retimed(
        records.read(old),
        first_token_s=lambda: 0.4 * load * random.lognormvariate(0, 0.25),
        pause_s=lambda: 0.05 * load * random.lognormvariate(0, 0.5),
    )
    assert verdict(jittery).status == "PASS"


def test_one_long_pause_and_one_late_first_token_fail_nothing(old, verdict):
    pauses_s = chain(repeat(0.05, 200), [60], repeat(0.05))
    found = records.retimed(records.read(old), pause_s=pauses_s.__next__)

    def change(exchange):
        late = tuple((size, at_s + 5) for size, at_s in exchange.arrivals)
        return replace(exchange, arrivals=late) if exchange.label == "arm A" else exchange

    assert verdict(records.with_exchanges(found, change)).status == "PASS"


def test_times_too_short_to_mean_anything_fail_nothing(old, verdict, tmp_path):
    def instant(times):
        return records.retimed(records.read(old), lambda: 0.005 * times, lambda: 0.0001 * times)

    assert verdict(instant(5), before=records.write(tmp_path / "old", instant(1))).status == "PASS"


def test_versions_that_differ_are_named_and_fail_nothing(old, compared):
    ran = compared(records.read(old, ("1.1.2.65", "1.1.3.0"), ("6.17.0", "6.18.2")))
    assert ran.code == 0
    assert [line for line in ran.out.splitlines() if line.startswith("version: ")] == [
        "version: kernel 6.17.0-simulated -> 6.18.2-simulated",
        "version: firmware 1.1.2.65 -> 1.1.3.0",
    ]


def test_a_run_with_a_baseline_takes_its_seed_and_its_record_needs_the_file_no_more(tmp_path):
    before, now, report = tmp_path / "before", tmp_path / "now", tmp_path / "json"
    with scripted() as server:
        assert releasecheck(*server.options, "--seed", 7, "--record", before).code == 0
        server.routes["/v1/chat/completions"] = lambda f: good_reply(f, "" if f["messages"][1:] else "Paris")
        ran = releasecheck(*server.options, "--baseline", before, "--record", now, "--json", report)
        overwriting = releasecheck(*server.options, "--baseline", before, "--record", before)
    assert ran.failed == ["chat-followup", "baseline"] and f"--baseline {before}" in ran.out
    assert json.loads(report.read_text())["seed"] == 7
    assert overwriting.code == 2 and "would overwrite the baseline" in overwriting.err
    before.unlink()
    again = releasecheck("judge", now, "--json", "-")
    assert (again.code, again.out) == (1, report.read_text())


def test_speed_alone_fails_a_judged_run_in_every_report(old, tmp_path):
    new = records.write(tmp_path / "new", slowed(old))
    ran = releasecheck("judge", new, "--baseline", old, *records.report_options(tmp_path)[:-2])
    assert (ran.code, ran.failed) == (1, ["baseline"])
    assert all("too slow" in (tmp_path / name).read_text("utf-8") for name in records.FORMATS)


def test_what_cannot_be_a_baseline_is_refused_by_name(old, hung_record, hostile_run, tmp_path):
    for path, reason in (
        (hung_record, "the run never finished"),
        (hostile_run.record, "a run of a real board"),
        (tmp_path / "missing", "No such file"),
    ):
        ran = releasecheck("compare", path, old)
        assert ran.code == 2 and reason in ran.err and str(path) in ran.err


@pytest.mark.parametrize("ratio", ["2", "nan"])
def test_a_ratio_that_is_no_fraction_is_refused(old, ratio):
    ran = releasecheck("compare", old, old, "--speed-ratio", ratio)
    assert ran.code == 2 and "0.5 for half the speed" in ran.err
