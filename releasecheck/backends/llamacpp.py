"""llama.cpp: a backend behind Lemonade, and as llama-server a server of its own."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from releasecheck.backends.openai import KEY_REFUSALS, SAMPLING, Backend, Caller, Dialect, seeing_if
from releasecheck.evidence.machine import Model, Server
from releasecheck.wire.loose_json import count_at, dig, list_at, text_at

# The keys of `meta` that come from the model's file. Others, such as `n_ctx`, follow the command line.
_FILE_FACTS = ("n_params", "size", "n_vocab", "n_embd", "n_ctx_train")
# The build that Lemonade calls `system` may be for either.
_DEVICE_OF_BUILD = {"cpu": "cpu", "vulkan": "gpu", "rocm": "gpu", "cuda": "gpu", "metal": "gpu"}


def _device_for(name: str, options: Any) -> str | None:
    build, _, _channel = text_at(options, "llamacpp_backend").partition("-")
    return _DEVICE_OF_BUILD.get(build)


BACKEND = Backend(
    name="llama.cpp",
    recipe="llamacpp",
    processes=("llama-server",),
    tokenizes=True,
    device_for=_device_for,
    sampling_fields=SAMPLING | {"min_p": 0},
    uncached_fields={"cache_prompt": False},
)


class LlamaServer(Dialect):
    kind = title = "llama.cpp"
    owner = "llamacpp"
    backend = BACKEND

    def gaps(self, server: Server) -> Mapping[str, str]:
        return {"unknown-model": "llama-server answers to any model name"}

    def read_model(self, record: dict[str, Any]) -> Model:
        model = super().read_model(record)
        # Only a router of several models gives a status. Its `meta` would come and go with each load.
        if status := text_at(record, "status", "value"):
            model = seeing_if("image" in list_at(record, "architecture", "input_modalities"), model)
            return replace(model, loaded=status == "loaded")
        facts = [f"{key}={value}" for key in _FILE_FACTS if (value := count_at(record, "meta", key))]
        return replace(model, loaded=True, fingerprint=" ".join(facts) or None)

    async def learn(self, board: Caller, server: Server) -> Server:
        props = await board.call("properties", "/props")
        context = count_at(props.json, "default_generation_settings", "n_ctx")
        # The model list says only `multimodal`, which a model that hears is too.
        models = (seeing_if(dig(props.json, "modalities", "vision"), model) for model in server.models)
        return replace(
            server,
            # Its model list is open to all, so a missing key shows only here.
            usable=props.status not in KEY_REFUSALS,
            version=text_at(props.json, "build_info") or None,
            models=tuple(replace(m, context_tokens=context or m.context_tokens) for m in models),
        )
