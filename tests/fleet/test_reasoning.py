"""The parts that do no I/O: what sets failing boards apart, and when to give up on a board."""

import json

import pytest

from releasecheck.fleet.grouping import separations
from releasecheck.fleet.matrix import Traits
from releasecheck.fleet.records import file_stem
from releasecheck.fleet.watchdog import Watchdog


def boards(text):
    """Chip, firmware and kernel as a letter each; ? is not known."""
    return [Traits(*(None if letter == "?" else letter for letter in word)) for word in text.split()]


@pytest.mark.parametrize(
    ("failing", "passing", "expected"),
    [
        ("A1x B1y", "A2x B2y", ["firmware 1"]),
        ("A1x A2y", "B1x B2y", ["chip A"]),
        ("A1x", "A2y", ["firmware 1", "kernel x"]),
        ("A1x", "A1y A2x", ["firmware 1 with kernel x"]),
        ("A1x", "B1x A2x A1y", ["chip A with firmware 1 with kernel x"]),
        ("A1x A1x A2x A2x", "A3x", ["firmware 1 or 2"]),
        ("A1x A2x", "A3x", []),
        ("A1x", "A1x A2x", []),
        ("A1x", "A?x", []),
        ("A?x", "A1x", []),
        ("A1x", "", []),
    ],
)
def test_a_trait_is_blamed_only_if_it_parts_the_boards(failing, passing, expected):
    assert separations(boards(failing), boards(passing)) == expected


def test_each_board_gets_a_file_of_its_own_inside_the_folder():
    names = ["a.b-1", "../a", "_a", "/a", "a/b", "a_b", "a:b", "..", "", "é", "x" * 300, "x" * 301]
    stems = list(map(file_stem, names))
    assert (stems[0], len(set(stems))) == ("a.b-1", len(names))
    assert all("/" not in stem and stem[0] not in ".-" and len(stem) < 200 for stem in stems)


def entry(event, **fields):
    return json.dumps({"event": event, **fields}).encode() + b"\n"


POLICY = {"checks": [{"name": "sums", "timeout_s": 2000}]}
STARTED = entry("run-started", options={"ready_wait_s": 1000, "settle_s": None, "policy": POLICY})
CHECKING = STARTED + entry("row-started", row="sums")
IN_A_ROW = STARTED + entry("row-started", row="chat")
LOADING = IN_A_ROW + entry("request-sent", request={"number": 1, "timeout_s": 600})
LOADED = LOADING + entry("request-ended", exchange={"request": {"number": 1}})


@pytest.mark.parametrize(
    ("record", "limit_s"),
    [(b"", 3600), (STARTED, 1300), (CHECKING, 2300), (IN_A_ROW, 300), (LOADING, 900), (LOADED, 300)],
)
def test_a_live_board_may_take_as_long_as_its_record_says(record, limit_s):
    watch = Watchdog(0, 10, None)
    watch.hear(0, record)
    watch.hear(limit_s, b"")
    assert watch.reason_to_give_up(limit_s) is None
    assert watch.reason_to_give_up(limit_s + 1).kind == "stuck"


def test_a_long_run_has_no_limit_and_gets_longer_to_judge():
    watch = Watchdog(0, 10, None)
    watch.hear(86400, LOADED)
    watch.hear(90000, b"")
    assert watch.reason_to_give_up(90060) is None
    assert watch.reason_to_give_up(90061).kind == "silent"


def test_a_connection_that_brings_nothing_until_its_end_has_only_the_time_limit():
    watch = Watchdog(0, None, 10**5)
    assert watch.reason_to_give_up(10**5) is None
    assert watch.reason_to_give_up(10**5 + 1).kind == "time-limit"


def test_news_comes_however_the_record_is_cut():
    record = IN_A_ROW + b"\xff[\n" + entry("row-judged", result={"name": "chat", "status": "FAIL"})
    watch = Watchdog(0, 10, None)
    news = [each for byte in record for each in watch.hear(0, bytes([byte]))]
    assert news == [("started", "chat"), ("failed", "chat")]
