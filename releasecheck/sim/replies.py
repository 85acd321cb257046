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
    if turn.thought:
        message |= _with_thought(turn)
    if turn.call:
        message["tool_calls"] = [turn.call]
    choice = {"index": 0, "message": message, "finish_reason": turn.finish}
    return _envelope(turn, "chat.completion", [choice]) | {"usage": _usage(turn)}


def _with_thought(turn: Turn) -> dict[str, str]:
    """In FastFlowLM each family of models has a parser of its own for whole replies."""
    thought, place = "".join(turn.thought), "field"
    closing = "</think>" if turn.tokens or turn.call else ""
    if turn.thought_form != "field":
        opening = "<think>" if turn.thought_form == "tags" else ""
        return {"content": f"{opening}{thought}{closing}{turn.text}"}
    if turn.flm:
        place = turn.flm.family.whole_thought if closing else turn.flm.family.cut_thought
    return {
        "field": {"reasoning_content": thought},
        "inline": {"content": f"<think>{thought}{closing}{turn.text}"},
        "twice": {"reasoning_content": thought, "content": thought},
        "untagged": {"content": thought},
    }[place]


def text_events(turn: Turn) -> list[bytes]:
    """FastFlowLM names the role in each chunk. llama.cpp has a chunk for it, sent with the first token."""
    if turn.is_flm:
        return list(_deltas(turn, {"role": "assistant"}))
    events = list(_deltas(turn, {}))
    if events:
        events[0] = _chunk(turn, {"role": "assistant", "content": None}) + events[0]
    return events


def _deltas(turn: Turn, role: dict[str, Any]) -> Iterator[bytes]:
    thought, place = list(turn.thought), "reasoning_content" if turn.thought_form == "field" else "content"
    if thought and turn.thought_form == "tags":
        thought[0] = f"<think>{thought[0]}"
    if thought and place == "content" and (turn.tokens or turn.call):
        thought[-1] += "</think>"
    for token in thought:
        yield _chunk(turn, role | {place: token})
    # Logprobs are the tokens' own, whatever the chunks make of them.
    for token, chunk in zip(turn.tokens, turn.chunks or turn.tokens, strict=True):
        entry = {"token": token, "bytes": list(token.encode()), "logprob": -0.1}
        more = {"logprobs": {"content": [entry]}} if turn.logprobs else {}
        yield _chunk(turn, role | {"content": chunk}, **more)
    if turn.call:
        arguments = turn.call["function"]["arguments"]
        first = turn.call | {"index": 0, "function": turn.call["function"] | {"arguments": arguments[:5]}}
        yield _chunk(turn, role | {"tool_calls": [first]})
        yield _chunk(turn, role | {"tool_calls": [{"index": 0, "function": {"arguments": arguments[5:]}}]})


def closing_events(turn: Turn) -> bytes:
    if turn.is_flm:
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
    name = "sim:1b" if turn.is_flm else "sim.gguf"
    return {"id": f"chatcmpl-{turn.number}", "object": kind, "created": 1, "model": name, "choices": choices}


def _usage(turn: Turn) -> dict[str, Any]:
    prompt = turn.prompt_tokens
    generated = len(turn.thought) + len(turn.tokens) + (turn.call_tokens if turn.call else 0)
    # FastFlowLM counts only what it had to prefill.
    if turn.is_flm:
        prompt -= turn.cached_tokens
    counts = {"prompt_tokens": prompt, "completion_tokens": generated, "total_tokens": prompt + generated}
    return counts | turn.usage
