"""Made-up evidence for self-test cases. Replies are built as bytes, so each case goes through the real parser."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any

from releasecheck import workloads
from releasecheck.evidence.baseline import Baseline
from releasecheck.evidence.exchange import Ending, Exchange, NpuJobs, Request, Sample
from releasecheck.evidence.kept_replies import keep_story
from releasecheck.evidence.kernel import KernelRecord, KernelWindow
from releasecheck.evidence.machine import Machine, Model, Npu, Server
from releasecheck.evidence.options import Options
from releasecheck.evidence.server_log import ServerLog
from releasecheck.evidence.thinking import LEAST_ROOM, Thinking
from releasecheck.rowkit.evidence import Evidence
from releasecheck.workloads.workload import Ask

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
# For the built-in rows, and no part of the stable interface.
npu_jobs = NpuJobs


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
    server_log: Sequence[str] | None = None,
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
        server_log=None if server_log is None else ServerLog(lines=tuple(server_log)),
        before=before,
        after=after,
    )


def call(
    label: str,
    reply: Any = None,
    *,
    path: str = "",
    checked: bool = False,
    with_key: bool = False,
    **options: Any,
) -> Exchange:
    """Any other request. `reply` is JSON, or bytes; the other keywords are those of `chat`."""
    body = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
    exchange = chat(label, body=body, stream=False, **options)
    url = f"{LEMONADE.origin}{LEMONADE.prefix}/{path}" if path else ""
    request = replace(exchange.request, kind="call", url=url, checked=checked, with_key=with_key)
    request = replace(request, workload=workloads.name_at(path) if checked else None)
    return replace(exchange, request=request)


def work(label: str, workload: workloads.Workload, ask: Ask, reply: Any, **options: Any) -> Exchange:
    """For the built-in rows: a request of a workload, and its reply."""
    fields = {**ask.body, **options}
    exchange = call(label, reply, path=workload.paths[0], checked=True, expected=ask.expected, **fields)
    return replace(exchange, request=replace(exchange.request, files=dict(ask.files)))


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


def of_a_thinking_model(exchange: Exchange) -> Exchange:
    """For the built-in rows: as it is sent to a model that is known to think."""
    request = replace(exchange.request, thinking=Thinking(form="field"), room=LEAST_ROOM)
    return replace(exchange, request=request)


def baseline(earlier: Evidence) -> Baseline:
    """For the built-in rows: a baseline that holds the replies of this evidence."""
    assert earlier.model
    return Baseline(
        path="made.jsonl",
        started=datetime.fromtimestamp(0, UTC),
        replies=(earlier.kept_replies,),
        stories=(keep_story(earlier.model, earlier.exchanges),),
        easy_replies=tuple(workloads.kept_of(earlier.model, earlier.exchanges)),
    )


def _words(text: str) -> list[str]:
    first, *rest = text.split(" ")
    return [word for word in (first, *(f" {word}" for word in rest)) if word]


def _event(document: Any) -> bytes:
    return f"data: {json.dumps(document)}\n\n".encode()


def _window(lines: Sequence[str], unknown: str | None) -> KernelWindow:
    return KernelWindow(tuple(map(KernelRecord, lines)), unknown)
