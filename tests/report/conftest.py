"""Each run is made once. Its folder holds the record and every report, under the names of their options."""

from types import SimpleNamespace

import pytest

from tests.command import releasecheck
from tests.report import hostile, records
from tests.scripted import scripted

ONE_MODEL = ("--model", "sim-1b-FLM")


def reported(tmp_path_factory, *arguments, code, env=None):
    folder = tmp_path_factory.mktemp("reports")
    ran = releasecheck(*arguments, *records.report_options(folder), env=env)
    assert ran.code == code, ran
    texts = {name: (folder / name).read_text("utf-8") for name in records.FORMATS}
    return SimpleNamespace(ran=ran, record=folder / "record", **texts)


@pytest.fixture(scope="session")
def good_run(tmp_path_factory):
    return reported(tmp_path_factory, "demo", *ONE_MODEL, "--settle", 0, code=0)


@pytest.fixture(scope="session")
def tdr_run(tmp_path_factory):
    return reported(tmp_path_factory, "demo", *ONE_MODEL, "--fault", "followup-tdr", "--settle", 2, code=1)


@pytest.fixture(scope="session")
def hostile_server():
    with scripted(hostile.chat, **hostile.ROUTES) as server:
        yield server


@pytest.fixture(scope="session")
def hostile_run(tmp_path_factory, hostile_server):
    key = {"LEMONADE_API_KEY": hostile.KEY}
    run = reported(tmp_path_factory, *hostile_server.options, code=1, env=key)
    run.chats = [fields for path, fields, _ in hostile_server.seen if path.endswith("completions")]
    return run


@pytest.fixture(scope="session")
def hung_record(good_run, tmp_path_factory):
    path = tmp_path_factory.mktemp("reports") / "hung"
    return records.write(path, records.cut_during(records.read(good_run.record), "arm B"))


@pytest.fixture(scope="session")
def waived_run(tdr_run, tmp_path_factory):
    """The TDR's record, judged with waivers for both of its failing rows."""
    folder = tmp_path_factory.mktemp("reports")
    waiver = '[[waiver]]\nrow = "{}"\nreason = "driver bug"\nexpires = 2999-01-01\n'
    (folder / "config").write_text("".join(map(waiver.format, tdr_run.ran.failed)))
    options = records.report_options(folder)[:-2]
    ran = releasecheck("judge", tdr_run.record, "--config", folder / "config", *options)
    assert ran.code == 0, ran
    return SimpleNamespace(ran=ran, **{name: (folder / name).read_text("utf-8") for name in records.FORMATS})
