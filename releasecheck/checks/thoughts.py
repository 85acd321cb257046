"""A thought must end. This holds for every request that was given room for one."""

from collections.abc import Iterable

from releasecheck.checks import sentinel
from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.machine import Model
from releasecheck.evidence.thinking import LEARNING, LEAST_ROOM, thought_in
from releasecheck.evidence.verdict import Verdict, failed, unknown
from releasecheck.text.wording import quote

# A loop is seen in the text's end, which must have come this often before.
_END_CHARACTERS, _LEAST_RETURNS = 200, 4
# Some NPU runtimes have hardly more, whatever their server tells.
_SMALLEST_CONTEXT = 1024


def unfinished_thought(exchange: Exchange, model: Model | None) -> Verdict | None:
    reply = exchange.reply
    if not (exchange.request.room and exchange.at_cap):
        return None
    thought = thought_in(reply)
    text = thought.text if thought else reply.content
    tokens = reply.generated_tokens or len(text) // 4
    if tokens < LEAST_ROOM:
        return _cut_early(exchange, model, tokens)
    end = text[-_END_CHARACTERS:]
    loops = text.count(end) >= _LEAST_RETURNS
    ending = [f"it ends in {quote(end[-80:], 80)}"]
    if not reply.only_thought:
        # A thought with no opening tag cannot be told from an answer until it has ended once.
        if loops and thought is None and exchange.label.startswith(LEARNING):
            return failed(
                f"asked for one word, the model loops for {tokens} tokens", exchange, details=ending
            )
        return None
    if loops:
        return failed(
            f"the model's thought loops, and has not ended after {tokens} tokens", exchange, details=ending
        )
    if sentinel.is_the_question(exchange.request.fields.get("messages")):
        return failed(
            f"asked for one word, the model is still thinking after {tokens} tokens", exchange, details=ending
        )
    return unknown(f"the model was still thinking after {tokens} tokens, so there is no answer to check")


def _cut_early(exchange: Exchange, model: Model | None, tokens: int) -> Verdict | None:
    """A reply that ended far short of both its cap and the context. Some servers do not count a thought's tokens."""
    reply, fields = exchange.reply, exchange.request.fields
    cap = fields.get("max_completion_tokens") or fields.get("max_tokens")
    if reply.finish_reason != "length" or not isinstance(cap, int):
        return None
    most = max(tokens, len(reply.reasoning + reply.content) // 3)
    # By the body too, since a server may count only the part of a prompt that was not cached.
    prompt = max(reply.usage.prompt_tokens or 0, len(exchange.request.body) // 3)
    context = min(
        filter(None, (_SMALLEST_CONTEXT, model.context_tokens if model else None, reply.usage.context_tokens))
    )
    if most >= 0.9 * cap or prompt + most >= context:
        return None
    sizes = f"{tokens} tokens, though max_tokens was {cap}"
    return failed(f"the server has a hidden cap: it cut a reply after {sizes}", exchange)


def may_be_a_cut_thought(exchange: Exchange, of_the_model: Iterable[Exchange]) -> bool:
    """For a reply from before it was known that the model thinks. It may be a thought with no mark."""
    if not exchange.at_cap or exchange.request.thinking:
        return False
    known = (other.request.thinking for other in of_the_model)
    return any(thinking and not thinking.has_switch for thinking in known)
