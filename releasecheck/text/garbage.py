"""The signatures of a broken backend in one reply's text. docs/text-checks.md lists them."""

from collections.abc import Iterator

from releasecheck.text import characters, markup, runs
from releasecheck.text.loops import Tokens, describe_loop, find_loop
from releasecheck.text.sample import Finding, Sample

__all__ = ["Finding", "find_garbage"]

# The most telling first: of two findings at one place, the earlier rule names the cause.
_RULES = (
    markup.special_tokens,
    markup.bpe_markers,
    runs.character_runs,
    runs.unit_runs,
    runs.word_runs,
    runs.whitespace_floods,
    runs.digit_floods,
    characters.few_symbols,
    characters.mixed_scripts,
    characters.broken_encoding,
    characters.dropped_letters,
    markup.template_markup,
)


def find_garbage(text: str, *, sent: str = "", cut: bool = False, thinking: bool = False) -> list[Finding]:
    """At most one finding of each kind, the fatal ones first and then by offset.

    `sent` is the text of the request's messages: what a model echoes is no garbage. `cut` says that the token
    cap ended the text, and `thinking` that it is the reasoning field. An empty text holds nothing: whether a
    reply may be empty depends on its other fields.
    """
    if not text:
        return []
    sample = Sample(text, sent=sent, cut=cut, thinking=thinking)
    worst: dict[str, Finding] = {}
    for rule in _RULES:
        for finding in rule(sample):
            if finding.kind not in worst or finding.fatal > worst[finding.kind].fatal:
                worst[finding.kind] = finding
    findings = sorted(worst.values(), key=lambda finding: (not finding.fatal, finding.offset))
    # A run is a loop too, and needs no second name.
    return findings if findings and findings[0].fatal else [*findings, *_phrase_loops(sample)]


def _phrase_loops(sample: Sample) -> Iterator[Finding]:
    tokens = Tokens.from_text(sample.text)
    loop = find_loop(tokens)
    if loop is None:
        return
    offset = sum(map(len, tokens.texts[: loop.start]))
    if not sample.in_code(offset) and not sample.is_echo((loop.unit * 2).strip()):
        yield Finding("loop", describe_loop(tokens, loop, f"about token {loop.start + 1}"), False, offset)
