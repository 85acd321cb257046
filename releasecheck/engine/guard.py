"""Runs one row's probe between its sentinels, so that damage is laid on the row that did it."""

from releasecheck import workloads
from releasecheck.board.recorder import ServerGone
from releasecheck.checks import sentinel
from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.record import Round
from releasecheck.rowkit.board import Board
from releasecheck.rowkit.row import Row


class Guard:
    """One for each model."""

    def __init__(self) -> None:
        self._was_sound = False
        """Whether any sentinel has come back properly. If none has, a bad one accuses no row."""
        self._knew_answer = False
        self._suspect: str | None = None
        self._wedged: ServerGone | None = None

    async def run(self, row: Row, name: str, board: Board, evidence: Round) -> None:
        # The quick rows always run: each is short, and tells something of its own.
        guarded = row.per_model and row.profile != "quick"
        if guarded and self._wedged:
            raise self._wedged
        if guarded and (row.stressful or self._suspect):
            await self._open(board, name)
        if row.probe:
            await row.probe(board)
        hung = any(exchange.ending == "timeout" for exchange in evidence.exchanges)
        if guarded and (row.stressful or hung):
            after = await self._ask(board, sentinel.AFTER)
            if self._is_bad(board, after) and self._was_sound:
                self._suspect = name
            if after.ending == "timeout":
                self._wedged = ServerGone(f"the server has not finished a reply since {name}", name)
        elif hung and row.per_model:
            self._suspect = self._suspect or name

    async def _open(self, board: Board, name: str) -> None:
        before = await self._ask(board, sentinel.BEFORE)
        suspect, hangs = self._suspect, before.ending == "timeout"
        if hangs:
            since = suspect or name
            self._wedged = ServerGone(f"the server has not finished a reply since {since}", since)
            raise self._wedged
        if suspect and self._was_sound and self._is_bad(board, before):
            raise ServerGone(f"the server has not answered rightly since {suspect}", suspect)
        self._suspect = None

    async def _ask(self, board: Board, label: str) -> Exchange:
        exchange = await workloads.of_model(board.model).ask_easy(board, label)
        if not board.problem(exchange):
            self._was_sound = True
            self._knew_answer = self._knew_answer or _is_right(board, exchange)
        return exchange

    def _is_bad(self, board: Board, exchange: Exchange) -> bool:
        return bool(board.problem(exchange)) or (self._knew_answer and not _is_right(board, exchange))


def _is_right(board: Board, exchange: Exchange) -> bool:
    return workloads.of_model(board.model).is_right(exchange)
