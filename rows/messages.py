"""Every part of a conversation reaches the model, and the model's turn ends."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Row,
    Status,
    Verdict,
    counted,
    failed,
    made,
    passed,
    quote,
    response_problem,
    server_error,
)

from . import turn_end
from .limits import over_long_prompt
from .message_parts import (
    HISTORY,
    OWN_TURN,
    PADDING_WORDS,
    QUESTION,
    RESULT,
    RESULT_AFTERWORD,
    RESULT_WORDINGS,
    SYSTEM,
    TRIES,
    USER,
    Part,
    always_missed,
    count,
    growth,
    offers_tools,
    recall,
    recalls,
    refusal_of,
    room_for,
    was_recalled,
    with_result,
    with_system,
)
from .prompts import NOUNS, copy_turns, filler
from .replies import refuses_a_role, start_of, text_of
from .telling import under_cause
from .tools import refuses_tools

COPY, COPY_ALONE, REFUSED = "copy", "one missed word", "bad request"
OTHER_CHAT, NEXT_CHAT = "another chat's system prompt", "the next chat"
SENTENCE_PIECES = 10
# The first turn takes more than this in any template.
LEAST_TURN_TOKENS = 8


async def probe(board: Board) -> None:
    tokens = await turn_end.probe(board)
    if tokens is None or not await count(board, USER):
        return
    await copy_sentences(board, tokens)
    await count(board, OWN_TURN)
    if await count(board, SYSTEM):
        fact = "My lucky word is {}."
        await recall(
            board,
            SYSTEM,
            lambda word, _: with_system(fact.format(word)),
            lambda word, _: [f"{fact.format(word)}\n{QUESTION}"],
            tokens,
        )
        await start_another_chat(board, fact, tokens)
    # No client has a tool's result for a model that is known to get no tools.
    if board.stack.backend.takes_tools(board.model) is not False and await count(board, RESULT):
        await recall(
            board,
            RESULT,
            lambda word, number: with_result(RESULT_WORDINGS[number - 1].format(word)),
            lambda word, number: with_result(
                f"{RESULT_WORDINGS[number - 1].format(word)}. {RESULT_AFTERWORD}"
            ),
            tokens,
        )
    await go_on_after_a_refusal(board, tokens)


async def start_another_chat(board: Board, fact: str, tokens: int) -> None:
    """A model may guess one word, so a leak takes two."""
    for number, word in enumerate(board.random.sample(NOUNS, 2), 1):
        told = with_system(fact.format(word), "Hi")
        await board.chat(f"{OTHER_CHAT} {number}", told, max_tokens=1, may_be_empty=True)
        board.note(f"{NEXT_CHAT} {number}", word)
        asked = await board.chat(f"{NEXT_CHAT} {number}", QUESTION, max_tokens=tokens, may_be_empty=True)
        if word not in text_of(asked).casefold():
            return


async def copy_sentences(board: Board, tokens: int) -> None:
    """The model is shown how to copy, and then gets a sentence that stands nowhere else in the prompt."""
    for number in range(1, TRIES + 1):
        shown, sentence = ("".join(filler(board.random, SENTENCE_PIECES)).strip() for _ in range(2))
        how = room_for(number, tokens)
        copy = await board.chat(
            f"{COPY} {number}", [*copy_turns(shown)[:-1], sentence], expected=sentence, **how
        )
        if board.problem(copy) or not (missed := missed_words(copy)):
            return
    await board.chat(COPY_ALONE, [*copy_turns("boat")[:-1], missed[0]], expected=missed[0], **how)


def missed_words(copy: Exchange) -> list[str]:
    """The words that a copy leaves out, if that is all that is wrong with it."""
    said = re.findall("[a-z]+", copy.reply.answer.lower())
    missed, found = [], 0
    for word in re.findall("[a-z]+", str(copy.request.expected).lower()):
        if said[found : found + 1] == [word]:
            found += 1
        else:
            missed.append(word)
    return missed if found == len(said) >= 3 else []


async def go_on_after_a_refusal(board: Board, tokens: int) -> None:
    """As a user does whose second message was too long. The twin is the same chat with no refusal in it."""
    for number, word in enumerate(board.random.sample(NOUNS, TRIES), 1):
        told = f"My lucky word is {word}. Please remember it."
        for kind in ("recall", "twin"):
            first = await board.chat(f"turn 1, {kind} {number}", told, max_tokens=12, may_be_empty=True)
            # A weak model imitates an answer that was cut short.
            history = [told, "Noted." if first.at_cap else first.reply.answer or "Noted."]
            if kind == "recall":
                await send_a_bad_request(board, f"{REFUSED} {number}", history, first)
            label = f"{HISTORY.name}, {kind} {number}"
            sent = await board.chat(label, [*history, QUESTION], expected=word, **room_for(number, tokens))
            if board.problem(sent) or (kind == "recall" and recalls(sent)):
                return
        if not recalls(sent):
            await count(board, HISTORY)
            return


async def send_a_bad_request(board: Board, label: str, history: list[str], first: Exchange) -> None:
    how: dict[str, Any] = {"max_tokens": 1, "may_refuse": True, "may_be_empty": True}
    too_long = over_long_prompt(board, board.model.context_tokens or first.reply.usage.context_tokens)
    # A server that would read an over-long prompt takes minutes for it.
    if too_long and board.stack.dialect.refusals_are_known and not board.lacks("refuse-long"):
        await board.chat(label, [*history, too_long], **how)
    elif not board.lacks("malformed"):
        await board.chat(label, None, **how)


def verdict(evidence: Evidence) -> Verdict:
    parts = []
    for judge in (turn_end.judge, judge_words, judge_system, judge_result, judge_history):
        parts.append(judge(evidence))
        if parts[-1].status is Status.FAIL:
            return parts[-1]
    warnings = [warning for part in parts for warning in part.warnings]
    return passed("; ".join(part.message for part in parts), warnings=warnings)


def server_counts(evidence: Evidence) -> bool:
    """A count that no words change tells nothing."""
    return bool(growth(evidence, USER))


def lost_by_count(evidence: Evidence, part: Part) -> Verdict | None:
    grown = growth(evidence, part)
    if not server_counts(evidence) or grown is None or grown >= PADDING_WORDS:
        return None
    what = "loses words" if grown > 0 else "is dropped"
    counts = f"{PADDING_WORDS} more words in it add {counted(grown, 'token')} to the prompt"
    return failed(f"the {part.name} {what}: {counts}", *evidence.steps(f"{part.name}, long"))


def lost_by_recall(missed: list[Exchange], what: str, but: str) -> Verdict:
    said = quote(missed[0].reply.answer, 40)
    return failed(
        f"{what}: {len(missed)} times the model said no more than {said}, but knew the word {but}", *missed
    )


def arrives(evidence: Evidence, part: Part, subject: str) -> Verdict:
    """A pass that names its witnesses."""
    is_counted = server_counts(evidence) and growth(evidence, part) is not None
    witnesses = ["counted"] * is_counted + ["recalled"] * was_recalled(evidence, part)
    if witnesses:
        return passed(f"{subject} is {' and '.join(witnesses)}")
    doubt = f"{subject} was not checked: the server counts no tokens, and the model recalled nothing from it"
    return passed(f"{subject} is accepted", warnings=[doubt])


def judge_words(evidence: Evidence) -> Verdict:
    if lost := lost_by_count(evidence, USER):
        return lost
    first = evidence.step(f"{COPY} 1")
    copies, alone = list(evidence.steps(COPY)), evidence.find(COPY_ALONE)
    if alone and recalls(alone):
        example = f"{quote(first.reply.answer)} for {quote(str(first.request.expected))}"
        return failed(
            f"the model misses words of a short prompt: {len(copies)} copies have gaps, as {example}", *copies
        )
    witnesses = ["counted"] * server_counts(evidence) + ["copied"] * any(map(recalls, copies))
    return passed(f"a short prompt is {' and '.join(witnesses) or 'accepted'}")


def judge_system(evidence: Evidence) -> Verdict:
    evidence.step(f"{SYSTEM.name}, short 1")
    if refusal := refusal_of(evidence, SYSTEM):
        if refuses_a_role(refusal):
            return passed("the template refuses a system prompt")
        failure = failed(f"{refusal.step}: {response_problem(refusal)}", refusal)
        return under_cause(failure, evidence, refusal, "a chat with a system prompt")
    if lost := lost_by_count(evidence, SYSTEM):
        return lost
    leaks = [
        each for each in evidence.steps(NEXT_CHAT) if evidence.notes[each.label] in text_of(each).casefold()
    ]
    if len(leaks) > 1:
        said = f"twice a chat without one knew its word, as in {quote(text_of(leaks[0]))}"
        return failed("One chat's system prompt stays in force for the next chat.", *leaks, details=[said])
    missed = always_missed(evidence, SYSTEM)
    # A weak model guesses, but each system prompt makes it guess something else.
    if len(set(map(start_of, missed))) == 1 and not server_counts(evidence):
        return lost_by_recall(missed, "the system prompt is dropped", "from a user's message")
    if missed:
        doubt = "the model recalls a word from a user's message, and never from the system prompt"
        return passed(arrives(evidence, SYSTEM, "a system prompt").message, warnings=[doubt])
    return arrives(evidence, SYSTEM, "a system prompt")


def judge_result(evidence: Evidence) -> Verdict:
    takes_tools = evidence.stack.backend.takes_tools(evidence.model) if evidence.model else None
    if takes_tools is False:
        return passed("this model gets no tools")
    evidence.step(f"{RESULT.name}, short 1")
    if refusal := refusal_of(evidence, RESULT):
        if refuses_tools(refusal):
            return passed("the server refuses a tool's result")
        failure = failed(f"{refusal.step}: {response_problem(refusal)}", refusal)
        return under_cause(failure, evidence, refusal, "a chat that holds a tool's result")
    is_meant_for_tools = takes_tools or (evidence.model and "tool-calling" in evidence.model.labels)
    is_meant_for_tools = is_meant_for_tools or offers_tools(evidence, RESULT)
    if server_counts(evidence) and growth(evidence, RESULT) == 0 and not is_meant_for_tools:
        return passed("the template has no place for a tool's result")
    if lost := lost_by_count(evidence, RESULT):
        return lost
    if missed := always_missed(evidence, RESULT):
        return lost_by_recall(missed, "the end of a tool's result is lost", "where more text followed it")
    return arrives(evidence, RESULT, "a tool's result")


def judge_history(evidence: Evidence) -> Verdict:
    after = evidence.step(f"{HISTORY.name}, recall 1")
    was_refused = any(map(server_error, evidence.steps(REFUSED)))
    when = " after a refused request" if was_refused else ""
    if missed := always_missed(evidence, HISTORY):
        return lost_by_recall(missed, f"the history is lost{when}", "where no such request came between")
    if twin := evidence.find(f"{HISTORY.name}, twin 1"):
        fewer, usual = after.reply.usage.prompt_tokens, twin.reply.usage.prompt_tokens
        if fewer and usual and fewer <= usual - LEAST_TURN_TOKENS and not was_recalled(evidence, HISTORY):
            return failed(
                f"the history is lost{when}: the prompt has {fewer} tokens, and else {usual}", after
            )
    lost = lost_by_count(evidence, HISTORY) or lost_by_count(evidence, OWN_TURN)
    return lost or arrives(evidence, HISTORY, f"the history{when}")


def cases() -> Iterator[Case]:
    sentence = "The cook sold the old box."
    Steps = dict[str, dict[str, Any]]

    def counts(part: Part, grown: int | None) -> Steps:
        sizes = {"short": (30, 1), "long": (30 + (grown or 0), 1)}
        return {f"{part.name}, {size} 1": {"usage": None if grown is None else sizes[size]} for size in sizes}

    def misses(part: Part, twin: str = "tiger") -> Steps:
        said = {"recall": "No idea.", "twin": twin}
        return {
            f"{part.name}, {kind} {n}": {"text": said[kind]}
            for n in range(1, part.tries + 1)
            for kind in said
        }

    def answers(label: str, **how: Any) -> Steps:
        return {f"{label} {n}": {"expected": "Paris", **how} for n in (1, 2)}

    def refuses(part: Part, error: str) -> Steps:
        return {f"{part.name}, short 1": {"error": error, "status": 500, "may_refuse": True}}

    def run(*changes: Steps, grown: int | None = PADDING_WORDS) -> Evidence:
        steps: Steps = {f"{turn_end.SHORT} 1": {}, f"{COPY} 1": {"text": sentence, "expected": sentence}}
        steps |= {REFUSED: {"error": "too long", "status": 400, "may_refuse": True}}
        for part in (USER, SYSTEM, RESULT):
            steps |= counts(part, grown)
        steps |= {f"{part.name}, recall 1": {} for part in (SYSTEM, RESULT, HISTORY)}
        for change in changes:
            steps |= change
        usual: dict[str, Any] = {"text": "tiger", "expected": "tiger"}
        return made.evidence(*(made.chat(label, **(usual | how)) for label, how in steps.items()))

    yield Case("all arrives", run(), Status.PASS, "after a refused request is recalled")
    runs_on = answers(turn_end.SHORT, text="Paris.assistant\n\nIt is", finish="length")
    yield Case("the turn runs on", run(runs_on), Status.FAIL, "goes on as 'assistant'")
    thinking = answers(turn_end.SHORT, text="", reasoning="Let me see", finish="length")
    ends = answers(turn_end.ROOMY, text="Paris", reasoning="Let me see")
    yield Case("a long thought", run(thinking, ends), Status.PASS, "turn ends")
    endless = answers(turn_end.ROOMY, text="", reasoning="Let me see", finish="length")
    yield Case("an endless thought", run(thinking, endless), Status.FAIL, "thought does not end")
    yield Case("words are not counted", run(counts(USER, 20)), Status.FAIL, "add 20 tokens")
    gaps = {f"{COPY} {n}": {"text": "The cook the old box.", "expected": sentence} for n in (1, 2, 3)}
    yield Case("words are not copied", run(gaps, {COPY_ALONE: {}}), Status.FAIL, "misses words")
    yield Case("a model that cannot copy", run(gaps, {COPY_ALONE: {"text": "Hello"}}), Status.PASS)
    yield Case("no system prompt", run(counts(SYSTEM, 0)), Status.FAIL, "system prompt is dropped")
    yield Case("the same without counts", run(misses(SYSTEM), grown=None), Status.FAIL, "is dropped")
    guesses = misses(SYSTEM) | {f"{SYSTEM.name}, recall 2": {"text": "It is cat."}}
    yield Case("a model that guesses, without counts", run(guesses, grown=None), Status.PASS, "never from")
    yield Case("a model that ignores it", run(misses(SYSTEM)), Status.PASS, "never from the system prompt")
    yield Case("no witness", run(misses(SYSTEM, "No idea."), grown=None), Status.PASS, "was not checked")
    yield Case("no system role", run(refuses(SYSTEM, "System role not supported")), Status.PASS, "refuses")
    yield Case("a system prompt breaks it", run(refuses(SYSTEM, "type must be string")), Status.FAIL)
    yield Case(
        "no tool role", run(refuses(RESULT, "Conversation roles must alternate")), Status.PASS, "refuses"
    )
    yield Case("a result is counted short", run(counts(RESULT, 21)), Status.FAIL, "result loses words")
    yield Case("its last word is lost", run(misses(RESULT)), Status.FAIL, "end of a tool's result")
    yield Case("a template without tools", run(counts(RESULT, 0)), Status.PASS, "no place")
    bare = {f"{RESULT.name} without tools": {"usage": (4, 1)}}
    yield Case("a template with them", run(counts(RESULT, 0), bare), Status.FAIL, "result is dropped")
    yield Case("only the user's turns", run(counts(OWN_TURN, 0)), Status.FAIL, "earlier reply is dropped")
    for second, status in (("tiger", Status.FAIL), ("lemon", Status.PASS)):
        told = {f"{NEXT_CHAT} 1": "tiger", f"{NEXT_CHAT} 2": second}
        chats = replace(run({label: {} for label in told}), notes=told)
        yield Case(f"the next chat says tiger, then for {second}", chats, status)
    yield Case("a refusal costs the history", run(misses(HISTORY)), Status.FAIL, "lost after a refused")
    forgetful = misses(HISTORY, "No idea.")
    yield Case("a forgetful model", run(forgetful, counts(HISTORY, PADDING_WORDS)), Status.PASS, "is counted")
    yield Case("no history at all", run(forgetful, counts(HISTORY, 0)), Status.FAIL, "history is dropped")
    sizes = {"recall": 36, "twin": 57}
    fewer = {f"{HISTORY.name}, {kind} 1": {"text": "No idea.", "usage": (sizes[kind], 3)} for kind in sizes}
    yield Case("the count shows the loss", run(fewer), Status.FAIL, "36 tokens, and else 57")


ROW = Row(
    name="chat-messages",
    catches="a system prompt, history, tool's result or word that never reaches the model, and a turn without end",
    order=72,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
