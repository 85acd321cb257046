"""The server is up, lists its models, and takes the key that it should. The engine gathers the evidence."""

from collections.abc import Iterator
from dataclasses import replace

from releasecheck.api import (
    Case,
    Evidence,
    Exchange,
    Row,
    Server,
    Status,
    Verdict,
    counted,
    failed,
    made,
    passed,
    quote,
    response_problem,
    unknown,
)

REFUSALS = (401, 403)
MOST_ALIASES = 10


def verdict(evidence: Evidence) -> Verdict:
    listing, server = evidence.step("list models"), evidence.server
    if server is None:
        return unknown("the server was never looked at")
    if not server.usable or response_problem(listing):
        return why_unusable(evidence, server, listing)

    name = f"{evidence.stack.dialect.title} {server.version or ''}".strip()
    aliases = [f"{model.id} for {model.alias_of}" for model in server.models if model.alias_of]
    message = f"{name} at {server.origin} lists {counted(len(server.models) - len(aliases), 'model')}"
    if aliases:
        message += f" and other names for them ({', '.join(aliases[:MOST_ALIASES])})"
    if not evidence.options.key_set:
        return passed(message)
    bare = evidence.find("chat without the key") or evidence.step("without the key")
    if bare.status in REFUSALS:
        return passed(f"{message}; the key is accepted, and a request without it is refused")
    got = f"HTTP {bare.status}" if bare.status else response_problem(bare)
    return failed(f"{message}, but a request without the API key is not refused ({got})", bare)


def why_unusable(evidence: Evidence, server: Server, listing: Exchange) -> Verdict:
    for exchange in evidence.exchanges:
        if exchange.status in REFUSALS and "without the key" not in exchange.label:
            return failed(f"{server.origin}: {response_problem(exchange)}", exchange)
    if problem := response_problem(listing):
        waited = listing.status is None or listing.status >= 500
        within = f" within {evidence.options.ready_wait_s:g} s" if waited else ""
        return failed(f"no model list from {server.origin}{within}: {problem}", listing)
    text = listing.body[:200].decode("utf-8", "replace")
    what = "a web page" if text.lstrip("\ufeff \r\n").startswith("<") else quote(text)
    return failed(f"{listing.request.url} gave {what}, not a model list; is --url right?", listing)


def cases() -> Iterator[Case]:
    down = replace(made.LEMONADE, usable=False, models=())
    listing = made.call("list models", {"data": []}, with_key=True)
    refusal = {"error": "Invalid or missing API key"}

    yield Case("it answers", made.evidence(listing, model=None), Status.PASS, "Lemonade 11.7.0")
    for name, exchange, says in (
        ("nothing listens", made.call("list models", b"", status=None, ending="unreachable"), "cannot reach"),
        ("still loading", made.call("list models", {"error": "Loading model"}, status=503), "within 120 s"),
        ("a web page", made.call("list models", b"<!DOCTYPE html><p>Hello"), "a web page"),
        ("a redirect", made.call("list models", b"", status=302), "not followed"),
        ("no key", made.call("list models", refusal, status=401), "key is missing"),
        ("a wrong key", made.call("list models", refusal, status=401, with_key=True), "key was refused"),
    ):
        yield Case(name, made.evidence(exchange, model=None, server=down), Status.FAIL, says)
    locked = made.call("without the key", refusal, status=401)
    yield Case("the key is needed", made.evidence(listing, locked, model=None, key_set=True), Status.PASS)
    unlocked = made.call("without the key", {"data": []}), made.call("chat without the key", {}, status=400)
    yield Case(
        "the key is not needed",
        made.evidence(listing, *unlocked, model=None, key_set=True),
        Status.FAIL,
        "not refused",
    )


ROW = Row(
    name="lemonade",
    catches="a server that is not up, lists no models, or takes the wrong API key or none",
    profile="quick",
    scope="machine",
    order=1,
    phase="discover",
    verdict=verdict,
    cases=cases,
)
