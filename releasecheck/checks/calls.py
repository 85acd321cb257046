"""The checks of a call that asks for them. A chat has its own, in replies.py."""

from releasecheck import workloads
from releasecheck.checks.replies import is_excused_refusal, response_problem
from releasecheck.evidence.exchange import Exchange
from releasecheck.text.wording import quote


def call_problem(exchange: Exchange) -> str | None:
    if is_excused_refusal(exchange) or workloads.is_detour(exchange):
        return None
    if problem := response_problem(exchange):
        return problem
    if exchange.ending != "complete":
        return None
    if exchange.body.strip() == b"null":
        return "the server answered `null`, as it does on a route that is not switched on"
    workload = workloads.of_request(exchange.request)
    if workload and not isinstance(exchange.json, dict):
        return f"the reply is no JSON object: {quote(exchange.body[:200].decode('utf-8', 'replace'))}"
    return workload.flaw(exchange) if workload else None
