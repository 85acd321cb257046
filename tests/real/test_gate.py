"""The whole gate on real servers: healthy, killed, frozen, and with corrupt weights."""

import re
import signal
import time

import httpx
import pytest

from scripts.devtools.downloads import SECOND_MODEL
from tests.command import finish, releasecheck, start
from tests.programs import find_download

slow = pytest.mark.slow


def options(server, *more):
    return ["--url", server.url, "--hardware", "skip", "--kernel-log", "none", *more]


def test_quick_passes(llama_server):
    # The other tests share the cores, and can slow the model to a few tokens a second.
    ran = releasecheck(*options(llama_server, "--profile", "quick", "--timeout", 300))
    assert ran.code == 0, ran
    assert [ran.statuses[name] for name in ("lemonade", "models", "chat", "chat-followup")] == ["PASS"] * 4
    assert "turn 1: 512 tokens" in ran.messages["chat-followup"]
    assert re.search(r"^speed: .* first token [\d.]+ s, [\d.]+ tokens/s", ran.out, re.MULTILINE)


def test_a_real_api_key(start_llama):
    server = start_llama(extra_args=["--api-key", "right-key"])
    for key, code, says in (
        ("right-key", 0, "is accepted"),
        ("wrong-key", 1, "was refused"),
        ("", 1, "is missing"),
    ):
        ran = releasecheck(*options(server, "--row", "lemonade"), env={"LEMONADE_API_KEY": key})
        assert (ran.code, says in ran.messages["lemonade"]) == (code, True), ran


@pytest.mark.parametrize(
    ("harm", "timeout_s", "says"),
    [
        (signal.SIGKILL, 120, r"turn 1: the connection was cut after \d+ chunks.*the backend died"),
        pytest.param(
            signal.SIGSTOP,
            20,
            r"turn 1: timeout after 20 s: \d+ chunks, then [\d.]+ s of silence",
            marks=slow,
        ),
    ],
    ids=["killed", "frozen"],
)
def test_a_server_harmed_in_mid_turn_fails(start_llama, harm, timeout_s, says):
    server = start_llama()
    gate = start(*options(server, "--timeout", timeout_s))
    with httpx.Client(trust_env=False, timeout=60) as client:
        while gate.poll() is None and not re.search(
            r'"n_decoded":([4-9]\d|\d{3})', client.get(f"{server.url}/slots").text
        ):
            time.sleep(0.1)
    server.process.send_signal(harm)
    ran = finish(gate)
    assert (ran.code, ran.failed) == (1, ["chat-followup"]), ran
    assert re.search(says, ran.messages["chat-followup"]), ran
    assert "since chat-followup (turn 1)" in ran.messages["chat-disconnect"]


@slow
def test_corrupt_weights_fail_the_standard_profile(start_llama, corrupt_model_file):
    ran = releasecheck(*options(start_llama(model=corrupt_model_file)), timeout_s=1800)
    assert (ran.code, ran.statuses["models"], ran.statuses["chat-sanity"]) == (1, "PASS", "FAIL"), ran


@slow
@pytest.mark.parametrize("seed", [1, 2, 3, 4, 5])
def test_standard_passes_within_its_budget(llama_server, seed):
    ran = releasecheck(*options(llama_server, "--seed", seed), timeout_s=1800)
    assert ran.code == 0, ran
    generated, prompted = re.search(
        r"used (\d+) generated and (\d+) prompt", ran.out.replace(",", "")
    ).groups()
    assert int(generated) <= 4000
    assert int(prompted) <= 30_000
    assert "12 streams closed in mid-reply and one before its first byte" in ran.out


@slow
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_weak_model_is_no_fault(start_llama, weak_model_file, seed):
    ran = releasecheck(*options(start_llama(model=weak_model_file), "--seed", seed), timeout_s=1800)
    assert ran.code == 0, ran


@slow
@pytest.mark.parametrize("seed", [1, 2, 3, 4, 5])
def test_a_model_that_no_threshold_was_tuned_to_passes(start_llama, seed):
    server = start_llama(model=find_download(SECOND_MODEL) / "smol-360m.gguf")
    ran = releasecheck(*options(server, "--seed", seed, "--timeout", 1800), timeout_s=7200)
    assert ran.code == 0, ran
    # Its template offers no tools.
    skips = [name for name, status in ran.statuses.items() if status == "SKIP" and "npu" not in name]
    assert skips == ["chat-tools", "kernel-log"], ran


@slow
@pytest.mark.parametrize("name", ["llama_server", "ollama_server"])
def test_release_passes(request, model_file, name):
    server = request.getfixturevalue(name)
    ran = releasecheck(*options(server, "--profile", "release", "--seed", 6), timeout_s=7200)
    assert ran.code == 0, ran
    assert "0 faults in 200 requests" in ran.messages["chat-wear"]
