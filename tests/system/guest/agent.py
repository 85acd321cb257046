"""Runs in the guest: a chat server that always answers well, and the commands that the tests send.

Each line of input is {"command": ..., "during_followup": ...}. The second of these shell commands runs while
the server holds the follow-up request, which is the one that comes with history.
"""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WORDS = ["The", " capital", " of", " France", " is", " Paris", "."]


class Chat(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/v1/models":
            self.send("application/json", json.dumps({"data": [{"id": "tiny-NPU", "object": "model"}]}))
        else:
            self.send_error(404)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if len(request["messages"]) == 3 and self.server.pending:
            subprocess.run(self.server.pending.pop(), shell=True, check=True, stdout=sys.stderr)
        if request.get("stream"):
            choices = [{"delta": {"content": word}} for word in WORDS] + [
                {"delta": {}, "finish_reason": "stop"}
            ]
            events = [json.dumps({"choices": [choice]}) for choice in choices] + ["[DONE]"]
            self.send("text/event-stream", "".join(f"data: {event}\n\n" for event in events))
        else:
            choice = {"message": {"role": "assistant", "content": "".join(WORDS)}, "finish_reason": "stop"}
            self.send("application/json", json.dumps({"choices": [choice]}))

    def send(self, content_type, body):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


def main():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Chat)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(json.dumps(f"http://127.0.0.1:{server.server_port}/v1"), flush=True)
    for line in sys.stdin:
        order = json.loads(line)
        server.pending = [order["during_followup"]]
        done = subprocess.run(order["command"], shell=True, input="", capture_output=True, text=True)
        print(json.dumps([done.returncode, done.stdout, done.stderr, not server.pending]), flush=True)


if __name__ == "__main__":
    main()
