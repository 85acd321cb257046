"""What FastFlowLM 0.9.45 does differently for each family of models."""

import re
from typing import NamedTuple

from releasecheck.evidence.machine import Model


class Family(NamedTuple):
    """The first six are its sampling defaults, of those that the gate changes."""

    temperature: float = 0.8
    repetition_penalty: float = 1
    frequency_penalty: float = 0
    presence_penalty: float = 0
    top_k: int = 40
    top_p: float = 0.9
    thinks: bool | None = None
    """Where its thinking switch stands after a load; None if it has none."""
    takes_tools: bool = False
    """Whether `tools` reaches its prompt."""
    keeps_thought_in_content: bool = False
    spells_bytes: bool = False


_QWEN3_5 = Family(0.7, 1, 1, 1.5, 20, 0.8, thinks=False, takes_tools=True, keeps_thought_in_content=True)
# The first pattern that matches the start of a tag holds. Lemonade writes `-` for the tag's `:`.
_FAMILIES = {
    r"llama-?3|phi-?4": Family(),
    r"deepseek-r1": Family(0.8, 1.05, 1.05),
    r"qwen3\.5[:-]0\.8b": _QWEN3_5._replace(takes_tools=False),
    r"qwen3\.5(?!-omni)": _QWEN3_5,
    r"qwen3\.6": _QWEN3_5._replace(frequency_penalty=0),
    r"qwen3-?vl": Family(0.8, 1.05, 1.05, takes_tools=True, keeps_thought_in_content=True),
    r"qwen3-(it|tk)": Family(takes_tools=True),
    r"qwen3([:-]0\.6b|$)": Family(thinks=False),
    r"qwen3[:-]1\.7b": Family(thinks=True),
    r"qwen3[:-]\d": Family(thinks=True, takes_tools=True),
    r"qwen2\.5-?vl": Family(0.6, 1.05, 1.05, 0, 10, 0.8),
    r"qwen2\.5": Family(0.6, 1.1, 1.1, 0, 10, 0.95),
    r"gemma-?4": Family(1, 1, 1, 1, 64, 0.95, thinks=False, takes_tools=True, spells_bytes=True),
    r"gemma-?3|medgemma|translategemma": Family(0.8, 1.05, 1.05, 0, 40, 0.95, spells_bytes=True),
    r"gpt-oss": Family(0.6, 1.05, 1.05, 0, 10, 0.95),
    r"lfm2\.5-tk": Family(0.1, 1.05, 1, 0, 10, 0.1),
    r"lfm2": Family(0.3, top_k=10, top_p=0.95),
    r"nanbeige": Family(0.6, top_k=20, top_p=0.95),
}
# The two smallest sizes of Gemma 3 take only text, and its bare tag means 1b.
_SEEING = re.compile(r"gemma-?3[:-](?!1b|270m)|medgemma|translategemma|gemma-?4|qwen(2\.5|3)-?vl|qwen3\.[56]")


def sees(model: Model) -> bool:
    return bool(_SEEING.match(model.id.lower()))


def family_of(model: Model) -> Family | None:
    """Behind Lemonade a model may have any name, and its fingerprint is the tag."""
    for name in filter(None, (model.fingerprint, model.id)):
        for pattern, family in _FAMILIES.items():
            if re.match(pattern, name.lower()):
                return family
    return None
