"""ryzenai-server, a backend that is met only behind Lemonade."""

from typing import Any

from releasecheck.backends.openai import Backend


def _device_for(name: str, options: Any) -> str | None:
    """A hybrid model reads the prompt on the NPU, and writes on the GPU."""
    return "gpu|npu" if name.lower().endswith("-hybrid") else None


BACKEND = Backend(
    name="ryzenai",
    recipe="ryzenai-llm",
    needs_npu=True,
    device_for=_device_for,
    processes=("ryzenai-server",),
    gaps={
        "schema": "ryzenai-server ignores response_format",
        "logprobs": "ryzenai-server ignores logprobs",
        "tokenize": "ryzenai-server has no tokenize route",
        "length-whole": "ryzenai-server says `stop` when the cap cuts a reply",
        "length-stream": "ryzenai-server says `stop` when the cap cuts a reply",
        "finish-reason": "ryzenai-server may end a stream with usage and no finish_reason",
        "refuse-long": "ryzenai-server shortens an over-long prompt",
    },
)
