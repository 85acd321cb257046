"""Waivers that name a step and a fault, on made-up runs of the real rows."""

import re
import tomllib
from functools import cache
from pathlib import Path

import pytest

from releasecheck.config.load import config_from
from releasecheck.engine.registry import load_rows
from releasecheck.errors import UsageError
from releasecheck.evidence.exchange import Sample
from releasecheck.evidence.result import Check
from releasecheck.judge.made_runs import MadeRun
from releasecheck.judge.outcome import judge_record
from releasecheck.policy import fault_names
from releasecheck.rowkit import made
from releasecheck_rows.followup import LONG_TURN, QUESTION
from scripts.devtools.steps import CHECKOUT
from tests.in_process import releasecheck

CHAT, FOLLOWUP = (Check.of(row, made.NPU_MODEL, npu=True) for row in ("chat", "chat-followup"))
TDR, SILENCE = {"kernel": [made.TDR]}, {"text": "", "finish": None}
OOPS = "Oops: general protection fault: 0000 [#1] SMP"
RESTART = {"after": Sample(alive=True, pid=101)}
GARBAGE = {"text": "!" * 200}
KNOWN = 'row = "chat-npu-followup"\nstep = "arm B"\nfault = "tdr"'
rows = cache(load_rows)


def policy(*waivers):
    text = "".join(f'[[waiver]]\nreason = "known"\nexpires = 2999-01-01\n{keys}\n' for keys in waivers)
    return config_from(tomllib.loads(text), "gate.toml", Path("/")).policy


def judged(*waivers, question=None, late=(), history="A story.", **changes):
    turns = [{"content": text} for text in (LONG_TURN, history, QUESTION)]
    steps = {
        "first": {"label": "turn 1", "text": "A story."},
        "alone": {"label": "arm A", "text": "Tokyo."},
        "second": {"label": "arm B", "text": "Tokyo.", "messages": turns},
        "unstreamed": {"label": "arm B, whole", "text": "Tokyo.", "stream": False},
    }
    run = MadeRun([CHAT, FOLLOWUP, Check.of("kernel-log")], policy=policy(*waivers)).ask(**(question or {}))
    run.run(FOLLOWUP, *(made.chat(**(how | changes.get(name, {}))) for name, how in steps.items()))
    return judge_record(run.end(kernel=late), rows())


def statuses(outcome):
    return " ".join(result.status for result in outcome.results)


def test_one_entry_waives_the_row_and_the_log():
    outcome = judged(KNOWN, second=TDR | SILENCE)
    assert (outcome.exit_code, statuses(outcome)) == (0, "PASS WAIVED WAIVED")
    assert "2 of 3 checks waived: chat-npu-followup, kernel-log" in outcome.notes
    assert not any("warning" in note for note in outcome.notes)


@pytest.mark.parametrize(
    ("besides", "expected"),
    [
        ({"alone": TDR}, "PASS FAIL FAIL"),
        ({"first": TDR}, "PASS FAIL FAIL"),
        ({"unstreamed": TDR}, "PASS FAIL FAIL"),
        ({"late": [made.TDR]}, "PASS WAIVED FAIL"),
        ({"question": TDR}, "FAIL WAIVED FAIL"),
        ({"alone": SILENCE}, "PASS FAIL WAIVED"),
        ({"second": TDR, "history": "Another story."}, "PASS FAIL WAIVED"),
        ({"second": {"kernel": [made.TDR, OOPS]}}, "PASS FAIL FAIL"),
        ({"second": TDR | RESTART}, "PASS FAIL WAIVED"),
        ({"second": TDR | GARBAGE}, "PASS FAIL WAIVED"),
        ({"second": SILENCE}, "PASS FAIL PASS"),
        ({"alone": {"log_unknown": "9 records were lost"}}, "PASS UNKNOWN UNKNOWN"),
    ],
)
def test_it_covers_nothing_else(besides, expected):
    assert statuses(judged(KNOWN, **({"second": TDR | SILENCE} | besides))) == expected


def test_a_tdr_after_the_last_request_is_not_that_request_s():
    waiver = 'row = "chat-npu-followup"\nfault = "tdr"'
    assert statuses(judged(waiver, late=[made.TDR])) == "PASS PASS FAIL"


def test_the_log_follows_only_the_row_and_the_model_that_are_named():
    assert statuses(judged('row = "chat-npu"\nfault = "tdr"', question=TDR, second=TDR)) == "WAIVED FAIL FAIL"
    assert statuses(judged(f'{KNOWN}\nmodel = "other"', second=TDR)) == "PASS FAIL FAIL"


def test_the_log_does_not_follow_a_waiver_of_release_1_0():
    assert statuses(judged('row = "chat-npu-followup"\nmessage = "TDR"', second=TDR)) == "PASS WAIVED FAIL"


def test_lists_globs_and_a_message_narrow_it_as_they_say():
    both = {"second": TDR | SILENCE, "unstreamed": TDR | RESTART}
    keys = 'row = "chat-npu-followup"\nstep = "arm B*"\nfault = ["TDR", "backend-crash"]'
    assert judged(keys, **both).exit_code == 0
    assert judged(f'{KNOWN}\nmessage = "0 chunks"', second=TDR | SILENCE).exit_code == 0
    assert judged(f'{KNOWN}\nmessage = "0 chunks"', second=TDR).exit_code == 1


@pytest.mark.parametrize(
    ("board", "faults"),
    [
        ({"second": TDR | SILENCE, "unstreamed": TDR}, ["tdr"]),
        ({"second": SILENCE}, ["empty-reply"]),
        ({"second": {"finish": None}}, ["cut-reply"]),
        ({"second": {"error": "no memory", "status": 500}}, ["server-error"]),
        ({"second": {"body": b": ping\n\n", "ending": "timeout"}}, ["hang"]),
        ({"second": {"finish": "abort"}}, ["malformed-reply"]),
        ({"alone": GARBAGE}, ["garbage"]),
        ({"second": RESTART | SILENCE}, ["backend-crash"]),
        ({"second": SILENCE | {"kernel": [OOPS]}}, ["oops", "empty-reply"]),
        ({"late": [made.TDR]}, ["tdr"]),
    ],
)
def test_the_keys_that_a_failure_prints_waive_it(board, faults):
    printed = [
        (result.name, line.removeprefix("a waiver can name: "))
        for result in judged(**board).results
        for line in result.details
        if line.startswith("a waiver can name: ")
    ]
    assert [keys.split('"')[-2] for _, keys in printed] == faults
    waivers = [f'row = "{row}"\n' + keys.replace(", fault", "\nfault") for row, keys in printed]
    assert judged(*waivers, **board).exit_code == 0
    assert judged(*waivers[1:], **board).exit_code == 1


@pytest.mark.parametrize("step", ["arm B", "follow-up with history"])
def test_a_step_is_named_by_its_label_or_as_it_is_shown(step):
    assert judged(KNOWN.replace("arm B", step), second=TDR).exit_code == 0


def test_a_refusal_says_what_is_left():
    (warning,) = judged(KNOWN, alone=TDR, second=TDR).results[-1].warnings
    assert warning.endswith('it does not cover step = "follow-up alone", fault = "tdr"')


def test_an_unknown_fault_is_refused_with_all_the_choices():
    with pytest.raises(UsageError, match="no fault named 'followup-tdr'") as refusal:
        policy('row = "chat"\nfault = "followup-tdr"')
    named = set(re.findall(r"[a-z-]+", str(refusal.value)))
    assert named >= {*fault_names.OF_A_REQUEST, *fault_names.OF_THE_KERNEL}


@pytest.mark.parametrize("keys", ["step = []", 'step = ""', "fault = []", "fault = true"])
def test_an_empty_key_does_not_mean_any(keys):
    with pytest.raises(UsageError, match=keys.split()[0]):
        policy(f'row = "chat"\n{keys}')


def test_a_record_of_release_1_0_takes_the_new_keys(config):
    path = config(f'[[waiver]]\nreason = "known"\nexpires = 2999-01-01\n{KNOWN}')
    record = CHECKOUT / "tests/promises/release_1_0/records/waived.jsonl.gz"
    ran = releasecheck("judge", record, "--config", path)
    assert (ran.code, ran.statuses["kernel-log"]) == (0, "WAIVED"), ran


@pytest.mark.parametrize(
    ("step", "next_time", "other"),
    [
        ("step 1, time 2", "step 1, time 7", "step 12"),
        ("length at 513 (9)", "length at 513 (12)", "length at 5 (9)"),
    ],
)
def test_the_printed_step_holds_whichever_try_meets_the_fault(step, next_time, other):
    def at(label, *waivers):
        return judged(*waivers, unstreamed=TDR | {"label": label})

    (keys,) = (line for line in at(step).results[1].details if line.startswith("a waiver can name: "))
    waiver = 'row = "chat-npu-followup"\n' + keys.partition(": ")[2].replace(", fault", "\nfault")
    assert [at(label, waiver).exit_code for label in (step, next_time, other)] == [0, 0, 1]
