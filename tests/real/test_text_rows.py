"""The text rows, as a command, against real servers on a real 135M model."""

import json
import subprocess
import sys

import pytest

ROWS = [f"chat-{name}" for name in ("sanity", "transcript", "bytes", "tokenizer", "structured", "reasoning")]
SEEDS = [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (2, 3, 4, 5))]
# ChatML that opens a thought in the prompt. With --reasoning-budget, the server closes it for the model.
THINKING_TEMPLATE = """\
{%- for m in messages %}<|im_start|>{{ m.role }}
{% if m.role == 'assistant' and m.reasoning_content %}<think>
{{ m.reasoning_content }}
</think>

{% endif %}{{ m.content }}<|im_end|>
{% endfor %}{%- if add_generation_prompt %}<|im_start|>assistant
<think>
{% if enable_thinking is defined and not enable_thinking %}
</think>

{% endif %}{%- endif %}
"""


def gate(server, folder, *options, rows=ROWS):
    """Each of the rows' results, by name. Its message goes on with the details below it."""
    report = folder / "results.json"
    command = [sys.executable, "-m", "releasecheck", "--url", server.url, "--model", server.model]
    command += ["--hardware", "skip", "--kernel-log", "none", "--json", report, *options]
    command += [word for row in rows for word in ("--row", row)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    results = {result["name"]: result for result in json.loads(report.read_text())["results"]}
    for result in results.values():
        result["message"] = "; ".join([result["message"], *result["details"]])
    return {row: results[row] for row in rows}


def not_passed(results):
    return {name: f"{r['status']} {r['message']}" for name, r in results.items() if r["status"] != "PASS"}


@pytest.mark.parametrize("seed", SEEDS)
def test_llama_cpp_passes(llama_server, tokenizer_file, tmp_path, seed):
    reference = ["--tokenizer", tokenizer_file] if seed % 2 else []
    results = gate(llama_server, tmp_path, "--seed", str(seed), *reference)
    assert not_passed(results) == {}
    assert "64 of 64" in results["chat-bytes"]["message"]
    assert "its tokens' bytes" in results["chat-transcript"]["message"]
    assert "the count held" in results["chat-sanity"]["message"]
    assert ("match the reference" in results["chat-tokenizer"]["message"]) == bool(reference)


@pytest.mark.parametrize("seed", SEEDS)
def test_ollama_passes(ollama_server, tmp_path, seed):
    results = gate(ollama_server, tmp_path, "--seed", str(seed))
    assert not_passed(results) == {"chat-tokenizer": "SKIP ollama has no tokenize route"}
    assert "64 of 64" in results["chat-bytes"]["message"]


def test_a_reference_with_other_ids_fails(llama_server, tokenizer_file, tmp_path):
    changed = json.loads(tokenizer_file.read_text(encoding="utf-8"))
    vocabulary = changed["model"]["vocab"]
    vocabulary["The"], vocabulary["Ġthe"] = vocabulary["Ġthe"], vocabulary["The"]
    (tmp_path / "tokenizer.json").write_text(json.dumps(changed))
    results = gate(llama_server, tmp_path, "--tokenizer", tmp_path, rows=["chat-tokenizer"])
    assert "part from the reference at token 1" in not_passed(results)["chat-tokenizer"]


def test_a_real_stop_token_after_json_fails(start_llama, tmp_path):
    results = gate(start_llama(extra_args=["--special"]), tmp_path, rows=["chat-structured"])
    assert results["chat-structured"]["status"] == "FAIL"
    assert "<|im_end|>" in results["chat-structured"]["message"]


@pytest.mark.parametrize(("style", "place"), [("deepseek", "in the reasoning field"), ("none", "inline")])
def test_a_real_parser_splits_a_thought_alike_in_both_modes(start_llama, tmp_path, style, place):
    template = tmp_path / "template.jinja"
    template.write_text(THINKING_TEMPLATE)
    options = ["--jinja", "--chat-template-file", str(template), "--reasoning-budget", "3"]
    server = start_llama(extra_args=[*options, "--reasoning-format", style])
    result = gate(server, tmp_path, rows=["chat-reasoning"])["chat-reasoning"]
    assert (result["status"], place in result["message"]) == ("PASS", True), result
    assert "middle of a word" in result["warnings"][0]


@pytest.mark.slow
def test_corrupt_weights_fail(start_llama, corrupt_model_file, tmp_path):
    results = gate(start_llama(model=corrupt_model_file), tmp_path, rows=["chat-sanity"])
    assert results["chat-sanity"]["status"] == "FAIL"
