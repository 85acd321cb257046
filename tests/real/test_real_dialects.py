"""What the dialects read from, and send to, real servers."""

import re

from tests.command import releasecheck


def gate(server, record, *rows):
    chosen = [word for row in ("lemonade", "models", *rows) for word in ("--row", row)]
    ran = releasecheck(
        "--url", server.url, "--hardware", "skip", "--kernel-log", "none", "--record", record, *chosen
    )
    assert ran.code == 0, ran
    return ran


def fingerprint_in(record):
    (fingerprint,) = set(re.findall(r'"fingerprint": ?"([^"]+)"', record.read_text()))
    return fingerprint


def test_llama_servers_fingerprint_outlasts_a_restart_with_another_context(start_llama, tmp_path):
    ran = gate(start_llama(), tmp_path / "first.jsonl", "chat-tokenizer")
    assert ran.statuses["chat-tokenizer"] == "PASS"
    gate(start_llama(extra_args=["--ctx-size", "1024"]), tmp_path / "second.jsonl")
    assert fingerprint_in(tmp_path / "first.jsonl") == fingerprint_in(tmp_path / "second.jsonl")


def test_ollamas_fingerprint_outlasts_a_reload(ollama_server, tmp_path):
    ran = gate(ollama_server, tmp_path / "first.jsonl", "chat-reload")
    assert ran.messages["lemonade"].startswith("ollama ")
    assert ran.statuses["chat-reload"] == "PASS"
    gate(ollama_server, tmp_path / "second.jsonl")
    assert fingerprint_in(tmp_path / "first.jsonl") == fingerprint_in(tmp_path / "second.jsonl")
