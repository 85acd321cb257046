"""A failure opens with its cause, is told at the right place, and can still be waived in the words of 1.0."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from releasecheck.api import Row, Sample, Status, failed, made, passed
from releasecheck.engine.registry import load_rows
from releasecheck.evidence.entries import RowEnded
from releasecheck.judge.decide import decide
from releasecheck.kernel.timeline import Timeline
from releasecheck.record.reading import open_record
from releasecheck.text.first_line import LONGEST
from releasecheck.text.renamed import step_name, wordings
from tests.engine.small_board import small_board
from tests.in_process import releasecheck

WAIVED_IN_1_0 = Path(__file__).parents[1] / "promises/release_1_0/records/waived.jsonl.gz"
ANY_ROW = Row(name="any", catches="nothing", profile="quick", verdict=lambda _: passed("fine"), cases=tuple)
SILENT = {"text": "", "finish": None}


def waiver(folder, row, message):
    path = folder / "waiver.toml"
    keys = f"row = {json.dumps(row)}\nmessage = {json.dumps(message)}"
    path.write_text(f'[[waiver]]\n{keys}\nreason = "known"\nexpires = 2999-01-01\n')
    return path


@pytest.mark.parametrize(
    ("how", "says"),
    [
        (SILENT, "The reply was empty on {}."),
        ({"finish": None}, "The reply was cut short on {}."),
        (
            {"finish": "abort"},
            "The reply ended wrongly on {}: it ended after 1 chunk with finish_reason 'abort'.",
        ),
        ({"error": "no memory", "status": 500}, "The server gave HTTP 500 on {}: 'no memory'."),
        ({"error": "no memory"}, "The server gave an error on {}: 'no memory'."),
        ({"error": "who?", "status": 401}, "An API key was missing on {}."),
        ({"text": "/" * 32}, "The reply was garbled on {}: it holds a run of 32 '/' characters."),
        ({"body": b"", "status": None, "ending": "timeout"}, "No reply came within 120 s on {}."),
        ({"ending": "timeout"}, "The reply did not end within 120 s on {}."),
        (
            {"ending": "cut", "after": Sample(alive=False)},
            "The backend died on {}, and the connection was cut.",
        ),
        ({"after": Sample(alive=True, pid=7)}, "The backend restarted on {}, though the reply was fine."),
        ({"kernel": [made.TDR]}, "The NPU timed out on {} (1 TDR), though the reply was fine."),
    ],
)
def test_the_shared_checks_give_one_plain_sentence(how, says):
    verdict = decide(ANY_ROW, made.evidence(made.chat("ask", **{"text": "Yes."} | how)))
    assert (verdict.status, verdict.message) == (Status.FAIL, says.format('the request "ask"'))
    assert verdict.details[0].startswith("ask: ")


def test_a_check_that_words_its_own_finding_is_not_reworded():
    verdict = decide(ANY_ROW, made.evidence(replace(made.call("ask", checked=True), body=b"null")))
    assert verdict.message.startswith('On the request "ask", the server answered `null`')


@pytest.mark.parametrize("error", ["word " * 200, "\x1b" * 200])
def test_a_long_error_and_a_long_label_still_fit(error):
    verdict = decide(ANY_ROW, made.evidence(made.chat("step " * 40, error=error, status=500)))
    assert len(verdict.message) <= LONGEST and verdict.message.endswith("'...")


@pytest.mark.parametrize(
    ("opening", "step"), [("Hello", "the second turn of a chat"), ("Hi", 'the request "b"')]
)
def test_only_a_history_that_was_really_sent_makes_a_second_turn(opening, step):
    turns = [{"role": "user", "content": "Hello"}, {"role": "assistant"}, {"role": "user", "content": "And?"}]
    first = made.chat("a", "Yes.", messages=[{"role": "user", "content": opening}])
    verdict = decide(ANY_ROW, made.evidence(first, made.chat("b", **SILENT, messages=turns)))
    assert verdict.message == f"The reply was empty on {step}."


def test_the_hang_on_the_second_turn():
    steps = [made.chat("turn 1", "A story.", usage=(110, 512)), made.chat("arm A", "Tokyo.")]
    steps += [made.chat("arm B", **SILENT, kernel=[made.TDR, made.TDR])]
    verdict = decide(load_rows()["chat-followup"], made.evidence(*steps))
    assert verdict.message == (
        "The NPU timed out on the second turn of a chat (2 TDRs), and the reply was empty. "
        "The same question without history works."
    )
    turn_1, alone, with_history, tdrs = verdict.details
    assert (turn_1, alone, tdrs) == ("turn 1: 512 tokens", "follow-up alone: 1 chunk", "TDR 0 -> 2")
    assert with_history.startswith("follow-up with history: 0 chunks")


def test_the_kernel_log_counts_each_fault_where_it_came():
    asked = [made.chat(label, "Yes.", kernel=[made.TDR] * count) for label, count in (("a", 1), ("b", 2))]
    verdict = decide(load_rows()["kernel-log"], made.evidence(*asked, made.wait("settle", 6)))
    assert "in this run" in verdict.message and "(3 TDRs)" in verdict.message
    assert [line.rpartition("TDR count ")[2] for line in verdict.details] == ["0 -> 1", "1 -> 3"]


def test_a_waiver_that_quotes_a_whole_line_of_release_1_0_still_applies(tmp_path):
    with open_record(str(WAIVED_IN_1_0)) as saved:
        lines = [each for each in saved.journal.record.results.values() if each.status is Status.WAIVED]
    assert len(lines) == 2
    for line in lines:
        for text in (line.message.removeprefix("waived until 2999-01-01 (known): "), "arm B"):
            ran = releasecheck("judge", WAIVED_IN_1_0, "--config", waiver(tmp_path, line.name, text))
            assert ran.statuses[line.name] == "WAIVED", ran
            assert "arm B" not in ran.out


@pytest.mark.parametrize(
    ("label", "shown"),
    [
        ("arm B, whole", "follow-up with history, unstreamed"),
        ("sentinel after", "easy question after this row"),
        ("cap 1, whole", "cap 1, unstreamed"),
        ("before a whole reply", "before an unstreamed reply"),
        ("twin at 1025 (3)", "second question at 1025 (3)"),
        ("history, twin 2", "history, control 2"),
        ("the whole file", "the whole file"),
    ],
)
def test_a_step_is_shown_in_plain_words_and_found_by_either_name(label, shown):
    assert step_name(label, "chat-npu-followup", streamed=False) == shown
    assert label in wordings(shown)


def test_another_row_keeps_its_own_arms():
    assert step_name("arm A", "robot", streamed=True) == "arm A"


def test_a_tdr_during_a_site_check_is_laid_on_that_check(tmp_path):
    with small_board(tmp_path) as board:
        commands = {
            "before": "true",
            "stress": f"echo '[  9.000000] {made.TDR}' >> {board.log}",
            "after": "true",
        }
        tables = (
            f'[[check]]\nname = "{name}"\ncommand = {json.dumps(line)}\n' for name, line in commands.items()
        )
        (tmp_path / "site.toml").write_text("".join(tables))
        ran = board.run("--config", tmp_path / "site.toml", rows=[*commands, "chat-npu", "kernel-log"])
    assert ran.failed == ["kernel-log"], ran
    assert ran.first_lines["kernel-log"] == "The NPU timed out during stress (1 TDR).", ran
    assert "system info" not in ran.out
    with open_record(str(board.record)) as saved:
        record = saved.journal.record
        # Release 1.0 did not look at the log between site checks.
        for ran_then in record.ran_before.values():
            ran_then[:] = [RowEnded(row=each.row) for each in ran_then]
        assert str(Timeline.of_run(record).faults[0].place) == "during before or stress or after"


ROWS = """
import json
from releasecheck.api import Row, failed, skipped

async def ask(board):
    await board.chat("ask", "Hello", max_tokens=8)

async def breaks(board):
    json.loads("{")

def row(name, probe, verdict):
    return Row(name=name, catches="x", profile="quick", probe=probe, verdict=verdict, cases=tuple)

ROWS = [
    row("chat-bad-probe", breaks, print),
    row("chat-bad-verdict", ask, lambda evidence: evidence.notes["absent"]),
    row("chat-lacking", ask, lambda evidence: skipped("this backend lacks it")),
    row("chat-wordy", ask, lambda evidence: failed("The fan stalled; " + "it was slow, " * 20 + "; see the lab book")),
]
"""


@pytest.fixture(scope="module")
def own_rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (folder / "mine.py").write_text(ROWS)
    with small_board(folder) as board:
        names = ["chat-npu-bad-*", "chat-npu-lacking", "chat-npu-wordy"]
        where = ("--url", board.server.url, "--kernel-log", board.log, "--settle", 0, "--ready-wait", 0)
        chosen = (word for name in names for word in ("--row", name))
        return releasecheck(*where, "--hardware", "require", "--rows", folder / "mine.py", *chosen)


@pytest.mark.parametrize(("row", "line"), [("chat-npu-bad-probe", 9), ("chat-npu-bad-verdict", 16)])
def test_a_row_that_raises_gives_its_own_file_and_line(own_rows, row, line):
    assert own_rows.statuses[row] == "UNKNOWN"
    assert own_rows.messages[row].endswith(f"/mine.py:{line}"), own_rows


def test_a_row_that_a_backend_lacks_is_no_skipped_hardware_row(own_rows):
    assert own_rows.statuses["chat-npu-lacking"] == "SKIP"
    assert "hardware rows skipped" not in own_rows.out


def test_a_long_message_of_a_site_row_is_parted(own_rows):
    assert own_rows.first_lines["chat-npu-wordy"] == "The fan stalled"
    assert "it was slow, " * 20 + "; see the lab book" in own_rows.messages["chat-npu-wordy"]


def test_one_string_is_one_detail():
    assert failed("cause", details="a hint").details == ("a hint",)


def test_an_unstreamed_copy_is_called_that_and_its_old_name_still_matches():
    shown = step_name("whole copy 1", "chat-bytes", streamed=False)
    assert (shown, "whole copy 1" in wordings(shown)) == ("unstreamed copy 1", True)
