"""The model's own tokenizer.json, given with --tokenizer, as the reference for a server's tokens."""

import functools
from pathlib import Path
from typing import Any

from releasecheck.errors import UsageError
from releasecheck.text.encoding import decode_text
from releasecheck.wire.loose_json import well_formed

MAX_FILE_BYTES = 256 * 2**20  # The largest vocabularies in use take some 35 MB.


class ReferenceTokenizer:
    """Text to ids and back, adding no special token and leaving none out."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer

    def encode(self, text: str) -> list[int]:
        # A reply can hold half a surrogate pair, which the library refuses.
        return list(self._tokenizer.encode(well_formed(text), add_special_tokens=False).ids)

    def decode(self, ids: list[int]) -> str:
        return str(self._tokenizer.decode(ids, skip_special_tokens=False))

    def pieces(self, text: str) -> list[str]:
        """`text` cut into its tokens, for the vocabulary masks. Those of one character are one piece."""
        pieces: list[str] = []
        pending: list[int] = []
        # Decoded alone, a token could lose its leading space.
        anchor = self.encode("a")
        lead = self.decode(anchor)
        for token_id in self.encode(text):
            pending.append(token_id)
            piece = self.decode(anchor + pending)[len(lead) :]
            if not piece.endswith("\ufffd") or len(pending) == 4:
                pieces.append(piece)
                pending = []
        return [*pieces, self.decode(pending)] if pending else pieces


@functools.cache
def load_reference(path: Path | str) -> ReferenceTokenizer:
    """Read a tokenizer.json, or the one in a model's folder, once. Raises UsageError if it cannot be used."""
    file = Path(path)
    try:
        if file.is_dir():
            file /= "tokenizer.json"
        with file.open("rb") as stream:
            _refuse_other_formats(file, stream.peek(64))
            raw = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"--tokenizer: cannot read {file}: {error.strerror}") from error
    if len(raw) > MAX_FILE_BYTES:
        raise UsageError(f"--tokenizer: {file} is over {MAX_FILE_BYTES >> 20} MB, so it is no tokenizer.json")
    try:
        from tokenizers import Tokenizer
    except ImportError as error:
        raise UsageError("--tokenizer needs the tokenizers library: pip install tokenizers") from error
    try:
        reference = ReferenceTokenizer(_for_whole_texts(Tokenizer.from_str(decode_text(raw))))
        if not reference.encode("a"):
            raise ValueError("its vocabulary cannot spell the letter a")
    except Exception as error:  # The library raises plain Exception.
        cause = ascii(str(error)[:200])[1:-1]
        raise UsageError(f"--tokenizer: {file} is not a usable tokenizer.json: {cause}") from error
    return reference


def _refuse_other_formats(file: Path, head: bytes) -> None:
    if head.startswith(b"GGUF"):
        raise UsageError(f"--tokenizer: {file} is a GGUF model; give the model's tokenizer.json")
    if head.startswith(b"version https://git-lfs"):
        raise UsageError(f"--tokenizer: {file} is a Git LFS pointer; fetch the file with `git lfs pull`")


def _for_whole_texts(tokenizer: Any) -> Any:
    """Switch off the padding and truncation that a file may ask for."""
    if hasattr(tokenizer, "compile"):  # From tokenizers 1.0, only a compiled tokenizer encodes.
        tokenizer.padding = tokenizer.truncation = None
        return tokenizer.compile()
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer
