"""The HTML report, in Chromium."""

import os
import re
import subprocess
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

from releasecheck.engine.registry import load_rows
from releasecheck.evidence.kernel import KernelRecord
from releasecheck.report import html
from releasecheck.rowkit import made
from releasecheck.trend import html as trend_html
from releasecheck.trend.history import trend_of
from releasecheck.trend.runs import read_runs
from tests.command import COMMAND, environment
from tests.programs import find_program
from tests.report import hostile, records
from tests.trend.nightlies import nightly

LAPTOP, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 844}

# The least WCAG contrast of any visible text against the first background behind it.
LEAST_CONTRAST = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true});
  const light = (...colours) => {
    for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(v => ((v / 255 + .055) / 1.055) ** 2.4);
    return .2126 * r + .7152 * g + .0722 * b + .05;
  };
  const behind = e => e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
  const texts = [...document.querySelectorAll('body *')].filter(
    e => e.checkVisibility() && [...e.childNodes].some(n => n.nodeType == 3 && n.data.trim()));
  const ratios = texts.map(e => light(...behind(e)) / light(getComputedStyle(e).color));
  return [light(...behind(document.body)), Math.min(...ratios.map(r => Math.max(r, 1 / r)))];
}"""
DEAD_LINKS = """() => [...document.links].map(a => a.getAttribute('href'))
  .filter(href => href[0] != '#' || !document.getElementById(href.slice(1)))"""


@pytest.fixture(scope="module")
def browser():
    program = find_program("chromium")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program)
        yield chromium
        chromium.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page, which may ask for nothing, log nothing, link to nothing outside it, and not scroll sideways."""
    # Without the page's own policy, so that the escaping is tested and not the safety net.
    context = browser.new_context(offline=True, bypass_csp=True)
    page, heard = context.new_page(), []
    page.on("request", lambda request: heard.append(request.url))
    page.on("console", lambda message: heard.append(message.text))

    def opened(text, viewport=LAPTOP, scheme="light"):
        path = tmp_path / "report.html"
        path.write_text(text, "utf-8")
        page.set_viewport_size(viewport)
        page.emulate_media(color_scheme=scheme)
        heard.clear()
        page.goto(path.as_uri())
        assert heard == [path.as_uri()]
        assert page.evaluate(DEAD_LINKS) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
        return page

    yield opened
    context.close()


def page_of(tmp_path, found):
    return records.rendered(records.write(tmp_path / "record", found), html)


def with_log(found, label, window="kernel", **changes):
    def change(exchange):
        if exchange.label != label:
            return exchange
        return replace(exchange, **{window: replace(getattr(exchange, window), **changes)})

    return records.with_exchanges(found, change)


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_the_first_screen_shows_that_the_tdr_came_during_the_second_turn(show, tdr_run, viewport):
    page = show(tdr_run.html, viewport)
    assert page.inner_text("body").split()[:2] == ["✕", "FAIL"]
    assert page.inner_text(".close-up h2").startswith(
        "The NPU timed out on the second turn of a chat (1 TDR)"
    )
    failed = page.locator(".close-up .lane.FAIL")
    assert "turn 2" in failed.inner_text() and "0 chunks" in failed.inner_text()
    lane, rule = failed.bounding_box(), page.locator(".close-up .rule").bounding_box()
    watched = failed.locator("path.watched").bounding_box()
    first_turn = page.locator(".close-up path.tokens").first.bounding_box()
    assert first_turn["x"] + first_turn["width"] < rule["x"]
    assert watched["x"] <= rule["x"] + rule["width"] and rule["x"] <= watched["x"] + watched["width"]
    assert lane["y"] + lane["height"] < viewport["height"]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_is_legible_in_light_and_dark(show, tdr_run, waived_run, hung_record, scheme):
    for text in (tdr_run.html, waived_run.html, records.rendered(hung_record, html)):
        background, contrast = show(text, scheme=scheme).evaluate(LEAST_CONTRAST)
        assert (background < 0.5) == (scheme == "dark")
        assert contrast >= 4.5


def test_a_model_s_text_stays_text(show, hostile_run):
    page = show(hostile_run.html, PHONE)
    assert page.title().startswith("FAIL")
    assert page.locator("script, img, body style, pre *").count() == 0
    shown = page.locator(".request pre").all_text_contents()
    assert any(text.startswith(f"Paris é 東京 🙂 {hostile.MARKUP}\\x00") for text in shown)
    assert hostile.MODEL in page.inner_text("#speed")


def test_the_kernel_s_text_stays_text(show, good_run, tmp_path):
    line = KernelRecord(f"{made.TDR} {hostile.MARKUP}", stamp='"><img src=x>')
    page = show(page_of(tmp_path, with_log(records.read(good_run.record), "arm A", records=(line,))))
    assert page.locator("script, img, body style").count() == 0
    assert "<script>" in page.inner_text(".close-up pre")


def test_a_passing_run_shows_its_speed_and_each_reply(show, good_run):
    page = show(good_run.html)
    assert "PASS" in page.inner_text("h1") and page.locator(".FAIL, .close-up").count() == 0
    assert page.inner_text(".kernel .quiet") == "no fault seen"
    assert page.locator(".plot path").first.bounding_box()["width"] > 100
    assert page.locator("details.request").count() == good_run.record.read_text().count('"request-ended"')
    page.click("#overview >> text='chat-npu'")
    page.click("summary:has-text('question')")
    assert page.locator("pre:text-is('It is Paris.')").first.is_visible()


def test_a_waived_failure_is_shown_and_does_not_look_like_a_live_one(show, waived_run):
    page = show(waived_run.html)
    assert "PASS" in page.inner_text("h1") and "driver bug" in page.inner_text("header")
    assert "WAIVED" in page.inner_text(".close-up h2") and page.locator(".FAIL").count() == 0


def test_a_hang_is_named_and_its_kernel_log_is_not_called_clean(show, hung_record):
    page = show(records.rendered(hung_record, html))
    assert re.match(
        r"the run died while request \d+ \(follow-up with history\)", page.inner_text(".close-up h2")
    )
    assert page.locator(".kernel .quiet").all_inner_texts() == ["unknown where shaded"] * 2


def test_lost_kernel_records_are_not_called_clean(show, good_run, tmp_path):
    page = show(
        page_of(tmp_path, with_log(records.read(good_run.record), "turn 1", unknown="records were lost"))
    )
    assert "UNKNOWN" in page.inner_text("h1") and "records were lost" in page.inner_text("header")
    assert page.inner_text(".kernel .quiet") == "unknown where shaded"


def test_a_fault_between_two_rows_is_not_laid_on_the_next_request(show, good_run, tmp_path):
    found = with_log(records.read(good_run.record), "turn 1", "gap", records=(KernelRecord(made.TDR),))
    page = show(page_of(tmp_path, found))
    assert page.inner_text(".close-up h2").startswith("The NPU timed out after chat-npu (1 TDR)")
    assert "after chat-npu question" in page.inner_text("#checks")
    assert page.locator(".cross").count() == 0
    assert "does not place this line" in page.inner_text(".close-up")


def test_a_history_that_the_row_made_up_is_no_second_turn(good_run, tdr_run, tmp_path):
    def change(exchange):
        request = replace(exchange.request, body=exchange.request.body.replace("Write", "Tell"))
        return replace(exchange, request=request, body=b"") if exchange.label == "arm B" else exchange

    text = page_of(tmp_path, records.with_exchanges(records.read(good_run.record), change))
    as_a_second_turn = re.compile(r"turn 2 ·</b> <a [^>]*>follow-up with history</a>")
    assert "follow-up with history</a>" in text and not as_a_second_turn.search(text)
    assert as_a_second_turn.search(tdr_run.html)


def test_a_run_cut_anywhere_has_a_page_that_is_no_pass(good_run, tmp_path):
    whole = records.read(good_run.record)
    for length in range(1, len(whole), 3):
        assert re.search("<title>(UNKNOWN|FAIL)", page_of(tmp_path, whole[:length]))


@pytest.mark.parametrize("parity", [0, 1])
def test_absurd_token_counts_do_not_break_the_plots(show, good_run, tmp_path, parity):
    def change(exchange):
        count = b"%d" % (-(2**52) if exchange.request.number % 2 == parity else 2**52)
        return replace(exchange, body=re.sub(rb'(?<=_tokens":) ?\d+', count, exchange.body))

    page = show(page_of(tmp_path, records.with_exchanges(records.read(good_run.record), change)))
    assert page.locator(".plot").count()


def test_thousands_of_failures_make_a_small_page_that_says_what_it_left_out(show, tdr_run, tmp_path):
    text = page_of(tmp_path, records.with_soak(records.read(tdr_run.record), "arm B", 1500))
    assert len(text.encode()) < 3_000_000
    page = show(text)
    left_out, failed = re.search(
        r"Left out: (\S+) requests, of which (\S+) failed", page.inner_text("#requests")
    ).groups()
    assert left_out == failed and int(failed.replace(",", "")) + page.locator(".problem").count() == 1501


@pytest.mark.slow
def test_a_soak_ten_times_as_long_takes_no_more_page_and_little_more_memory(good_run, tmp_path):
    def judged(count):
        path = records.write(
            tmp_path / "record", records.with_soak(records.read(good_run.record), "arm A", count)
        )
        command = [*COMMAND, "judge", path, *records.report_options(tmp_path)[:-2]]
        with subprocess.Popen(command, env=environment(), stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        return (tmp_path / "html").stat().st_size, usage.ru_maxrss

    (short_bytes, short_kb), (long_bytes, long_kb) = judged(3000), judged(30_000)
    assert long_bytes < 1.1 * short_bytes and long_kb < short_kb + 10_000


def test_a_trend_shades_the_step_between_its_two_runs_and_keeps_a_label_as_text(show, tmp_path):
    label = "<img src=x>{}" + "w" * 60
    paths = [nightly(tmp_path, n, tokens_per_s=rate, label=label) for n, rate in enumerate((20, 20, 12, 12))]
    text = trend_html.render(trend_of(*read_runs(map(str, paths), load_rows())))
    for viewport, scheme in ((PHONE, "dark"), (LAPTOP, "light")):
        page = show(text, viewport, scheme)
        assert page.evaluate(LEAST_CONTRAST)[1] >= 4.5
    assert page.locator("script, img, body style").count() == 0
    assert page.inner_text("header a").startswith("<img src=x>2")
    assert page.locator("tbody tr").count() == 4
    plot, shade = page.locator(".plot").first.bounding_box(), page.locator(".plot .slower").bounding_box()
    edges = [(x - plot["x"]) / plot["width"] for x in (shade["x"], shade["x"] + shade["width"])]
    assert edges == pytest.approx([3 / 8, 5 / 8], abs=0.01)
