"""Tells a backend that damages characters from a model that copies them badly.

A model's mistakes are well formed and scattered. Damage leaves traces (U+FFFD, mojibake) or follows a rule:
it takes every character of one length, or every one that holds a certain byte.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from urllib.parse import quote as percent_encoded

from releasecheck.api import Exchange, find_mojibake, quote

from .replies import REPLACEMENT

CONTINUATION_BYTES = frozenset(range(0x80, 0xC0))
MIN_WITNESSES = 3
"""So many characters must be lost, with none kept, before their class or byte is blamed."""
MAX_SUSPECTS = 4
CONTROL = "one two three"
"""The easy twin of a probe. It is ASCII, so a cap cannot cut one of its characters."""
CONTROL_TOKENS = 16
_SPARE_TOKENS = CONTROL_TOKENS - 4  # What a model that passed the control can have added to it.

# Common Chinese characters. Each continuation byte, and each lead from E4 to E9, is in four of them or more.
_WITNESSES = (
    "的一是在不了有和这中大上个国我以要他时来用们生于出就分对会可发年动工也能下过子说种面而方后多定行"
    "学法所民得十之部度家电力里如水化高自理起物实加都体当点本开它还因由其然前天日那社事平形表间样关各"
    "内数正你明原利第向道条只没结解公系很立代已展果料革式设长求基资流别角强被干回则给色增验青划"
)
_MOST_CHARS = 1000  # Far beyond any probe's cap; aligning texts takes quadratic time.


def obeys(control: Exchange) -> bool:
    """Whether the model copied `CONTROL`, and then stopped."""
    words = re.findall("[a-z]+", control.reply.answer.lower())
    return CONTROL in " ".join(words) and not control.at_cap


def copy_cap(text: str) -> int:
    """A token cap that a copy stays under, even if the vocabulary spells each character byte by byte."""
    ascii_tokens = len(re.findall(" ?[a-z]+|[ -~]", text))
    return ascii_tokens + len("".join(_non_ascii(text)).encode()) + _SPARE_TOKENS


@dataclass(frozen=True)
class Copy:
    """A probe and the reply to it. A probe starts and ends with an ASCII word, its frame."""

    sent: str
    reply: str

    @cached_property
    def got(self) -> str:
        return unicodedata.normalize("NFC", self.reply[:_MOST_CHARS])

    @cached_property
    def kept(self) -> list[str]:
        return [char for char in _non_ascii(self.sent) if char in self.got]

    @cached_property
    def lost(self) -> list[str]:
        return [char for char in _non_ascii(self.sent) if char not in self.got]

    @cached_property
    def body(self) -> str | None:
        """The reply from one end of the frame to the other, unless it has words of its own between them."""
        words = self.sent.split()
        frame = re.search(
            f"{re.escape(words[0])}.*{re.escape(words[-1])}", self.got, re.DOTALL | re.IGNORECASE
        )
        if frame is None:
            return None
        known = f"{_ascii(self.sent)} {_ascii(unicodedata.normalize('NFD', self.sent))}".lower()
        own_words = [word for word in re.findall("[a-z]{3,}", frame[0].lower()) if word not in known]
        return frame[0] if len(own_words) < 2 else None  # A translation is no copy.

    @property
    def attempted(self) -> bool:
        """Whether the model set out to copy, so that what is missing means something."""
        return self.body is not None or len(self.kept) > len(self.lost)

    @cached_property
    def replaced(self) -> list[str]:
        """The characters that have U+FFFD in their place."""
        if REPLACEMENT not in self.got:
            return []
        edits = SequenceMatcher(None, self.sent, self.got, autojunk=False).get_opcodes()
        return [
            char
            for _, start, end, got_start, got_end in edits
            if set(self.got[got_start:got_end]) - {" "} == {REPLACEMENT}
            for char in self.sent[start:end]
            if char in self.lost
        ]


def find_damage(copies: Sequence[Copy]) -> str | None:
    """What the backend did to these copies, all made in one mode; None if the model can be to blame."""
    return next(_damage(copies), None)


def _damage(copies: Sequence[Copy]) -> Iterator[str]:
    """Each cause that fits, the most telling first."""
    for copy in copies:
        for garbled, meant in find_mojibake(copy.got).items():
            if meant in copy.lost:
                yield f"{meant!r} came back as the mojibake {quote(garbled)}"
        for char in copy.lost:
            for escape in _escapes(char):
                if escape.lower() in copy.got.lower():
                    yield f"{char!r} came back as the escape {escape}"
    tried = [copy for copy in copies if copy.attempted]
    replaced = [char for copy in tried for char in copy.replaced]
    fate = "became U+FFFD" if replaced else "was lost"
    guilty = guilty_bytes(tried)
    holders = [char for copy in tried for char in copy.lost if set(guilty) & set(char.encode())]
    # All emoji share 0x9F. The byte is the better name only if it takes characters of another length too.
    if len(set(map(_length, holders))) < 2:
        for length, chars in _lost_classes(tried):
            yield f"every {length}-byte character {fate} ({_listed(chars)})"
    if guilty:
        common = [byte for byte in guilty if all(byte in char.encode() for char in holders)]
        yield f"every character that holds byte {name_bytes(common or guilty)} {fate} ({_listed(holders)})"
    if replaced:
        yield f"U+FFFD came back in place of {_listed(replaced)} ({replaced[0].encode().hex(' ').upper()})"
    if len(copies) > 1 and all(_stops_at_non_ascii(copy) for copy in copies):
        yield "every reply stops at its first non-ASCII character"


def _lost_classes(copies: Sequence[Copy]) -> Iterator[tuple[int, list[str]]]:
    """Each UTF-8 length of which no character came back, not even a wrong one."""
    for length in (2, 3, 4):
        sent = [char for copy in copies if copy.body for char in copy.lost if _length(char) == length]
        came = (char for copy in copies for char in copy.got if char != REPLACEMENT)
        if len(set(sent)) >= MIN_WITNESSES and length not in map(_length, came):
            yield length, sent


def suspect_bytes(copies: Iterable[Copy]) -> Counter[int]:
    """The bytes that no kept character holds, each with the number of lost characters that hold it."""
    tried = [copy for copy in copies if copy.attempted]
    cleared = bytes_back(tried)
    lost = dict.fromkeys(char for copy in tried for char in copy.lost)
    return Counter(byte for char in lost for byte in dict.fromkeys(char.encode()) if byte not in cleared)


def guilty_bytes(copies: Sequence[Copy]) -> list[int]:
    """The suspects with enough witnesses, provided that the model copied nearly everything else."""
    guilty = {byte for byte, count in suspect_bytes(copies).items() if count >= MIN_WITNESSES}
    others = [char for copy in copies for char in copy.lost if not guilty & set(char.encode())]
    kept = [char for copy in copies for char in copy.kept]
    if len(kept) < max(MIN_WITNESSES, 5 * len(others)):
        return []
    # A model can swap three emoji for three others, and all of them start with the same two bytes.
    return sorted(guilty - set("".join(copy.got for copy in copies).replace(REPLACEMENT, "").encode()))


def witness_probe(copies: Sequence[Copy]) -> str | None:
    """A probe of further characters that hold the suspect bytes, between two that the model has copied."""
    suspects = suspect_bytes(copies)
    seen = "".join(copy.sent for copy in copies)
    controls = [char for copy in copies for char in copy.kept if _length(char) == 3]
    chosen: list[str] = []
    for byte, _ in suspects.most_common(MAX_SUSPECTS):
        holders = [char for char in _WITNESSES if byte in char.encode() and char not in chosen]
        # Best is a character that is new, and that no other suspect could have taken.
        holders.sort(key=lambda char: (len(suspects.keys() & set(char.encode())), char in seen))
        chosen += holders[:MIN_WITNESSES]
    if not chosen or len(controls) < 2:
        return None
    return f"red {controls[-2]}{''.join(chosen)}{controls[-1]} blue"


def lost_in_one_mode(good: Sequence[Copy], bad: Sequence[Copy]) -> list[str]:
    """Characters that one mode returns and the other leaves out of a reply that is otherwise the same."""
    replies = {copy.sent: copy for copy in good}
    lost: list[str] = []
    for copy in bad:
        if other := replies.get(copy.sent):
            missing = [char for char in other.kept if char in copy.lost]
            without = "".join(char for char in other.got if char not in missing)
            if without.split() == copy.got.split():
                lost += missing
    return lost


def bytes_back(copies: Iterable[Copy]) -> set[int]:
    """The bytes of the non-ASCII characters that came back."""
    return {byte for copy in copies for char in copy.kept for byte in char.encode()}


def name_bytes(values: Iterable[int], most: int = 8) -> str:
    names = [f"0x{byte:02X}" for byte in sorted(values)]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _escapes(char: str) -> list[str]:
    units = char.encode("utf-16-be").hex(" ", 2).split()
    return [
        "".join(f"\\u{unit}" for unit in units),
        "".join(f"\\x{byte:02x}" for byte in char.encode()),
        percent_encoded(char),
        f"&#{ord(char)};",
    ]


def _stops_at_non_ascii(copy: Copy) -> bool:
    first = _non_ascii(copy.sent)[:1]
    return bool(first) and copy.got.strip() == copy.sent.partition(first[0])[0].strip()


def _listed(chars: Iterable[str]) -> str:
    return quote("".join(dict.fromkeys(chars)), 8)


def _length(char: str) -> int:
    return len(char.encode())


def _ascii(text: str) -> str:
    return text.encode("ascii", "ignore").decode()


def _non_ascii(text: str) -> list[str]:
    return [char for char in text if not char.isascii()]
