"""Garbage in the choice of characters: broken encodings, and scripts that nothing asked for."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from string import punctuation

from releasecheck.text.sample import Finding, Sample, quote
from releasecheck.text.spelling import REPLACEMENT

# Japanese and Korean mix these in one word.
_EAST_ASIAN = frozenset({"CJK", "HIRAGANA", "KATAKANA", "HANGUL", "BOPOMOFO", "IDEOGRAPHIC"})
# English has a use for these: formulas and units are written in Greek.
_AT_HOME = frozenset({"LATIN", "GREEK"})

_NON_ASCII_WORD = re.compile(r"(?<!\S)[!-~]*+[^\x00-\x7f\s]\S*+")
_UNBROKEN = re.compile(r"[^\s\ufffd0-9A-Za-z]{8,}+")
_LETTERS = re.compile(r"[^\W\d_]{4,32}")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f\ud800-\udfff]")
_ASKS_FOR_MARKS = re.compile(r"punctuation|symbol|character|password|regex|regular expr", re.IGNORECASE)
_MANY_CONTROLS = 6
_SHORT_REPLY, _CLOSE_BY = 80, 200  # Characters.
_LAYOUT = frozenset("-=_*#~.+^|:/\\<>()[]{}")


def _misread_bytes() -> dict[str, int]:
    """The byte behind each character when UTF-8 is read as Latin-1, Windows-1252 or byte-level BPE."""
    table = {chr(byte): byte for byte in range(0x80, 0x100)}
    table |= {bytes([byte]).decode("cp1252", "ignore") or chr(byte): byte for byte in range(0x80, 0xA0)}
    return table | {chr(0x122 + index): byte for index, byte in enumerate([*range(0x80, 0xA1), 0xAD])}


_BYTE_OF = _misread_bytes()
_TAIL = "[" + "".join(char for char, byte in _BYTE_OF.items() if byte < 0xC0) + "]"
_MOJIBAKE = re.compile(f"[Â-ß]{_TAIL}|[à-ï]{_TAIL}{{2}}|[ð-ô]{_TAIL}{{3}}")


def find_mojibake(text: str) -> dict[str, str]:
    """Each stretch that is one character's UTF-8 read a byte at a time, with that character: `{"Ã©": "é"}`."""
    found = {}
    for garbled in _MOJIBAKE.findall(text):
        if meant := bytes(_BYTE_OF[char] for char in garbled).decode(errors="ignore"):
            found[garbled] = meant
    return found


@lru_cache(maxsize=4096)
def script_of(char: str) -> str | None:
    """The writing system of a letter, by the first word of its Unicode name. None for anything else."""
    if unicodedata.category(char) not in ("Lu", "Ll", "Lo"):
        return None
    script = unicodedata.name(unicodedata.normalize("NFKC", char)[0], "CJK").split()[0]
    return "CJK" if script in _EAST_ASIAN else script


def broken_encoding(sample: Sample) -> Iterator[Finding]:
    """`可以��助`, `Ã©`, NUL. A model can write any of them by itself, so only many control characters fail."""
    text = sample.text
    if (control := _CONTROL.search(text)) and not sample.is_echo(control[0]):
        is_flood = len(_CONTROL.findall(text)) >= max(_MANY_CONTROLS, len(text) // 100)
        yield Finding("control-character", f"the control character {control[0]!r}", is_flood, control.start())
    if text.isascii():
        return
    # The token cap may fall inside the last character.
    count = (text.rstrip(REPLACEMENT) if sample.cut else text).count(REPLACEMENT)
    if count and not sample.is_echo(REPLACEMENT):
        offset = text.index(REPLACEMENT)
        message = f"{count} U+FFFD, the first in {quote(text[max(0, offset - 6) : offset + 8])}"
        yield Finding("replacement", message, False, offset)
    for garbled, meant in find_mojibake(text).items():
        # Other pairs occur in real text, such as ß before a closing quote.
        if (len(garbled) > 2 or garbled[0] in "ÂÃÅÐÑ") and not sample.is_echo(garbled):
            message = f"the mojibake {quote(garbled)} for {meant!r}"
            yield Finding("mojibake", message, False, text.index(garbled))


def dropped_letters(sample: Sample) -> Iterator[Finding]:
    """`sch ne` in the reply to a request that held `schöne`."""
    if sample.sent.isascii():
        return
    accented = [word for word in dict.fromkeys(_LETTERS.findall(sample.sent)) if not word.isascii()]
    for word in accented[-32:]:  # The last ones are the likeliest to be echoed, and the cost stays linear.
        if sum(map(str.isascii, word)) < 4 or not (word[0].isascii() and word[-1].isascii()):
            continue
        for filler in ("", " ", "?"):
            remains = "".join(char if char.isascii() else filler for char in word)
            offset = sample.text.find(remains)
            if offset >= 0 and not sample.is_echo(remains):
                yield Finding("dropped-letters", f"{quote(remains)} for {quote(word)}", False, offset)


def mixed_scripts(sample: Sample) -> Iterator[Finding]:
    """`取得以及ISMATCHINGॐ`. One foreign script is a quotation, or a bilingual model's slip."""
    if sample.text.isascii():
        return
    strange = _scripts(sample.text) - _AT_HOME - _scripts(sample.sent)
    if len(strange) < 2:
        return
    # Each word in which one of those scripts is joined to another, by its offset.
    glued: dict[int, set[str]] = {}
    for word in _NON_ASCII_WORD.finditer(sample.text):
        for left, right in pairwise(map(script_of, word[0])):
            if left and right and left != right and (found := strange & {left, right}):
                glued.setdefault(word.start(), set()).update(found)
    if glued or len(strange) > 2:
        offset = min(glued, default=0)
        names = ", ".join(sorted(name if name == "CJK" else name.title() for name in strange)[:4])
        message = f"a mix of scripts that the request lacks ({names}): {quote(sample.text[offset:])}"
        yield Finding("mixed-scripts", message, _is_more_than_slips(sample, glued), offset)


def _is_more_than_slips(sample: Sample, glued: dict[int, set[str]]) -> bool:
    """A small model misspells a foreign word here and there. Salad does it word after word, in any script."""
    scripts = set().union(*glued.values())
    if len(scripts) < 2:
        return False
    if len(sample.text) <= _SHORT_REPLY or len(scripts) > 3:
        return True
    offsets = list(glued)
    for number in range(len(offsets) - 2):
        three = offsets[number : number + 3]
        if three[-1] - three[0] <= _CLOSE_BY and len(set(map(frozenset, map(glued.__getitem__, three)))) > 1:
            return True
    return False


def few_symbols(sample: Sample) -> Iterator[Finding]:
    """`Α🤗🤗ｭｭｭ🤗ｭ`: a handful of tokens take turns, with no period."""
    for match in _UNBROKEN.finditer(sample.text):
        stretch, symbols = match[0], set(match[0])
        if not 2 <= len(symbols) <= min(8, 0.4 * len(stretch)) or sample.in_code(match.start()):
            continue
        scripts = set(map(script_of, symbols))
        if len(scripts) > 1 and not stretch.isascii():
            # Letters of one script with its punctuation are a language.
            is_odd = len(scripts - {None}) > 1 or any(unicodedata.category(c) == "So" for c in symbols)
        else:
            marks = sum(char.isascii() and char not in _LAYOUT for char in stretch)
            is_odd = len(stretch) >= 12 and 2 * marks > len(stretch) and not stretch.startswith(("[", "{"))
        is_endless = sample.ran_to_cap(match.end()) and sample.is_all(*match.span()) and "|" not in symbols
        if (is_odd or (is_endless and len(stretch) >= 16)) and not sample.is_echo(stretch):
            message = f"{len(stretch)} characters drawn from only {len(symbols)}: {quote(stretch)}"
            fatal = is_endless or not (all(map(sample.is_echo, symbols)) or sample.is_slip(*match.span()))
            yield Finding("few-symbols", message, fatal, match.start())


def only_marks(sample: Sample) -> Iterator[Finding]:
    """`)."!+,'-$..-.`: a whole reply of one line, with many kinds of punctuation and nothing to punctuate."""
    line = sample.text.strip()
    if any(map(str.isalnum, line)) or "\n" in line or "`" in line or sample.is_echo(line):
        return
    # A face is made of other signs, and a pattern or a program of few that end a clause.
    if len(set(line) & set(punctuation)) >= 7 and len(set(line) & set(",.!?;\"'")) >= 4:
        yield Finding(
            "only-marks",
            f"nothing but punctuation: {quote(line)}",
            not _ASKS_FOR_MARKS.search(sample.sent),
            0,
        )


def _scripts(text: str) -> set[str]:
    return {script for char in set(text) if (script := script_of(char))}
