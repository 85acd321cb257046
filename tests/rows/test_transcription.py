"""The transcription rows on the simulated board: healthy habits of speech models, and faults with no demo."""

import io
import shutil
import wave
from functools import partial
from random import Random
from unittest import mock

import pytest

from releasecheck.engine.surroundings import Site
from releasecheck.sim import SimulatedBoard
from releasecheck.sim.faults import find_fault
from releasecheck.sim.work.job import Job
from releasecheck.sim.work.transcription import FOR_SILENCE, SECOND, WORKER, hear, samples
from releasecheck.speech.audio import phrases_of, seconds_of, sound_of
from releasecheck.speech.phrases import PHRASES, SENTENCES, text_of
from releasecheck_rows.hearing import TRANSCRIPTION, transcribed
from releasecheck_rows.transcribe_long import LATE_SENTENCES, long_clip
from tests.engine.simulated import gate
from tests.in_process import releasecheck

ROWS = EASY, STATE, LENGTHS, LONG = [f"transcribe-npu{end}" for end in ("", "-state", "-lengths", "-long")]
WINDOW = 30 * SECOND
slow = pytest.mark.slow


def gated(writes, *rows, seed=1):
    """`writes` is given the sound of a request and that of the one before, and returns the transcript."""

    def act(state, job):
        job.reply["text"] = writes(samples(job), samples(job.previous) if job.previous else b"")

    with SimulatedBoard(workloads=["transcription"]) as board:
        board.state.faulty_workload = "transcription"
        board.state.hooks["work"] = act
        return gate(board, "--seed", seed, *(f"--row={row}" for row in rows or ROWS))


@pytest.mark.parametrize("phrase", PHRASES)
def test_the_simulated_model_hears_samples(phrase):
    sound = sound_of(phrase)
    assert hear(bytes(1000) + sound) == f" {PHRASES[phrase]}"
    half = hear(sound[: len(sound) // 4 * 2]).strip()
    assert half != PHRASES[phrase]
    assert PHRASES[phrase].startswith(half)
    assert hear(sound[::-1]) == FOR_SILENCE


def test_the_simulated_model_refuses_other_audio():
    file = io.BytesIO()
    with wave.open(file, "wb") as eight_bits:
        eight_bits.setparams((1, 1, 16_000, 0, "NONE", ""))
    for sent in (file.getvalue(), b"", None):
        with pytest.raises(ValueError, match=r"16-bit|no WAV|required"):
            WORKER.answer(Job({"file": sent}))


def test_the_long_clip_has_other_words_on_each_side_of_the_mark():
    for seed in range(20):
        script = long_clip(Random(seed).sample(list(SENTENCES), len(SENTENCES) - 1))
        said = phrases_of(script)
        assert len(set(said)) == len(said)
        late = script.index(said[-LATE_SENTENCES])
        assert 29 < seconds_of(script[: late - 1]) < 30 < seconds_of(script[:late]) < 31


def test_a_long_transcript_with_no_stops_is_no_garbage():
    """whisper-tiny in 4 bits writes so."""
    for seed in range(20):
        script = long_clip(Random(seed).sample(list(SENTENCES), len(SENTENCES) - 1))
        text = text_of(phrases_of(script)).replace(".", "")
        for written in (text, text.lower(), text.upper()):
            assert TRANSCRIPTION.flaw(transcribed("long", script, written)) is None


def test_the_record_and_the_page_hold_no_sound():
    with SimulatedBoard(workloads=["transcription"]) as board:
        ran = gate(board, "--row=transcribe*", "--html", board.root / "page.html")
        sent = sum(
            len(body["file"]) for path, body in board.state.requests if path.endswith("transcriptions")
        )
        assert (
            "Please open your kitchen"
            in releasecheck("show", board.root / "run.jsonl", EASY).out.split("Spoken")[1]
        )
        sizes = [(board.root / name).stat().st_size for name in ("run.jsonl", "page.html")]
    assert ran.statuses == dict.fromkeys([*ROWS, "transcribe-npu-proof"], "PASS"), ran
    assert "warning" not in ran.out
    assert max(sizes) < 150_000 < 2_000_000 < sent


def weakly(sound, before):
    """In capitals with no stops, one word in four as a digit, and with what Whisper adds for silence."""
    words = hear(sound).upper().replace(".", "").split()
    return " ".join("4" if place % 4 == 3 else word for place, word in enumerate(words)) + "\n[BLANK_AUDIO]\n"


def in_windows_that_overlap(sound, before):
    return hear(sound[:WINDOW]) + (hear(sound[25 * SECOND :]) if len(sound) > WINDOW else "")


@pytest.mark.parametrize("writes", [weakly, pytest.param(in_windows_that_overlap, marks=slow)])
def test_a_healthy_habit_passes(writes):
    ran = gated(writes)
    assert (ran.code, ran.statuses) == (0, dict.fromkeys(ROWS, "PASS")), ran


def when_long(writes):
    return lambda sound, before: writes(sound, before) if len(sound) > WINDOW else hear(sound)


def muddled_unless_easy(sound, before):
    text = hear(sound)
    return text if "kitchen" in text else " ".join(text.split()[2:4])


def kept_by_size():
    texts = {}
    return lambda sound, before: texts.setdefault(len(sound), hear(sound))


FAULTS = {
    "all but one sentence is muddled": (STATE, muddled_unless_easy, "hardly at all"),
    "a cache goes by the file's size": (STATE, kept_by_size(), "earlier clip"),
    "a second of the last clip is left": (
        STATE,
        lambda now, was: hear(was[SECOND : 2 * SECOND] + now),
        "clip",
    ),
    "the first second is lost": (LENGTHS, lambda now, _: hear(now[SECOND * 3 // 2 :]), "starts after"),
    "the last second is lost": (LENGTHS, lambda now, _: hear(now[: -SECOND * 3 // 2]), "stops before"),
    "only 16 words are written": (LENGTHS, lambda now, _: " ".join(hear(now).split()[:16]), "cut short"),
    "words follow that nobody spoke": (
        EASY,
        lambda now, _: hear(now) + " of brisk was task they together an when" * 3,
        "transcript",
    ),
    "it never stops": (EASY, lambda now, _: hear(now) * 12, "transcript"),
    "the buffer is not cleared": (LONG, lambda now, was: hear(now + was[len(now) : WINDOW]), "earlier clip"),
    "only the first window is read": (LONG, lambda now, _: hear(now[:WINDOW]), "after 30 s"),
    "the windows are swapped": (LONG, when_long(lambda now, _: hear(now[WINDOW:] + now[:WINDOW])), "order"),
    "a window is written twice": (LONG, when_long(lambda now, _: hear(now[:WINDOW] + now)), "twice"),
    "a long clip gives no text": (LONG, when_long(lambda *_: ""), "empty"),
}


# A run with the long clip costs the most.
EVERYDAY = ("all but one sentence is muddled", "a cache goes by the file's size", "the first second is lost")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in EVERYDAY else slow) for name in FAULTS]
)
def test_a_wrong_transcript_fails_its_row(name):
    row, writes, says = FAULTS[name]
    ran = gated(writes, row)
    assert (ran.code, ran.failed) == (1, [row]), ran
    assert says in ran.out, ran


@slow
def test_a_kernel_fault_fails_a_right_transcript():
    with SimulatedBoard(workloads=["transcription"]) as board:
        board.state.faulty_workload = "transcription"
        board.state.hooks["work"] = lambda state, job: state.machine.log_tdr()
        ran = gate(board, "--row", EASY)
    assert (ran.code, ran.failed, "TDR" in ran.messages[EASY]) == (1, [EASY], True), ran


@slow
def test_work_that_falls_back_to_the_cpu_fails():
    with SimulatedBoard(workloads=["transcription"]) as board:
        board.state.faulty_workload = "transcription"
        board.state.hooks["work"] = lambda state, job: setattr(job, "on_npu", False)
        ran = gate(board, "--row", EASY, "--row", "transcribe-npu-proof")
    assert (ran.code, ran.failed) == (1, ["transcribe-npu-proof"]), ran


@slow
def test_a_release_that_hears_worse_fails_against_its_baseline(tmp_path):
    with SimulatedBoard(workloads=["transcription"]) as board:
        assert gate(board, "--row", EASY).code == 0
        baseline = shutil.copy(board.root / "run.jsonl", tmp_path)
        board.state.faulty_workload = "transcription"
        board.state.hooks["work"] = lambda state, job: job.reply.update(text="Please open your kitchen")
        assert gate(board, "--row", EASY).code == 0
        ran = gate(board, "--row", EASY, "--baseline", baseline)
    assert (ran.code, "down from 7" in ran.messages[EASY]) == (1, True), ran


@slow
@pytest.mark.parametrize("name", ["speech-previous-clip", "speech-cut-short", "speech-first-window"])
def test_replay_fails_until_the_board_is_mended(name, tmp_path):
    with SimulatedBoard(fault=find_fault(name)) as board:
        assert gate(board, "--row", EASY, "--row", board.fault.row).code == 1
        record = shutil.copy(board.root / "run.jsonl", tmp_path)
        where = ("--url", board.url, "--kernel-log", board.kernel_log, "--settle", 0)
        with mock.patch("releasecheck.engine.surroundings.Site", partial(Site, root=board.root)):
            assert releasecheck("replay", record, *where).code == 1
            board.state.hooks.clear()
            assert releasecheck("replay", record, *where).code == 0


@slow
def test_a_shrunk_scenario_keeps_the_clip_before(tmp_path):
    def command(board, *arguments):
        with mock.patch("releasecheck.engine.surroundings.Site", partial(Site, root=board.root)):
            return releasecheck(
                *arguments, "--url", board.url, "--kernel-log", board.kernel_log, "--settle", 0
            )

    fault, scenario = find_fault("speech-previous-clip"), tmp_path / "small.json"
    with SimulatedBoard(fault=fault) as board:
        assert gate(board, "--row", EASY, "--row", STATE).code == 1
        assert command(board, "shrink", board.root / "run.jsonl", "--out", scenario).code == 0
    assert scenario.stat().st_size < 2000
    with SimulatedBoard(fault=fault) as fresh:
        assert command(fresh, "replay", scenario).code == 1
