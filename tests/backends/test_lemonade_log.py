"""What the lines of Lemonade's log mean. Their words are those of its source."""

import pytest

from releasecheck.backends import lemonade
from releasecheck.backends.lemonade_log import meaning_of

LINES = {
    "failed-start": """
        [Error] (WrappedServer) llama-server process has terminated with exit code: 134
        [Error] (FastFlowLM) FastFlowLM process has terminated!
        [Error] (Router) Backend load failed: flm-server failed to start
        [Warn] (Router) Load failed with non-file-not-found error, evicting all models and retrying...
    """,
    "crash": """
        [Error] (BackendWatchdog) flm backend marked unavailable: exited; reaped exited backend process PID 7
        [Error] (BackendWatchdog) flm backend marked unavailable: mute; terminating and reaping backend process PID 7
        [Warn] (Router) Reloading model after backend watchdog reset: user.tiny
    """,
    "found-dead": """
        [Warn] (Router) Pruning unavailable backend for model: user.tiny (state=exited)
        [Warn] (Router) Existing backend for user.tiny is unavailable or watchdog triggered, evicting before reload
    """,
    "load": """
        [Info] (Server) Ensuring model loaded: user.tiny ctx_size=8192
        [Info] (Server) Auto-loading model: user.tiny
    """,
    "unload": """
        [Info] (Router) Options changed, reloading model: user.tiny
        [Info] (Router) Slot limit reached for pool standard/llm, evicting LRU: user.tiny
        [Info] (Router) Unload model called: user.tiny
        [Info] (Router) Evicting model: user.tiny
    """,
    None: """
        [Error] (Server) Error 404: POST /v1/chat/completions
        [Error] (Server) Model not found: nobody
        [Error] (Router) Backend load failed: GGUF file not found
        [Error] (StreamingProxy) Backend returned error: 400
        [Error] (StreamingProxy) SSE stream failed: CURL error: Operation was aborted by an application callback
        [Warn] (StreamingProxy) Client disconnected during SSE stream (CURL error: Failed writing received data)
        [Warn] (StreamingProxy) WARNING: Backend did not send [DONE] marker, adding it
        [Warn] (BackendWatchdog) flm health probe failed 1/3 after 95s without observable progress
        [Info] (BackendWatchdog) Started watchdog for flm
        [Info] (Process) the model wrote: Backend load failed: and Evicting model: user.tiny
        [Debug] (Server) Tools JSON: "tells whether a process has terminated"
    """,
}


@pytest.mark.parametrize(
    ("kind", "line"),
    [(kind, line.strip()) for kind, text in LINES.items() for line in text.strip().splitlines()],
)
def test_a_line_means(kind, line):
    meaning = meaning_of(f"2026-01-31 12:00:00.000 {line}")
    assert (meaning and meaning.kind) == kind
    if kind in ("found-dead", "load", "unload"):
        assert meaning.model == "user.tiny"


@pytest.mark.parametrize(
    ("origin", "port", "urls"),
    [
        ("http://board:81", 90, ["ws://board:81", "ws://board:90"]),
        ("http://[::1]:81", 90, ["ws://[::1]:81", "ws://[::1]:90"]),
        ("http://board", 90, ["ws://board", "ws://board:90"]),
        ("http://board:81", None, ["ws://board:81"]),
        ("http://board:81", 70000, ["ws://board:81"]),
        ("https://board", 90, ["wss://board"]),
        ("http://proxy/board", 90, ["ws://proxy/board"]),
    ],
)
def test_the_key_never_goes_round_a_proxy(origin, port, urls):
    assert lemonade._log_urls(origin, {"websocket_port": port}) == tuple(f"{url}/logs/stream" for url in urls)
