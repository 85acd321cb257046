import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from releasecheck.errors import UsageError
from releasecheck.evidence.exchange import Upload
from releasecheck.scenario.reading import from_text
from releasecheck.scenario.steps import Scenario, Step
from releasecheck.scenario.writing import to_text

HI = [{"role": "user", "content": "Hi"}]
BODY = {"model": "theirs", "messages": HI, "max_tokens": 9}
TALK = [*HI, {"role": "assistant", "content": "Hello."}, {"role": "user", "content": "Bye"}]


def lines(*values):
    return "\n".join(map(json.dumps, values))


def streamed(messages):
    return {"messages": messages, "stream": True}


@pytest.mark.parametrize(
    ("text", "bodies"),
    [
        (json.dumps({"requests": [{"body": BODY}, BODY]}), [BODY, BODY]),
        (json.dumps(BODY, indent=2), [BODY]),
        (json.dumps(TALK), [streamed(TALK)]),
        (json.dumps([BODY, BODY]), [BODY, BODY]),
        (lines(BODY, HI, {"body": BODY}), [BODY, streamed(HI), BODY]),
        (lines(BODY, BODY).replace("\n", "\r\n\r\n"), [BODY, BODY]),
        (lines(*TALK), [streamed(TALK)]),
        (lines({"messages": TALK[:2]}), [streamed(HI)]),
    ],
)
def test_what_people_already_have_is_a_scenario(text, bodies):
    steps = from_text(text, "f").requests
    assert [step.body for step in steps] == bodies
    assert all(step.is_chat for step in steps)


@pytest.mark.parametrize(
    ("item", "path"),
    [
        ({"path": "/v1/chat/completions", "body": BODY}, "chat/completions"),
        ({"path": "/api/v1/embeddings", "body": {"input": "a"}}, "embeddings"),
        ({"path": "/api/chat", "body": BODY}, "/api/chat"),
        ({"input": "a"}, "embeddings"),
        ({"query": "a", "documents": ["b"]}, "rerank"),
    ],
)
def test_a_path_holds_under_any_api_prefix(item, path):
    assert from_text(json.dumps(item), "f").requests[0].path == path


@pytest.mark.parametrize(
    ("document", "says"),
    [
        (" \n", "f is empty"),
        ('{"messages": [],}', "not valid JSON: line 1, column 17"),
        (lines(BODY) + "\n{“a”: 1}", r"line 2, column 2, at '\u201ca"),
        ('{"messages": NaN}', "NaN is no JSON number"),
        ('{"body": {}, "body": {}}', "'body' stands twice"),
        ("[" * 5000, "nested more than"),
        ([], 'neither "body" nor "messages"'),
        ({"requests": []}, "'requests' takes a list of requests"),
        ({"requests": None}, "'requests' is required"),
        ({"requests": [BODY], "repeat": 0}, "'repeat' takes 1 to"),
        (
            {"requests": [BODY, {"body": BODY, "expects": "a"}]},
            "request 2: unknown key 'expects'. Did you mean 'expect'",
        ),
        ({"body": BODY, "expect": ""}, "not empty"),
        (BODY | {"expect": "a"}, "'expect' goes beside the body"),
        ({"body": BODY, "pause_s": True}, "seconds, not true"),
        ({"body": BODY, "path": "http://elsewhere/v1"}, "a path on the server"),
        ({"body": BODY, "headers": {"Authorization": "Bearer x"}}, "leave out the header authorization"),
        ({"body": BODY, "headers": {"A": "b\r\nC: d"}}, "'headers' takes"),
        ({"body": BODY, "hang_up_after": 1, "expect": "a"}, "no answer"),
        ({"body": {"prompt": "a"}}, 'needs a list of "messages"'),
        ({"body": None}, 'needs a "path"'),
        ([*HI, {"content": "a"}], 'message 2 is no message, as it has no "role"'),
        (TALK[1:2], "asks nothing"),
        ([{"role": "User", "content": "a"}], "has the role 'User'"),
        ([{"role": "user", "content": None}], 'no text as its "content"'),
        (BODY | {"max_tokens": "16"}, "without quotes"),
        ({"path": "a", "body": {}, "files": {"file": {"filename": "a"}}}, "'content_type' is required"),
        ({"format": "releasecheck-record"}, "begins a record"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_with_its_place(document, says):
    with pytest.raises(UsageError) as refusal:
        from_text(document if isinstance(document, str) else json.dumps(document), "f")
    assert says in str(refusal.value)


@given(st.text(st.characters(), max_size=20).map(lambda text: f"{text} \ud800"), st.binary(max_size=20))
def test_what_is_written_is_read_back(text, data):
    body = json.loads(json.dumps({"messages": [{"role": "user", "content": text}], "stream": False}))
    scenario = Scenario(
        about="a failure",
        requests=(
            Step(body=body, hang_up_after=0, may_be_empty=True),
            Step(body=body, overlap="first-chunk", pause_s=0.5, expect="歯", headers={"A": "b"}),
            Step(body={}, path="audio/transcriptions", files={"file": Upload("a.wav", "audio/wav", data)}),
            Step(body='{"model": ', may_refuse=True),
            Step(body=None, path="/api/tags"),
        ),
        repeat=3,
        watch_s=1.5,
        row="chat-bytes",
        seed="1",
    )
    assert from_text(to_text(scenario).encode().decode(), "f") == scenario
