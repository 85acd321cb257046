"""--tokenizer reads a tokenizer.json however it was saved, and says what is wrong with anything else."""

import json
import sys

import pytest

from releasecheck.board import reference_tokenizer
from releasecheck.board.reference_tokenizer import load_reference
from releasecheck.errors import UsageError
from releasecheck.text import VocabMasks

WORDS = ["▁", "a", "7", ".", "▁a", "▁7", "<0xC3>", "<0xA9>"]
# As in Llama 2's: spaces are ▁, the first is stripped, and unknown characters are spelled in bytes.
FILE = {
    "version": "1.0",
    "added_tokens": [],
    "truncation": {"direction": "Right", "max_length": 2, "strategy": "LongestFirst", "stride": 0},
    "normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
    "decoder": {
        "type": "Sequence",
        "decoders": [
            {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
            {"type": "ByteFallback"},
            {"type": "Fuse"},
            {"type": "Strip", "content": " ", "start": 1, "stop": 0},
        ],
    },
    "model": {
        "type": "BPE",
        "byte_fallback": True,
        "vocab": {word: index for index, word in enumerate(WORDS)}
        | {
            f"<0x{byte:02X}>": len(WORDS) + index
            for index, byte in enumerate(sorted({*range(256)} - {0xC3, 0xA9}))
        },
        "merges": ["▁ a", "▁ 7"],
    },
}


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "tokenizer.json"
    path.write_text(json.dumps(FILE))
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_reads_however_it_was_saved_and_never_truncates(file, encoding):
    file.write_text(json.dumps(FILE, indent=1, ensure_ascii=False), encoding=encoding, newline="\r\n")
    assert load_reference(file).encode("a 7 a.") == [1, 5, 4, 3]


def test_a_models_folder_will_do(file):
    assert load_reference(file.parent).encode("7") == [2]


def test_its_pieces_keep_their_spaces_and_make_masks(file):
    pieces = load_reference(file).pieces("a 7 aé.")
    assert pieces == ["a", " 7", " a", "é", "."]
    assert repr(VocabMasks.from_tokens(pieces)) == "VocabMasks(numeric=1/5, boundary=1/5, mid_word=4/5)"


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (None, "cannot read"),
        (b"", "not a usable tokenizer.json"),
        (b'{"chat_template": ""}', "not a usable tokenizer.json"),
        (b"\x0a\x0e\xff\x00", "not a usable tokenizer.json"),
        (b"GGUF\x03", "GGUF model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ],
)
def test_another_file_is_a_usage_error(tmp_path, content, says):
    path = tmp_path / "file"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(UsageError, match=says):
        load_reference(path)


def test_a_file_past_the_limit_is_refused(file, monkeypatch):
    monkeypatch.setattr(reference_tokenizer, "MAX_FILE_BYTES", 100)
    with pytest.raises(UsageError, match="is over"):
        load_reference(file)


def test_a_missing_extra_is_named(file, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(UsageError, match="pip install tokenizers"):
        load_reference(file)
