"""Real llama.cpp with the real chat templates of the models that people ship, on a model that says one script.

The server's template engine and its parsers are real. What a real model of that family would write is not.
"""

import httpx
import pytest

from releasecheck.api import made
from releasecheck.checks.replies import garbage_in, reply_problem, server_error
from releasecheck.record.reading import open_record
from rows.calls import call_problem
from rows.limits import is_bad_request
from rows.messages import REFUSED
from rows.replies import refuses_a_role
from rows.tools import TOOLS
from scripts.devtools import servers
from scripts.devtools.downloads import CHAT_TEMPLATES
from tests.command import releasecheck
from tests.programs import find_download, find_program
from tests.real.families import FAMILIES
from tests.real.test_gate import options

pytestmark = pytest.mark.slow

WITH_TOOLS = ["qwen3", "llama-3.1", "llama-3.2", "gpt-oss"]
WITHOUT_A_TOOL_ROLE = ["gemma-3", "mistral"]


def serve(name, folder, *, calls=False):
    model = folder / f"{name}.gguf"
    template = FAMILIES[name].write(find_download(CHAT_TEMPLATES), model, calls=calls)
    return servers.llama(find_program("llama-server"), model, folder, [*template, "--threads", 1])


@pytest.mark.parametrize("name", FAMILIES)
def test_standard_passes_and_the_template_takes_every_request(name, tmp_path):
    record = tmp_path / "run.jsonl"
    with serve(name, tmp_path) as server:
        ran = releasecheck(*options(server, "--seed", 1, "--record", record), timeout_s=1800)
    assert ran.code == 0, ran
    with open_record(str(record)) as saved:
        chats = [each for each in saved.journal.record.exchanges if each.request.kind == "chat"]
    good = [each for each in chats if not (is_bad_request(each) or each.label.startswith(REFUSED))]
    refused = list(filter(server_error, good))
    assert all(refuses_a_role(each) and '"tool_call_id"' in each.request.body for each in refused), refused
    assert bool(refused) == (name in WITHOUT_A_TOOL_ROLE)


@pytest.mark.parametrize("name", [name for name, family in FAMILIES.items() if family.call])
def test_a_call_passes_where_the_template_offers_tools_and_fails_nowhere(name, tmp_path):
    with serve(name, tmp_path, calls=True) as server:
        ran = releasecheck(*options(server, "--seed", 1, "--row", "chat-tools"), timeout_s=600)
    if name in WITH_TOOLS:
        assert ran.statuses["chat-tools"] == "PASS", ran
        assert "non-ASCII arguments intact" in ran.out
    else:
        assert ran.statuses["chat-tools"] == "SKIP", ran


@pytest.mark.parametrize(
    ("name", "calls"), [*((name, False) for name in FAMILIES), *((name, True) for name in WITH_TOOLS)]
)
def test_a_cap_may_cut_the_markup_at_any_token(name, calls, tmp_path):
    family = FAMILIES[name]
    request = {"messages": [{"role": "user", "content": "Hi"}], "temperature": 0}
    request |= {"tools": TOOLS} if calls else {}
    # llama-server closes a connection after a stream.
    client = httpx.Client(trust_env=False, timeout=120, limits=httpx.Limits(max_keepalive_connections=0))
    with serve(name, tmp_path, calls=calls) as server, client:
        for cap in range(1, len(family.call if calls else family.before_answer) + 2):
            for stream in (True, False):
                fields = {"max_tokens": cap, "stream": stream}
                body = client.post(f"{server.url}/v1/chat/completions", json=request | fields).content
                cut = made.chat("cut", body=body, may_be_empty=True, **fields)
                assert (reply_problem(cut), call_problem(cut)) == (None, None), body
                assert not any(finding.fatal for finding in garbage_in(cut)), body
