import io
import wave
from array import array
from itertools import combinations

import pytest

from releasecheck.api import Upload
from releasecheck.speech.audio import seconds_of, sound_of, wav_of
from releasecheck.speech.phrases import KEY_WORDS, PHRASES, share_heard
from scripts.devtools.speech_clips import CLIPS


def test_what_is_sent_is_an_ordinary_wav_file():
    script = (0.25, "window", 30, "dog")
    with wave.open(io.BytesIO(wav_of(script))) as file:
        assert (file.getframerate(), file.getsampwidth(), file.getnchannels()) == (16_000, 2, 1)
        assert file.getnframes() / 16_000 == pytest.approx(seconds_of(script))
        samples = file.readframes(file.getnframes())
    assert samples == bytes(8000) + sound_of("window") + bytes(960_000) + sound_of("dog")


@pytest.mark.parametrize("phrase", PHRASES)
def test_each_phrase_is_loud_enough_and_short(phrase):
    assert 2 < seconds_of([phrase]) < 3.2
    assert 10_000 < max(map(abs, array("h", sound_of(phrase)))) < 30_000


def test_the_clips_stay_small():
    assert sum(path.stat().st_size for path in CLIPS.iterdir()) < 300_000


def test_no_two_phrases_share_a_key_word():
    assert all(len(words) >= 5 for words in KEY_WORDS.values())
    assert not [one & other for one, other in combinations(KEY_WORDS.values(), 2) if one & other]


@pytest.mark.parametrize(
    ("transcript", "share"),
    [
        (" PLEASE, open your kitchen-windows\n right now!", 1),
        ("[00:00.000 --> 00:03.000] Please open 4 kitchen widow right now", 5 / 7),
        ("Thank you.", 0),
        (PHRASES["dog"], 0),
    ],
)
def test_only_the_words_count(transcript, share):
    assert share_heard(["window"], transcript) == pytest.approx(share)


@pytest.mark.parametrize("speech", [("../audio",), (-1,), (float("nan"),), (1e12,), (200, "dog", 200)])
def test_speech_that_cannot_be_made_is_refused(speech):
    with pytest.raises(ValueError, match=r"no phrase named|300 s"):
        Upload("speech.wav", "audio/wav", speech=speech)
