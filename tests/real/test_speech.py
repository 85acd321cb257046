"""The transcription rows on whisper.cpp with whisper-tiny: healthy, in 4 bits, and with shuffled weights.

conda-forge builds it without AVX, so a run takes minutes. A whisper-server on PATH is used in its place.
"""

import json
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from releasecheck import run_gate
from scripts.devtools import servers
from scripts.devtools.downloads import SPEECH_MODELS, WHISPER_CPP
from tests.programs import find_download

pytestmark = pytest.mark.slow

ROWS = ["transcribe", "transcribe-state", "transcribe-lengths", "transcribe-long"]


@pytest.fixture
def start_whisper(tmp_path):
    program = Path(shutil.which("whisper-server") or find_download(WHISPER_CPP) / "bin" / "whisper-server")
    # whisper.cpp has no list of models, but it serves the files of a folder.
    listing = tmp_path / "public" / "v1" / "models"
    listing.parent.mkdir(parents=True)
    listing.write_text(json.dumps({"object": "list", "data": [{"id": "whisper-tiny", "object": "model"}]}))

    with ExitStack() as started:

        def start(model_file, *extra_args):
            port = servers.free_port()
            command = [program, "--model", model_file, "--host", "127.0.0.1", "--port", port, "--threads", 1]
            command += ["--public", tmp_path / "public", "--inference-path", "/v1/audio/transcriptions"]
            where = {
                "url": f"http://127.0.0.1:{port}",
                "ready_path": "/health",
                "log": tmp_path / "whisper.log",
            }
            command += ["--no-flash-attn", *extra_args]
            return started.enter_context(servers.serving(command, model="whisper-tiny", **where))

        yield start


def model_file(name):
    return find_download(SPEECH_MODELS) / f"{name}.bin"


def gate(server, **options):
    ran = run_gate(url=server.url, hardware="skip", kernel_log="none", timeout=900, settle=0, **options)
    return ran, {result.name: result for result in ran.results}


@pytest.mark.parametrize("seed", range(1, 6))
def test_a_healthy_model_passes(start_whisper, seed):
    ran, results = gate(start_whisper(model_file("tiny")), seed=seed)
    assert [results[name].status for name in ROWS] == ["PASS"] * len(ROWS), results
    assert ran.exit_code == 0, results


def test_four_bits_pass_against_the_baseline_of_sixteen(start_whisper, tmp_path):
    weak, record = tmp_path / "weak.bin", tmp_path / "baseline.jsonl"
    quantize = find_download(WHISPER_CPP) / "bin" / "whisper-quantize"
    subprocess.run([quantize, model_file("tiny"), weak, "q4_0"], check=True, capture_output=True)
    gate(start_whisper(model_file("tiny")), profile="quick", record=str(record))
    ran, results = gate(start_whisper(weak), seed=1, baseline=str(record))
    assert [results[name].status for name in ROWS] == ["PASS"] * len(ROWS), results
    assert "as in the baseline" in results["transcribe"].message
    assert ran.exit_code == 0, results


@pytest.mark.parametrize("part", ["encoder", "decoder"])
def test_shuffled_weights_fail_the_quick_profile(start_whisper, part):
    ran, results = gate(start_whisper(model_file(f"bad-{part}"), "--no-fallback"), profile="quick")
    assert (ran.exit_code, results["transcribe"].status) == (1, "FAIL"), results


def test_a_server_that_reads_only_thirty_seconds_fails(start_whisper):
    ran, results = gate(
        start_whisper(model_file("tiny"), "--duration", 30_000), row=["transcribe-long"], seed=1
    )
    assert (ran.exit_code, results["transcribe-long"].status) == (1, "FAIL"), results
    assert "after 30 s" in results["transcribe-long"].message
