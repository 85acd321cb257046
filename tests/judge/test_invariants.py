"""What holds for every run, whatever happened in it."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

from releasecheck.errors import UsageError
from releasecheck.judge.outcome import judge_record
from releasecheck.record.file import RecordFile
from releasecheck.record.journal import Journal
from releasecheck.record.reading import open_record
from tests.engine.small_board import CHANGES, an_error, small_board
from tests.in_process import releasecheck
from tests.judge.generated import BOARDS, IN_THE_LOG, MISHAPS, ROWS, legs, runs
from tests.scripted import good_reply

BEST_FIRST = ["PASS", "UNKNOWN", "FAIL"]
QUICKLY = settings(max_examples=30)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("generated") / "run.jsonl"


def live(entries, path=None):
    with closing(Journal()) as journal, closing(RecordFile(str(path or "/dev/null"))) as journal.file:
        journal.file.go_on_at(0)
        for entry in entries:
            journal.add(entry)
        return judge_record(journal.record, ROWS)


def judged(path):
    with open_record(str(path)) as saved:
        return judge_record(saved.journal.record, ROWS)


def failures(outcome):
    return {
        (result.name.partition("[")[0], result.model) for result in outcome.results if result.status == "FAIL"
    }


@pytest.mark.parametrize("status", BEST_FIRST)
def test_the_generated_runs_come_to_every_result_also_when_resumed(status):
    # About 3 runs in 100 are resumed and pass. The search ends at the first.
    search = settings(phases=["generate"], max_examples=1000)
    assert find(
        runs(), lambda run: len(run.legs) > 1 and live(run.entries()).status == status, settings=search
    )


@QUICKLY
@given(runs())
def test_live_equals_judge(path, run):
    assert live(run.entries(), path) == judged(path)


@QUICKLY
@given(runs(), st.data())
def test_more_faults_never_give_a_better_result(run, data):
    index = data.draw(st.integers(0, len(run.legs) - 1))
    leg = run.legs[index]
    in_a_chat, in_the_log = (data.draw(st.sampled_from(list(names))) for names in (MISHAPS, IN_THE_LOG))
    worse = [replace(leg, stop=leg.stop | {in_the_log})]
    if leg.last_wait is not None:
        worse.append(replace(leg, last_wait=leg.last_wait | {in_the_log}))
    for number, mishaps in enumerate(leg.chats):
        worse.append(
            replace(leg, chats=(*leg.chats[:number], mishaps | {in_a_chat}, *leg.chats[number + 1 :]))
        )

    before = live(run.entries())
    for each in worse:
        after = live(replace(run, legs=(*run.legs[:index], each, *run.legs[index + 1 :])).entries())
        assert BEST_FIRST.index(after.status) >= BEST_FIRST.index(before.status), each
        assert failures(after) >= failures(before), each


@QUICKLY
@given(runs(), st.floats(0, 1), st.sampled_from([b"", b"\0" * 100]))
def test_a_record_cut_at_any_byte_never_passes(path, run, where, padding):
    # A leg that ended is a whole run, so only the last may.
    unended = (replace(leg, last_wait=None) for leg in run.legs[:-1])
    live(replace(run, legs=(*unended, run.legs[-1])).entries(), path)
    data = path.read_bytes().rstrip()
    anywhere, in_the_last_line = int(where * (len(data) - 1)), len(data) - 1 - int(where * 100)
    for size in (anywhere, in_the_last_line):
        path.write_bytes(data[:size] + padding)
        try:
            assert judged(path).exit_code in (1, 3)
        except UsageError:
            assert size <= data.index(b"\n")


@QUICKLY
@given(runs(waived=[()]), st.sampled_from(["a TDR", "no answer", "a cut", "an error", "a restart"]), legs())
def test_a_failure_survives_any_resume(run, mishap, resumed):
    last = run.legs[-1]
    failing = replace(last, board="the same", chats=(frozenset([mishap]), *last.chats[1:]))
    run = replace(run, legs=(*run.legs[:-1], failing))
    before = failures(live(run.entries()))
    assert before
    for board in BOARDS:
        after = live(replace(run, legs=(*run.legs, replace(resumed, board=board))).entries())
        assert failures(after) >= before, board


@QUICKLY
@given(runs(waived=[()]))
def test_no_run_passes_with_a_tdr_or_a_gap_anywhere_in_its_log(run):
    entries = list(run.entries())
    windows = [entry.exchange.kernel for entry in entries if entry.event == "request-ended"]
    windows += [entry.machine.log_since_stop for entry in entries if entry.event == "machine-seen"]
    status = live(entries).status
    if any(window and window.records for window in windows):
        assert status == "FAIL"
    elif any(window and window.unknown for window in windows):
        assert status != "PASS"


@settings(max_examples=6)
@given(
    st.dictionaries(st.integers(1, 4), st.sampled_from(["an error", "a TDR"]), max_size=2),
    st.floats(0.3, 1),
    st.sampled_from(list(CHANGES)),
)
def test_the_same_holds_for_the_engine(mishaps, where, change):
    """The board itself holds each run to what `judge` says of its record."""

    def chat(fields):
        mishap = mishaps.get(len(board.chats))
        if mishap == "a TDR":
            board.machine.log_tdr()
        return an_error(fields) if mishap == "an error" else good_reply(fields)

    with TemporaryDirectory() as folder, small_board(Path(folder)) as board:
        board.chat = chat
        board.run()
        data = board.record.read_bytes()
        board.record.write_bytes(data[: int(where * (len(data) - 2))])
        stopped = releasecheck("judge", board.record)
        assert stopped.code in (1, 3), stopped
        board.chat = good_reply
        CHANGES[change](board)
        resumed = board.resume()
    assert resumed.code == 1 or (stopped.code == 3 and resumed.code != 2), (stopped, resumed)
    # The pulse has a line only where no row has failed.
    assert set(resumed.failed) >= set(stopped.failed) - {"server-pulse"}, (stopped, resumed)
