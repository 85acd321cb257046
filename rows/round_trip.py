"""Texts that between them hold every byte of valid UTF-8, and what a tokenizer's pieces made of one."""

from dataclasses import dataclass
from difflib import SequenceMatcher

PLAIN = "The dentist's café opens at 9:30, twice a week.\n歯医者 ⌈m/2⌉ schön 😀"

# Each is unchanged by NFC, which some tokenizers apply. The 243 bytes are all but C0, C1 and F5 to FF.
EVERY_BYTE = {
    "ASCII": "x" + "".join(map(chr, range(0x80))),
    "continuation bytes": "x" + "".join(chr(0x4E00 + low) for low in range(64)),
    "2-byte leads": "x " + " ".join(chr(0x40 * lead + 0x23) for lead in range(2, 32)),
    "3- and 4-byte leads": "x "
    + " ".join(
        map(chr, [0x905, *range(0x1100, 0xFFFF, 0x1000), 0x1F600, 0x40000, 0x80000, 0xE0041, 0x100000])
    ),
}

RARE_BYTES = frozenset([*range(0x20), 0x7F, 0xF1, 0xF2, 0xF3, 0xF4]) - frozenset(b"\t\n\r")
"""No ordinary text holds these, so a vocabulary may have no token for them. SmolLM2's lacks eight."""

_UNKNOWN_TOKENS = (b"<unk>", b"[UNK]")
_MOST_BYTES = 2000  # Far beyond any text above; aligning takes quadratic time.


@dataclass(frozen=True)
class RoundTrip:
    lost: frozenset[int] = frozenset()
    """Bytes that vanished or became the unknown token."""
    changed: frozenset[int] = frozenset()
    """Bytes that became other bytes."""
    added: bytes = b""


def compare_bytes(sent: bytes, back: bytes) -> RoundTrip:
    """How `back` differs from `sent`, apart from the space that SentencePiece puts first."""
    back = back[:_MOST_BYTES].removeprefix(b" ")
    for unknown in _UNKNOWN_TOKENS:
        back = back.replace(unknown, b"")
    if back == sent:
        return RoundTrip()
    lost: set[int] = set()
    changed: set[int] = set()
    added = b""
    for edit, start, end, back_start, back_end in SequenceMatcher(None, sent, back, False).get_opcodes():
        if edit == "delete":
            lost.update(sent[start:end])
        elif edit == "replace":
            changed.update(sent[start:end])
        elif edit == "insert":
            added += back[back_start:back_end]
    # A whole character may go for the sake of one byte. Its others are cleared if they came back elsewhere.
    guilty = (lost | changed) - set(back) or lost | changed
    return RoundTrip(frozenset(lost & guilty), frozenset(changed & guilty), added)
