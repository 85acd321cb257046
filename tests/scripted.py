"""A chat server that says exactly the bytes that a test gives it, for what the simulated board would never say."""

import json
import socketserver
import threading
from contextlib import contextmanager, suppress

from releasecheck.wire.loose_json import decode

STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
STREAM_END = b"0\r\n\r\n"


def response(body, status=200, headers=""):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return f"HTTP/1.1 {status} X\r\nContent-Length: {len(body)}\r\n{headers}\r\n".encode() + body


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def event(content=None, finish=None):
    choice = {"delta": {"content": content}, "finish_reason": finish}
    return f"data: {json.dumps({'choices': [choice]})}\n\n".encode()


def good_reply(fields, text="It is Paris."):
    if fields.get("stream"):
        return STREAM_HEAD + chunk(event(text) + event(finish="stop") + b"data: [DONE]\n\n") + STREAM_END
    return response({"choices": [{"message": {"content": text}, "finish_reason": "stop"}]})


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(OSError, ValueError):
            _, path, _ = self.rfile.readline().decode().split()
            lines = iter(lambda: self.rfile.readline().decode().strip(), "")
            headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
            body = self.rfile.read(int(headers.get("content-length", 0)))
            fields = decode(body) or {}
            self.server.seen.append((path, fields, headers))
            route = self.server.routes.get(path, self.server.routes["*"])
            answer = route(fields) if callable(route) else route
            for data in [answer] if isinstance(answer, bytes) else answer:
                self.wfile.write(data)


@contextmanager
def scripted(chat=good_reply, tls=None, **routes):
    """A llama-server with one model. A route is bytes, or a function of the request that gives or yields them."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        server.daemon_threads = True
        server.seen = []
        server.routes = {
            "*": response({"error": "Not Found"}, 404),
            "/v1/models": response({"data": [{"id": "tiny", "owned_by": "llamacpp"}]}),
            "/v1/chat/completions": chat,
        } | routes
        server.url = f"http://127.0.0.1:{server.server_address[1]}"
        server.options = [
            "--url",
            server.url,
            "--profile",
            "quick",
            "--hardware",
            "skip",
            "--kernel-log",
            "none",
        ]
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
