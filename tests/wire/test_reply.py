import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from releasecheck.api import made
from releasecheck.checks.replies import reply_problem
from releasecheck.wire import read_reply
from tests.scripted import event

FIELD_NAMES = """choices delta message content reasoning tool_calls function arguments index error
    code usage completion_tokens logprobs bytes finish_reason details timings detail"""

DONE = b"data: [DONE]\n\n"
END = event(finish="stop") + DONE
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(FIELD_NAMES.split()),
            inner,
        )
    ),
    max_leaves=25,
)


def stream(body):
    return read_reply(body, streamed=True)


def raw_event(text):
    return f"data: {json.dumps({'choices': [{'delta': {'content': text}}]}, ensure_ascii=False)}\n\n".encode()


@given(
    st.lists(st.text(min_size=1), min_size=1, max_size=5),
    st.sampled_from([b"\n", b"\r\n", b"\r"]),
    st.booleans(),
)
def test_any_text_comes_back_whatever_the_line_ending(chunks, newline, bom):
    body = b"\xef\xbb\xbf" * bom + (b"".join(map(raw_event, chunks)) + END).replace(b"\n", newline)
    reply = stream(body)
    assert (reply.content, reply.finish_reason, reply.done, reply.flaws) == (
        "".join(chunks),
        "stop",
        True,
        (),
    )


def test_a_ping_may_land_anywhere():
    body = raw_event("café: ping") + raw_event(" 歯\u2028") + END
    for cut in range(len(body)):
        for pings in (1, 2):
            reply = stream(body[:cut] + b": ping\n\n" * pings + body[cut:])
            assert (reply.content, reply.finish_reason, reply.flaws) == ("café: ping 歯\u2028", "stop", ()), (
                cut
            )


KEEP_ALIVES = [
    b":\n\n",
    b": ping\n",
    b": ping - 2026-01-01 10:00:00\n\n",
    b"event: ping\n\n",
    b"event:ping\ndata\n\n",
    b"event: ping\ndata: ping\n\n",
    b"data: ping\nevent: ping\n\n",
    b"event: ping\ndata: type: ping\n\n",
    b"event: ping\ndata: 1767261600\n\n",
    b'event: ping\ndata: {"type": "ping"}\n\n',
    b'event: ping\ndata: {"detail": "alive"}\n\n',
    b"event: ping\n" + event("no token"),
    b"event: progress\ndata: 40%\ndata: of the prompt\n\n",
    b"id: ping\nretry: 3000\n\n",
    b"id\nevent\nretry\n\n",
]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("keep_alive", KEEP_ALIVES)
def test_a_keep_alive_of_any_kind_changes_nothing(keep_alive, newline):
    body = keep_alive.join([b"", event("a"), b"", event("b"), event(finish="stop"), DONE, b""])
    reply = stream(body.replace(b"\n", newline))
    assert [piece.text for piece in reply.pieces] == ["a", "b"]
    assert (reply.finish_reason, reply.done, reply.error) == ("stop", True, None)
    assert reply.flaws + reply.oddities == ()


@pytest.mark.parametrize("keep_alive", KEEP_ALIVES)
def test_keep_alives_hide_neither_a_hang_nor_an_error(keep_alive):
    hung = made.chat("x", body=keep_alive * 3, ending="timeout")
    assert reply_problem(hung) == "timeout after 120 s: 0 chunks (only keep-alive pings)"
    assert stream(keep_alive + b"event: error\ndata: boom\n\n" + keep_alive + END).error.message == "boom"


def test_chunks_are_read_under_any_other_name():
    body = b"event: chunk\n" + event("a") + b"id: 2\nevent: chunk\n" + event(finish="stop")
    reply = stream(body + b"event: done\n" + DONE)
    assert (reply.content, reply.finish_reason, reply.done, reply.flaws) == ("a", "stop", True, ())


def test_a_field_that_the_standard_lacks_is_only_odd():
    reply = stream(b"trace-id: 7f\n" + event("a") + END)
    assert (reply.content, reply.flaws, len(reply.oddities)) == ("a", (), 1)


def test_a_stream_cut_anywhere_before_its_finish_never_passes():
    body = raw_event("café") + raw_event(" 歯") + event(finish="stop").rstrip()
    assert reply_problem(made.chat("x", body=body)) is None
    for cut in range(len(body)):
        for ending in (b"", DONE):
            assert reply_problem(made.chat("x", body=body[:cut] + ending)), cut


@given(st.binary(max_size=200), st.booleans())
def test_no_bytes_raise_or_pass(data, streamed):
    for body in (data, b"data: " + data, b"event: error\ndata: " + data):
        assert reply_problem(made.chat("x", body=body, stream=streamed))


@given(JSON, st.booleans())
def test_no_json_raises(value, streamed):
    for document in (value, {"choices": [value]}, {"choices": [{"delta": value, "message": value}]}):
        body = json.dumps(document).encode()
        reply = read_reply(b"data: %s\n\n" % body if streamed else body, streamed=streamed)
        assert isinstance(reply.content.encode(), bytes)


@pytest.mark.parametrize(
    ("body", "framed"),
    [
        (b'{"error":"boom"}', False),
        (b'{"error":"boom"}data: [DONE]\n\n', False),
        (b'{\n  "error": {\n    "message": "boom"\n  }\n}\n', False),
        (event("Hi") + b'{"error":{"message":"boom"}}' + END, False),
        (b'data: {"error":{"message":"boom","code":500}}\n\n', True),
        (b'data: {"error":"boom"}data: [DONE]\n\n', True),
        (b'data: {"object":"error","message":"boom"}\n\n', True),
        (b'error: {"message":"boom"}\n\n', True),
        (b"event: error\ndata: boom\n\n", True),
        (b"data: boom\nevent: error\n\n", True),
        (b"event: server_error\ndata: boom\n\n", True),
        (b'event: ping\ndata: {"error":"boom"}\n\n', True),
        (b'event: ping\n{"error":"boom"}\n\n', False),
        (event("Hi") + END + b'data: {"error":"boom"}', True),
        (b'data: {"choices":[{"delta":{},"error":{"message":"boom"}}]}\n\n', True),
    ],
)
def test_an_error_is_found_in_any_shape(body, framed):
    error = stream(body).error
    assert (error.message, error.framed) == ("boom", framed)


@pytest.mark.parametrize(
    "body",
    [
        b'data:{"choices":[{"delta":{"content":"a\tb"},"finish_reason":"stop"}],"error":null}',
        b': hello\nid: 1\nretry: 5\nevent: message\ndata: {"choices":\ndata: [{"delta":{"content":"a\\tb"}}]}\n\n'
        + END,
        event(None)
        + event("a\tb")
        + event("")
        + event(finish="stop")
        + b'data: {"choices":[],"usage":{}}\n\n',
        b"data:\n\n" + event("a\tb", finish="") + END,
    ],
)
def test_legal_oddities_are_no_fault(body):
    exchange = made.chat("x", body=body)
    assert (exchange.reply.content, reply_problem(exchange)) == ("a\tb", None)


@pytest.mark.parametrize(
    ("body", "says"),
    [
        (raw_event("a").replace(b'"a"', b'"\xff"') + END, "invalid UTF-8 (byte 0xFF"),
        (event("a") + b"Segmentation fault\n" + END, "text outside any event"),
        (event("a") + b"data: {broken\n\n" + END, "not a JSON object"),
        (event("a") + b"data: ping\n\n" + END, "not a JSON object: 'ping'"),
        (b'event: chunk\ndata: {"choices":[{broken\n\n' + event("a") + END, "not a JSON object"),
        (event("a") + event("b")[1:] + END, "text outside any event"),
        (event("a") + b"event: error\n\n" + END, "an error under HTTP 200 after 1 chunk: no message"),
        (b"data: " + b"[" * 100_000 + b"\n\n" + END, "not a JSON object"),
        (event("a") + END + event("b"), "after the end"),
        (b'{"choices":[{"message":{"content":"a"},"finish_reason":"stop"}]}' + DONE, "never sees"),
        (b"<!DOCTYPE html>", "a web page"),
        (event(" \n") + END, "neither content nor reasoning"),
        (event("a") + event(finish="error") + DONE, "finish_reason 'error'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_stream_is_named(body, says):
    assert says in reply_problem(made.chat("x", body=body))


def test_surrogates_join_across_chunks_and_a_lone_one_is_replaced():
    assert stream(event("\ud83d") + event("\ude00") + event("\ud83d") + END).content == "😀\ufffd"


@pytest.mark.parametrize(
    ("content", "answer"),
    [
        ("<think>hm</think> Paris", "Paris"),
        ("hm</think>Paris", "Paris"),
        ("<think>hm", ""),
        (" Paris\n", "Paris"),
    ],
)
def test_the_answer_leaves_an_inline_thought_out(content, answer):
    assert stream(event(content) + END).answer == answer


def test_ryzenai_may_end_with_usage_alone():
    exchange = made.chat(
        "x", body=event("a") + b'data: {"choices":[],"usage":{"completion_tokens":1}}\n\n' + DONE
    )
    assert reply_problem(exchange, finish_optional=True) is None
    assert "no finish_reason" in reply_problem(exchange)
    assert "no finish_reason" in reply_problem(made.chat("x", body=event("a") + DONE), finish_optional=True)
