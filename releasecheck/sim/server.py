"""The simulated server's HTTP side: real sockets on loopback, with each dialect's way of going wrong."""

import json
import select
import socket
import time
from contextlib import nullcontext, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from releasecheck.sim import flm_routes, ollama_routes, replies, routes, server_log, work_routes
from releasecheck.sim.state import Hosted, State
from releasecheck.sim.turn import Turn

# The first tokens come slowly enough for a client to hang up, or to start a second request, in mid-reply.
_SLOW_TOKENS, _SLOW_TOKEN_S, _TOKEN_S = 16, 0.006, 0.0015
_PING_S = 1.0
_MOST_REQUESTS_KEPT = 1000
_WATCHDOG = {
    "message": "The backend was unresponsive and has been reset by the backend watchdog.",
    "type": "backend_error",
    "details": {"code": "backend_watchdog_reset", "retryable": True},
}


class Server(ThreadingTCPServer):
    request_queue_size = 32

    def __init__(self, state: State) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.state = state

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """With no slot free, `flm serve` closes a new connection without a byte."""
        flm = self.state.bare_flm
        return flm is None or flm.take_slot()

    def finish_request(self, request: Any, client_address: Any) -> None:
        flm = self.state.bare_flm
        try:
            super().finish_request(request, client_address)
        finally:
            if flm:
                flm.free_slot()

    def service_actions(self) -> None:
        self.state.machine.suspend_npu_if_idle()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 30
    server: Server
    _translator: ollama_routes.Translator | None = None

    def log_message(self, format: str, *args: Any) -> None:
        """Silent: the gate's output is the one to read."""

    def handle(self) -> None:
        with suppress(OSError):
            self.handle_one_request()

    def do_GET(self) -> None:
        self._route({})

    def do_POST(self) -> None:
        data, kind = (
            self.rfile.read(int(self.headers.get("Content-Length", 0))),
            self.headers.get("Content-Type", ""),
        )
        try:
            body = work_routes.form_in(kind, data) if kind.startswith("multipart/") else json.loads(data)
        except ValueError:
            body = None
        self._route(body if isinstance(body, dict) else None)

    def _route(self, body: dict[str, Any] | None) -> None:
        state = self.server.state
        state.requests.append((self.path, body))
        del state.requests[:-_MOST_REQUESTS_KEPT]
        needs_no_key = state.dialect == "llama.cpp" and self.path == "/v1/models"
        if state.key and not needs_no_key and self.headers.get("Authorization") != f"Bearer {state.key}":
            self._send_json(401, {"error": "Invalid or missing API key"})
        elif state.is_lemonade and state.log.is_served and self.path == server_log.PATH:
            state.log.serve(self.connection, self.headers.items())
        elif body is None:
            self._send_json(500 if state.bare_flm else 400, {"error": "Invalid JSON in request body"})
        elif state.bare_flm and flm_routes.crashes_on(state, self.path, body):
            state.crash(state.models[0])
        elif state.has_ollama_routes and self.path == ollama_routes.TAGS:
            self._send_json(200, {"models": [{"name": hosted.id} for hosted in state.models]})
        elif state.has_ollama_routes and self.path in (ollama_routes.CHAT, ollama_routes.GENERATE):
            self._translator = ollama_routes.Translator(self.path, body)
            self._chat(self._translator.fields)
        elif routes.api_route(state, self.path) == "chat/completions":
            self._chat(body)
        elif workload := work_routes.workload_at(state, self.path):
            self._work(workload, body)
        else:
            with state.lock:
                answer = (flm_routes if state.bare_flm else routes).answer(state, self.path, body)
            self._send_json(*answer)

    def _work(self, workload: str, fields: dict[str, Any]) -> None:
        with self.server.state.lock:
            job = work_routes.work(self.server.state, workload, fields)
        while job.hangs:
            self._wait_until(time.monotonic() + _PING_S)
        self._send_json(job.status, job.reply)

    def _chat(self, fields: dict[str, Any]) -> None:
        state = self.server.state
        hosted = state.find(fields.get("model"))
        if hosted is None and state.answers_any_name:
            hosted = state.faulty
        if hosted is None:
            return self._send_json(*routes.unknown_model(fields.get("model")))
        if cause := state.load(hosted):
            return self._send_json(*routes.load_failure(hosted, cause))
        if state.is_lemonade and hosted.flm and (hosted.flm.is_full or "messages" not in fields):
            # Lemonade takes a refused connection for a dead backend, like one that this body has killed.
            state.crash(hosted)
        turn = state.begin(hosted, fields)
        self._streaming = False
        try:
            if turn.stream and state.is_lemonade:
                self._send_chunk(b"")  # Lemonade commits to 200 before it asks the backend.
            with hosted.slot if hosted.backend == "fastflowlm" else nullcontext():
                state.prepare(hosted, turn)
                try:
                    self._reply(hosted, turn)
                except OSError:
                    turn.hung_up = True
                    state.log.write("Warn", "StreamingProxy", "Client disconnected during SSE stream")
                    if turn.flm and turn.stream and not self._tell_of_cancel(turn):
                        turn.flm.stream_was_closed()
        finally:
            state.end(hosted, turn)
        return None

    def _tell_of_cancel(self, turn: Turn) -> bool:
        """Whether the client could still be written to. Lemonade passes any hang-up on as a closed socket."""
        if self.server.state.is_lemonade:
            return False
        turn.finish = "cancel"
        try:
            self._send_chunk(replies.closing_events(turn))
            # Only the write after the one that met a closed socket fails.
            time.sleep(_TOKEN_S)
            self._end_stream(b"")
        except OSError:
            return False
        return True

    def _reply(self, hosted: Hosted, turn: Turn) -> None:
        state = self.server.state
        if state.is_lemonade and hosted.process and not hosted.process.alive:
            return self._backend_is_dead(turn)
        if turn.error:
            return self._send_error(turn, *turn.error)
        due = time.monotonic() + turn.prefill_s + turn.prompt_tokens * 0.0002
        events = replies.text_events(turn)
        mishap, chunks = turn.mishap or (None, len(events))
        for index, event in enumerate(events[:chunks]):
            due += turn.slowness * (_SLOW_TOKEN_S if index < _SLOW_TOKENS else _TOKEN_S)
            self._wait_until(due)
            if turn.flm and turn.fields.get("request_id") in turn.flm.cancelled:
                raise ConnectionAbortedError("the request was cancelled")
            if turn.stream:
                self._send_chunk(event)
                turn.sent_chunks += 1
        if mishap == "hang":
            while True:
                self._wait_until(time.monotonic() + _PING_S)
                if self._streaming and state.dialect == "lemonade":
                    self._send_chunk(b": ping\n\n")
        if mishap == "crash":
            return self._crash(hosted, turn)
        if mishap == "end" and turn.stream:
            return self._end_stream(replies.DONE if state.is_lemonade else b"")
        if turn.stream:
            return self._end_stream(replies.closing_events(turn))
        return self._send_json(200, replies.whole(turn))

    def _crash(self, hosted: Hosted, turn: Turn) -> None:
        state = self.server.state
        state.crash(hosted)
        turn.mishap = None
        if state.dialect == "lemonade" and turn.sent_chunks:
            self._end_stream(replies.event({"error": _WATCHDOG}))
        elif state.dialect == "lemonade":
            self._reply(hosted, turn)  # Reloaded and replayed, without a word to the client.
        elif state.is_lemonade and turn.sent_chunks:
            self._end_stream(replies.DONE)
        elif state.is_lemonade:
            self._backend_is_dead(turn)
        else:
            self.connection.shutdown(socket.SHUT_RDWR)

    def _backend_is_dead(self, turn: Turn) -> None:
        message = "CURL error: Could not connect to server"
        if turn.stream:
            self._end_stream(replies.event({"error": {"message": message, "type": "streaming_error"}}))
        else:
            self._send_json(*routes.error(500, message, "network_error"))

    def _send_error(self, turn: Turn, status: int, error: Any) -> None:
        """`status` is the backend's, which reports some errors under 200."""
        state = self.server.state
        if turn.stream and status != 200:
            state.log.write("Error", "StreamingProxy", f"Backend returned error: {status}")
        if turn.unframed_error and turn.stream:
            self._end_stream(replies.encode({"error": error}))
        elif not self._streaming:
            self._send_json(500 if status == 200 and state.is_lemonade else status, {"error": error})
        elif status == 200:
            self._end_stream(replies.encode({"error": error}) + replies.DONE)
        elif state.dialect == "lemonade":
            self._end_stream(replies.event({"error": error | {"status_code": status}}))
        else:
            self._end_stream(replies.encode({"error": error}))

    def _wait_until(self, due: float) -> None:
        readable, _, _ = select.select([self.connection], [], [], max(0, due - time.monotonic()))
        if readable or self.server.state.stopping.is_set():
            raise ConnectionAbortedError("the client hung up, or the board is stopping")

    def _send_json(self, status: int, document: Any) -> None:
        if status >= 400:
            self.server.state.log.write("Error", "Server", f"Error {status}: {self.command} {self.path}")
        body = replies.encode(self._translator.whole(document) if self._translator else document)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _send_chunk(self, data: bytes) -> None:
        if not self._streaming:
            self._streaming = True
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
        if self._translator:
            data = self._translator.lines(data)
        if data:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _end_stream(self, data: bytes) -> None:
        self._send_chunk(data)
        self.wfile.write(b"0\r\n\r\n")
