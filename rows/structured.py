"""With a JSON schema, a reply that ends by itself is one value that fits it, and nothing more.

One decode path appended the grammar's terminal token: {...}<|endoftext|>. It was fixed on the CPU and came
back on the GPU, so every model is asked, in both modes.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Row,
    Status,
    Verdict,
    error_status,
    failed,
    made,
    passed,
    quote,
    response_problem,
    server_error,
    skipped,
)

from .replies import IN_WORDS, MODES, SAYS_NO, STREAMED
from .telling import failed_at, under_cause

# The question does not name the keys, so a value that fits proves that the schema was enforced.
QUESTION = "Name one city in France, as one line of JSON."
CITIES = ["Paris", "Lyon", "Nice"]
SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string", "enum": CITIES}, "seaside": {"type": "boolean"}},
    "required": ["city", "seaside"],
    "additionalProperties": False,
}
FORMAT = {"type": "json_schema", "json_schema": {"name": "city", "strict": True, "schema": SCHEMA}}
MAX_TOKENS = 40
NAMES_THE_FEATURE = re.compile(r"response[_ ]format|json[_ ]?schema|structured|grammar|guided", re.IGNORECASE)


async def probe(board: Board) -> None:
    for mode in MODES:
        exchange = await board.chat(
            mode,
            QUESTION,
            max_tokens=MAX_TOKENS,
            stream=mode == STREAMED,
            response_format=FORMAT,
            may_refuse=True,
        )
        if exchange.ending != "complete":
            return


def verdict(evidence: Evidence) -> Verdict:
    excuses: dict[str, str] = {}
    for mode in MODES:
        exchange = evidence.step(mode)
        if server_error(exchange):
            if not refuses_schemas(exchange):
                failure = failed(f"{exchange.step}: {response_problem(exchange)}", exchange)
                return under_cause(failure, evidence, exchange, "a request with a JSON schema")
            excuses[mode] = f"the server refuses schemas: {response_problem(exchange)}"
            continue
        answer = exchange.reply.answer
        value, rest = first_value(answer)
        if fits(value):
            if rest:
                return failed_at(exchange, f"{quote(rest)} follows the JSON value")
        elif exchange.reply.only_thought:
            excuses[mode] = "the model spent its tokens on thinking, so there is no value to check"
        elif gap := evidence.lacks("schema"):
            excuses[mode] = f"{gap}; no token leaked into its replies"
        elif exchange.at_cap and value is None and could_begin_a_value(answer):
            excuses[mode] = f"the cap of {MAX_TOKENS} tokens cut the value short"
        else:
            what = "is not one JSON value" if value is None else "does not fit the schema"
            return failed_at(exchange, f"the reply {what}: {quote(answer)}")
    if len(excuses) == len(MODES):
        return skipped(excuses[MODES[0]])
    checked = " and ".join(IN_WORDS[mode] for mode in MODES if mode not in excuses)
    warnings = [f"{IN_WORDS[mode]}: {excuse}" for mode, excuse in excuses.items()]
    return passed(f"exactly one JSON value that fits the schema, {checked}", warnings=warnings)


def refuses_schemas(exchange: Exchange) -> bool:
    error, status = server_error(exchange), error_status(exchange)
    if error is None or not NAMES_THE_FEATURE.search(f"{error.code} {error.message}"):
        return False
    if status is None:
        return bool(SAYS_NO.search(error.message))
    return 400 <= status < 500 or status == 501


def first_value(text: str) -> tuple[Any, str]:
    """The JSON value that the text starts with, or None, and what follows. An object is a tuple of pairs."""
    try:
        value, end = json.JSONDecoder(object_pairs_hook=tuple).raw_decode(text)
    except (ValueError, RecursionError):
        return None, text
    return value, text[end:]


def fits(value: Any) -> bool:
    if not isinstance(value, tuple) or sorted(key for key, _ in value) != ["city", "seaside"]:
        return False
    return dict(value)["city"] in CITIES and isinstance(dict(value)["seaside"], bool)


def could_begin_a_value(text: str) -> bool:
    members = [(f'"city":"{city}"', f'"seaside":{flag}') for city in CITIES for flag in ("true", "false")]
    values = ("{" + ",".join(pair[::step]) + "}" for pair in members for step in (1, -1))
    return any(value.startswith("".join(text.split())) for value in values)


def cases() -> Iterator[Case]:
    good = '{\n  "city": "Paris",\n  "seaside": false\n}\n'

    def run(streamed: str, whole: str | None = None, *, flm: bool = False, **how: Any) -> Evidence:
        return made.evidence(
            made.chat("streamed", streamed, may_refuse=True, **how),
            made.chat("whole", streamed if whole is None else whole, stream=False, may_refuse=True, **how),
            model=made.NPU_MODEL if flm else made.CPU_MODEL,
        )

    fenced = '```json\n{"city": "Paris"}\n```'
    yield Case("one value", run(good), Status.PASS, "streamed and unstreamed")
    yield Case("a value after an inline thought", run(f"<think>Paris.</think>\n{good}"), Status.PASS)
    yield Case("a stop token in one mode", run(good, good + "<|endoftext|>"), Status.FAIL, "<|endoftext|>")
    yield Case("a terminal token of another name", run(good + "◁end▷"), Status.FAIL, "follows the JSON value")
    yield Case("two values", run(good + good, finish="length"), Status.FAIL, "follows the JSON value")
    yield Case("half a value and `stop`", run(good[:20]), Status.FAIL, "not one JSON value")
    yield Case("a wrong type", run(good.replace("false", "0")), Status.FAIL, "does not fit")
    yield Case("an ignored schema", run(good, fenced), Status.FAIL, "whole: the reply is not")
    yield Case("prose up to the cap", run("One city is", finish="length"), Status.FAIL, "not one JSON value")
    yield Case("a value that the cap cut", run(good[:20], finish="length"), Status.SKIP, "cut the value")
    yield Case("FastFlowLM ignores it", run(fenced, flm=True), Status.SKIP, "ignores response_format")
    yield Case("FastFlowLM leaks a token", run(fenced + "<|im_end|>", flm=True), Status.FAIL, "stop token")
    refusal = run("", error="response_format is not supported", status=400)
    yield Case("a refusal by name", refusal, Status.SKIP, "refuses schemas")
    yield Case("a grammar that crashes", run("", error="grammar error", status=500), Status.FAIL, "HTTP 500")


ROW = Row(
    name="chat-structured",
    catches="JSON that breaks its schema, or has a stop token or anything else after it",
    order=34,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
