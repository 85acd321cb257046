"""`releasecheck show`: requests and their replies in a terminal."""

import base64
import json
import re
from dataclasses import replace

import pytest

from releasecheck.evidence.exchange import Upload
from releasecheck.report.requests import show
from releasecheck.report.safe_text import spaced_as_it_is
from releasecheck.rowkit import made
from tests.in_process import releasecheck
from tests.report import hostile, records


def requests_in(ran):
    return re.findall(r"^  request \d+, (.*): ", ran.out, re.MULTILINE)


def texts_of(exchange):
    return dict(show(exchange, "it failed", in_full=True, limit=700).texts)


def test_it_shows_the_failed_request_once_with_its_reply_and_the_kernel_lines(tdr_run):
    ran = releasecheck("show", tdr_run.record)
    assert (ran.code, ran.failed) == (0, ["chat-npu-followup", "kernel-log"]), ran
    assert requests_in(ran) == ["follow-up with history"], ran
    assert "    Sent: user\n    | What is the capital of Japan?\n" in ran.out
    assert "    Raw reply\n    | data: [DONE]\n    Kernel, during\n" in ran.out
    assert "SIMULATED" in ran.out


def test_a_long_text_keeps_its_ends_unless_all_is_asked_for(tdr_run):
    short, full = (releasecheck("show", tdr_run.record, *more).out for more in ([], ["--full"]))
    (left_out,) = re.findall(r"\| \[\.\.\. ([\d,]+) more characters\]", short)
    assert "more characters" not in full
    assert len(full) - len(short) > int(left_out.replace(",", "")) - 50


@pytest.mark.parametrize("row", ["chat-npu-followup", "*followup", "chat-npu-followup[sim-1b-FLM]"])
def test_a_row_shows_all_that_it_sent(tdr_run, row):
    ran = releasecheck("show", tdr_run.record, row)
    steps = ["turn 1", "follow-up alone", "follow-up with history", "follow-up with history, unstreamed"]
    assert (requests_in(ran), ran.out.count(" - FAILED")) == (steps, 1), ran


def test_a_run_that_passed_says_so_and_its_rows_can_be_read(good_run):
    assert "No row failed" in releasecheck("show", good_run.record).out
    assert "    Reply\n    | It is Paris.\n" in releasecheck("show", good_run.record, "chat-npu").out


def test_a_request_that_never_returned_is_shown(hung_record):
    assert "follow-up with history: never returned - FAILED" in releasecheck("show", hung_record).out


def test_a_soak_shows_its_first_failures_and_counts_the_rest(tdr_run, tmp_path):
    path = records.write(tmp_path / "soak", records.with_soak(records.read(tdr_run.record), "arm B", 40))
    ran = releasecheck("show", path)
    assert "more failed requests; name the row" in ran.out and len(requests_in(ran)) <= 6, ran
    ran = releasecheck("show", path, "chat-npu-followup")
    assert len(requests_in(ran)) > 40 and ran.out.count("    Settings\n") == 12, ran


def test_a_row_that_is_not_there_is_a_usage_error_that_names_the_rows(tdr_run):
    ran = releasecheck("show", tdr_run.record, "chat-nup")
    assert ran.code == 2 and "no row 'chat-nup'; it has: lemonade, npu" in ran.err


def test_outside_text_stays_text(hostile_run):
    out = releasecheck("show", hostile_run.record, "*", "--full").out
    assert out.replace("\n", "").isprintable() and "\\x1b[2J" in out and hostile.KEY not in out
    assert "\n    | # heading\n" in out
    assert spaced_as_it_is("a  b PASS  x : y RESULT: PASS") == "a  b PASS\\  x : y RESULT\\: PASS"


def test_a_vector_is_summed_up():
    exchange = made.call("embed", {"data": [{"embedding": [0.5] * 768}]})
    assert texts_of(exchange)["Raw reply"] == (
        '{"data": [{"embedding": [0.5, 0.5, 0.5, 0.5, "[... 764 more values]"]}]}'
    )


def test_a_picture_is_summed_up_and_the_text_beside_it_stays():
    url = "data:image/png;base64," + base64.b64encode(bytes(3000)).decode()
    parts = [{"type": "text", "text": "Which colour?"}, {"type": "image_url", "image_url": {"url": url}}]
    exchange = made.chat("look", "Red.", messages=[{"role": "user", "content": parts}])
    question, picture = texts_of(exchange)["Sent: user"].split("\n")
    assert question == "Which colour?"
    assert json.loads(picture)["image_url"]["url"] == f"{url[:38]}[... 3,984 more characters]"


def test_files_and_sounds_are_named_by_their_size():
    exchange = made.call("speak")
    request = replace(exchange.request, files={"file": Upload("a.wav", "audio/wav", bytes(4000))})
    texts = texts_of(replace(exchange, request=request, body=b"RIFF" + bytes(996), content_type="audio/wav"))
    assert texts["Sent: file"] == "a.wav (audio/wav, 4,000 bytes)"
    assert texts["Raw reply"].startswith("[1,000 bytes of audio/wav, starting with b'RIFF")


def test_a_kernel_line_is_quoted_at_the_row_that_met_it_and_not_again(tdr_run):
    for command in ("show", "judge"):
        ran = releasecheck(command, tdr_run.record)
        at_the_row, at_the_log = ran.out.split("FAIL  kernel-log")
        assert ("      kernel: " in at_the_row, "      kernel: " in at_the_log) == (True, False), ran
    results = json.loads(releasecheck("judge", tdr_run.record, "--json", "-").out)["results"]
    assert results[-1]["kernel_lines"]
