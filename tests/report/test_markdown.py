"""Read with markdown-it, a CommonMark parser with GitHub's tables."""

from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from releasecheck.evidence.result import Outcome, Result, Status
from releasecheck.record.reading import open_record
from releasecheck.report import markdown
from tests.report import hostile

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
GITHUB_COMMENT_LIMIT = 65_536


def tokens(text):
    return [inner for token in PARSER.parse(text) for inner in token.children or [token]]


def outside_code(text):
    """All that a renderer acts on."""
    return [(t.type, "" if t.type in ("code_inline", "fence") else t.content) for t in tokens(text)]


@pytest.fixture(scope="module")
def record(hung_record):
    with open_record(str(hung_record)) as saved:
        yield saved.journal.record


def report_saying(record, text, rows=1):
    fields = {
        "name": text,
        "message": text,
        "warnings": (text,),
        "kernel_lines": (text,),
        "repeat_command": text,
    }
    results = [Result(status=status, **fields) for status in Status] * rows
    outcome = Outcome(status=Status.FAIL, summary=f"Cut: {text}", results=tuple(results), notes=(text,))
    return markdown.render(record, outcome)


def test_the_verdict_comes_first_then_the_failures_then_the_board(tdr_run):
    text = tdr_run.markdown
    assert "FAIL (2 of " in text.splitlines()[0]
    places = [
        text.index(each) for each in ("`chat-npu-followup`", "### Kernel log", "`lemonade`", "| firmware")
    ]
    assert places == sorted(places)


@pytest.mark.parametrize("name", ["good_run", "hostile_run", "waived_run"])
def test_each_result_line_is_a_table_row(request, name):
    run = request.getfixturevalue(name)
    cells = [t.content for t in tokens(run.markdown) if t.type in ("text", "code_inline") and t.content]
    for row, status in run.ran.statuses.items():
        assert cells[cells.index(row) - 1].endswith(status)


def test_a_model_s_text_stays_text(hostile_run):
    assert "<script>" in hostile_run.markdown
    for kind, content in outside_code(hostile_run.markdown):
        assert kind not in ("link_open", "image", "html_inline")
        assert not any(word in content for word in ("script", "tiny", "someone", "planted", "heading"))


@given(
    st.lists(st.sampled_from([*"`|\\\n <>[]*~#@x", "```", "`" * 40, "\r", "&lt;"]), min_size=1).map("".join)
)
@example(hostile.MARKUP + hostile.UNSEEN)
@example("`" * 300)
@example("```")
def test_no_text_changes_the_document_s_structure(record, text):
    assert outside_code(report_saying(record, text)) == outside_code(report_saying(record, "plain"))


@pytest.mark.parametrize("text", ["x", "東" * 5000, "\x00" * 5000, "`|" * 5000], ids=range(4))
def test_a_huge_run_fits_a_github_comment_and_says_what_it_left_out(record, text):
    report = report_saying(record, text, rows=400 if text == "x" else 10)
    assert len(report.encode()) < GITHUB_COMMENT_LIMIT
    assert report.startswith("## ❌") and "| firmware" in report
    assert ("text", "Left out to fit a comment:") in outside_code(report)


def test_passing_rows_give_way_to_a_failing_one(record):
    passing = Result(name="fine", status=Status.PASS, message="well " * 100)
    results = (*[passing] * 500, replace(passing, name="the-last-row", status=Status.FAIL))
    report = markdown.render(record, Outcome(status=Status.FAIL, summary="1 failed", results=results))
    assert "Left out" in report and report.count("`the-last-row`") == 2
