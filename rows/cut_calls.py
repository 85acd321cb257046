"""Makes the cap fall inside a tool call that follows a thought of unknown length. A part of the tools row."""

from collections.abc import Awaitable, Callable

from releasecheck.api import Board, Exchange

from .prompts import filler

# The longer the note, the more the thought's length may vary. With this the prompt still has under 1,024 tokens.
LEAST_WORDS, MOST_WORDS = 60, 600
TRIES = 5


def note_to_cut(board: Board, longest_thought: int) -> str:
    words = min(max(LEAST_WORDS, longest_thought * 3 // 4), MOST_WORDS)
    return "".join(filler(board.random, words))


async def cut_the_call(
    board: Board, ask: Callable[[int], Awaitable[Exchange]], longest_thought: int, note: str
) -> None:
    """`ask` takes an exact cap. A model that thinks the same each time is hit by the second try."""
    half = len(note.split()) // 2
    cap = longest_thought + LEAST_WORDS // 2
    for _ in range(TRIES):
        sent = await ask(cap)
        if board.problem(sent) or not sent.ok:
            return
        if sent.reply.only_thought and sent.at_cap:
            cap += half
        elif sent.reply.tool_calls and not sent.at_cap and sent.reply.generated_tokens:
            cap = max(LEAST_WORDS, sent.reply.generated_tokens - half)
        else:
            return
