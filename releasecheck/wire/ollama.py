"""Builds a Reply from the body of ollama's /api/chat or /api/generate: one JSON object, or one on each line."""

from releasecheck.wire.errors import error_in
from releasecheck.wire.loose_json import count_at, decode, text_at
from releasecheck.wire.reply import Piece, Reply, Usage

PATHS = ("/api/chat", "/api/generate")


def read_reply(body: bytes, *, streamed: bool) -> Reply:
    pieces: list[Piece] = []
    reasons: list[str] = []
    flaws: list[str] = []
    error, usage, end = None, Usage(), 0
    for line in body.splitlines(keepends=True) if streamed else [body]:
        end += len(line)
        if not line.strip():
            continue
        document = decode(line)
        if not isinstance(document, dict):
            flaws.append(f"text that is no JSON object: {line[:80].decode('utf-8', 'replace')!r}")
            continue
        error = error or error_in(document)
        thought = text_at(document, "message", "thinking") or text_at(document, "thinking")
        content = text_at(document, "message", "content") or text_at(document, "response")
        if (thought or content) and reasons:
            flaws.append("text after the line that says `done`, where clients stop reading")
        pieces += [
            Piece(text, thinking, end) for text, thinking in ((thought, True), (content, False)) if text
        ]
        # Lemonade says `done` twice, and only the second line has the counts.
        if document.get("done") is True:
            reasons.append(text_at(document, "done_reason") or "stop")
            usage = Usage(count_at(document, "prompt_eval_count"), count_at(document, "eval_count"))
    return Reply(
        content="".join(piece.text for piece in pieces if not piece.thinking),
        reasoning="".join(piece.text for piece in pieces if piece.thinking),
        finish_reasons=tuple(reasons[:1]),
        done=bool(reasons),
        error=error,
        usage=usage,
        pieces=tuple(pieces) if streamed else (),
        flaws=tuple(flaws[:1]),
    )
