from itertools import combinations_with_replacement

from releasecheck.wire.chunked import PlainChunks
from tests.scripted import STREAM_END, chunk

PARTS = [b"a", b"\r\n2\r\n", b"0123456789abcdefg"]
FRAMED = b"".join(map(chunk, PARTS)) + STREAM_END


def test_chunks_may_be_split_anywhere():
    for first, second in combinations_with_replacement(range(len(FRAMED)), 2):
        chunks = PlainChunks()
        data = chunks.data_in(FRAMED[:first]) + chunks.data_in(FRAMED[first:second])
        assert chunks.may_go_on or second > len(FRAMED) - len(STREAM_END)
        data += chunks.data_in(FRAMED[second:])
        assert (data, chunks.rest, chunks.may_go_on) == (b"".join(PARTS), b"\r\n" + STREAM_END, False)
