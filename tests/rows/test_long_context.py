"""A larger context must not make the lengths row see less."""

from dataclasses import replace

import pytest

from releasecheck.api import Status, made
from releasecheck.sim import model
from rows import lengths
from rows.length_aim import planned_lengths
from tests.rows.scripted_model import run


@pytest.mark.parametrize("context", [32769, 65536, 131072])
def test_release_goes_as_far_as_with_32k(context):
    assert planned_lengths(True, context) == planned_lengths(True, 32768)
    assert max(planned_lengths(False, context)) == 2049


@pytest.mark.slow
def test_a_collapse_above_10000_tokens_is_found_with_64k():
    def script(fields):
        tokens = model.prompt_tokens(fields["messages"])
        text = "!" * 12 if tokens > 10_000 else model.answer(fields["messages"])
        return {"text": text, "usage": (tokens, 4)}

    verdict, _ = run(lengths, script, replace(made.CPU_MODEL, context_tokens=65536), profile="release")
    assert verdict.status is Status.FAIL
    assert verdict.message.startswith("The reply was garbled on a prompt of 10001 tokens"), verdict
    assert verdict.message.endswith("A prompt of 10000 works."), verdict
