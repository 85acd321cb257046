"""What each dialect reads from its server's replies."""

import asyncio

import pytest

from releasecheck.api import Model, Server, made
from releasecheck.backends import dialect_named, known_gap, stack_of

META = {"n_params": 135, "size": 1400, "n_vocab": 49152, "n_ctx": 2048}


class Replies:
    """A board that has these documents, by path."""

    def __init__(self, documents):
        self.documents = documents

    async def call(self, label, path, body=None):
        return made.call(label, self.documents[path])


def fingerprint(kind, **record):
    return dialect_named(kind).read_model({"id": "tiny", **record}).fingerprint


def test_llama_servers_fingerprint_follows_the_file_and_not_the_command_line():
    first = fingerprint("llama.cpp", meta=META, created=1)
    assert first == fingerprint("llama.cpp", meta=META | {"n_ctx": 512}, created=2)
    assert first != fingerprint("llama.cpp", meta=META | {"size": 700})


def test_a_routers_fingerprint_does_not_change_with_a_load():
    unloaded = fingerprint("llama.cpp", status={"value": "unloaded"})
    assert unloaded == fingerprint("llama.cpp", status={"value": "loaded"}, meta=META)


def test_lemonades_fingerprint_is_the_checkpoint_and_a_local_files_size():
    assert fingerprint("lemonade", checkpoint="qwen3:0.6b", size=0.6, context_length=4096) == "qwen3:0.6b"
    local = "/models/tiny.gguf"
    assert fingerprint("lemonade", checkpoint=local, size=0.1) != fingerprint(
        "lemonade", checkpoint=local, size=0.2
    )


def test_ollamas_fingerprint_is_the_digest():
    board = Replies(
        {
            "/api/version": {"version": "0.9"},
            "/api/tags": {"models": [{"name": "a", "digest": "f00"}]},
            "/api/ps": {},
            "/api/show": {},
        }
    )
    server = asyncio.run(dialect_named("ollama").learn(board, Server(origin="", models=(Model(id="a"),))))
    assert server.models[0].fingerprint == "f00"


@pytest.mark.parametrize("kind", ["lemonade", "fastflowlm", "llama.cpp", "ollama", "openai"])
def test_a_record_of_wrong_types_gives_no_fingerprint(kind):
    assert fingerprint(kind, meta=[], checkpoint=7, root={}, status=3) is None


def test_a_servers_gap_is_not_its_backends():
    flm_serve = Server(origin="", kind="fastflowlm")
    assert known_gap("unknown-model", made.NPU_MODEL, flm_serve)
    assert not known_gap("unknown-model", made.NPU_MODEL, made.LEMONADE)
    assert known_gap("schema", made.NPU_MODEL, made.LEMONADE)
    assert not known_gap("schema", made.CPU_MODEL, made.LEMONADE)


@pytest.mark.parametrize(
    ("name", "backend", "thinking", "fields"),
    [
        ("qwen3", "llama.cpp", False, {"reasoning_effort": "none"}),
        ("qwen3", "llama.cpp", True, {}),
        ("qwen3", "fastflowlm", False, {"reasoning_effort": "none", "think": False}),
        ("qwen3", "fastflowlm", True, {"think": True}),
        ("GPT-OSS-20b", "fastflowlm", False, {"reasoning_effort": "low"}),
    ],
)
def test_how_thinking_is_switched(name, backend, thinking, fields):
    model = Model(id=name, backend=backend)
    sent = stack_of(made.LEMONADE, model).backend.thinking_fields(model, thinking)
    assert sent == {"chat_template_kwargs": {"enable_thinking": thinking}} | fields
