"""Runs a row's probe and verdict in this process, on a model whose reply is a function of the request."""

import asyncio
from dataclasses import replace
from random import Random

from releasecheck.api import made
from releasecheck.board.live_board import LiveBoard
from releasecheck.evidence.options import Options
from releasecheck.judge.decide import decide


class ScriptedRecorder:
    """`script` gets a request's fields and its `label`, and returns the text or the keywords of `made.chat`."""

    def __init__(self, script):
        self.script, self.exchanges, self.notes = script, [], {}

    async def exchange(self, request, first_event=None, **_):
        if first_event:
            first_event.set()
        if request.kind == "wait":
            exchange = made.wait(request.label, request.timeout_s)
        elif request.kind == "call":
            exchange = made.call(request.label, self.script(request.fields))
        else:
            reply = self.script(request.fields | {"label": request.label})
            how = {"text": reply} if isinstance(reply, str) else reply
            exchange = made.chat(request.label, stream=request.streamed, **how)
        self.exchanges.append(replace(exchange, request=request))
        return self.exchanges[-1]

    def emit(self, noted):
        self.notes[noted.label] = noted.value


def run(module, script, model=made.NPU_MODEL, **options):
    """The verdict, and the fields of each request."""
    recorder = ScriptedRecorder(script)
    place = {"machine": made.BOARD, "server": made.LEMONADE, "model": model}
    board = LiveBoard(
        recorder, row=module.ROW.name, round=0, random=Random(0), options=Options(**options), **place
    )
    asyncio.run(module.ROW.probe(board))
    verdict = decide(module.ROW, made.evidence(*recorder.exchanges, notes=recorder.notes, **place))
    return verdict, [exchange.request.fields for exchange in recorder.exchanges]


def last(fields):
    return fields["messages"][-1]["content"]


def capped(fields, **how):
    """As FastFlowLM ends a reply at the cap."""
    return {"usage": (9, fields["max_tokens"]), "finish": "length" if fields["stream"] else "stop", **how}
