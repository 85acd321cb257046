"""The API key is in no entry of the record and in no report, however a server echoes it."""

import base64
import html
import html.entities
import json
import string
from dataclasses import dataclass
from datetime import UTC, datetime
from random import Random
from urllib.parse import quote_plus, unquote

import pytest

from releasecheck.evidence import entries
from releasecheck.evidence.exchange import Exchange, Request
from releasecheck.evidence.kernel import KernelRecord, KernelWindow
from releasecheck.evidence.key_mask import KeyMask
from releasecheck.evidence.machine import Machine, Model
from releasecheck.evidence.options import Options
from releasecheck.evidence.result import Check
from releasecheck.rowkit.made import TDR
from tests.command import releasecheck
from tests.scripted import event, response, scripted

KEY = "sk-7Hq2&x9/Lm4+Zr8<Tw5"
ENTITIES = {letter: f"&{name}" for name, letter in html.entities.html5.items() if name.endswith(";")}


def in_json(letter, random):
    code = ord(letter)
    return random.choice(
        [
            json.dumps(letter)[1:-1],
            json.dumps(letter)[1:-1].replace("/", "\\/"),
            f"\\u{code:04x}",
            f"\\u{code:04X}",
        ]
    )


def in_html(letter, random):
    code = ord(letter)
    return random.choice(
        [html.escape(letter), ENTITIES.get(letter, letter), f"&#{code:03};", f"&#X{code:x};"]
    )


def in_url(letter, random):
    return random.choice([quote_plus(letter), f"%{ord(letter):02x}", f"%{ord(letter):02X}"])


def escaped(text, random, *ways):
    for way in ways:
        text = "".join(way(letter, random) for letter in text)
    return text


def any_key(random):
    return "".join(["s", *random.choices(string.printable[:95], k=random.randrange(6, 50)), "7"])


def stored(key, body, request_body="{}", **fields):
    exchange = Exchange(request=Request(label="", body=request_body), body=body, **fields)
    return KeyMask(key).in_entry(entries.RequestEnded(exchange=exchange)).exchange


def test_any_key_under_any_escapes_is_masked_and_the_json_stays_valid():
    random = Random(1)
    for _ in range(300):
        key = any_key(random)
        ways = random.choices([in_json, in_html, in_url], k=random.randrange(3))
        echo = escaped(key, random, *ways, in_json)
        body = f'{{"said": "\\n(é {echo} é)"}}'.encode()
        assert json.loads(stored(key, body).body) == {"said": f"\n(é {'*' * len(echo)} é)"}, key


def test_a_key_split_anywhere_over_chunks_is_masked():
    random = Random(2)
    for _ in range(100):
        key = any_key(random)
        text = f"({escaped(key, random, *random.choices([in_html, in_url], k=random.randrange(2)))})"
        cuts = sorted(random.sample(range(1, len(text)), 5))
        body = b": ping\n\n".join(event(text[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True))
        masked = stored(key, body, '{"stream": true}')
        assert (masked.reply.content.replace("*", ""), masked.reply.flaws) == ("()", ()), key
        assert len(masked.body) == len(body)


def test_a_key_with_a_ping_inside_is_masked():
    body = event(f"({KEY})").replace(b"Lm4", b"L: ping\n\nm4")
    assert stored(KEY, body, '{"stream": true}').reply.content.replace("*", "") == "()"


@pytest.mark.parametrize("echo", [KEY, html.escape(KEY), quote_plus(KEY), KEY.replace("&", "\\u0026")])
def test_most_of_a_cut_key_never_shows(echo):
    for cut in range(len(echo)):
        for text in ("said " + echo[:cut], "said " + echo[:cut] + "...", echo[cut:] + " said"):
            shown = KeyMask(KEY).in_text(text)
            assert not ("7Hq2" in shown and "Lm4" in shown), shown
            assert not ("x9" in shown and "Tw5" in shown), shown


@pytest.mark.parametrize(
    "key", ["lemonade", "1234", "abc", "0.123456", "stream", "lemonade-key", "secret123", '"secret"']
)
def test_a_healthy_reply_is_left_alone(key):
    body = b'{"pid": 1234, "load": 0.123456, "stream": true, "content": "abc 1234, lemonade"}'
    assert stored(key, body, status=200).body == body


def test_a_word_that_a_key_begins_with_is_left_alone():
    assert stored("secret123", event("the secret")).body == event("the secret")


def test_a_weak_key_is_masked_in_errors_and_kernel_lines():
    error = b'{"error": {"code": 1234, "message": "not\\n1234, but 12345"}}'
    window = KernelWindow((KernelRecord("key 1234 at 1234:c6:00.1"),))
    masked = stored("1234", error, status=401, kernel=window)
    assert masked.json == {"error": {"code": 1234, "message": "not\n****, but 12345"}}
    assert masked.kernel.records[0].text == "key **** at 1234:c6:00.1"
    assert stored("a&b", b"<p>a&amp;b</p>", status=500).body == b"<p>*******</p>"


def test_a_match_from_inside_an_escape_keeps_the_json_valid():
    assert stored("e9abcdef", b'["caf\\u00e9abcdef"]').json == ["caf" + "*" * 12]


@pytest.mark.parametrize("key", ["followup", "standard", "complete", "request", "Qwen3-4B"])
def test_the_names_that_tie_entries_together_stay(key):
    request = Request(label="followup", row="chat-followup[Qwen3-4B]")
    for entry in (
        entries.RunStarted(tool_version="1", at=datetime.now(UTC), options=Options()),
        entries.RunPlanned(
            checks=(Check(name=request.row, row="chat-followup", model=Model(id="Qwen3-4B")),)
        ),
        entries.RequestEnded(exchange=Exchange(request=request)),
        entries.RowEnded(row=request.row, cause=request.row),
    ):
        assert KeyMask(key).in_entry(entry) is entry


def test_a_field_that_is_added_later_is_covered():
    @dataclass(frozen=True, kw_only=True)
    class Later(Machine):
        more: dict

    entry = entries.MachineSeen(machine=Later(more={"a": [(1, KEY)]}))
    assert KeyMask(KEY).in_entry(entry).machine.more == {"a": [(1, "*" * len(KEY))]}


@pytest.mark.parametrize("filler", [b"\\", b"&#", b'"content":', b'"content":"', b"sk-7Hq2&x9/", b"%"])
def test_the_largest_body_is_searched_to_its_end(filler):
    body = filler * (2**22 // len(filler)) + f" {KEY} ".encode()
    assert stored(KEY, body).body.endswith(b" " + b"*" * len(KEY) + b" ")


def test_no_output_of_a_run_holds_the_key(tmp_path):
    said = json.dumps({"error": {"message": f"bad {html.escape(KEY)} or {KEY}"}}).replace("&", "\\u0026")
    options = {"llamacpp_args": f"--api-key {KEY}", "more": "x" * 420 + KEY}
    loaded = {"model_name": "tiny", "recipe": "llamacpp", "pid": 1, "recipe_options": options}
    routes = {
        "/v1/models": response({"data": [{"id": "tiny", "owned_by": "lemonade", "downloaded": True}]}),
        "/v1/health": response({"status": "ok", "version": "10.0.0", "all_models_loaded": [loaded]}),
        "/v1/load": response({"status": "success"}),
    }
    log = tmp_path / "kernel"
    log.write_text(f"[    1.000000] {TDR} {KEY}\n")
    names = ("record", "json", "junit", "html", "markdown", "log")
    outputs = [word for name in names for word in (f"--{name}", tmp_path / name)]
    with scripted(response(said.encode(), 500), **routes) as server:
        arguments = [*server.options, "--kernel-log", log, "--settle", "0", "--model", "tiny", *outputs]
        ran = releasecheck(*arguments, env={"LEMONADE_API_KEY": KEY})

    saved = [json.loads(line) for line in (tmp_path / "record").read_text().splitlines()]
    exchanges = [entry["exchange"] for entry in saved if "exchange" in entry]
    machine = next(entry["machine"] for entry in saved if "machine" in entry)
    assert "bad ****" in ran.out, ran
    assert "--api-key ****" in str([exchange["after"] for exchange in exchanges])
    assert "****" in str(machine["log_history"])
    bodies = [base64.urlsafe_b64decode(exchange["body"]).decode() for exchange in exchanges]
    for text in (ran.out, ran.err, *bodies, *((tmp_path / name).read_text() for name in names)):
        assert "7Hq2" not in unquote(text)
