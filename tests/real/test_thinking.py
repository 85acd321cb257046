"""Real llama.cpp with DeepSeek-R1's template, which opens a thought whatever it is told. The model says one script."""

import pytest

from scripts.devtools import servers
from scripts.devtools.downloads import CHAT_TEMPLATES
from tests.command import releasecheck
from tests.programs import find_download, find_program
from tests.real.families import FAMILIES
from tests.real.test_gate import options

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("style", "form"), [("deepseek", "in the reasoning field"), ("none", "no opening tag")]
)
def test_the_form_of_the_thought_is_learnt(tmp_path, style, form):
    model = tmp_path / "scripted.gguf"
    template = FAMILIES["deepseek-r1"].write(find_download(CHAT_TEMPLATES), model)
    how = [*template, "--threads", 1, "--reasoning-format", style]
    with servers.llama(find_program("llama-server"), model, tmp_path, how) as server:
        ran = releasecheck(*options(server, "--row", "chat-reasoning", "--row", "chat-limits"), timeout_s=600)
    assert ran.code == 0, ran
    assert form in next(line for line in ran.out.splitlines() if "cannot be told not to" in line)
