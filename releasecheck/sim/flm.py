"""One simulated `flm` process: its connection slots, its settings, and the ways of its model's family.

Its facts are kept apart from those of backends/flm.py, so that a mistake there shows here.
"""

import threading
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

SLOTS = 10
SAMPLING = ("temperature", "top_k", "top_p", "repetition_penalty", "frequency_penalty", "presence_penalty")


class Family(NamedTuple):
    sampling: tuple[float, ...] = (0.8, 40, 0.9, 1, 0, 0)
    thinks: bool = False
    """Right after a load."""
    has_switch: bool = False
    whole_thought: Literal["field", "inline"] = "field"
    """Where an unstreamed reply keeps a finished thought."""
    cut_thought: Literal["inline", "twice", "untagged", "field"] = "inline"
    """And one that the cap cut."""
    takes_tools: bool = False
    spells_bytes: bool = False
    """A character outside its vocabulary comes out as `<0xE2>...`."""


# A model belongs to the first family with which its name starts.
_FAMILIES = {
    "llama3": Family(),
    "qwen3.5": Family((0.7, 20, 0.8, 1, 1, 1.5), has_switch=True, whole_thought="inline", takes_tools=True),
    "qwen3": Family(thinks=True, has_switch=True, takes_tools=True),
    "qwen2.5": Family((0.6, 10, 0.95, 1.1, 1.1, 0)),
    "deepseek-r1": Family((0.8, 40, 0.9, 1.05, 1.05, 0), thinks=True, cut_thought="twice"),
    "nanbeige": Family((0.6, 20, 0.95, 1, 0, 0), thinks=True, cut_thought="untagged"),
    "gpt-oss": Family((0.6, 10, 0.95, 1.05, 1.05, 0), thinks=True, cut_thought="field"),
    "gemma3": Family((0.8, 40, 0.95, 1.05, 1.05, 0), spells_bytes=True),
    "": Family(has_switch=True, takes_tools=True),
}


@dataclass
class Defects:
    """Those of FastFlowLM 0.9.45. The healthy board has none, as if they had been fixed."""

    leaks_slots: bool = False
    keeps_settings: bool = False


class Flm:
    def __init__(self, name: str, defects: Defects) -> None:
        self.family = next(family for start, family in _FAMILIES.items() if name.startswith(start))
        self.defects = defects
        self.settings = self._defaults()
        """What holds for a request that sets nothing."""
        self.lost_slots = 0
        self.cancelled: set[str] = set()
        """The `request_id`s that were posted to /api/cancel."""
        self._connections = 0
        self._lock = threading.Lock()

    def settings_for(self, fields: dict[str, Any]) -> dict[str, Any]:
        settings = self.settings | {name: fields[name] for name in SAMPLING if name in fields}
        if self.family.has_switch:
            settings["think"] = fields.get("think", settings["think"])
            if "reasoning_effort" in fields:
                settings["think"] = fields["reasoning_effort"] != "none"
        if self.defects.keeps_settings:
            self.settings = settings
        return settings

    @property
    def is_full(self) -> bool:
        return self._connections + self.lost_slots >= SLOTS

    def take_slot(self) -> bool:
        with self._lock:
            if self.is_full:
                return False
            self._connections += 1
            return True

    def free_slot(self) -> None:
        with self._lock:
            self._connections -= 1

    def stream_was_closed(self) -> None:
        with self._lock:
            self.lost_slots += self.defects.leaks_slots

    def _defaults(self) -> dict[str, Any]:
        return dict(zip(SAMPLING, self.family.sampling, strict=True)) | {"think": self.family.thinks}
