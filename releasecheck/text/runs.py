"""Garbage that repeats itself: what a sampler makes of NaN or stale logits."""

import re
from collections.abc import Iterator

from releasecheck.text.sample import Finding, Sample, quote

MIN_RUN = 6
MAX_FLOURISH = 12  # "Noooooooo", a row of stars, XXXXXXXX for a secret.
MAX_LINE = 200  # No rule or drawing is wider.
_CONFLICT_MARKER = 7  # The length of git's <<<<<<< and >>>>>>>.

# What a rule makes of a run: no healthy model writes it, a weak one might, or it is ordinary text.
_FATAL, _DOUBTFUL, _ORDINARY = True, False, None

_DRAWING = frozenset("-=_*#~.+^|:·•…–—―‾¯") | frozenset(map(chr, range(0x2500, 0x2600)))
_SKETCHING = _DRAWING | frozenset("/\\<>()[] ")

_CHARACTER_RUN = re.compile(rf"(\S)\1{{{MIN_RUN - 1},}}+")
_LONG_WORD = re.compile(r"(?<!\S)\S{6,}+")
_UNIT_RUN = re.compile(r"(.{2,16}?)\1{2,}+")
_WORD_RUN = re.compile(r"(?<!\S)(\S{1,24}+)(?: {1,2}\1(?!\S)){7,}+")
_HEX_START = re.compile(r"(?:#|0x)[0-9a-f]*\Z", re.IGNORECASE)
# Laughter, and the entities, tags and commands of HTML and LaTeX.
_USUAL_UNIT = re.compile(
    r"(?:h[aeio]|[aeio]h|[ln]a|a[ln]|blah)-?|-h[aeio]|&\w+;|<\w+/?>|\\\w+", re.IGNORECASE
)
_WHITESPACE_RUN = re.compile(r"\s{8,}+")
_ONE_DIGIT_NUMBERS = re.compile(r"(?<![0-9])([0-9])\1*+(?:[\s,.]{1,3}+\1++(?![0-9])){3,}+")


def character_runs(sample: Sample) -> Iterator[Finding]:
    """`////////`, `2+!!!!!!`."""
    for match in _CHARACTER_RUN.finditer(sample.text):
        fatal = _judge_run(sample, match[1], *match.span())
        if fatal is not _ORDINARY and not sample.is_echo(match[0]):
            message = f"a run of {len(match[0])} {match[1]!r} characters"
            fatal = fatal and not sample.is_slip(*match.span())
            yield Finding("character-run", message, fatal, match.start())


def _judge_run(sample: Sample, char: str, start: int, end: int) -> bool | None:
    if char.isdigit():
        return _judge_digits(sample, char, start, end)
    length, before, unending = end - start, sample.before(start), sample.ran_to_cap(end)
    if char in "-=" and not {"|", "+"}.isdisjoint(sample.text[end : end + 3]):
        return _ORDINARY  # A table's rule is as wide as its widest cell.
    if char in "<>" and length == _CONFLICT_MARKER and not sample.is_all(start, end):
        return _ORDINARY
    if length > MAX_LINE or sample.is_all(start, end):
        return _FATAL
    if char in _DRAWING:
        trails_words = sample.before(start, 2).removesuffix(" ")[-1:].isalnum()
        return _FATAL if trails_words and sample.is_last(end) and length >= 2 * MAX_FLOURISH else _ORDINARY
    if sample.in_code(start):
        return length > 80 if unending else _ORDINARY
    if _HEX_START.search(sample.before(start, 18)) and char in "abcdefABCDEF" and length <= 16:
        return _ORDINARY
    if unending:
        return _FATAL
    if _is_drawn_line(sample, start, end):
        return _ORDINARY
    if char in "!?":
        return _DOUBTFUL if before.isalpha() and length < 8 else _FATAL
    is_stretched_word = char.islower() or (char.isalpha() and (not char.isupper() or char in "AEIOUHX"))
    is_picture = not char.isascii() and not char.isalpha() and char != "\ufffd"
    return _ORDINARY if length <= MAX_FLOURISH and (is_stretched_word or is_picture) else _FATAL


def _judge_digits(sample: Sample, digit: str, start: int, end: int) -> bool | None:
    length, before, unending = end - start, sample.before(start), sample.ran_to_cap(end)
    is_long = length > MAX_FLOURISH
    if before.isdigit() or before == ".":  # A small model can lose count of a big number's zeros.
        return _DOUBTFUL if length > MAX_LINE or (unending and is_long) else _ORDINARY
    if sample.is_all(start, end) and (unending or digit == "0"):
        return _FATAL
    return _FATAL if length > 64 or (sample.is_last(end) and is_long) else _ORDINARY


def _is_drawn_line(sample: Sample, start: int, end: int) -> bool:
    """A line of a drawing, or a comment's banner: no words on it, and more lines below."""
    head = sample.before(start, MAX_LINE).rpartition("\n")[2]
    tail, newline, _ = sample.text[end : end + MAX_LINE].partition("\n")
    if not newline or sample.is_last(end + len(tail)):
        return False
    return not any(map(str.isalnum, head + sample.text[start] + tail))


def unit_runs(sample: Sample) -> Iterator[Finding]:
    """`nettenettenette`, `?"?"?"`."""
    for word in _LONG_WORD.finditer(sample.text):
        if 3 * len(set(word[0])) > 2 * len(word[0]) and len(word[0]) < 12:
            continue  # Too varied to hold a unit three times, as nearly every word is.
        for match in _UNIT_RUN.finditer(sample.text, *word.span()):
            unit, (start, end) = match[1], match.span()
            if len(set(unit)) == 1:
                continue
            if unit.startswith(sample.text[end : min(word.end(), end + len(unit) + 1)]):
                end = word.end()  # The last unit is unfinished.
            fatal = _judge_units(sample, unit, start, end)
            if fatal is not _ORDINARY and not sample.is_echo(match[0]):
                message = f"{quote(unit)} {len(match[0]) // len(unit)} times without a space"
                yield Finding("unit-run", message, fatal, start)


def _judge_units(sample: Sample, unit: str, start: int, end: int) -> bool | None:
    length, repeats = end - start, (end - start) // len(unit)
    is_all, is_last = sample.is_all(start, end), sample.is_last(end)
    if _SKETCHING.issuperset(unit):
        return _FATAL if length > 2 * MAX_LINE or (is_all and "|" not in unit) else _ORDINARY
    if any(map(str.isdigit, unit)) and not any(map(str.isalpha, unit)):
        return _ORDINARY  # A number or a list of them: the rules for floods and loops see to those.
    is_ornament = not any(char.isascii() or char.isalpha() for char in unit)
    is_usual = is_ornament or _USUAL_UNIT.fullmatch(unit) or sample.in_code(start)
    if repeats < 8 and is_usual:
        return _ORDINARY
    if is_all or (is_last and length >= 12):
        return _FATAL
    if repeats >= 8:
        return _DOUBTFUL if is_usual else _FATAL
    return _DOUBTFUL if length >= 12 or is_last else _ORDINARY


def word_runs(sample: Sample) -> Iterator[Finding]:
    """`the the the the the the the the`: one token for ever, where the token starts with a space."""
    for match in _WORD_RUN.finditer(sample.text):
        word = match[1]
        # "very, very, very" is a phrase loop, and "0 0 0" a flood.
        is_phrase = any(map(str.isalnum, word)) and not word.isalpha()
        if is_phrase or sample.is_echo(match[0]):
            continue
        is_picture = _SKETCHING.issuperset(word) or not (word.isascii() or word.isalpha())
        is_picture &= not sample.is_all(*match.span())
        if len(match[0]) > MAX_LINE or not (is_picture or sample.in_code(match.start())):
            message = f"{quote(word)} {len(match[0].split())} times in a row"
            yield Finding("word-run", message, not sample.asks_to_repeat(word), match.start())


def whitespace_floods(sample: Sample) -> Iterator[Finding]:
    r"""`\n\n\n2.\n\n`, or blank lines without end."""
    text = sample.text
    for match in _WHITESPACE_RUN.finditer(text):
        length, lines = len(match[0]), match[0].count("\n")
        unending = sample.ran_to_cap(match.end())
        # Indentation follows a newline, and a table's padding is in a line with a bar.
        is_layout = lines > 0 or "|" in sample.before(match.start(), MAX_LINE)
        fatal = length > 2 * MAX_LINE or lines >= 32
        fatal |= unending and (lines >= 8 or match.start() == 0 or (length >= 32 and not is_layout))
        if (fatal or lines >= 8) and not sample.is_echo(match[0]):
            message = f"a run of {length} whitespace characters"
            yield Finding("whitespace-flood", message, fatal, match.start())
    if "\n\n\n" in text and text.count("\n") >= 5 and not any(map(str.isalpha, text)):
        blanks = sum(map(str.isspace, text))
        if 2 * blanks > len(text):
            yield Finding("whitespace-flood", f"little but blank lines: {quote(text)}", sample.cut, 0)


def digit_floods(sample: Sample) -> Iterator[Finding]:
    """`3 33 33 33`."""
    for match in _ONE_DIGIT_NUMBERS.finditer(sample.text):
        start, end = match.span()
        digits = match[0].count(match[1])
        if sample.in_code(start) or sample.is_echo(match[0]):
            continue
        is_all = sample.is_all(start, end + 1)
        if (is_all and digits >= MIN_RUN) or (digits >= MAX_FLOURISH and " " in match[0]):
            # With commas it is a list, and a small model does get stuck in lists.
            fatal = is_all or (sample.is_last(end) and "," not in match[0] and "." not in match[0])
            yield Finding("digit-flood", f"a flood of the digit {match[1]}: {quote(match[0])}", fatal, start)
