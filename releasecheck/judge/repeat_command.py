"""The command that sends a failing row's requests again."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields

from releasecheck.evidence.kept_replies import DRIFT_ROW
from releasecheck.evidence.options import Options
from releasecheck.evidence.result import Check
from releasecheck.policy import baseline
from releasecheck.rowkit.row import Row


def repeat_command(
    options: Options, check: Check, rows: Mapping[str, Row], *, whole_run: bool = False
) -> str:
    words = ["releasecheck", "run"]
    if options.replayed:
        models = _each("--model", options.models)
        return shlex.join(["releasecheck", "replay", options.replayed, *_options_again(options), *models])
    if options.simulated is not None:
        words = ["releasecheck", "demo", *shlex.split(options.simulated)]
    words += ["--profile", options.profile, "--seed", str(options.seed), *_options_again(options)]
    # A demo that brings its own baseline has no file of it.
    if options.baseline and options.baseline.path and check.row in (DRIFT_ROW, baseline.CHECK.row):
        words += ["--baseline", options.baseline.path]
    if check.model:
        # A TDR may come after the last request.
        watching = (row.name for row in rows.values() if row.phase == "settle")
        return shlex.join([*words, "--model", check.model.id, *_each("--row", (check.key.name, *watching))])

    words += _each("--model", options.models)
    if options.all_models:
        words.append("--all-models")
    if check == baseline.CHECK and options.baseline:
        if options.speed_ratio is not None:
            words += ["--speed-ratio", f"{options.speed_ratio:g}"]
    elif not whole_run and (check.row not in rows or rows[check.row].scope != "run"):
        return shlex.join([*words, "--row", check.name])
    # Only the same traffic can bring a kernel fault or a slowdown back.
    return shlex.join([*words, *_each("--row", options.rows), *_each("--skip", options.skips)])


def _options_again(options: Options) -> Iterator[str]:
    in_config = options.policy.option_keys
    if "record" in in_config:
        yield from ("--record", "/dev/null")
    for each in fields(Options):
        option, value = each.metadata.get("option"), options.value_of(each.name)
        if not (option and option.repeated) or (option.set_by_demo and options.simulated is not None):
            continue
        # What a config sets is spelt out even at its default, since the command line may have overruled it.
        if isinstance(value, tuple):
            yield from _each(option.flag, value)
        elif value is not None and (value != each.default or option.key in in_config):
            yield from (option.flag, f"{value:g}" if isinstance(value, float) else str(value))
    yield from _each("--config", options.configs or filter(None, [options.config]))


def _each(flag: str, values: Iterable[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]
