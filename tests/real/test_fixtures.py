"""The model that scripts/make-model writes is the real one, and the servers really serve it."""

import httpx
import pytest


def capital_of_france(server):
    question = {"role": "user", "content": "What is the capital of France?"}
    request = {"model": server.model, "messages": [question], "max_tokens": 12, "temperature": 0}
    reply = httpx.post(f"{server.url}/v1/chat/completions", json=request, timeout=120, trust_env=False)
    return reply.raise_for_status().json()["choices"][0]["message"]["content"]


@pytest.mark.parametrize("server", ["llama_server", "ollama_server"])
@pytest.mark.usefixtures("model_file")
def test_the_model_answers(server, request):
    assert "Paris" in capital_of_france(request.getfixturevalue(server))


def test_the_corrupt_model_loads_and_answers_wrongly(start_llama, corrupt_model_file):
    answer = capital_of_france(start_llama(model=corrupt_model_file))
    assert answer
    assert "Paris" not in answer
