"""Several configs are merged in order, by every command that takes one."""

import json

import pytest

from releasecheck.cli.fleet_options import rehearse
from releasecheck.config.settings import gather
from tests.in_process import on_a_bare_machine, releasecheck
from tests.scripted import scripted

SITE = """
    seed = 1
    profile = "release"
    min_kernel = "99.0"
    expected_models = "absent"
    kernel_fail = 'fan \\d stalled'
    [[speed]]
    max_first_token_s = 1e-9
    [[waiver]]
    row = "min-kernel"
    reason = "from the site"
    expires = 2999-01-01
"""
BOARD = """
    seed = 2
    expected_models = "tiny"
    kernel_fail = 'too hot'
    kernel_ignore = 'fan 2'
    [[speed]]
    max_first_token_s = 600
    [[waiver]]
    row = "expected-models"
    reason = "from the board"
    expires = 2999-01-01
"""
MERGED = {"min-kernel": "WAIVED", "expected-models": "WAIVED", "chat-speed": "FAIL"}


@pytest.fixture
def both(config):
    return ["--config", str(config(SITE, "site.toml")), "--config", str(config(BOARD, "board.toml"))]


def test_run_and_judge(both, tmp_path):
    with on_a_bare_machine(), scripted() as server:
        ran = releasecheck(*server.options, *both, "--json", tmp_path / "json")
        assert releasecheck(*server.options, "--record", tmp_path / "plain").code == 0
    assert json.loads((tmp_path / "json").read_text())["seed"] == 2
    for each in (ran, releasecheck("judge", tmp_path / "plain", *both)):
        assert (each.code, {row: each.statuses[row] for row in MERGED}) == (1, MERGED), each
        assert "absent" in each.messages["expected-models"]
        assert " ".join(both) in each.out, "the command that repeats the failure has both"


def test_log(both, tmp_path):
    lines = ("Linux version 6.17.0", "fan 1 stalled", "fan 2 stalled", "too hot")
    (tmp_path / "log").write_text("".join(f"[    1.000000] {line}\n" for line in lines))
    ran = releasecheck("log", tmp_path / "log", "--json", *both)
    assert [fault["text"] for fault in json.loads(ran.out)["faults"]] == ["fan 1 stalled", "too hot"]


def test_fleet_takes_each_to_the_boards_in_order(both):
    job = rehearse(tuple(both))
    assert [word for flag, name in job.file_options for word in (flag, job.copies[name])] == both


def test_of_single_values_and_of_checks_with_one_name_the_later_counts(config, tmp_path):
    (tmp_path / "later").mkdir()
    check = '[[check]]\nname = "{}"\nfile = "{}"\n'.format
    first = config(
        'min_kernel = "6.1"\nmin_firmware = "1.1"\nrepeat = 2\n' + check("a", "x") + check("b", "x")
    )
    later = config('min_kernel = "6.2"\n' + check("b", "y"), "later/gate.toml")
    options = gather({"config": [str(first), str(later)]}).options
    assert (options.policy.min_kernel, options.policy.min_firmware, options.repeat) == ("6.2", "1.1", 2)
    checks = [(each.name, each.file, each.folder) for each in options.policy.checks]
    assert checks == [("a", "x", str(tmp_path)), ("b", "y", str(tmp_path / "later"))]
