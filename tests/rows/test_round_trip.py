import unicodedata

import pytest

from releasecheck_rows.round_trip import EVERY_BYTE, PLAIN, RoundTrip, compare_bytes

VALID_BYTES = set(range(0xF5)) - {0xC0, 0xC1}


def test_the_texts_hold_every_byte_of_valid_utf8():
    assert set("".join(EVERY_BYTE.values()).encode()) == VALID_BYTES


@pytest.mark.parametrize("text", [PLAIN, *EVERY_BYTE.values()])
def test_a_healthy_tokenizer_changes_nothing(text):
    assert compare_bytes(text.encode(), b" " + unicodedata.normalize("NFC", text).encode()) == RoundTrip()


@pytest.mark.parametrize(("stand_in", "field"), [(b"", "lost"), (b"<unk>", "lost"), (b"\xff", "changed")])
def test_any_one_bad_byte_is_named(stand_in, field):
    for byte in VALID_BYTES:
        texts = [text.encode() for text in EVERY_BYTE.values() if byte in text.encode()]
        trips = [compare_bytes(text, text.replace(bytes([byte]), stand_in)) for text in texts]
        assert RoundTrip(**{field: frozenset({byte})}) in trips, hex(byte)
