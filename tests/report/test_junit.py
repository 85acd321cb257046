from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from junitparser import Error, Failure, JUnitXml, Skipped

from releasecheck.evidence import entries
from releasecheck.evidence.result import Status
from releasecheck.report import junit
from tests.report import hostile, records
from tests.report.jenkins import assert_jenkins_takes

TAGS = {"PASS": [], "FAIL": [Failure], "UNKNOWN": [Error], "SKIP": [Skipped], "WAIVED": [Skipped]}


def parsed(text):
    """The one suite, whose counts must be true."""
    assert_jenkins_takes(text)
    document = JUnitXml.fromstring(text.encode())
    (suite,) = document
    # In this order: for a count that is left out, junitparser counts everything anew.
    stated = [(each.tests, each.failures, each.errors, each.skipped) for each in (suite, document)]
    suite.update_statistics()
    assert stated == [(suite.tests, suite.failures, suite.errors, suite.skipped)] * 2
    return suite


@pytest.mark.parametrize("name", ["good_run", "tdr_run", "hostile_run", "waived_run"])
def test_each_result_line_is_a_test_case(request, name):
    run = request.getfixturevalue(name)
    cases = {case.name: list(map(type, case.result)) for case in parsed(run.junit)}
    assert cases == {row: TAGS[status] for row, status in run.ran.statuses.items()}


def test_a_waived_failure_says_so(waived_run):
    (case,) = (case for case in parsed(waived_run.junit) if case.name == "chat-npu-followup")
    assert case.result[0].message.startswith("WAIVED") and "driver bug" in case.result[0].message


def test_a_hang_fails_its_row_and_what_did_not_run_is_an_error(hung_record):
    cases = {case.name: list(map(type, case.result)) for case in parsed(records.rendered(hung_record, junit))}
    assert (cases["chat-npu-followup"], cases["kernel-log"]) == ([Failure], [Error])


def test_a_run_cut_anywhere_is_never_all_green(good_run, tmp_path):
    whole = records.read(good_run.record)
    assert isinstance(whole[-1], entries.RunEnded)
    for length in range(1, len(whole)):
        suite = parsed(records.rendered(records.write(tmp_path / "cut", whole[:length]), junit))
        assert suite.failures + suite.errors, whole[length - 1]


@given(body=st.binary(max_size=60), status=st.sampled_from([200, 500]))
@example(body=b"\xff\xfe\x00\xed\xa0\x80]]>\x1b", status=500)
@example(body=b'{"error": "\\ud800 \\uffff \\u0000"}', status=200)
def test_any_bytes_from_the_server_leave_the_file_valid(good_run, tmp_path_factory, body, status):
    def change(exchange):
        return replace(exchange, body=body, status=status) if exchange.label == "turn 1" else exchange

    found = records.with_exchanges(records.read(good_run.record), change)
    path = records.write(tmp_path_factory.getbasetemp() / "any-bytes", found)
    assert parsed(records.rendered(path, junit)).failures


@pytest.mark.parametrize("status", Status)
def test_any_text_of_a_row_leaves_the_file_valid_and_attaches_no_file(hung_record, status):
    text = f"\ud800{hostile.UNSEEN}{hostile.MARKUP}"

    def change(outcome):
        fields = dict.fromkeys(("name", "message", "repeat_command"), text)
        result = replace(outcome.results[0], status=status, warnings=(text,), kernel_lines=(text,), **fields)
        return replace(outcome, results=(result,), notes=(text,), summary=text)

    case, *_ = parsed(records.rendered(hung_record, junit, change))
    assert "<script>" in case.name
    assert "[[ATTACHMENT|" not in (case.system_out or "")
