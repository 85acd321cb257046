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
    Model,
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
    unknown,
)

from .copying import name_bytes
from .round_trip import EVERY_BYTE, PLAIN, RARE_BYTES, compare_bytes

FIRST = "plain text"
TEXTS = {FIRST: PLAIN, **EVERY_BYTE}
NO_ROUTE = (404, 405, 501)
BAD_REQUEST = (400, 422)


async def probe(board: Board) -> None:
    if board.lacks("tokenize"):
        return
    dialect = board.stack.dialect
    for label, text in TEXTS.items():
        body = {"model": board.model.id, "content": text, "with_pieces": True}
        exchange = await board.call(label, dialect.tokenize_path, body)
        ids = ids_in(exchange)
        if not ids:
            return
        if bytes_in(exchange) is None:
            await board.call(
                f"{label}, back", dialect.detokenize_path, {"model": board.model.id, "tokens": ids}
            )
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
    if lacks_route(evidence, first, "tokens"):
        return skipped(f"the server has no tokenize route for this model (HTTP {first.status})")
    if error_status(first) in BAD_REQUEST:
        # A server of several models may pass the request to whichever backend it used last.
        return unknown(f"this backend has a tokenize route, but {FIRST} got {response_problem(first)}")

    warnings: list[str] = []
    references = dict(evidence.notes)
    if len(evidence.models) > 1 and references and is_foreign(references[FIRST]["ids"], ids_in(first) or []):
        references = {}
        warnings.append("--tokenizer is another model's vocabulary, so the ids were not compared")
    # The first text shows whether there is a way back from ids to bytes. If so, every text must take it.
    way_back = evidence.find(f"{FIRST}, back")
    comes_back = way_back is None or not lacks_route(evidence, way_back, "content")

    lacking: set[int] = set()
    for label, text in TEXTS.items():
        exchange, reference = evidence.step(label), references.get(label)
        ids = ids_in(exchange)
        problem = response_problem(exchange)
        if problem or not ids:
            return failed(f"tokenizing {label}: {problem or 'the reply has no tokens'}", exchange)
        returned = returned_bytes(evidence, exchange)
        if returned is not None:
            trip = compare_bytes(text.encode(), returned)
            # A gap in the vocabulary is the model's, if the reference has it too or no real text meets it.
            excused = trip.lost - set(reference["text"].encode()) if reference else trip.lost & RARE_BYTES
            if guilty := trip.changed | (trip.lost - excused):
                return failed(
                    f"byte {name_bytes(guilty)} does not survive the tokenizer, in {label}", exchange
                )
            if trip.added:
                return failed(f"the tokenizer adds {trip.added[:20]!r} to {label}", exchange)
            lacking |= excused
        elif comes_back:
            back = evidence.step(f"{label}, back")
            return failed(f"detokenizing {label}: {response_problem(back) or 'the reply has no text'}", back)
        if reference and (parting := first_parting(reference["ids"], ids)):
            # Sound implementations split control and unassigned characters differently.
            if label == FIRST or returned is None:
                return failed(f"the ids of {label}, {quote(text, 20)}, {parting}", exchange)
            warnings.append(f"the ids of {label} {parting}, but spell the same bytes")

    proofs = []
    if comes_back:
        gaps = f", but for {name_bytes(lacking)}, which the vocabulary lacks" if lacking else ""
        proofs.append(f"all 243 bytes of UTF-8 survive the tokenizer{gaps}")
    if references:
        proofs.append("the ids match the reference")
    if not proofs:
        return skipped("the server gives ids but no way back to text; --tokenizer would check them")
    return passed("; ".join(proofs), warnings=warnings)


def lacks_route(evidence: Evidence, exchange: Exchange, wanted_field: str) -> bool:
    status = error_status(exchange)
    if status in NO_ROUTE:
        return True
    if evidence.stack.backend.tokenizes:
        return False
    # A server that we do not know may have another route of this name, or answer 200 to any path.
    return status in BAD_REQUEST or (
        exchange.ok and not isinstance(field(exchange, wanted_field), list | str)
    )


def returned_bytes(evidence: Evidence, exchange: Exchange) -> bytes | None:
    if (pieces := bytes_in(exchange)) is not None:
        return pieces
    content = field(evidence.find(f"{exchange.label}, back"), "content")
    return content.encode(errors="replace") if isinstance(content, str) else None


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

    def answered(status: int, model: Model = made.CPU_MODEL) -> Evidence:
        return made.evidence(made.call(FIRST, {"error": "no"}, status=status), model=model)

    def only_ids(back_status: int) -> Evidence:
        sent = [made.call(label, {"tokens": [1]}) for label in TEXTS]
        back = [made.call(f"{label}, back", {"error": "no"}, status=back_status) for label in TEXTS]
        return made.evidence(*sent, *back, model=made.CPU_MODEL)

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
    yield Case("an error under 200", answered(200), Status.FAIL, "under HTTP 200")
    yield Case("a refusal of plain text", answered(400), Status.UNKNOWN, "HTTP 400")
    yield Case("the same from an unknown backend", answered(400, Model(id="tiny")), Status.SKIP)
    yield Case("no way back", only_ids(404), Status.SKIP, "no way back")
    yield Case("a way back that breaks", only_ids(500), Status.FAIL, "detokenizing plain text: HTTP 500")
    yield Case("FastFlowLM", made.evidence(), Status.SKIP, "FastFlowLM")


ROW = Row(
    name="chat-tokenizer",
    catches="a tokenizer that loses or changes a byte, or whose ids are not those of --tokenizer",
    order=33,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
