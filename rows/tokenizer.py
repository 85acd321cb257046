"""Every byte that valid UTF-8 can hold goes through the server's tokenize route, and must come back.

With --tokenizer, the ids must be those of the reference as well.
"""

from collections.abc import Callable, Iterator
from itertools import zip_longest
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
    skipped,
)
from releasecheck.text.copying import name_bytes
from releasecheck.text.round_trip import EVERY_BYTE, PLAIN, RARE_BYTES, compare_bytes

FIRST = "plain text"
TEXTS = {FIRST: PLAIN, **EVERY_BYTE}
NO_ROUTE = (400, 404, 405, 422, 501)


async def probe(board: Board) -> None:
    if board.lacks("tokenize"):
        return
    root = "" if board.server.kind == "lemonade" else "/"
    for label, text in TEXTS.items():
        body = {"model": board.model.id, "content": text, "with_pieces": True}
        exchange = await board.call(label, f"{root}tokenize", body)
        if not (ids := ids_in(exchange)):
            return
        if bytes_in(exchange) is None:
            await board.call(f"{label}, back", f"{root}detokenize", {"model": board.model.id, "tokens": ids})
        if board.reference:
            wanted = board.reference.encode(text)
            board.note(label, {"ids": wanted, "text": board.reference.decode(wanted)})


def field(exchange: Exchange | None, name: str) -> Any:
    return exchange.json.get(name) if exchange and exchange.ok and isinstance(exchange.json, dict) else None


def ids_in(exchange: Exchange) -> list[int] | None:
    tokens = field(exchange, "tokens")
    if not isinstance(tokens, list):
        return None
    ids = [token.get("id") if isinstance(token, dict) else token for token in tokens]
    return [each for each in ids if isinstance(each, int)]


def bytes_in(exchange: Exchange) -> bytes | None:
    """A piece is a string, or a list of byte values where it is not valid UTF-8 by itself."""
    try:
        pieces = [token["piece"] for token in field(exchange, "tokens")]
        return b"".join(p.encode() if isinstance(p, str) else bytes(list(p)) for p in pieces)
    except (KeyError, TypeError, ValueError):
        return None


def verdict(evidence: Evidence) -> Verdict:
    if reason := evidence.lacks("tokenize"):
        return skipped(reason)
    first = evidence.step(FIRST)
    if error_status(first) in NO_ROUTE or (first.ok and ids_in(first) is None):
        return skipped(f"the server has no tokenize route for this model (HTTP {first.status})")
    warnings: list[str] = []
    references = dict(evidence.notes)
    if len(evidence.models) > 1 and references and is_foreign(references[FIRST]["ids"], ids_in(first) or []):
        references = {}
        warnings.append("--tokenizer is another model's vocabulary, so the ids were not compared")
    lacking: set[int] = set()
    returned = 0
    for label, text in TEXTS.items():
        exchange = evidence.step(label)
        if problem := response_problem(exchange) or (None if ids_in(exchange) else "the reply has no tokens"):
            return failed(f"tokenizing {label}: {problem}", exchange)
        reference = references.get(label)
        back = bytes_in(exchange)
        if back is None and isinstance(content := field(evidence.find(f"{label}, back"), "content"), str):
            back = content.encode(errors="replace")
        if back is not None:
            trip = compare_bytes(text.encode(), back)
            # A gap in the vocabulary is the model's, if the reference has it too or no real text meets it.
            excused = trip.lost & RARE_BYTES
            if reference:
                excused = trip.lost - set(reference["text"].encode())
            if guilty := trip.changed | (trip.lost - excused):
                return failed(
                    f"byte {name_bytes(guilty)} does not survive the tokenizer, in {label}", exchange
                )
            if trip.added:
                return failed(f"the tokenizer adds {trip.added[:20]!r} to {label}", exchange)
            lacking |= excused
            returned += 1
        if reference and (parting := first_parting(reference["ids"], ids_in(exchange) or [])):
            # Sound implementations split control and unassigned characters differently.
            if label == FIRST or back is None:
                return failed(f"the ids of {label}, {quote(text, 20)}, {parting}", exchange)
            warnings.append(f"the ids of {label} {parting}, but spell the same bytes")

    if returned < len(TEXTS) and not references:
        return skipped("the server gives ids but no way back to text; --tokenizer would check them")
    gaps = f", but for {name_bytes(lacking)}, which the vocabulary lacks" if lacking else ""
    proofs = [f"all 243 bytes of UTF-8 survive the tokenizer{gaps}"] if returned == len(TEXTS) else []
    proofs += ["the ids match the reference"] if references else []
    return passed("; ".join(proofs), warnings=warnings)


def is_foreign(wanted: list[int], got: list[int]) -> bool:
    return 2 * len(set(wanted) & set(got)) < len(set(wanted))


def first_parting(wanted: list[int], got: list[int]) -> str | None:
    for number, (right, seen) in enumerate(zip_longest(wanted, got, fillvalue="the end"), 1):
        if right != seen:
            return f"part from the reference at token {number} ({seen}, not {right})"
    return None


def cases() -> Iterator[Case]:
    def run(mapping: Callable[[bytes], bytes] = bytes, shift: int | None = None, **options: Any) -> Evidence:
        """A vocabulary of bytes. The reference, if there is one, has its ids `shift` higher."""
        sent = [
            made.call(label, {"tokens": [{"id": byte, "piece": [byte]} for byte in mapping(text.encode())]})
            for label, text in TEXTS.items()
        ]
        notes = {
            label: {"ids": [byte + shift for byte in text.encode()], "text": text}
            for label, text in TEXTS.items()
            if shift is not None
        }
        return made.evidence(*sent, model=made.CPU_MODEL, notes=notes, **options)

    def answered(status: int) -> Evidence:
        return made.evidence(made.call(FIRST, {"error": "no"}, status=status), model=made.CPU_MODEL)

    def no_0x04(raw: bytes) -> bytes:
        return raw.replace(b"\x04", b"")

    yield Case("every byte comes back", run(), Status.PASS, "243 bytes")
    yield Case("the reference agrees", run(shift=0), Status.PASS, "match the reference")
    yield Case("a vocabulary without 0x04", run(no_0x04), Status.PASS, "but for 0x04")
    yield Case("the reference has 0x04", run(no_0x04, shift=0), Status.FAIL, "byte 0x04")
    yield Case(
        "0xAD is <unk>", run(lambda raw: raw.replace(b"\xad", b"<unk>")), Status.FAIL, "byte 0xAD does"
    )
    yield Case("0x7F changes", run(lambda raw: raw.replace(b"\x7f", b"\xa1")), Status.FAIL, "byte 0x7F")
    yield Case("other ids", run(shift=500), Status.FAIL, "at token 1")
    two = (made.NPU_MODEL, made.CPU_MODEL)
    yield Case("the other model's tokenizer", run(shift=500, models=two), Status.PASS, "another model's")
    yield Case("a route that breaks", answered(500), Status.FAIL, "HTTP 500")
    yield Case("no route", answered(404), Status.SKIP, "no tokenize route")
    yield Case("FastFlowLM", made.evidence(), Status.SKIP, "FastFlowLM")


ROW = Row(
    name="chat-tokenizer",
    catches="a tokenizer that loses or changes a byte, or whose ids are not those of --tokenizer",
    order=33,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
