"""Pure functions on a reply's text. Only the names in `__all__` are public; the submodules may change."""

from releasecheck.text.masks import VocabMasks
from releasecheck.text.spelling import spells

__all__ = ["VocabMasks", "spells"]
