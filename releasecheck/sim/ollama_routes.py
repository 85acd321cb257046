"""The Ollama-style routes. As in Lemonade, each is translated to an OpenAI chat, and its reply back."""

import json
from typing import Any

from releasecheck.sim.replies import encode

TAGS, CHAT, GENERATE = "/api/tags", "/api/chat", "/api/generate"


class Translator:
    """One for each request."""

    def __init__(self, path: str, body: dict[str, Any]) -> None:
        self._path, self._count = path, 0
        options = body.get("options", {})
        self.fields = {
            "route": path,
            "model": body.get("model"),
            "messages": body.get("messages") or [{"role": "user", "content": body.get("prompt")}],
            "stream": body.get("stream", True),
            "max_tokens": options.get("num_predict"),
            "temperature": options.get("temperature", 0.8),
            "think": body.get("think", True),
        }

    def whole(self, reply: dict[str, Any]) -> dict[str, Any]:
        if "error" in reply:
            return {"error": json.dumps(reply["error"])}
        self._count = reply["usage"]["completion_tokens"]
        return self._last_line() | self._text(reply["choices"][0]["message"])

    def lines(self, events: bytes) -> bytes:
        documents = []
        for event in events.splitlines():
            if event == b"data: [DONE]":
                documents.append(self._last_line() | self._text({}))
            elif event.startswith(b"data: {") and (choices := json.loads(event[6:]).get("choices")):
                delta = choices[0]["delta"]
                self._count += bool(delta.get("content") or delta.get("reasoning_content"))
                documents.append(self._text(delta) | {"done": False})
        return b"".join(encode(document) + b"\n" for document in documents)

    def _text(self, message: dict[str, Any]) -> dict[str, Any]:
        content, thought = message.get("content") or "", message.get("reasoning_content") or ""
        if self._path == GENERATE:
            return {"response": thought + content}
        return {"message": {"role": "assistant", "content": content, "thinking": thought}}

    def _last_line(self) -> dict[str, Any]:
        """It says `stop` at the cap too."""
        return {"done": True, "done_reason": "stop", "eval_count": self._count}
