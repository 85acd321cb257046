"""The --config option. For `run`, the file's options become the defaults, below the environment's."""

from typing import TYPE_CHECKING, Annotated, get_type_hints

import typer

from releasecheck.cli import values
from releasecheck.evidence.options import Policy

if TYPE_CHECKING:
    from releasecheck.config.load import Config

_COMMAND_LINE_ONLY = ("context", "operand", "config", "resume", "self_test", "return")
_READ = "releasecheck.config"


def read_config(path: str) -> "Config":
    from releasecheck.cli.run import run
    from releasecheck.config.load import load_config

    types = {name: kind for name, kind in get_type_hints(run).items() if name not in _COMMAND_LINE_ONLY}
    config = load_config(str(values.text("--config", path)), types, values.api_key())
    values.text("the folder of --config", config.policy.folder)
    return config


def policy_of(path: str | None) -> Policy:
    return Policy() if path is None else read_config(path).policy


def config_in(context: typer.Context) -> "Config | None":
    """What `RunConfigPath` has read."""
    return context.meta.get(_READ)


def _take_defaults(context: typer.Context, path: str | None) -> str | None:
    if path is not None:
        config = context.meta[_READ] = read_config(path)
        context.default_map = {**(context.default_map or {}), **config.options}
    return path


RunConfigPath = Annotated[
    str | None,
    typer.Option(
        metavar="FILE",
        help="A TOML file of options, floors, waivers and site checks. It can run commands.",
        is_eager=True,
        callback=_take_defaults,
    ),
]
