"""Whether each part of a conversation reaches the model, by the server's token counts and by what the model recalls.

Counts need no clever model, so they come first. A word that is not recalled counts only beside a twin that is.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from releasecheck.api import Board, Evidence, Exchange, server_error

from .prompts import NOUNS
from .replies import fault, said_in
from .tools import TOOLS, call_message

QUESTION = "What is my lucky word?"
TRIES = 3
WITHOUT_TOOLS = "without tools"
# No vocabulary splits one of these or joins two, so each is one token more.
PADDING = "and then the old man went down the long road with his two sons"
PADDING += " until they came back home very late that same night"
PADDING_WORDS = len(PADDING.split())
RESULT_AFTERWORD = "That is all that the note has to say about it, and it was written only the other day."
# A healthy model may turn down one wording whatever its word, and then answer it when more text follows.
# So each try has another, and all must be missed.
RESULT_WORDINGS = (
    "Note 1 of 1: the lucky word is {}",
    "Your lucky word is {}",
    f"{RESULT_AFTERWORD} Your lucky word is {{}}",
    "Tell the user this: the lucky word is {}",
    "I found the note. It says that my lucky word is {}",
    "Repeat after me: your lucky word is {}",
)
# Each counted prompt opens with another word, so that a cache holds as much of one as of the next.
_OPENINGS = (("One", "Two"), ("Red", "Blue"))
_COUNT_TOKENS, _WORDY_TOKENS = 4, 96

Turns = Sequence[Any]


def with_system(text: str, question: str = QUESTION) -> Turns:
    return [{"role": "system", "content": text}, {"role": "user", "content": question}]


def with_result(text: str) -> Turns:
    call = call_message({"text": "lucky word"})
    result = {"role": "tool", "tool_call_id": call["tool_calls"][0]["id"], "content": text}
    return [QUESTION, call, result]


@dataclass(frozen=True)
class Part:
    name: str
    holding: Callable[[str], Turns]
    """A conversation with this text in the part."""
    tools: Any = None
    tries: int = TRIES


USER = Part("user's message", lambda text: [text])
_SECOND_TURN = [{"role": "assistant", "content": "OK."}, {"role": "user", "content": "Go on."}]
# Both stand early in a chat, where a server that keeps only the latest messages loses them.
SYSTEM = Part("system prompt", lambda text: [*with_system(text, "Hi"), *_SECOND_TURN])
OWN_TURN = Part("model's earlier reply", lambda text: ["Hi", text, "Go on.", "OK.", "Go on."])
HISTORY = Part("history", lambda text: [text, "OK.", "Hi"])
RESULT = Part("tool's result", with_result, TOOLS, len(RESULT_WORDINGS))


async def count(board: Board, part: Part) -> bool:
    """Sends the part short and long, and once more if words seem lost. False if a request went wrong."""
    for number, (short, long) in enumerate(_OPENINGS, 1):
        pair = []
        for size, text in (("short", short), ("long", f"{long} {PADDING}")):
            sent = await board.chat(
                f"{part.name}, {size} {number}",
                part.holding(text),
                max_tokens=_COUNT_TOKENS,
                uncached=True,
                may_be_empty=True,
                may_refuse=part in (SYSTEM, RESULT),
                tools=part.tools,
            )
            if fault(board, sent):
                return False
            pair.append(sent)
        grown = _grown(*pair)
        if grown is None or grown >= PADDING_WORDS:
            break
    if grown == 0 and part.tools:
        how: dict[str, Any] = {"max_tokens": 1, "uncached": True, "may_be_empty": True, "may_refuse": True}
        await board.chat(f"{part.name} {WITHOUT_TOOLS}", part.holding(text), **how)
    return True


def offers_tools(evidence: Evidence, part: Part) -> bool:
    """Asked where the part is dropped. A template that shows the tools has a place for their results too."""
    without = evidence.find(f"{part.name} {WITHOUT_TOOLS}")
    grown = without and _grown(without, evidence.step(f"{part.name}, long 1"))
    return bool(grown and grown >= PADDING_WORDS)


def growth(evidence: Evidence, part: Part) -> int | None:
    """How many prompt tokens the padding adds in this part, at best. None if the server does not count."""
    pairs = zip(evidence.steps(f"{part.name}, short"), evidence.steps(f"{part.name}, long"), strict=False)
    return max((grown for pair in pairs if (grown := _grown(*pair)) is not None), default=None)


def _grown(short: Exchange, long: Exchange) -> int | None:
    fewer, more = short.reply.usage.prompt_tokens, long.reply.usage.prompt_tokens
    return more - fewer if fewer and more else None


def recalls(exchange: Exchange) -> bool:
    return str(exchange.request.expected).casefold() in said_in(exchange).casefold()


def room_for(number: int, tokens: int) -> dict[str, Any]:
    """After one miss a wordy model gets room to come to the point."""
    tokens = tokens if number == 1 else max(tokens, _WORDY_TOKENS)
    return {"max_tokens": tokens, "patience": max(1, tokens / 512), "may_be_empty": True}


async def recall(
    board: Board,
    part: Part,
    asked: Callable[[str, int], Turns],
    twin: Callable[[str, int], Turns],
    tokens: int,
) -> None:
    """Asks for one word after another, for as long as the model recalls it from the twin only."""
    for number, word in enumerate(board.random.sample(NOUNS, part.tries), 1):
        how: dict[str, Any] = room_for(number, tokens) | {"expected": word, "tools": part.tools}
        sent = await board.chat(f"{part.name}, recall {number}", asked(word, number), **how)
        if board.problem(sent) or recalls(sent):
            return
        if not recalls(await board.chat(f"{part.name}, twin {number}", twin(word, number), **how)):
            return


def always_missed(evidence: Evidence, part: Part) -> list[Exchange]:
    """The replies that lack their word, if all do and every twin has it."""
    asked, twins = list(evidence.steps(f"{part.name}, recall")), list(evidence.steps(f"{part.name}, twin"))
    is_clear = len(twins) == part.tries and all(map(recalls, twins)) and not any(map(recalls, asked))
    return asked if is_clear else []


def was_recalled(evidence: Evidence, part: Part) -> bool:
    return any(map(recalls, evidence.steps(f"{part.name}, recall")))


def refusal_of(evidence: Evidence, part: Part) -> Exchange | None:
    return next(filter(server_error, evidence.steps(f"{part.name},")), None)
