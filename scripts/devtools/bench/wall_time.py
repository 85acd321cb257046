"""A whole run, start-up included, against a bare client that sends the same requests."""

import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from http.client import HTTPConnection
from statistics import median
from urllib.parse import urlsplit

from releasecheck.engine.saved import open_record
from releasecheck.evidence.exchange import Exchange

from .measure import Bench, Figure

ROUNDS = {"quick": 5, "standard": 1}


def figures(bench: Bench) -> Iterator[Figure]:
    bench.gate("--row", "chat")
    for profile, rounds in ROUNDS.items():
        gate_s, bare_s, own_s, peak_mb = [], [], [], 0.0
        for _ in range(rounds):
            cost = bench.gate("--profile", profile)
            with open_record(str(bench.folder / "record")) as saved:
                exchanges = sorted(saved.journal.record.exchanges, key=lambda e: e.request.number)
            sent = [exchange for exchange in exchanges if exchange.request.kind != "wait"]
            gate_s.append(cost.wall_s - sum(e.duration_s for e in exchanges if e.request.kind == "wait"))
            own_s.append(gate_s[-1] - busy_s(sent))
            bare_s.append(replay(sent))
            peak_mb = max(peak_mb, cost.peak_mb)
        ratios = [gate / bare for gate, bare in zip(gate_s, bare_s, strict=True)]
        spread = f"{rounds} pairs, {min(ratios):.3f} to {max(ratios):.3f}; " if rounds > 1 else ""
        figures = (
            f"{median(gate_s):.1f} s against {median(bare_s):.1f} s; {spread}"
            f"{median(own_s):.2f} s with no request in flight"
        )
        yield Figure(f"Wall time of `{profile}` against a bare replay", figures, median(ratios), 1.03)
    yield Figure("Peak memory of `standard`", "the highest of those runs", peak_mb, 80, " MB")


def end_s(exchange: Exchange) -> float:
    return exchange.request.sent_at_s + exchange.duration_s


def busy_s(sent: list[Exchange]) -> float:
    total = until = 0.0
    for exchange in sent:
        total += max(0.0, end_s(exchange) - max(until, exchange.request.sent_at_s))
        until = max(until, end_s(exchange))
    return total


def replay(sent: list[Exchange]) -> float:
    """Each request waits for those that had ended when the gate sent it, so overlaps stay overlaps."""
    started: list[tuple[Exchange, Future[None]]] = []
    began = time.monotonic()
    with ThreadPoolExecutor(8) as pool:
        for exchange in sent:
            wait([future for earlier, future in started if end_s(earlier) <= exchange.request.sent_at_s])
            started.append((exchange, pool.submit(send, exchange)))
    for _, future in started:
        future.result()
    return time.monotonic() - began


def send(exchange: Exchange) -> None:
    request, url = exchange.request, urlsplit(exchange.request.url)
    with closing(HTTPConnection(url.netloc)) as connection:
        connection.request(
            request.method, url.path, request.body or None, {"Content-Type": "application/json"}
        )
        if exchange.ending != "abandoned":
            connection.getresponse().read()
        elif exchange.body:
            connection.getresponse().read(len(exchange.body) - 50)  # Ids and times differ in length.
        else:
            time.sleep(exchange.duration_s)
