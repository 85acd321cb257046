"""Made-up evidence for self-test cases. Replies are built as bytes, so each case goes through the real parser."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from releasecheck.evidence.exchange import Ending, Exchange, Request, Sample
from releasecheck.evidence.kernel import KernelRecord, KernelWindow
from releasecheck.evidence.machine import Machine, Model, Npu, Server
from releasecheck.evidence.options import Options
from releasecheck.judge.evidence import Evidence

__all__ = ["BOARD", "CPU_MODEL", "LEMONADE", "NPU_MODEL", "TDR", "call", "chat", "evidence", "wait"]

TDR = "amdxdna 0000:c6:00.1: [drm] *ERROR* aie2_legacy_tdr_detect: TDR timeout detected"
NPU_MODEL = Model(
    id="tiny-FLM", backend="fastflowlm", recipe="flm", npu_by="recipe", device="npu", context_tokens=4096
)
CPU_MODEL = Model(id="tiny-GGUF", backend="llama.cpp", recipe="llamacpp", device="cpu", context_tokens=4096)
LEMONADE = Server(origin="http://board", kind="lemonade", version="11.7.0", models=(NPU_MODEL, CPU_MODEL))
_NPU = Npu(
    address="0000:c6:00.1", chip="Strix Halo", driver="amdxdna", firmware="1.1.2.65", node="/dev/accel/accel0"
)
BOARD = Machine(npus=(_NPU,), log_source="kmsg")
_BACKEND = Sample(alive=True, pid=100)


def chat(
    label: str,
    text: str | Sequence[str] = "",
    *,
    reasoning: str = "",
    finish: str | None = "stop",
    stream: bool = True,
    usage: tuple[int, int] | None = None,
    message: Mapping[str, Any] | None = None,
    error: str | None = None,
    body: bytes | None = None,
    status: int | None = 200,
    ending: Ending = "complete",
    seconds_per_chunk: float = 0.05,
    kernel: Sequence[str] = (),
    log_unknown: str | None = None,
    before: Sample = _BACKEND,
    after: Sample = _BACKEND,
    expected: str | None = None,
    may_refuse: bool = False,
    may_be_empty: bool = False,
    **fields: Any,
) -> Exchange:
    """One chat exchange.

    `text` is cut at spaces, unless it is a list of chunks. `usage` is (prompt, completion) tokens, `message`
    holds further fields of the reply, and `body` replaces the reply whole. Other keywords go into the request.
    """
    chunks = _words(text) if isinstance(text, str) else list(text)
    ends: dict[str, Any] = {}
    if usage:
        ends["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
    if body is not None:
        reads = [body]
    elif error is not None:
        document = {"error": {"message": error}}
        reads = [_event(document) if stream and status == 200 else json.dumps(document).encode()]
    elif stream:
        deltas: list[Mapping[str, Any]] = [{"reasoning_content": word} for word in _words(reasoning)]
        deltas += [*({"content": chunk} for chunk in chunks), *([message] if message else [])]
        reads = [_event({"choices": [{"delta": delta}]}) for delta in deltas]
        reads += [_event({"choices": [{"delta": {}, "finish_reason": finish}], **ends})] if finish else []
        reads += [b"data: [DONE]\n\n"] if ending == "complete" else []
    else:
        whole = {"content": "".join(chunks), "reasoning_content": reasoning, **(message or {})}
        reads = [json.dumps({"choices": [{"message": whole, "finish_reason": finish}], **ends}).encode()]
    request = Request(
        label=label,
        body=json.dumps({"stream": stream, **fields}),
        timeout_s=120,
        expected=expected,
        may_refuse=may_refuse,
        may_be_empty=may_be_empty,
    )
    sizes = accumulate(map(len, reads))
    return Exchange(
        request=request,
        status=status,
        body=b"".join(reads),
        arrivals=tuple((size, index * seconds_per_chunk) for index, size in enumerate(sizes, 1)),
        ending=ending,
        duration_s=120 if ending == "timeout" else len(reads) * seconds_per_chunk,
        kernel=_window(kernel, log_unknown),
        before=before,
        after=after,
    )


def call(label: str, reply: Any = None, *, with_key: bool = False, **options: Any) -> Exchange:
    """Any other request. `reply` is JSON, or bytes; the other keywords are those of `chat`."""
    body = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
    exchange = chat(label, body=body, stream=False, **options)
    return replace(exchange, request=replace(exchange.request, kind="call", with_key=with_key))


def wait(label: str, seconds: float, **options: Any) -> Exchange:
    exchange = chat(label, body=b"", status=None, stream=False, **options)
    return replace(exchange, request=replace(exchange.request, kind="wait"), duration_s=seconds)


def evidence(
    *exchanges: Exchange,
    model: Model | None = NPU_MODEL,
    server: Server | None = LEMONADE,
    machine: Machine = BOARD,
    models: Sequence[Model] = (),
    notes: Mapping[str, Any] | None = None,
    **options: Any,
) -> Evidence:
    """By default, of an NPU model behind Lemonade. Other keywords are the run's options."""
    numbered = [replace(e, request=replace(e.request, number=n)) for n, e in enumerate(exchanges, 1)]
    return Evidence(
        exchanges=numbered,
        notes=notes or {},
        model=model,
        models=tuple(models),
        server=server,
        machine=machine,
        options=Options(**options),
    )


def _words(text: str) -> list[str]:
    first, *rest = text.split(" ")
    return [word for word in (first, *(f" {word}" for word in rest)) if word]


def _event(document: Any) -> bytes:
    return f"data: {json.dumps(document)}\n\n".encode()


def _window(lines: Sequence[str], unknown: str | None) -> KernelWindow:
    return KernelWindow(tuple(map(KernelRecord, lines)), unknown)
