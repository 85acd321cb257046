"""Gives a command its flags from the table of options."""

import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Optional, TypeVar

import typer

from releasecheck.config.kinds import type_of
from releasecheck.config.table import OPTIONS, help_of

_Command = TypeVar("_Command", bound=Callable[..., None])


def new_app() -> typer.Typer:
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def takes(keys: Iterable[str], **own_help: str) -> Callable[[_Command], _Command]:
    """The command gets them in its `**given`, by key, as None where the command line lacks them."""

    def add_options(command: _Command) -> _Command:
        signature = inspect.signature(command)
        own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
        added = [_parameter(key, own_help.get(key)) for key in keys]
        command.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
        return command

    return add_options


def _parameter(key: str, help: str | None) -> inspect.Parameter:
    option = OPTIONS[key]
    flag = typer.Option(option.flag, metavar=option.metavar, help=help or help_of(option), show_default=False)
    annotation: Any = Annotated[Optional[type_of(option)], flag]  # noqa: UP045 (a Literal has no `|` as a value)
    return inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
