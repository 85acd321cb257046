"""`releasecheck run`: the options."""

import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from releasecheck.cli import values
from releasecheck.cli.compare import BaselinePath, SpeedRatio, refuse_rolling_baseline, with_baseline
from releasecheck.cli.config import RunConfigPath, config_in
from releasecheck.cli.outputs import HtmlPath, JsonPath, JunitPath, LogPath, MarkdownPath, Outputs
from releasecheck.cli.resume import record_to_use
from releasecheck.evidence.options import Options, Policy, Profile
from releasecheck.judge.plan import name_matches


@dataclass(frozen=True)
class Stage:
    """How `demo` hands its simulated board to `run`. Nothing on the command line can."""

    root: Path
    arguments: str


@dataclass
class Rehearsal:
    """How `fleet` has `run` read a command line, and stop before the gate."""

    options: Options | None = None


def _option(help: str, metavar: str | None = None, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, **more)


def run(
    context: typer.Context,
    operand: Annotated[str | None, typer.Argument(metavar="RECORD", hidden=True)] = None,
    config: RunConfigPath = None,
    url: Annotated[
        str | None,
        _option("The server. Default: 127.0.0.1:13305, then port 8000.", "URL", envvar="RELEASECHECK_URL"),
    ] = None,
    model: Annotated[
        list[str] | None,
        _option(
            "A model to test; repeatable. Default: the smallest on the NPU and the smallest other.", "NAME"
        ),
    ] = None,
    all_models: Annotated[bool, _option("Test every downloaded chat model.", None, "--all-models")] = False,
    device: Annotated[
        Literal["npu", "gpu", "cpu"] | None, _option("Where the model runs, if the server does not say.")
    ] = None,
    profile: Annotated[Profile, _option("How much to run.", envvar="RELEASECHECK_PROFILE")] = "standard",
    row: Annotated[
        list[str] | None, _option("Run only these rows, of any profile; repeatable.", "GLOB")
    ] = None,
    skip: Annotated[list[str] | None, _option("Leave these rows out; repeatable.", "GLOB")] = None,
    hardware: Annotated[
        Literal["auto", "require", "skip"],
        _option("Hardware rows: `auto` skips them in a VM without an NPU.", envvar="RELEASECHECK_HARDWARE"),
    ] = "auto",
    kernel_log: Annotated[
        str,
        _option(
            "auto, kmsg, journal, dmesg, none, or a growing file.", "SOURCE", envvar="RELEASECHECK_KERNEL_LOG"
        ),
    ] = "auto",
    timeout: Annotated[float, _option("Cap on one whole request.", "S")] = 120,
    ready_wait: Annotated[float, _option("How long the server may take to come up.", "S")] = 120,
    settle: Annotated[
        float | None,
        _option("How long to watch the log after the last request. Default: 6, or 0 with no NPU.", "S"),
    ] = None,
    seed: Annotated[
        int | None, _option("Send the same requests again. Default: random, and printed.", "N")
    ] = None,
    repeat: Annotated[int, _option("Run each chat row this many times.", "N", min=1, max=10_000)] = 1,
    soak: Annotated[str, _option("The wear row's length: requests, or a time such as 1h.", "N|TIME")] = "200",
    idle: Annotated[float, _option("The idle row's pause, if 15 s is not past your autosuspend.", "S")] = 15,
    tokenizer: Annotated[str | None, _option("The model's tokenizer.json, as the reference.", "PATH")] = None,
    record: Annotated[str | None, _option("Write all the evidence, as the run goes.", "PATH")] = None,
    resume: Annotated[
        bool, _option("Run what is left of a run that was cut short: --resume RECORD.", None, "--resume")
    ] = False,
    baseline: BaselinePath = None,
    speed_ratio: SpeedRatio = None,
    json: JsonPath = None,
    junit: JunitPath = None,
    html: HtmlPath = None,
    markdown: MarkdownPath = None,
    log: LogPath = None,
    self_test: Annotated[
        bool, _option("Check every verdict's cases, with no board.", None, "--self-test")
    ] = False,
) -> None:
    """Gate this board. The API key, if the server needs one, comes from LEMONADE_API_KEY.

    A report's PATH may be - for standard output.
    """
    read, given = config_in(context), _given(context)
    policy = read.policy if read else Policy()
    # What the user gives beats a config's key that would contradict it.
    model = None if all_models and "all_models" in given and "model" not in given else model
    all_models = all_models and ("all_models" in given or "model" not in given)
    if row and skip and "row" in given and "skip" not in given:
        skip = [glob for glob in skip if not any(name_matches(name, glob) for name in row if "*" not in name)]
    record = record_to_use(record if operand is None or "record" in given else None, operand, resume=resume)
    paths = {"json": json, "junit": junit, "html": html, "markdown": markdown, "log": log, "record": record}
    paths = {name: values.text(f"--{name}", path) for name, path in paths.items()}
    if self_test:
        # The config's paths are for the board's reports, which a self-test must not replace.
        paths = {name: path for name, path in paths.items() if name in given}
    refuse_rolling_baseline(baseline, record)
    inputs = {"kernel log": kernel_log if Path(kernel_log).is_file() else None, "tokenizer": tokenizer}
    outputs = Outputs(paths, inputs | {"baseline": baseline, "config": config})
    if self_test:
        from releasecheck.cli.self_test import run_self_test

        rows, skips = (tuple(read.options.get(name, ()) if read else ()) for name in ("row", "skip"))
        raise typer.Exit(run_self_test(outputs, Options(rows=rows, skips=skips, policy=policy)))

    stage = context.find_object(Stage)
    key = None if stage else values.api_key()
    soak_requests, soak_s = values.soak(soak)
    options = Options(
        url=values.text("--url", url),
        key_set=key is not None,
        models=tuple(str(values.text("--model", name)) for name in model or ()),
        all_models=all_models,
        device=device,
        profile=profile,
        rows=tuple(row or ()),
        skips=tuple(skip or ()),
        hardware=hardware,
        kernel_log=str(values.text("--kernel-log", kernel_log)),
        timeout_s=values.seconds("--timeout", timeout, zero_ok=False),
        ready_wait_s=values.seconds("--ready-wait", ready_wait),
        settle_s=None if settle is None else values.seconds("--settle", settle),
        seed=secrets.randbelow(10**6) if seed is None else seed,
        tokenizer=values.text("--tokenizer", tokenizer),
        repeat=repeat,
        soak_requests=soak_requests,
        soak_s=soak_s,
        idle_s=values.seconds("--idle", idle),
        # The config of a planted fault goes with its board, and `demo` gives it again.
        config=None if stage and config and Path(config).is_relative_to(stage.root) else config,
        policy=policy,
        simulated=stage.arguments if stage else None,
    )
    options = with_baseline(options, baseline, speed_ratio, adopt_seed=seed is None)
    if rehearsal := context.find_object(Rehearsal):
        rehearsal.options = options
        return
    from releasecheck.cli.gate import gate, resume_gate

    root = stage.root if stage else Path("/")
    if resume and record:
        raise typer.Exit(resume_gate(record, options, given, outputs, key=key, root=root))
    raise typer.Exit(gate(options, outputs, record_path=record, key=key, root=root))


def _given(context: typer.Context) -> set[str]:
    """On the command line or in the environment."""
    sources = {name: context.get_parameter_source(name) for name in context.params}
    return {name for name, source in sources.items() if source and not source.name.startswith("DEFAULT")}
