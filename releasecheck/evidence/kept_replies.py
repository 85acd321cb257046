"""The replies of chat-drift and the story of chat-followup, cut down to what a later run is compared with.

They go into the first line of that run's record, so all that a server can make long has a limit here.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.machine import Model
from releasecheck.wire.loose_json import list_at, text_at

DRIFT_ROW = "chat-drift"
STORY_ROW, STORY_STEP = "chat-followup", "turn 1"
MOST_MODELS = 10
_MOST_REPLIES, _MOST_TOKENS = 64, 32
_LONGEST_TEXT, _LONGEST_TOKEN = 240, 12
_LONGEST_STORY = 16_000
# Servers differ in whether they leave a thought's tags in the text, and in what they make of a cut character.
_NOT_THE_MODELS_WORDS = re.compile(r"</?think>|<\|channel>thought|<channel\|>|\ufffd+\Z")
_DIGEST = re.compile(r"(sha256[:-])?[0-9a-f]{32,}")


@dataclass(frozen=True, kw_only=True)
class KeptReply:
    prompt: str
    text: str
    """The thought, if there is one, and then the answer."""
    is_cut: bool = True
    """The model did not end it, so its last word may be half of one."""
    is_thought: bool = False
    tokens: tuple[str, ...] = ()
    logprobs: tuple[float, ...] = ()
    """One for each token, where the server gives them."""


@dataclass(frozen=True, kw_only=True)
class KeptReplies:
    """Those of one model, in the order in which they were asked for."""

    model: str
    npu: bool = False
    fingerprint: str | None = None
    size_gb: float | None = None
    replies: tuple[KeptReply, ...] = ()

    def other_file_than(self, old: "KeptReplies") -> str | None:
        """How the server tells that these are other weights by design.

        A damaged copy has another digest too, and may lie in another place. So where the size is the same,
        it takes another published name.
        """
        if old.size_gb and self.size_gb:
            if old.size_gb != self.size_gb:
                return f"{old.size_gb:.10g} -> {self.size_gb:.10g} GB"
            if _is_digest_or_path(old.fingerprint) or _is_digest_or_path(self.fingerprint):
                return None
        if old.fingerprint and self.fingerprint and old.fingerprint != self.fingerprint:
            return f"{old.fingerprint} -> {self.fingerprint}"
        return None


def keep_replies(model: Model, exchanges: Iterable[Exchange]) -> KeptReplies:
    answered = (
        each for each in exchanges if each.request.kind == "chat" and each.ok and not each.reply.error
    )
    return KeptReplies(
        model=model.id,
        npu=model.on_npu,
        fingerprint=model.fingerprint and model.fingerprint[:_LONGEST_TEXT],
        size_gb=model.size_gb,
        replies=tuple(map(_keep, islice(answered, _MOST_REPLIES))),
    )


def keep_story(model: Model, exchanges: Iterable[Exchange]) -> KeptReplies:
    """Word for word, since a later story is compared token by token. It is told twice."""
    stories = (each.reply for each in exchanges if each.label.startswith(STORY_STEP) and each.ok)
    texts = ((story.reasoning + story.content)[:_LONGEST_STORY] for story in islice(stories, 2))
    return replace(keep_replies(model, ()), replies=tuple(KeptReply(prompt="", text=text) for text in texts))


def _keep(exchange: Exchange) -> KeptReply:
    reply, messages = exchange.reply, list_at(exchange.request.fields, "messages")
    # FastFlowLM gives the cut thought of some models in both fields.
    parts = dict.fromkeys(part.strip() for part in (reply.reasoning, reply.content))
    text = " ".join(_NOT_THE_MODELS_WORDS.sub(" ", " ".join(parts).strip()).split())
    logprobs = reply.logprobs[:_MOST_TOKENS] if len(reply.logprobs) == len(reply.tokens) else ()
    return KeptReply(
        prompt="".join(text_at(message, "content") for message in messages)[:_LONGEST_TEXT],
        text=text[:_LONGEST_TEXT],
        # A server that gives no count may say `stop` at the cap.
        is_cut=exchange.at_cap or not reply.usage.completion_tokens or len(text) > _LONGEST_TEXT,
        is_thought=bool(reply.reasoning.strip()) or reply.answer != reply.content.strip(),
        tokens=tuple(token.text[:_LONGEST_TOKEN] for token in reply.tokens[: len(logprobs)]),
        logprobs=tuple(round(logprob, 3) for logprob in logprobs),
    )


def _is_digest_or_path(fingerprint: str | None) -> bool:
    return bool(fingerprint and (fingerprint.startswith("/") or _DIGEST.fullmatch(fingerprint)))
