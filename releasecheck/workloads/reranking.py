"""Reranking: a query and documents in, and a score for each document out."""

from collections.abc import Sequence

from releasecheck.evidence.exchange import Exchange
from releasecheck.text.wording import counted, quote
from releasecheck.wire.loose_json import count_at, list_at, number_at
from releasecheck.workloads.indexed import place_flaw, places
from releasecheck.workloads.workload import Ask, Workload

# Rerankers are trained on passages. Given single short sentences, a small healthy one can pick the wrong one.
_PASSAGES = {
    "What colour are ripe bananas?": (
        "Ripe bananas are yellow. The colour of a banana turns from green to yellow as the fruit ripens."
    ),
    "How do bees make honey?": (
        "Bees make honey from nectar. Honey bees collect nectar from flowers and store it in the hive,"
        " where it turns into honey."
    ),
    "What is the capital of France?": (
        "Paris is the capital of France. It is the largest city in France, and the French government has its"
        " seat there."
    ),
    "Why do volcanoes erupt?": (
        "Volcanoes erupt because magma rises under pressure. When a volcano erupts, lava and ash pour out of"
        " its crater."
    ),
    "How many strings does a violin have?": (
        "A violin has four strings. The strings of the violin are tuned in fifths and played with a bow."
    ),
}
QUERIES, DOCUMENTS = tuple(_PASSAGES), tuple(_PASSAGES.values())
# A stack that keeps or turns round the order must not be right by chance.
_EASY_TOPIC = 2


class Reranking(Workload):
    name = title = "reranking"
    row = "rerank"
    paths = ("rerank", "reranking")
    labels = frozenset({"reranking"})
    model_names = r"rerank|cross-encoder|ms-marco"

    def easy(self) -> Ask:
        return asking(_EASY_TOPIC, DOCUMENTS)

    def flaw(self, exchange: Exchange) -> str | None:
        fields, items = exchange.request.fields, list_at(exchange.json, "results")
        documents = len(list_at(fields, "documents"))
        if len(items) != min(documents, count_at(fields, "top_n") or documents):
            return f"the reply has {counted(len(items), 'score')} for {counted(documents, 'document')}"
        if odd := sum(number_at(item, "relevance_score") is None for item in items):
            return f"the scores of {odd} of {counted(documents, 'document')} are no finite numbers"
        return place_flaw(items, documents)

    def mistake(self, exchange: Exchange) -> str | None:
        """It holds for any request that `asking` made."""
        query, by_text = exchange.request.fields["query"], scores(exchange)
        relevant = _PASSAGES[query]
        own = by_text.pop(relevant)
        rival = max(by_text, key=by_text.__getitem__)
        if own > by_text[rival]:
            return None
        return (
            f"The plainly relevant document does not win: it scores {own:.3g}, and another {by_text[rival]:.3g}."
            f" The query was {quote(query)}, and the other document {quote(rival)}"
        )

    def summary(self, exchange: Exchange) -> str:
        return f"the scores {', '.join(f'{score:.3g}' for score in scores(exchange).values())}"


WORKLOAD = Reranking()


def asking(topic: int, documents: Sequence[str]) -> Ask:
    return Ask({"query": QUERIES[topic], "documents": list(documents)})


def scores(exchange: Exchange) -> dict[str, float]:
    """By the document's text, in the order of the request. The reply's own order is by score."""
    items = list_at(exchange.json, "results")
    by_place = dict(zip(places(items), items, strict=True))
    documents = enumerate(list_at(exchange.request.fields, "documents"))
    return {str(text): by_place[place]["relevance_score"] for place, text in documents if place in by_place}
