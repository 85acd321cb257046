"""The ways in which one model's name can be spelled."""

import re


def same_name(one: str, other: str) -> bool:
    """Lemonade takes a name with or without its prefix and, like ollama, with or without `:latest`."""

    def bare(name: str) -> str:
        return re.sub(r"^(user|extra|builtin)\.|:latest$", "", name)

    return bare(one) == bare(other)
