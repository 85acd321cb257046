"""Text from a file or a program. A Windows editor or shell adds a byte order mark, and may save as UTF-16."""

import json


def decode_text(data: bytes, errors: str = "strict") -> str:
    return data.decode(json.detect_encoding(data), errors)
