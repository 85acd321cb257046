"""A release gate for boards that ship an NPU chat backend."""

from typing import TYPE_CHECKING, Any

from releasecheck.errors import UsageError

if TYPE_CHECKING:
    from releasecheck.evidence.result import Outcome

__version__ = "1.1.0"
__all__ = ["UsageError", "__version__", "run_gate"]


def run_gate(**keys: Any) -> "Outcome":
    """Gates a board, as `releasecheck run` does. It prints nothing, and raises only UsageError.

    It takes the keys of a config, and `config` and `resume`: `run_gate(url=..., profile="quick", row=["chat"])`.
    What it returns has `result`, `exit_code` and `results`, each of those with `name`, `status` and `message`.
    """
    # Every command imports this package, and most need no engine.
    from releasecheck.engine import from_python

    return from_python.run_gate(keys)
