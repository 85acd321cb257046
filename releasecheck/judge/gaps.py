"""What each backend is known not to do. A known gap is a SKIP or a note; any other is a FAIL."""

import re
from typing import NamedTuple

from releasecheck.evidence.machine import Model, Server


class Gap(NamedTuple):
    where: str
    """A model's backend, or `server:` and a kind of server."""
    feature: str
    reason: str
    fixed_in: tuple[int, ...] | None = None
    """The server version from which the gap is closed."""


GAPS = (
    Gap("fastflowlm", "schema", "FastFlowLM ignores response_format"),
    Gap("fastflowlm", "logprobs", "FastFlowLM ignores logprobs"),
    Gap("fastflowlm", "tokenize", "FastFlowLM has no tokenize route"),
    Gap("fastflowlm", "stop", "FastFlowLM ignores stop strings"),
    Gap("fastflowlm", "length-whole", "FastFlowLM says `stop` when the cap cuts a whole reply"),
    Gap("fastflowlm", "prompt-count", "FastFlowLM counts only the prompt tokens that were not cached"),
    Gap("fastflowlm", "cut-character", "FastFlowLM hangs when the cap cuts a character"),
    Gap("fastflowlm", "thinking-reset", "FastFlowLM keeps the thinking switch for later requests"),
    Gap("fastflowlm", "error-status", "FastFlowLM sends most errors with HTTP 200, outside any event"),
    Gap("fastflowlm", "malformed", "FastFlowLM is not known to survive a request without messages"),
    Gap("ryzenai", "schema", "ryzenai-server ignores response_format"),
    Gap("ryzenai", "logprobs", "ryzenai-server ignores logprobs"),
    Gap("ryzenai", "tokenize", "ryzenai-server has no tokenize route"),
    Gap("ryzenai", "length-whole", "ryzenai-server says `stop` when the cap cuts a reply"),
    Gap("ryzenai", "length-stream", "ryzenai-server says `stop` when the cap cuts a reply"),
    Gap("ryzenai", "finish-reason", "ryzenai-server may end a stream with usage and no finish_reason"),
    Gap("ryzenai", "refuse-long", "ryzenai-server shortens an over-long prompt"),
    Gap("ollama", "tokenize", "ollama has no tokenize route"),
    Gap("ollama", "refuse-long", "ollama shortens an over-long prompt"),
    Gap("server:fastflowlm", "unknown-model", "`flm serve` loads another model when it gets an unknown name"),
    Gap("server:llama.cpp", "unknown-model", "llama-server answers to any model name"),
    Gap(
        "server:lemonade",
        "error-status",
        "Lemonade before 11.6 sends a stream's error outside any event",
        (11, 6),
    ),
)


def known_gap(feature: str, model: Model | None, server: Server | None) -> str | None:
    places = (model and model.backend, server and f"server:{server.kind}")
    version = tuple(map(int, re.findall(r"[0-9]{1,9}", server.version or ""))) if server else ()
    for gap in GAPS:
        if (
            gap.feature == feature
            and gap.where in places
            and (gap.fixed_in is None or version < gap.fixed_in)
        ):
            return gap.reason
    return None
