"""A config file to the options of `run` and a policy, or to a list of all that is wrong with it."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import BeforeValidator, Field, ValidationError, create_model

from releasecheck.config import schema
from releasecheck.config.document import read_document
from releasecheck.config.keys import KEY_ADVICE, TOP, Known, normalised
from releasecheck.errors import UsageError
from releasecheck.evidence.options import Policy, SpeedFloor, Waiver
from releasecheck.evidence.site import SiteCheck

_Table = TypeVar("_Table", bound=schema.Table)
_PATHS = ("record", "baseline", "tokenizer", "json", "junit", "html", "markdown", "log", "kernel_log")
_LOG_SOURCES = ("auto", "kmsg", "journal", "dmesg", "none")
_DEFAULT_TIMEOUTS_S = {"command": 300, "url": 30}
_READING_TIMEOUT_S = 3600
# A shorter key is as likely a word that stands there by chance.
_SHORTEST_TELLING_KEY = 10
_MOST_PROBLEMS = 10


@dataclass(frozen=True)
class Config:
    options: dict[str, Any]
    """By the parameter names of `run`."""
    policy: Policy


def load_config(path: str, option_types: Mapping[str, Any], api_key: str | None) -> Config:
    document = read_document(path)
    known: Known = {TOP: [*option_types, *schema.RulesTable.model_fields, *schema.TABLES]} | {
        kind: list(table.model_fields) for kind, table in schema.TABLES.items()
    }
    problems: list[str] = []
    top = normalised(document, TOP, known, problems)
    if api_key and any(_holds_key(text, api_key) for text in _texts(top)):
        raise UsageError(f"{path}: {KEY_ADVICE}. A command can use $LEMONADE_API_KEY")

    def tables(kind: str, model: type[_Table]) -> list[_Table]:
        found = []
        for number, table in enumerate(schema.as_list(top.pop(kind, [])), 1):
            own: list[str] = []
            if isinstance(table, dict):
                keys = normalised(table, kind, known, own)
                # A misspelt key would be reported again as a missing one.
                found += [] if own else _checked(model, keys, own)
            else:
                own.append(f"it must be a table, begun by the line [[{kind}]]")
            problems.extend(f"[[{kind}]] {number}: {problem}" for problem in own)
        return found

    floors, waivers = tables("speed", schema.SpeedTable), tables("waiver", schema.WaiverTable)
    checks = tables("check", schema.CheckTable)
    given = [name for name in top if name in option_types]
    # Under other names, as `json` is taken in a pydantic model.
    fields: dict[str, Any] = {
        f"option_{name}": (_lenient(option_types[name]), Field(alias=name)) for name in given
    }
    tops = _checked(create_model("Top", __base__=schema.RulesTable, **fields), top, problems)
    if problems:
        more = [f"and {len(problems) - _MOST_PROBLEMS} more"] if len(problems) > _MOST_PROBLEMS else []
        raise UsageError("\n".join(f"{path}: {line[:700]}" for line in (*problems[:_MOST_PROBLEMS], *more)))

    rules = tops[0]
    # A pipe, as from <(...), lies in no folder of its own.
    in_a_folder = Path(path).is_file() and not path.startswith(("/dev/stdin", "/dev/fd/", "/proc/"))
    folder = Path(path).absolute().parent if in_a_folder else Path.cwd()
    policy = Policy(
        folder=str(folder),
        option_keys=tuple(given),
        expected_models=tuple(dict.fromkeys(rules.expected_models)),
        min_firmware=rules.min_firmware,
        min_kernel=rules.min_kernel,
        kernel_fail=tuple(rules.kernel_fail),
        kernel_ignore=tuple(rules.kernel_ignore),
        speed_floors=tuple(SpeedFloor(**floor.model_dump()) for floor in floors),
        waivers=tuple(Waiver(row=row, **w.model_dump(exclude={"row"})) for w in waivers for row in w.row),
        checks=tuple(map(_site_check, checks)),
    )
    return Config({name: _anchored(name, getattr(rules, f"option_{name}"), folder) for name in given}, policy)


def _lenient(option_type: Any) -> Any:
    """An option's type, as a person would write its value."""
    kinds = (option_type, *get_args(option_type))
    if any(get_origin(kind) is list for kind in kinds):
        return schema.Many[schema.Text]
    if float in kinds:
        return Annotated[float, BeforeValidator(schema.as_float)]
    return schema.Text if str in kinds else option_type


def _checked(model: type[_Table], keys: dict[str, Any], problems: list[str]) -> list[_Table]:
    """The table, or none."""
    try:
        return [model.model_validate(keys)]
    except ValidationError as refusal:
        for error in refusal.errors():
            key = str(error["loc"][0]) if error["loc"] else None
            if error["type"] == "missing":
                problems.append(f"{key!r} is required")
            elif error["type"] == "value_error":
                problems.append(f"{key}: " * bool(key) + error["msg"].removeprefix("Value error, "))
            else:
                value = error["input"]
                typed = repr(value) if isinstance(value, str) else str(value)
                wanted = re.sub(r"^(Input|Value|List|String)|valid | after validation.*", "", error["msg"])
                problems.append(f"{key}{wanted}, not {typed[:60]}")
        return []


def _site_check(table: schema.CheckTable) -> SiteCheck:
    defaults_s = (seconds for kind, seconds in _DEFAULT_TIMEOUTS_S.items() if getattr(table, kind))
    return SiteCheck(
        **table.model_dump(exclude={"command", "timeout"}),
        command=tuple(table.command) if table.command else None,
        timeout_s=table.timeout or next(defaults_s, _READING_TIMEOUT_S),
    )


def _anchored(name: str, value: Any, folder: Path) -> Any:
    if name not in _PATHS or value == "-" or (name == "kernel_log" and value in _LOG_SOURCES):
        return value
    return str(folder / os.path.expanduser(value))  # noqa: PTH111 (Path's raises for an unknown user)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield value


def _holds_key(text: str, key: str) -> bool:
    lead = r"(?<!\w)" if len(key) >= _SHORTEST_TELLING_KEY else r"(?i:bearer |key=)"
    return bool(re.search(rf"{lead}{re.escape(key)}(?!\w)", text))
