"""Keeps the API key out of the evidence, and so out of every output, even where a server echoes it.

The mask is as long as the key, so arrival offsets stay true.
"""

import json
import re
from urllib.parse import quote

from releasecheck.wire.loose_json import decode

# A key that is a number, a short word or a word of the protocol also stands in healthy replies by chance.
_SHORTEST_DISTINCT = 6
_PROTOCOL_WORDS = """lemonade llamacpp fastflowlm ollama library content reasoning_content assistant message
    choices finish_reason length all_models_loaded model_name downloaded recipe device version success object"""
_BETWEEN_CHUNKS = rb'(?:"[^\n]*\n+(?::[^\n]*\n+)*data:[^\n]*?"(?:reasoning_content|reasoning|content)": ?")?'
_JSON_STRING_VALUE = re.compile(rb'"(?:message|error|detail)"\s*:\s*"((?:[^"\\]|\\.)*)"')


class KeyMask:
    def __init__(self, key: str | None) -> None:
        self._key = key or ""
        escaped = json.dumps(self._key)[1:-1]
        forms = sorted({self._key, escaped, escaped.replace("/", "\\/"), quote(self._key, safe="")}, key=len)
        self._distinct = (
            len(self._key) >= _SHORTEST_DISTINCT
            and not self._key.isdigit()
            and self._key not in _PROTOCOL_WORDS
        )
        pattern = b"|".join(re.escape(form.encode()) for form in reversed(forms))
        self._pattern = re.compile(pattern if self._distinct else rb"(?<!\w)(?:%s)(?!\w)" % pattern)

    def in_text(self, text: str) -> str:
        if not self._key or self._key not in text:
            return text
        return self._pattern.sub(_stars, text.encode("utf-8", "replace")).decode()

    def in_body(self, body: bytes, status: int | None) -> bytes:
        if not self._key:
            return body
        if self._distinct:
            return self._pattern.sub(_stars, body)
        if (status or 0) >= 300 and decode(body) is None:
            return self._pattern.sub(_stars, body)
        masked = bytearray(body)
        for message in _JSON_STRING_VALUE.finditer(body):
            masked[message.start(1) : message.end(1)] = self._pattern.sub(_stars, message[1])
        bearer = b"Bearer " + self._key.encode()
        return bytes(masked).replace(bearer, b"Bearer ".ljust(len(bearer), b"*"))

    def across_chunks(self, body: bytes, text: str) -> bytes:
        """A model repeats a key in several tokens; `text` is the reply that they join to."""
        if not self._distinct or self._key not in text:
            return body
        letters = (b"(%s)" % re.escape(json.dumps(letter)[1:-1].encode()) for letter in self._key)
        masked = bytearray(body)
        for match in re.finditer(_BETWEEN_CHUNKS.join(letters), body):
            for start, end in match.regs[1:]:
                masked[start:end] = _mask(end - start)
        return bytes(masked)


def _stars(match: re.Match[bytes]) -> bytes:
    return _mask(len(match[0]))


def _mask(length: int) -> bytes:
    return b"*" * length
