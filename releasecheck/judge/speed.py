"""Each model's speed, and what the run cost on it."""

from array import array
from statistics import median

from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Speed
from releasecheck.evidence.thinking import Thinking, thought_in

# Replies are timed only where they are alike from run to run: short prompt, plain decoding, nothing beside them.
_LONGEST_TIMED_BODY = 1200
_SLOWING_FIELDS = ("logprobs", "response_format", "tools")


def speeds(record: Record) -> tuple[Speed, ...]:
    found = (_speed(record, model.id) for model in record.models)
    return tuple(speed for speed in found if speed.requests)


def _speed(record: Record, model: str) -> Speed:
    first_tokens_s, rates = array("d"), array("d")
    requests = generated = prompted = thought = 0
    thinking: Thinking | None = None
    for check in record.checks:
        if check.model is None or check.model.id != model:
            continue
        for one in record.rounds_of(check):
            for exchange in one.exchanges:
                if exchange.request.kind != "chat":
                    continue
                requests += 1
                generated += exchange.reply.generated_tokens or 0
                prompted += _accepted_prompt_tokens(exchange)
                if found := thought_in(exchange.reply):
                    thought += found.tokens
                    thinking = exchange.request.thinking or thinking
                if is_timed(exchange) and (first_token_s := exchange.first_token_s) is not None:
                    first_tokens_s.append(first_token_s)
                    # A long reply weighs more: its speed is the less noisy.
                    if rate := exchange.tokens_per_s:
                        rates.extend([rate] * (1 + min(len(exchange.reply.pieces), 512) // 32))
    return Speed(
        model=model,
        first_token_s=round(median(first_tokens_s), 4) if first_tokens_s else None,
        tokens_per_s=round(median(rates), 2) if rates else None,
        timed_replies=len(first_tokens_s),
        requests=requests,
        generated_tokens=generated,
        prompt_tokens=prompted,
        thinking=thinking,
        thought_tokens=thought,
    )


def _accepted_prompt_tokens(exchange: Exchange) -> int:
    if exchange.reply.usage.prompt_tokens is not None:
        return exchange.reply.usage.prompt_tokens
    refused = exchange.reply.error or exchange.ending == "unreachable" or (exchange.status or 0) >= 300
    return 0 if refused else len(str(exchange.request.fields.get("messages"))) // 4


def is_timed(exchange: Exchange) -> bool:
    request = exchange.request
    return (
        exchange.ok
        and exchange.reply.finish_reason is not None
        and not request.may_refuse
        and exchange.after.npu_jobs is None
        and len(request.body) <= _LONGEST_TIMED_BODY
        and not any(name in request.fields for name in _SLOWING_FIELDS)
    )
