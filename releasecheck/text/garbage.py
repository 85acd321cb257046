"""The signatures of a broken backend in one reply's text. docs/contributing/rules.md lists them."""

from releasecheck.text import characters, markup, phrases, runs, salad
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
    characters.only_marks,
    characters.mixed_scripts,
    salad.word_salad,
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
    if not any(finding.fatal for finding in findings):
        findings += phrases.worst_loop(sample)
    return sorted(findings, key=lambda finding: not finding.fatal)
