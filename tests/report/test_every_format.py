import json
import re

import pytest

from scripts.devtools.steps import CHECKOUT
from tests.command import releasecheck
from tests.report import hostile, records


def test_judging_the_record_writes_the_run_s_own_reports(tdr_run, tmp_path):
    ran = releasecheck("judge", tdr_run.record, *records.report_options(tmp_path)[:-2])
    assert ran.code == 1
    for name in records.FORMATS:
        assert (tmp_path / name).read_text("utf-8") == getattr(tdr_run, name), name


@pytest.mark.parametrize("name", records.FORMATS)
def test_a_failure_comes_with_the_kernel_s_line_and_the_command_that_repeats_it(tdr_run, name):
    report = getattr(tdr_run, name)
    assert re.search("repeat: (.*)", tdr_run.ran.out)[1] in report
    assert "TDR timeout detected" in report
    assert "simulated" in report.lower()


@pytest.mark.parametrize("name", records.FORMATS)
def test_no_report_holds_the_key_or_a_control_character(hostile_run, name):
    report = getattr(hostile_run, name)
    assert "Bearer ****" in report
    assert hostile.KEY not in report + hostile_run.ran.out + hostile_run.ran.err
    assert not set(report) & set(hostile.UNSEEN) - set("[2J")


def test_the_log_has_the_console_s_lines(tdr_run):
    assert sorted(tdr_run.log.splitlines()) == sorted(tdr_run.ran.out.splitlines())


def test_json_says_what_the_console_says(tdr_run):
    document = json.loads(tdr_run.json)
    assert (document["result"], document["exit_code"]) == ("FAIL", 1)
    assert {result["name"]: result["status"] for result in document["results"]} == tdr_run.ran.statuses


def test_every_json_key_is_documented(tdr_run):
    def keys(value):
        if isinstance(value, dict):
            yield from value
        for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
            yield from keys(inner)

    documented = set(re.findall(r"`(\w+)`", (CHECKOUT / "docs/formats.md").read_text("utf-8")))
    assert set(keys(json.loads(tdr_run.json))) <= documented


def test_a_self_test_s_reports_cannot_be_taken_for_a_board_s(tmp_path):
    assert releasecheck("--self-test", *records.report_options(tmp_path)[:-2]).code == 0
    assert json.loads((tmp_path / "json").read_text())["self_test"] is True
    for name in ("junit", "markdown", "html", "log"):
        assert "no board" in (tmp_path / name).read_text("utf-8"), name
