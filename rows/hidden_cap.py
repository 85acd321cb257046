"""Whether a request without max_tokens is cut short. A part of the sampling row."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from releasecheck.api import Board, Case, Evidence, Exchange, Status, Verdict, failed, made, passed

from .lengths import context_of
from .replies import text_of

NO_CAP, WITH_ROOM, REPEATED = "no cap", "with room", "no cap again"
COUNT, LONGER_COUNT, STORY = "count", "longer count", "story"
# A number and its comma take three tokens or more, so these counts pass 256 and 1,024 tokens and end by themselves.
LAST_NUMBER, LAST_NUMBER_IN_RELEASE = 90, 350
# In some vocabularies they take fewer. The count is then made longer, until it takes as many tokens.
TOKENS_PER_NUMBER, LEAST_TOKENS_PER_NUMBER = 3, 2.9
# We leave a model that never stops after this many chunks for each number.
MOST_CHUNKS_PER_NUMBER = 4
# Where leaving costs the backend a connection slot, even a model that thinks first gets time to end by itself.
MOST_CHUNKS_MORE = 1600
# A server needs some default. One above this only warns.
LARGEST_HIDDEN_CAP = 1025
# A model that ends below this has declined to count.
LEAST_TOKENS = 130
# How much longer a reply with room must be, and how near the end of the context a reply may be cut.
MARGIN_TOKENS = 16


async def probe(board: Board) -> None:
    last = LAST_NUMBER_IN_RELEASE if board.options.profile == "release" else LAST_NUMBER
    most = MOST_CHUNKS_PER_NUMBER * last
    dialect, backend = board.stack
    if backend.connection_slots and not dialect.backend.connection_slots:
        most += MOST_CHUNKS_MORE
    # The chunks that fit into the usual timeout are those of the longest usual reply.
    uncapped: dict[str, Any] = {"max_tokens": None, "hang_up_after": most, "patience": max(1, most / 512)}
    shown = ["Count from 1 to 5.", "1, 2, 3, 4, 5"]
    prompts = {
        COUNT: [*shown, f"Count from 1 to {last}."],
        STORY: [f"Write a story of about {3 * last} words, in plain ASCII text."],
    }
    for kind, prompt in prompts.items():
        first = await board.chat(f"{NO_CAP}, {kind}", prompt, uncached=True, **uncapped)
        if board.problem(first) or first.reply.finish_reason != "stop":
            return
        if (
            kind == COUNT
            and first.reply.answer.rstrip(".*|` \n").endswith(str(last))
            and size_of(first) >= last
        ):
            if size_of(first) < LEAST_TOKENS_PER_NUMBER * last:
                further = TOKENS_PER_NUMBER * last * last // size_of(first)
                longer = [*shown, f"Count from 1 to {further}."]
                await board.chat(f"{NO_CAP}, {LONGER_COUNT}", longer, uncached=True, **uncapped)
            return
        # A cap this far out would only warn, and a story's last full stop gives no reason to pay for it twice.
        if kind == STORY and size_of(first) > LARGEST_HIDDEN_CAP and ends_a_sentence(first):
            return
        # The model may have stopped by itself, or the server may call a cut `stop`.
        room = size_of(first) + 2 * MARGIN_TOKENS
        roomy = await board.chat(
            f"{WITH_ROOM}, {kind}",
            prompt,
            max_tokens=room,
            room=False,
            uncached=True,
            patience=uncapped["patience"],
        )
        if went_further(roomy, first):
            await board.chat(f"{REPEATED}, {kind}", prompt, uncached=True, **uncapped)
            return
        if is_long(first) or board.problem(roomy):
            return


def size_of(exchange: Exchange) -> int:
    return exchange.reply.generated_tokens or 0


def is_long(exchange: Exchange) -> bool:
    return size_of(exchange) >= LEAST_TOKENS


def ends_a_sentence(exchange: Exchange) -> bool:
    return exchange.reply.answer.rstrip('*_"” \n').endswith((".", "!", "?"))


def went_further(roomy: Exchange, first: Exchange) -> bool:
    goes_on = text_of(roomy).startswith(text_of(first).rstrip())
    return goes_on and size_of(roomy) >= size_of(first) + MARGIN_TOKENS


def judge(evidence: Evidence) -> Verdict:
    evidence.step(f"{NO_CAP}, {COUNT}")
    replies = list(evidence.steps(f"{NO_CAP},"))
    for exchange in replies:
        if how := how_it_was_cut(evidence, exchange):
            cut = f"a request with no max_tokens is cut after {size_of(exchange)} tokens: {how}"
            if size_of(exchange) <= LARGEST_HIDDEN_CAP:
                return failed(cut, exchange)
            return passed(f"no hidden cap below {size_of(exchange)} tokens", warnings=[cut])
    longest = max(replies, key=size_of)
    message = f"with no max_tokens a reply ran to {size_of(longest)} tokens"
    if is_long(longest):
        return passed(message)
    return passed(message, warnings=["the model wrote nothing long, so a hidden cap may be missed"])


def how_it_was_cut(evidence: Evidence, exchange: Exchange) -> str | None:
    if exchange.reply.finish_reason == "length":
        return None if filled_the_context(evidence, exchange) else "its finish_reason is 'length'"
    kind = exchange.label.removeprefix(NO_CAP)
    roomy, repeated = evidence.find(WITH_ROOM + kind), evidence.find(REPEATED + kind)
    if roomy and repeated and went_further(roomy, exchange) and size_of(repeated) == size_of(exchange):
        return f"it says 'stop' there twice, and goes on to {size_of(roomy)} when max_tokens allows that"
    return None


def filled_the_context(evidence: Evidence, exchange: Exchange) -> bool:
    usage = exchange.reply.usage
    # Where no context is told, it may be as small as some NPU runtimes make it.
    context = context_of(evidence.model, exchange) or 1024
    prompt_tokens = usage.prompt_tokens or len(exchange.request.body) // 2
    return prompt_tokens + size_of(exchange) >= context - MARGIN_TOKENS


def whole_count(label: str = NO_CAP, tokens: int = 270, **how: Any) -> Exchange:
    """For self-test cases."""
    text = ", ".join(map(str, range(1, tokens // 3 + 1)))
    return made.chat(f"{label}, {COUNT}", [text], usage=(70, tokens), **how)


def cases(*earlier: Exchange) -> Iterator[Case]:
    def run(*steps: Exchange, context: int = 4096) -> Evidence:
        return made.evidence(*earlier, *steps, model=replace(made.NPU_MODEL, context_tokens=context))

    cut = whole_count(tokens=256, finish="length")
    yield Case("a hidden cap", run(cut), Status.FAIL, "cut after 256 tokens")
    yield Case("the context is full", run(cut, context=326), Status.PASS, "ran to 256")
    yield Case(
        "a generous default", run(whole_count(tokens=1500, finish="length")), Status.PASS, "after 1500"
    )
    stops, goes_on = whole_count(tokens=150), whole_count(WITH_ROOM, 182)
    yield Case("a cap that says stop", run(stops, goes_on, whole_count(REPEATED, 150)), Status.FAIL, "twice")
    yield Case("a model that tires", run(stops, whole_count(WITH_ROOM, 150)), Status.PASS, "ran to 150")
    yield Case("it tires now here, now there", run(stops, goes_on, whole_count(REPEATED, 201)), Status.PASS)
    yield Case("a model that never stops", run(whole_count(finish=None, ending="abandoned")), Status.PASS)
    yield Case("a model that declines", run(whole_count(tokens=12)), Status.PASS, "may be missed")
