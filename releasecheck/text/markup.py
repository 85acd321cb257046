"""Garbage from the tokenizer and the chat template: what should never have reached the text."""

import re
from collections.abc import Iterator

from releasecheck.text.sample import Finding, Sample, quote

THINK_OPEN, THINK_CLOSE = "<think>", "</think>"

_SPECIAL = re.compile(
    r"""
      <[|｜][\w▁/:.-]{1,48}[|｜]?> | <\w{1,32}\|>
    | <(?:unused|extra_id_|SPECIAL_|reserved_|dummy|pad)_?\d+>
    | <(?:unk|pad|bos|eos|eod|eop|sop|(?:start|end|begin)_of_\w{1,16})>
    | \[(?:PAD\d*|UNK(?:_BYTE_\w{1,16})?|unused\d+|control_\d+|CLS|SEP|EOS|BOS|gMASK|/?INST|/?SYSTEM_PROMPT)\]
    | <</?SYS>>
    | (?<=[ ])⁇(?=[ ])  # SentencePiece's spelling of <unk>
    """,
    re.VERBOSE,
)
_STOP_NAME = re.compile(r"end|eo[sdtm]|return|turn\|", re.IGNORECASE)
# What a model writes before its first word: `<|channel|>commentary to=functions.save <|constrain|>json`.
_HEADER = re.compile(r"\s*(?:<[|｜][A-Za-z_▁]+[|｜]?>[a-z]*(?: to(?:=[\w.-]*)?)?\s{0,2}){1,4}")
_SENTENCE_MARK = re.compile(r"(<s>[^<>]{1,200}</s>)|</?s>")
_TOOL_TAG = re.compile(
    r"</?(?:tool_call|tool_response|function_call)s?>|<function=|\[TOOL_(?:CALLS|RESULTS)\]"
)
_THINK_TAG = re.compile(r"</?think>")

# In Maltese, Ġ and Ċ start a word or stand among capitals. As markers they do neither.
_BPE_MARKER = re.compile(
    r"""
      (?<=[a-z0-9!?,.:;}\]])[ĠĊ] | [ĠĊ](?=[A-Z][a-z]|[0-9]) | (?<![^\W\d])[ĠĊ]{2} | \A[ĠĊ]\Z
    | (?<!\S)Ġ[a-z]++\ Ġ[a-z]++\ Ġ
    | ▁(?=[^\W_]) | (?<=[^\W_])▁
    """,
    re.VERBOSE,
)
_BYTE_TOKEN = re.compile(r"<0x[0-9A-F]{2}>")


def special_tokens(sample: Sample) -> Iterator[Finding]:
    """`<unused49>`, `[PAD151935]`, `<s><s>`, `<|im_end|>`."""
    if not any(mark in sample.text for mark in "<[⁇") or _is_cut_in_its_header(sample):
        return
    marks = (
        match
        for match in _SENTENCE_MARK.finditer(sample.text)
        # HTML strikes text out with <s>. A stop token can follow code whose fence is open.
        if not match[1] and (not sample.in_code(match.start()) or sample.is_last(match.end()))
    )
    for match in (*_SPECIAL.finditer(sample.text), *marks):
        token = match[0]
        if _is_mentioned(sample, match):
            continue
        if token == "</s>" or _STOP_NAME.search(token):
            yield Finding("stop-token", f"the stop token {quote(token, limit=48)}", True, match.start())
        else:
            yield Finding(
                "reserved-token", f"the reserved token {quote(token, limit=48)}", True, match.start()
            )


def _is_cut_in_its_header(sample: Sample) -> bool:
    """llama.cpp gives the raw text when the cap leaves its parser nothing else. A real leak shows in longer replies."""
    if not (sample.cut and _HEADER.fullmatch(sample.text)):
        return False
    tags = _SPECIAL.findall(sample.text)
    return len(set(tags)) == len(tags) and not any(map(_STOP_NAME.search, tags))


def template_markup(sample: Sample) -> Iterator[Finding]:
    """Tags that a model writes as text. A small one misplaces them by itself, so they only warn."""
    if "<" not in sample.text and "[" not in sample.text:
        return
    tags = _stray_think_tags(sample)
    if not sample.thinking:  # A model may well think about the call that it is going to make.
        tags += [match for match in _TOOL_TAG.finditer(sample.text) if not _is_mentioned(sample, match)]
    for match in tags:
        yield Finding("markup", f"the template markup {quote(match[0])}", False, match.start())


def _stray_think_tags(sample: Sample) -> list[re.Match[str]]:
    """The think tags that are not part of one inline thought at the start of the content."""
    tags = [match for match in _THINK_TAG.finditer(sample.text) if not _is_mentioned(sample, match)]
    if sample.thinking or not tags:
        return tags
    opened = tags[0][0] == THINK_OPEN and not sample.text[: tags[0].start()].strip()
    rest = tags[1:] if opened else tags
    # Some templates open the thought in the prompt, so a reply may only close it.
    if rest and rest[0][0] == THINK_CLOSE:
        return rest[1:]
    return rest if sample.cut else tags


def bpe_markers(sample: Sample) -> Iterator[Finding]:
    """`Hello!ĠHowĠcan`, `▁the`, `<0xE6>`."""
    text = sample.text
    matches = list(_BYTE_TOKEN.finditer(text))
    if "Ġ" in text or "Ċ" in text or ("▁" in text and not _is_cut_in_its_header(sample)):
        matches += _BPE_MARKER.finditer(text)
    for match in matches:
        around = text[max(0, match.start() - 6) : match.end() + 6]
        if not sample.is_echo(around) and not _is_quoted_code(sample, match):
            yield Finding("bpe-marker", f"a raw tokenizer marker in {quote(around)}", True, match.start())


def _is_mentioned(sample: Sample, match: re.Match[str]) -> bool:
    return _is_quoted_code(sample, match) or sample.is_echo(match[0])


def _is_quoted_code(sample: Sample, match: re.Match[str]) -> bool:
    """Whether it stands alone between single backticks, or in a string of a program, as in talk about tokens."""
    before = sample.before(match.start(), 2)
    if before.endswith(("'", '"')) and sample.in_block(match.start()):
        # A block that is never closed may be a reply that went wrong inside it.
        return sample.closes_its_blocks
    return before.endswith("`") and before != "``" and sample.text.startswith("`", match.end())
