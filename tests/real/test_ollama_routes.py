"""chat-ollama on ollama itself."""

from releasecheck import run_gate


def test_ollamas_own_routes_pass(ollama_server):
    keys = {"hardware": "skip", "kernel_log": "none", "settle": 0}
    # Patterns, so that each row is planned only if the server says that it has its subject.
    outcome = run_gate(url=ollama_server.url, row=["chat-ollam*", "chat-visio*"], **keys)
    (result,) = outcome.results
    assert (result.name, result.status) == ("chat-ollama", "PASS"), result
    assert "Paris" in result.message
