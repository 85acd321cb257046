"""Faults on the way from a picture to the model. The model that sees is a larger one, beside the usual two."""

from collections.abc import Callable
from typing import Any

from releasecheck.sim import sight
from releasecheck.sim.fault import Fault
from releasecheck.sim.sight import Image
from releasecheck.sim.state import Hosted, State
from releasecheck.sim.turn import Turn

SEEING_MODEL = "sim-4b-FLM"
Distortion = Callable[[Image, Image], Image | None]
"""From the picture that was sent, and the one before it, to what the model gets."""


def with_a_seeing_model(state: State, distort: Distortion = lambda image, last: image) -> None:
    """Without `distort`, this is the healthy board."""
    seen: list[Image] = []

    def on_chat(state: State, turn: Turn) -> None:
        if image := sight.image_in(turn):
            seen[:] = [*seen[-1:], image]
            if (distorted := distort(image, seen[0])) is not image:
                sight.describe(turn, distorted)

    state.plant("chat", on_chat, Hosted(SEEING_MODEL, "fastflowlm", "npu", 3.4, labels=("chat", "vision")))


def distortion(kind: str, **details: Any) -> Callable[[Distortion], Fault]:
    def make(distort: Distortion) -> Fault:
        return Fault(
            distort.__name__.replace("_", "-"),
            kind,
            f"chat-npu-vision[{SEEING_MODEL}]",
            distort.__doc__ or "",
            lambda state: with_a_seeing_model(state, distort),
            when="boot",
            needs_all_models=True,
            **details,
        )

    return make


@distortion("garbage", profile="quick")
def blank_pictures(image: Image, last: Image) -> None:
    """No picture is decoded. The model gets a blank one, and describes it fluently."""


@distortion("state between requests")
def stale_picture(image: Image, last: Image) -> Image:
    """The picture's buffer is filled only when it has to grow, so the model describes the one before."""
    return image if image.width * image.height > last.width * last.height else last


@distortion("length boundaries")
def first_tile_only(image: Image, last: Image) -> Image:
    """Of a picture that is wider than 512 pixels, only the first tile reaches the model."""
    return image._replace(width=512) if image.width > 512 else image
