"""A new server or backend takes one file and its line in the list."""

import ast
import json
from dataclasses import replace
from pathlib import Path

import pytest

import releasecheck
import releasecheck_rows
from releasecheck import backends
from releasecheck.backends.openai import Backend, Dialect
from releasecheck.evidence.kernel import KernelRecord
from releasecheck.evidence.machine import Server
from releasecheck.kernel import Scanner
from tests import in_process
from tests.scripted import response, scripted

TOY = Backend(
    name="toy",
    recipe="toy-llm",
    needs_npu=True,
    processes=("toyd",),
    gaps={"tokenize": "the toy cannot tokenize"},
    thinking_switch="ponder",
)


class ToyServer(Dialect):
    kind = "toy"
    title = "Toy Server"
    backend = TOY

    async def recognises(self, board):
        return (await board.call("about", "/about")).ok

    async def learn(self, board, server):
        return replace(server, version=(await board.call("about", "/about")).json["release"])


@pytest.fixture
def with_toy(monkeypatch):
    monkeypatch.setattr(backends, "KNOWN", (*backends.KNOWN, ToyServer()))


@pytest.fixture
def command():
    def run(*arguments):
        ran = in_process.releasecheck(*arguments)
        return ran.code, ran.out

    return run


def test_a_new_server_is_recognised_spoken_to_and_recorded(with_toy, command, monkeypatch, tmp_path):
    monkeypatch.delenv("LEMONADE_API_KEY", raising=False)
    record, report = tmp_path / "run.jsonl", tmp_path / "report.json"
    routes = {"/v1/models": response({"data": [{"id": "tiny"}]}), "/about": response({"release": "3.1"})}
    rows = ("--row", "lemonade", "--row", "chat", "--row", "chat-tokenizer")
    with scripted(**routes) as server:
        code, out = command("run", *server.options, *rows, "--record", record)
    assert code == 0, out
    assert "Toy Server 3.1 at" in out
    assert "SKIP  chat-tokenizer : the toy cannot tokenize" in out
    assert [path for path, _, _ in server.seen].count("/about") == 1
    assert {fields["ponder"] for _, fields, _ in server.seen if fields} == {False}

    code, out = command("judge", record, "--json", report)
    assert code == 0, out
    assert json.loads(report.read_text())["server"]["kind"] == "toy"


def test_a_new_backend_is_known_behind_lemonade(with_toy):
    model = backends.dialect_named("lemonade").read_model({"id": "tiny", "recipe": "toy-llm"})
    assert (model.backend, model.npu_by) == ("toy", "recipe")
    assert backends.known_gap("tokenize", model, Server(origin="", kind="lemonade")) == TOY.gaps["tokenize"]


def test_a_new_backends_crash_is_a_fault(request):
    crash = KernelRecord("toyd[812]: segfault at 0 ip 000055d0 sp 00007ffc error 4 in toyd[55d0+1000]")
    assert not Scanner().feed(crash).fatal
    request.getfixturevalue("with_toy")
    assert Scanner().feed(crash).fatal


def test_a_kind_from_a_later_release_is_taken_as_any_server():
    assert backends.dialect_named("yet-to-come").kind == "openai"


def test_no_other_package_branches_on_a_name():
    names = {dialect.kind for dialect in backends.dialects()}
    names |= {name for backend in backends.backends() for name in (backend.name, backend.recipe) if name}
    branches = []
    for package in (releasecheck, releasecheck_rows):
        folder = Path(package.__file__).parent
        for path in folder.rglob("*.py"):
            if path.relative_to(folder).parts[0] in ("backends", "sim"):
                continue
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Compare | ast.Match) and _tests_a_name(node, names):
                    branches.append(f"{path}:{node.lineno}")
    assert branches == []


def _tests_a_name(node, names):
    parts = list(ast.walk(node))
    attributes = {part.attr for part in parts if isinstance(part, ast.Attribute)}
    constants = {part.value for part in parts if isinstance(part, ast.Constant)}
    return attributes & {"kind", "backend", "recipe"} and constants & names
