"""Real servers on a real model. Each server has .url, .process, .model (its name there) and .log."""

import subprocess
from contextlib import ExitStack

import pytest

from scripts.devtools import servers
from scripts.devtools.downloads import MODELS
from tests.programs import find_download, find_program, need_packages


@pytest.fixture(scope="session")
def model_file():
    """SmolLM2-135M-Instruct as a GGUF file."""
    return find_download(MODELS) / "smol.gguf"


@pytest.fixture(scope="session")
def corrupt_model_file(model_file):
    """The same model with shuffled weights: it loads, and talks nonsense."""
    return model_file.with_name("smol-corrupt.gguf")


@pytest.fixture(scope="session")
def weak_model_file(model_file, tmp_path_factory):
    """The same model in 4 bits: healthy, but it is easily distracted and cannot copy."""
    path = tmp_path_factory.mktemp("weak") / "smol-4bit.gguf"
    quantize = find_program("llama-server").resolve().with_name("llama-quantize")
    subprocess.run(
        [quantize, "--allow-requantize", model_file, path, "Q4_0"], check=True, capture_output=True
    )
    return path


@pytest.fixture(scope="session")
def tokenizer_file():
    need_packages("tokenizers")
    return find_download(MODELS) / "tokenizer.json"


@pytest.fixture(scope="session")
def llama_server(model_file, tmp_path_factory):
    """A healthy llama-server that all tests share. To harm one, use start_llama."""
    with servers.llama(find_program("llama-server"), model_file, tmp_path_factory.mktemp("llama")) as server:
        yield server


@pytest.fixture(scope="session")
def ollama_server(model_file, tmp_path_factory):
    with servers.ollama(find_program("ollama"), model_file, tmp_path_factory.mktemp("ollama")) as server:
        yield server


@pytest.fixture
def start_llama(model_file, tmp_path_factory):
    """Starts a llama-server that the test may kill or freeze."""
    with ExitStack() as started:

        def start(model=model_file, extra_args=()):
            return started.enter_context(
                servers.llama(
                    find_program("llama-server"), model, tmp_path_factory.mktemp("llama"), extra_args
                )
            )

        yield start
