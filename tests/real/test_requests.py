"""The rows on requests as clients send them, against real llama.cpp on a real 135M model."""

import pytest

from releasecheck.record.reading import open_record
from rows.limits import AT_THE_END, IN_A_CHARACTER
from tests.real.test_text_rows import gate, not_passed

# ChatML with calls, which the model imitates although it was never taught them.
TOOLS_TEMPLATE = """\
{%- if tools %}<|im_start|>system
You can call these tools. Write a call as JSON between <tool_call> and </tool_call>.
{% for tool in tools %}{{ tool.function | tojson }}
{% endfor %}<|im_end|>
{% endif %}
{%- for m in messages %}<|im_start|>{{ 'user' if m.role == 'tool' else m.role }}
{{ m.content or '' }}
{%- for call in m.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}
"""


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_llama_cpp_passes(llama_server, tmp_path, seed):
    results = gate(llama_server, tmp_path, "--seed", str(seed), rows=["chat-sampling", "chat-messages"])
    assert not_passed(results) == {}
    assert "is not the greedy one" in results["chat-sampling"]["message"]
    assert "a system prompt is counted" in results["chat-messages"]["message"]
    assert "the history after a refused request is" in results["chat-messages"]["message"]


@pytest.mark.slow
def test_llama_cpp_gives_a_call_and_says_when_it_is_cut(start_llama, tmp_path):
    template = tmp_path / "tools.jinja"
    template.write_text(TOOLS_TEMPLATE)
    server = start_llama(extra_args=["--jinja", "--chat-template-file", template])
    results = gate(server, tmp_path, "--seed", "1", rows=["chat-tools"])
    assert not_passed(results) == {}
    assert "well-formed streamed and unstreamed; a cut call says so" in results["chat-tools"]["message"]


@pytest.mark.slow
def test_llama_cpp_may_cut_a_character_and_a_reply_that_fills_the_context(start_llama, tmp_path):
    server, record = start_llama(extra_args=["--ctx-size", 512]), tmp_path / "run.jsonl"
    results = gate(server, tmp_path, "--profile", "release", "--record", record, rows=["chat-limits"])
    assert not_passed(results) == {}
    with open_record(str(record)) as saved:
        replies = {exchange.label: exchange.reply for exchange in saved.journal.record.exchanges}
    assert replies[f"{IN_A_CHARACTER}, whole"].content in ("", "\ufffd")
    assert replies[AT_THE_END].usage.total_tokens >= 511
