"""A config file to the options of `run` and a policy, or to a list of all that is wrong with it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, ValidationError, create_model

from releasecheck.config import kinds, schema
from releasecheck.config.document import folder_of, path_from, read_document
from releasecheck.config.keys import KEY_ADVICE, TOP, Known, normalised
from releasecheck.config.settings import Config
from releasecheck.config.table import NOT_IN_A_CONFIG, OPTIONS
from releasecheck.errors import UsageError
from releasecheck.evidence.options import LOCAL_LOG_SOURCES, Option
from releasecheck.evidence.policy import Policy, SpeedFloor, Waiver
from releasecheck.evidence.site import SiteCheck

_Table = TypeVar("_Table", bound=schema.Table)
_DEFAULT_TIMEOUTS_S = {"command": 300, "url": 30}
_READING_TIMEOUT_S = 3600
# A shorter key is as likely a word that stands there by chance.
_SHORTEST_TELLING_KEY = 10
_MOST_PROBLEMS = 10


_KEYS = {key: option for key, option in OPTIONS.items() if key not in NOT_IN_A_CONFIG}
_KNOWN: Known = {TOP: [*_KEYS, *schema.RulesTable.model_fields, *schema.TABLES]} | {
    kind: list(table.model_fields) for kind, table in schema.TABLES.items()
}


def load_config(path: str) -> Config:
    folder = Path(kinds.text("the folder of --config", str(folder_of(path))))
    return replace(config_from(read_document(path), path, folder), path=path)


def config_from(document: Mapping[str, Any], name: str, folder: Path) -> Config:
    """`name` stands before each complaint, and `folder` is where relative paths start."""
    problems: list[str] = []
    top = normalised(document, TOP, _KNOWN, problems)
    api_key = kinds.api_key()
    if api_key and any(_holds_key(text, api_key) for text in _texts(top)):
        raise UsageError(f"{name}: {KEY_ADVICE}. A command can use $LEMONADE_API_KEY")
    floors = _tables(top, "speed", schema.SpeedTable, problems)
    waivers = _tables(top, "waiver", schema.WaiverTable, problems)
    checks = _tables(top, "check", schema.CheckTable, problems)
    keys = [key for key in top if key in _KEYS]
    # Under other names, as `json` is taken in a pydantic model.
    fields: dict[str, Any] = {f"option_{key}": (_lenient(_KEYS[key]), Field(alias=key)) for key in keys}
    tops = _checked(create_model("Top", __base__=schema.RulesTable, **fields), top, problems)
    if len(problems) > _MOST_PROBLEMS:
        problems[_MOST_PROBLEMS:] = [f"and {len(problems) - _MOST_PROBLEMS} more"]
    if problems:
        raise UsageError("\n".join(f"{name}: {line[:700]}" for line in problems))

    rules = tops[0]
    policy = Policy(
        folder=str(folder),
        option_keys=tuple(keys),
        expected_models=tuple(dict.fromkeys(rules.expected_models)),
        min_firmware=rules.min_firmware,
        min_kernel=rules.min_kernel,
        kernel_fail=tuple(rules.kernel_fail),
        kernel_ignore=tuple(rules.kernel_ignore),
        speed_floors=tuple(SpeedFloor(**floor.model_dump()) for floor in floors),
        waivers=tuple(
            Waiver(row=row, **each.model_dump(exclude={"row"})) for each in waivers for row in each.row
        ),
        checks=tuple(_site_check(table, folder) for table in checks),
    )
    return Config(
        options={key: _anchored(_KEYS[key], getattr(rules, f"option_{key}"), folder) for key in keys},
        policy=policy,
    )


def _tables(top: dict[str, Any], kind: str, model: type[_Table], problems: list[str]) -> list[_Table]:
    """Takes the tables of one kind out of `top`."""
    found = []
    for number, table in enumerate(schema.as_list(top.pop(kind, [])), 1):
        own: list[str] = []
        if not isinstance(table, dict):
            own.append(f"it must be a table, begun by the line [[{kind}]]")
        else:
            keys = normalised(table, kind, _KNOWN, own)
            if not own:  # A misspelt key would be reported again as a missing one.
                found += _checked(model, keys, own)
        problems += (f"[[{kind}]] {number}: {problem}" for problem in own)
    return found


def _lenient(option: Option) -> Any:
    """An option's type, as a person would write its value."""
    wanted = kinds.type_of(option)
    written = {
        list[str]: schema.Many[schema.Text],
        float: Annotated[float, BeforeValidator(schema.as_float)],
        str: schema.Text,
    }
    return written.get(wanted, wanted)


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


def _site_check(table: schema.CheckTable, folder: Path) -> SiteCheck:
    defaults_s = (seconds for kind, seconds in _DEFAULT_TIMEOUTS_S.items() if getattr(table, kind))
    return SiteCheck(
        **table.model_dump(exclude={"command", "timeout"}),
        folder=str(folder),
        command=tuple(table.command) if table.command else None,
        timeout_s=table.timeout or next(defaults_s, _READING_TIMEOUT_S),
    )


def _anchored(option: Option, value: Any, folder: Path) -> Any:
    if option.kind == "inputs":
        return [path_from(folder, path) for path in value]
    names_a_log_file = option.kind == "log source" and value not in (*LOCAL_LOG_SOURCES, "none")
    return path_from(folder, value) if option.kind in ("input", "output") or names_a_log_file else value


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield value


def _holds_key(text: str, key: str) -> bool:
    lead = r"(?<!\w)" if len(key) >= _SHORTEST_TELLING_KEY else r"(?i:bearer |key=)"
    return bool(re.search(rf"{lead}{re.escape(key)}(?!\w)", text))
