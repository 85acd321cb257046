"""`releasecheck trend`, and `compare --json`."""

import json
from dataclasses import replace
from functools import cache

import pytest

from releasecheck.engine.registry import load_rows
from releasecheck.evidence.result import Key, Status
from releasecheck.trend.history import trend_of
from releasecheck.trend.lines import lines
from releasecheck.trend.runs import Cell, read_runs
from tests.in_process import releasecheck
from tests.report import records
from tests.trend.nightlies import FIRST_NIGHT, SAVED, nightly

FIRMWARE, WEEKLY = ("1.1.2.65", "1.1.3.0"), Key("chat-wear")
rows = cache(load_rows)


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    (run,), _ = read_runs([str(nightly(tmp_path_factory.mktemp("trend"), 0))], rows())
    return run


def nights(run, *changes):
    """The same run on one night after another, each with its changes."""
    return [
        replace(run, **{"name": f"n{night}", "label": f"n{night}", **change})
        for night, change in enumerate(changes)
    ]


def at_speed(run, share):
    return {
        "timings": tuple(
            replace(t, tokens_per_s=t.tokens_per_s and t.tokens_per_s * share) for t in run.timings
        )
    }


def told(runs):
    events = (event for history in trend_of(runs).histories for event in history.events)
    return [(event.since.name, event.first.name, *(str(move) for move in event.moves)) for event in events]


def test_it_names_the_build_and_the_version_in_order_of_time(tmp_path):
    paths = [
        nightly(tmp_path, n, *[FIRMWARE] * (n > 1), tokens_per_s=14 if n > 1 else 20) for n in (2, 0, 3, 1)
    ]
    for _ in range(2):  # Its own reports may be replaced.
        ran = releasecheck("trend", *paths, "--json", tmp_path / "json", "--html", tmp_path / "html")
        assert ran.code == 0, ran
    assert "changed at n2 (2030-06-03 02:00), against n1:" in ran.out
    assert "(-30%)" in ran.out and "version: firmware 1.1.2.65 -> 1.1.3.0" in ran.out
    report = json.loads((tmp_path / "json").read_text())
    assert [run["label"] for run in report["runs"]] == ["n0", "n1", "n2", "n3"]
    (change,) = report["changes"]
    assert (change["at"]["build"], change["speeds"][0]["ratio"]) == ("n2", pytest.approx(0.7, abs=0.01))
    assert change["versions"] == [{"name": "firmware", "old": FIRMWARE[0], "new": FIRMWARE[1]}]


@pytest.mark.parametrize(
    ("loss", "says"), [(0.08, "-53%, about -8.0% a run"), (0.03, "-24%, about -3.0% a run")]
)
def test_ten_nightlies_that_each_lose_a_little(healthy, loss, says):
    ((since, first, move),) = told(nights(healthy, *(at_speed(healthy, (1 - loss) ** n) for n in range(10))))
    assert (since, first, move.startswith("slower"), says in move) == ("n0", "n1", True, True)


def test_a_run_with_fewer_requests_is_no_change_of_speed(healthy):
    short = {"timings": healthy.timings[:3], "speeds": (replace(healthy.speeds[0], tokens_per_s=5),)}
    assert told(nights(healthy, {}, {}, {}, short, short, short)) == []


def test_a_row_is_set_against_the_last_run_that_had_it(healthy):
    def weekly(status):
        return {"plan": ("release",), "cells": {**healthy.cells, WEEKLY: Cell("chat-wear", status, "")}}

    runs = nights(healthy, weekly(Status.PASS), {}, {}, weekly(Status.FAIL), {}, {"plan": ("release",)})
    assert told(runs) == [
        ("n0", "n3", "worse: chat-wear PASS -> FAIL"),
        ("n3", "n5", "no longer checked: chat-wear FAIL -> absent"),
    ]


@pytest.mark.parametrize(
    ("status", "word"), [(Status.FAIL, "failed"), (Status.UNKNOWN, "undecided"), (Status.WAIVED, "waived")]
)
def test_the_table_says_how_a_row_did_not_pass(healthy, status, word):
    runs = nights(healthy, {}, {"cells": {**healthy.cells, WEEKLY: Cell("chat-wear", status, "")}})
    assert any(line.endswith(f"  {word}: chat-wear") for line in lines(trend_of(runs)))


def test_a_model_that_takes_another_s_place_loses_no_row(healthy):
    def chat(model, status):
        return {"cells": {Key("chat", model): Cell("chat", status, "")}}

    runs = nights(healthy, chat("a", Status.PASS), chat("b", Status.PASS), chat("c", Status.FAIL))
    assert told(runs) == [("n1", "n2", "worse: chat PASS -> FAIL")]


def test_boards_are_kept_apart_and_a_lost_npu_is_no_other_board(healthy):
    other = {"host": "slow", **at_speed(healthy, 0.5)}
    assert told(nights(healthy, {}, other, {}, other)) == []
    lost = {"versions": {}, "cells": {**healthy.cells, Key("npu"): Cell("npu", Status.FAIL, "no NPU")}}
    assert told(nights(healthy, {}, lost)) == [("n0", "n1", "worse: npu PASS -> FAIL: no NPU")]


def test_a_new_host_name_each_night_is_one_board_and_a_fleet_is_not(healthy):
    hosts = [{"host": f"host-{n}"} for n in range(3)]
    assert len(trend_of(nights(healthy, *hosts)).histories) == 1
    assert len(trend_of(nights(healthy, *({**host, "label": "1.5"} for host in hosts))).histories) == 3


def test_another_model_is_no_change_of_speed(healthy):
    slow = at_speed(healthy, 0.5)["timings"]
    other = {"timings": tuple(replace(timing, model="larger") for timing in slow)}
    assert told(nights(healthy, {}, {}, other, other)) == []


def test_a_clock_that_was_not_set_is_told(healthy):
    notes = trend_of(nights(healthy, {"started": FIRST_NIGHT.replace(year=1970)}, {})).notes
    assert any("clock was not set" in note and "n0" in note for note in notes)


def test_it_copes_with_old_cut_damaged_and_foreign_files(tmp_path):
    hung = nightly(tmp_path, 1, label=None, change=lambda found: records.cut_during(found, "arm B"))
    damaged, foreign = nightly(tmp_path, 2, label="\x1b[2J\nRESULT: PASS"), tmp_path / "notes.txt"
    damaged.write_bytes(damaged.read_bytes().replace(b"Paris", b"Parts"))
    foreign.write_text("hello")
    ran = releasecheck("trend", SAVED / "no-npu.jsonl.gz", nightly(tmp_path, 0), hung, damaged, foreign)
    assert ran.code == 0, ran
    assert "no-npu.jsonl.gz" in ran.out and "\x1b" not in ran.out and "RESULT:" not in ran.out
    assert "changed at 1.jsonl" in ran.out and "worse: chat-npu-followup PASS -> FAIL" in ran.out
    assert "-> UNKNOWN" not in ran.out
    assert "the record is damaged" in ran.out and "notes.txt is not a releasecheck record" in ran.out


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["absent"], "no such file"),
        (["mine"], "not a releasecheck record"),
        (["mine", "--json", "mine"], "overwrite"),
    ],
)
def test_bad_input_is_a_usage_error(tmp_path, monkeypatch, arguments, says):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").write_text("hello")
    ran = releasecheck("trend", *arguments)
    assert (ran.code, says in ran.err, (tmp_path / "mine").read_text()) == (2, True, "hello"), ran


def test_compare_writes_json_and_leaves_no_earlier_one(tmp_path):
    old, new = nightly(tmp_path, 0), nightly(tmp_path, 1, FIRMWARE, tokens_per_s=10)
    ran = releasecheck("compare", old, new, "--json", "-")
    report = json.loads(ran.out)
    assert (ran.code, report["exit_code"], report["result"], "RESULT: FAIL" in ran.err) == (
        1,
        1,
        "FAIL",
        True,
    )
    assert [speed["measure"] for speed in report["speeds"] if speed["too_slow"]] == ["decoding"]
    assert report["versions"] == [{"name": "firmware", "old": FIRMWARE[0], "new": FIRMWARE[1]}]
    assert {row["change"] for row in report["rows"]} == {"the same"}
    (earlier := tmp_path / "json").write_text(ran.out)
    assert releasecheck("compare", old, "--json", earlier).code == 2
    assert earlier.read_text() == ""
