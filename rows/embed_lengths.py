"""Ever longer texts, up to the model's limit. Each is on one topic, and its vector must still say which.

That leaves two faults unseen, so a text is also sent with another end, and a short one again after the longest.
"""

from collections.abc import Iterator
from itertools import cycle, islice

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Row,
    Status,
    Verdict,
    failed,
    made,
    passed,
    response_problem,
    workloads,
)

from .embed_limits import is_past_a_limit
from .embed_state import LEAST_LIKENESS
from .made_vectors import by_words, embedded, evidence_of

embedding, EMBEDDING, topics = workloads.embedding, workloads.embedding.WORKLOAD, workloads.topics

TOPICS, TEXT = "the topics", "a text of"
OTHER_END, AGAIN = "another second half of", "the first text again"
WORDS = (20, 40, 80, 160, 320, 640, 1280, 2560)
# A word takes 1 to 1.5 tokens, and FastFlowLM counts none. So the last texts close in on the limit in steps.
WORDS_PER_TOKEN_OF_LIMIT = (0.66, 0.8, 0.9, 1.0)
# Every model takes this many, so a refusal is a fault.
SURE_WORDS = 80
USUAL_LIMIT, RELEASE_LIMIT = 2048, 8192
# Of the lead that the topic's own sentence has. docs/contributing/margins.md has the measurements.
LEAST_SHARE_OF_LEAD = 0.15
# Two texts whose vectors are this alike were the same text to the model.
SAME = 0.999999


async def probe(board: Board) -> None:
    if board.problem(await EMBEDDING.ask(board, TOPICS, workloads.Ask({"input": list(topics.ANSWERS)}))):
        return
    most = RELEASE_LIMIT if board.options.profile == "release" else USUAL_LIMIT
    limit = min(board.model.context_tokens or most, most)
    # The very last may be past the limit. A server may cut it or refuse it, and must not break.
    closing_in = [int(limit * share) for share in WORDS_PER_TOKEN_OF_LIMIT]
    lengths = [WORDS[0], *(words for words in WORDS[1:] if words < closing_in[0] * 0.9), *closing_in]
    order = board.random.sample(range(len(topics.PAIRS)), len(topics.PAIRS))

    async def send(label: str, text: str) -> Exchange:
        may_refuse = len(text.split()) > min(SURE_WORDS, closing_in[0])
        return await EMBEDDING.ask(board, label, workloads.Ask({"input": text}), may_refuse=may_refuse)

    for words, topic in zip(lengths, cycle(order)):
        exchange = await send(f"{TEXT} {words:,} words", text_on(topic, words))
        if not response_problem(exchange) and words in (SURE_WORDS, closing_in[0]):
            exchange = await send(f"{OTHER_END} {words:,} words", with_other_end(topic, words))
        if board.problem(exchange):
            return
        if response_problem(exchange):
            break
    await send(AGAIN, text_on(order[0], WORDS[0]))


def text_on(topic: int, words: int) -> str:
    question, answer = topics.PAIRS[topic]
    return " ".join(islice(cycle(f"{answer} {question}".split()), words))


def with_other_end(topic: int, words: int) -> str:
    half = words // 2
    return f"{text_on(topic, half)} {text_on(topic - 1, words - half)}"


def verdict(evidence: Evidence) -> Verdict:
    known = embedding.vectors(evidence.step(TOPICS))
    first = evidence.step(f"{TEXT} {WORDS[0]} words")
    longest, refusal = 0, ""
    warnings: list[str] = []
    for exchange in evidence.steps(TEXT):
        [text] = embedding.texts(exchange)
        words = len(text.split())
        fine = [f"texts of up to {longest:,} words work"] if longest else []
        if is_past_a_limit(exchange):
            refusal = f"; one of {words:,} is refused as too long"
            warnings += early_refusal(evidence, words)
            break
        if problem := response_problem(exchange):
            return failed(f"A text of {words:,} words fails: {problem}", exchange, details=fine)
        if loss := lost_meaning(exchange, known):
            return failed(f"The vector of a text of {words:,} words {loss}", exchange, details=fine)
        other = evidence.find(f"{OTHER_END} {words:,} words")
        if other and not is_past_a_limit(other):
            if problem := response_problem(other):
                return failed(f"A text of {words:,} words fails: {problem}", other, details=fine)
            if likeness(exchange, other) >= SAME:
                cut = f"text of {words:,} words is cut without notice: its second half has no effect on its vector"
                if words <= SURE_WORDS:
                    return failed(f"A {cut}", exchange, other)
                # Many servers cut at a length of the model's own, which they do not tell.
                warnings.append(f"a {cut}")
        longest = words
    again = evidence.step(AGAIN)
    if (kept := likeness(first, again)) < LEAST_LIKENESS:
        message = (
            f"A short text gets another vector after texts of up to {longest:,} words (cosine {kept:.2f})"
        )
        return failed(message, first, exchange, again)
    return passed(f"texts of up to {longest:,} words keep their meaning{refusal}", warnings=warnings)


def likeness(one: Exchange, other: Exchange) -> float:
    return embedding.cosine(embedding.vectors(one)[0], embedding.vectors(other)[0])


def early_refusal(evidence: Evidence, words: int) -> list[str]:
    """llama.cpp refuses a text that is longer than its batch, whatever context it tells."""
    told = evidence.model.context_tokens if evidence.model else None
    is_early = told and words < told * WORDS_PER_TOKEN_OF_LIMIT[0] * 0.9
    return [f"the server tells a context of {told:,} tokens, and takes less"] if is_early else []


def lost_meaning(exchange: Exchange, known: list[workloads.embedding.Vector]) -> str | None:
    [text], [vector] = embedding.texts(exchange), embedding.vectors(exchange)
    if len(vector) != len(known[0]):
        return f"has {len(vector):,} values, and that of a short text has {len(known[0]):,}"
    topic = next(place for place, answer in enumerate(topics.ANSWERS) if text.startswith(answer))
    cosines = [embedding.cosine(vector, each) for each in known]
    # Some models keep all their vectors close together, so the lead is measured against the room that there is.
    room = embedding.lead([embedding.cosine(known[topic], each) for each in known], topic)
    if embedding.nearest(cosines) == topic and embedding.lead(cosines, topic) >= LEAST_SHARE_OF_LEAD * room:
        return None
    best_other = max(cosine for place, cosine in enumerate(cosines) if place != topic)
    return f"has lost its meaning: it scores {cosines[topic]:.2f} with its own topic, and {best_other:.2f} with another"


def cases() -> Iterator[Case]:
    start = (embedded(TOPICS, topics.ANSWERS), embedded(f"{TEXT} 20 words", [text_on(0, 20)]))
    label, long = f"{TEXT} 160 words", text_on(1, 160)

    def run(*longer: Exchange, again: str = text_on(0, 20)) -> Evidence:
        return evidence_of(*start, *longer, embedded(AGAIN, [text_on(0, 20)], [by_words(again)]))

    def with_two_ends(words: int, *, cut: bool) -> Evidence:
        text, other = text_on(1, words), with_other_end(1, words)
        second = embedded(f"{OTHER_END} {words} words", [other], [by_words(text if cut else other)])
        return run(embedded(f"{TEXT} {words} words", [text]), second)

    def answered(status: int, message: str) -> Evidence:
        error = {"error": {"message": message}}
        asked = workloads.Ask({"input": long})
        return run(made.work(label, EMBEDDING, asked, error, status=status, may_refuse=True))

    yield Case("a long text", run(embedded(label, [long])), Status.PASS, "160 words")
    yield Case("the end counts", with_two_ends(80, cut=False), Status.PASS)
    yield Case("a paragraph is cut", with_two_ends(80, cut=True), Status.FAIL, "second half")
    yield Case("a page is cut", with_two_ends(640, cut=True), Status.PASS, "second half")
    left_over = run(embedded(label, [long]), again=f"{text_on(0, 20)} {long}")
    yield Case("the long text lingers", left_over, Status.FAIL, "another vector")
    stale = embedded(label, [long], [by_words(topics.ANSWERS[0])])
    yield Case("the vector of the text before", run(stale), Status.FAIL, "lost its meaning")
    yield Case("a clean refusal", answered(500, "input is too large to process"), Status.PASS, "refused")
    yield Case("any other error", answered(500, "runlist failed"), Status.FAIL, "runlist failed")


ROW = Row(
    name="embed-lengths",
    workload="embedding",
    catches="an error, a hang or a meaningless vector above some length of text",
    order=80,
    stressful=True,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
