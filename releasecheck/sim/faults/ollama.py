"""Faults of the Ollama-style routes. The OpenAI route stays sound."""

from functools import partial

from releasecheck.sim import ollama_routes
from releasecheck.sim.fault import fault
from releasecheck.sim.state import Hook, State
from releasecheck.sim.turn import Turn

at_boot = partial(
    fault, "chat-npu-ollama", kind="stream framing and error delivery", when="boot", dialect="fastflowlm"
)


def _on_a_streamed_chat(state: State, act: Hook) -> None:
    def on_chat(state: State, turn: Turn) -> None:
        if turn.stream and turn.fields.get("route") == ollama_routes.CHAT:
            act(turn)

    state.has_ollama_routes = True
    state.plant("chat", on_chat)


@at_boot()
def ollama_stream_empty(state: State) -> None:
    """A streamed `/api/chat` reads the prompt and says `done`, with no text."""

    def say_nothing(turn: Turn) -> None:
        turn.thought, turn.tokens = [], []

    _on_a_streamed_chat(state, say_nothing)


@at_boot()
def ollama_stream_kills(state: State) -> None:
    """A streamed `/api/chat` kills the server before the first token."""

    def crash(turn: Turn) -> None:
        turn.mishap = ("crash", 0)

    _on_a_streamed_chat(state, crash)
