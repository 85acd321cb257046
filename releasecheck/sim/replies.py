"""A turn's reply in each backend's own shapes."""

import json
from collections.abc import Iterator
from typing import Any

from releasecheck.sim.turn import Turn

DONE = b"data: [DONE]\n\n"


def encode(document: Any) -> bytes:
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()


def event(document: Any) -> bytes:
    return b"data: " + encode(document) + b"\n\n"


def whole(turn: Turn) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": turn.text}
    message |= {"reasoning_content": "".join(turn.thought)} if turn.thought else {}
    message |= {"tool_calls": [turn.call]} if turn.call else {}
    choice = {"index": 0, "message": message, "finish_reason": turn.finish}
    return _envelope(turn, "chat.completion", [choice]) | {"usage": _usage(turn)}


def text_events(turn: Turn) -> Iterator[bytes]:
    flm = turn.backend == "fastflowlm"
    role = {"role": "assistant"} if flm else {}
    opening = b"" if flm else _chunk(turn, {"role": "assistant", "content": None})
    for token in turn.thought:
        yield opening + _chunk(turn, role | {"reasoning_content": token})
        opening = b""
    # Logprobs are the tokens' own, whatever the chunks make of them.
    for token, chunk in zip(turn.tokens, turn.chunks or turn.tokens, strict=True):
        entry = {"token": token, "bytes": list(token.encode()), "logprob": -0.1}
        more = {"logprobs": {"content": [entry]}} if turn.logprobs else {}
        yield opening + _chunk(turn, role | {"content": chunk}, **more)
        opening = b""
    if turn.call:
        arguments = turn.call["function"]["arguments"]
        first = turn.call | {"index": 0, "function": turn.call["function"] | {"arguments": arguments[:5]}}
        yield opening + _chunk(turn, role | {"tool_calls": [first]})
        yield _chunk(turn, role | {"tool_calls": [{"index": 0, "function": {"arguments": arguments[5:]}}]})


def closing_events(turn: Turn) -> bytes:
    if turn.backend == "fastflowlm":
        choice = {"index": 0, "delta": {"content": None}, "finish_reason": turn.finish}
        usage = _usage(turn) | {"max_kv_token_capacity": turn.context_tokens}
        closing = event(_envelope(turn, "chat.completion.chunk", [choice]) | {"usage": usage})
    else:
        closing = _chunk(turn, {}, finish_reason=turn.finish)
        if turn.fields.get("stream_options", {}).get("include_usage"):
            closing += event(_envelope(turn, "chat.completion.chunk", []) | {"usage": _usage(turn)})
    return closing + turn.extra_event + DONE


def _chunk(turn: Turn, delta: dict[str, Any], **more: Any) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": None} | more
    return event(_envelope(turn, "chat.completion.chunk", [choice]))


def _envelope(turn: Turn, kind: str, choices: list[Any]) -> dict[str, Any]:
    name = "sim:1b" if turn.backend == "fastflowlm" else "sim.gguf"
    return {"id": f"chatcmpl-{turn.number}", "object": kind, "created": 1, "model": name, "choices": choices}


def _usage(turn: Turn) -> dict[str, Any]:
    prompt = turn.prompt_tokens
    generated = len(turn.thought) + len(turn.tokens) + (12 if turn.call else 0)
    previous = turn.previous
    # FastFlowLM counts only what it had to prefill.
    if turn.backend == "fastflowlm" and previous and turn.messages[:-2] == previous.messages:
        prompt -= previous.prompt_tokens
    counts = {"prompt_tokens": prompt, "completion_tokens": generated, "total_tokens": prompt + generated}
    return counts | turn.usage
