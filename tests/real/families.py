"""The model families that people ship: each one's chat template, and a reply in its own markup."""

import re
from dataclasses import dataclass
from functools import partial

from tests.real.scripted_model import write_model

# It answers each easy question of the gate. The last choice is a close one, for the row that samples.
ANSWER = ["Paris", ",", " Tokyo", " and", " cold", " are", " my", " answers", "."]
ASIDE = (" my", " replies", ".")
THOUGHT = ["Okay", ";", " that", " is", " easy", "!"]
# The server's grammar wants a required argument first.
ARGUMENTS = ['{"text": "', "café", " 歯医者", " at", " nine", '", "priority":', " 3}"]

_TAG = re.compile(r"<[|｜][^<>\s'\"]+>|<\w+\|>|<(?:start|end)_of_\w+>|</?(?:think|tool_call)>")


@dataclass(frozen=True)
class Family:
    template: str
    """The name of a file among the downloaded templates."""
    begin: str
    end: str
    before_answer: tuple[str, ...] = ()
    call: tuple[str, ...] = ()
    """A whole reply that calls the gate's tool, where the template offers tools."""
    end_of_call: str | None = None
    imitates_after: str | None = None
    """Where the template offers no tools, the call comes only after this token, which ends a tool's result."""

    def write(self, templates, path, *, calls=False):
        """Writes the model, and returns the arguments that give llama-server its template."""
        template = templates / f"{self.template}.jinja"
        how = {"script": [*self.before_answer, *ANSWER], "asides": [ASIDE], "end": self.end}
        if calls and self.imitates_after:
            how["second"] = [self.imitates_after, *self.call]
        elif calls:
            how = {"script": self.call, "end": self.end_of_call or self.end}
        write_model(path, special=_TAG.findall(template.read_text()), begin=self.begin, **how)
        return ["--jinja", "--chat-template-file", template]


# A token can stand only once in a script, so a tag that comes again is joined to its neighbours.
_THINK = ("<think>", " \n", *THOUGHT, "</think>", "\n\n")
_ANALYSIS = ("<|channel|>", "analysis", "<|message|>", *THOUGHT, "<|end|>", "<|start|>assistant<|channel|>")
_NAME = ("save", "_note")

_QWEN = partial(Family, begin="<|endoftext|>", end="<|im_end|>", before_answer=_THINK)
_QWEN_CALL = ("<tool_call>", '\n{"name": "', *_NAME, '", "arguments": ', *ARGUMENTS, "}\n", "</tool_call>")
_DEEPSEEK_CALL = ("<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>", "function", "<｜tool▁sep｜>", *_NAME)
_DEEPSEEK_CALL += ("\n```json\n", *ARGUMENTS, "\n```", "<｜tool▁call▁end｜>", "<｜tool▁calls▁end｜>")
_DEEPSEEK = partial(
    Family,
    begin="<｜begin▁of▁sentence｜>",
    end="<｜end▁of▁sentence｜>",
    call=_DEEPSEEK_CALL,
    imitates_after="<｜tool▁outputs▁end｜>",
)
_LLAMA = partial(Family, begin="<|begin_of_text|>", end="<|eot_id|>")
_LLAMA_CALL = ('{"name": "', *_NAME, '", "parameters": ', *ARGUMENTS, " }")
_OSS_CALL = ("commentary", " to=functions.", *_NAME, " <|constrain|>json<|message|>", *ARGUMENTS)

FAMILIES = {
    "qwen3": _QWEN("qwen3", call=(*_THINK, *_QWEN_CALL)),
    "qwen3.5": _QWEN("qwen3_5_think", before_answer=_THINK[2:]),
    # These two open the thought in the prompt.
    "deepseek-r1": _DEEPSEEK("deepseekv3", before_answer=_THINK[2:]),
    "deepseek-r1-distill": _DEEPSEEK("deepseek_r1_distill", before_answer=_THINK[2:]),
    "deepseek-r1-0528": _DEEPSEEK("deepseekv3_v2", before_answer=_THINK),
    "llama-3": _LLAMA("llama3"),
    "llama-3.1": _LLAMA("llama3_1", call=("<|python_tag|>", *_LLAMA_CALL), end_of_call="<|eom_id|>"),
    "llama-3.2": _LLAMA("llama3_2", call=_LLAMA_CALL),
    "gemma-3": Family("gemma3", "<bos>", "<end_of_turn>"),
    "gemma-4": Family("gemma4", "<bos>", "<turn|>", ("<|channel>", "thought", " \n", *THOUGHT, "<channel|>")),
    "gpt-oss": Family(
        "gptoss",
        "<|startoftext|>",
        "<|return|>",
        (*_ANALYSIS, "final<|message|>"),
        (*_ANALYSIS, *_OSS_CALL),
        end_of_call="<|call|>",
    ),
    "phi-4": Family("phi4", "<|endoftext|>", "<|im_end|>"),
    "phi-4-mini": Family("phi4_mini", "<|endoftext|>", "<|end|>"),
    "mistral": Family("mistral_v2", "<s>", "</s>"),
}
