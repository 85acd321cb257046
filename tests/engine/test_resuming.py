"""--resume on a board that has changed: a FAIL stays, a pass counts only for what earned it, a gap is UNKNOWN."""

import gzip
import shutil
from pathlib import Path

import pytest

from releasecheck.engine.registry import load_rows
from releasecheck.judge.outcome import judge_record
from releasecheck.record.reading import open_record
from tests.engine.small_board import CHANGES, ROWS, an_error, lose_the_npu
from tests.in_process import releasecheck
from tests.scripted import good_reply

INSTALLED = load_rows()


def test_on_the_same_board_only_what_is_left_is_run(board):
    board.stop_after("chat-npu")
    ran = board.resume()
    assert (ran.code, ran.statuses) == (0, dict.fromkeys(ROWS, "PASS")), ran
    assert board.record.read_text().count('"row-started","row":"chat-npu",') == 1
    assert "did not count" not in ran.out


@pytest.mark.parametrize(
    ("field", "value", "named"),
    [
        ("version", "11.8.0", "server"),
        ("backend_version", "v1.0.3", "backend flm"),
        ("checkpoints", {"first-FLM": "first:1b-q2"}, "weights"),
    ],
)
def test_a_pass_is_earned_again_after_an_update(board, field, value, named):
    board.stop_after("chat-npu")
    setattr(board, field, value)
    board.chat = an_error
    ran = board.resume()
    assert (ran.code, ran.statuses["chat-npu"]) == (1, "FAIL"), ran
    assert named in ran.out.partition("changed while it was stopped")[2], ran


def test_an_update_that_breaks_nothing_passes(board):
    board.stop_after("chat-npu")
    board.version = "11.8.0"
    assert (ran := board.resume()).code == 0, ran


def test_a_model_in_the_first_ones_place_inherits_nothing(board):
    board.stop_after("chat-npu")
    board.checkpoints, board.chat = {"second-FLM": "second:1b"}, an_error
    ran = board.resume()
    assert (ran.code, ran.statuses["chat-npu[second-FLM]"]) == (1, "FAIL"), ran
    assert "first-FLM is not listed" in ran.messages["models"]
    assert ran.statuses["chat-npu-followup"] == "UNKNOWN"


def test_a_new_model_does_not_excuse_the_one_that_the_run_began_with(board):
    board.stop_after("chat-npu")
    board.checkpoints = {"a-FLM": "a:1b", **board.checkpoints}
    board.chat = lambda fields: an_error(fields) if fields["model"] == "first-FLM" else good_reply(fields)
    ran = board.resume()
    assert (ran.code, ran.failed) == (1, ["chat-npu-followup"]), ran


@pytest.mark.parametrize("change", CHANGES)
def test_a_failure_stays_whatever_changes(board, change):
    board.chat = an_error
    board.stop_after("chat-npu")
    board.chat = good_reply
    CHANGES[change](board)
    ran = board.resume()
    assert (ran.code, ran.statuses["chat-npu"]) == (1, "FAIL"), ran
    assert "no memory" in ran.messages["chat-npu"]


def test_an_npu_that_went_during_the_stop_is_a_failure_and_no_skip(board):
    board.stop_after("chat-npu")
    lose_the_npu(board)
    ran = board.resume()
    assert (ran.code, ran.statuses["npu"], "SKIP" in ran.statuses.values()) == (1, "FAIL", False), ran


@pytest.mark.parametrize(
    ("file", "says"),
    [
        ("proc/sys/kernel/hostname", "its host was"),
        ("sys/module/amdxdna/version", "its driver version was"),
        ("sys/bus/pci/devices/0000:c6:00.1/fw_version", "its firmware was"),
    ],
)
def test_another_board_is_refused_and_the_record_left_alone(board, file, says):
    board.stop_after("chat-npu")
    before = board.record.read_bytes()
    board.machine.write(file, "9.9")
    ran = board.resume()
    assert (ran.code, says in ran.err, board.record.read_bytes()) == (2, True, before), ran


def rename_the_log(board):
    board.log.rename(f"{board.log}.1")
    board.machine.log("usb 1-1: USB disconnect, device number 2")


def copy_and_truncate_the_log(board):
    shutil.copy(board.log, f"{board.log}.1")
    board.log.write_text("")
    board.machine.log("usb 1-1: USB disconnect, device number 2")


def assert_the_stop_failed(ran):
    assert (ran.code, ran.failed) == (1, ["kernel-log"]), ran
    assert "while the run was stopped" in ran.messages["kernel-log"]


@pytest.mark.parametrize("rotate", [rename_the_log, copy_and_truncate_the_log])
@pytest.mark.parametrize("tdr", ["before", "after", None])
def test_a_rotation_during_the_stop_hides_no_tdr_and_makes_none(board, rotate, tdr):
    board.machine.log_tdr()
    board.stop_after("chat-npu")
    if tdr == "before":
        board.machine.log_tdr()
    rotate(board)
    if tdr == "after":
        board.machine.log_tdr()
    ran = board.resume()
    if tdr:
        assert_the_stop_failed(ran)
    else:
        assert ran.code == 0, ran


@pytest.mark.parametrize("tdr", [True, False])
def test_older_tdrs_hide_no_new_one_and_are_not_taken_for_one(board, tdr):
    for _ in range(150):
        board.machine.log_tdr()
    board.stop_after("chat-npu")
    if tdr:
        board.machine.log_tdr()
        ran = board.resume()
        assert_the_stop_failed(ran)
        assert "TDR count 150 -> 151" in ran.messages["kernel-log"]
    else:
        ran = board.resume()
        assert ran.code == 0, ran


@pytest.mark.parametrize("tdr", [True, False])
def test_the_logs_path_may_be_spelled_another_way(board, tmp_path, monkeypatch, tdr):
    board.stop_after("chat-npu")
    (tmp_path / "link").symlink_to(board.log)
    monkeypatch.chdir(tmp_path)
    if tdr:
        board.machine.log_tdr()
        assert_the_stop_failed(board.resume("--kernel-log", "./root/../link"))
    else:
        assert (ran := board.resume("--kernel-log", "./root/../link")).code == 0, ran


def test_a_log_that_lost_the_place_is_unknown(board):
    board.stop_after("chat-npu")
    board.log.unlink()
    board.machine.log("usb 1-1: USB disconnect, device number 2")
    ran = board.resume()
    assert (ran.code, ran.statuses["kernel-log"]) == (3, "UNKNOWN"), ran


@pytest.mark.parametrize("tdr", [True, False])
def test_a_run_that_died_before_its_first_request_has_a_bookmark_after_the_logs_history(board, tdr):
    board.machine.log_tdr()
    board.run()
    board.cut_after('"machine-seen"')
    if tdr:
        board.machine.log_tdr()
        assert_the_stop_failed(board.resume())
    else:
        assert (ran := board.resume()).code == 0, ran


def test_a_tdr_in_the_first_of_two_stops_counts_once(board):
    board.stop_after("chat-npu")
    board.machine.log_tdr()
    board.resume()
    data = board.record.read_bytes()
    board.record.write_bytes(data[: data.index(b"\n", data.rindex(b'"machine-seen"')) + 1])
    ran = board.resume()
    assert_the_stop_failed(ran)
    assert "TDR count 0 -> 1" in ran.messages["kernel-log"]


SITE_CHECK = '[[check]]\nname = "motd"\nfile = "missing"\n'


@pytest.mark.parametrize(
    ("rules", "row"),
    [
        (SITE_CHECK, "motd"),
        ('min_kernel = "99.0"', "min-kernel"),
        ("[[speed]]\nmax_first_token_s = 1e-9", "chat-npu-speed"),
    ],
)
def test_a_failure_stays_when_its_rule_is_dropped_from_the_config(board, config, rules, row):
    # These patterns still match a row when the config's are gone.
    ran = board.stop_after(row, "--config", config(rules), rows=[*ROWS, "m*", "chat-npu-[fs][op]*"])
    assert ran.failed == [row], ran
    ran = board.resume("--config", config("# Nothing is left."))
    assert (ran.code, ran.failed) == (1, [row]), ran


def test_a_site_check_that_has_run_cannot_be_changed(board, config):
    path = config(SITE_CHECK.replace("missing", "gate.toml"))
    board.stop_after("motd", "--config", path, rows=[*ROWS, "motd"])
    ran = board.resume("--config", config(SITE_CHECK))
    assert (ran.code, "motd has changed" in ran.err) == (2, True), ran


def test_every_config_must_be_given_again(board, config):
    first, second = config('min_kernel = "6.0"', "first.toml"), config("", "second.toml")
    board.stop_after("chat-npu", "--config", first, "--config", second)
    for given in ((), ("--config", second)):
        ran = board.resume(*given)
        assert (ran.code, f"--config {first} --config {second}" in ran.err) == (2, True), ran
    assert (ran := board.resume("--config", first, "--config", second)).code == 0, ran


def test_passes_under_other_rules_are_earned_again(board, config):
    board.stop_after("chat-npu")
    board.chat = an_error
    ran = board.resume("--config", config("kernel_fail = 'fan stalled'"))
    assert (ran.code, ran.failed) == (1, ["chat-npu", "chat-npu-followup"]), ran


@pytest.mark.parametrize("every", [7, pytest.param(1, marks=pytest.mark.slow)])
def test_wherever_a_healthy_run_dies_between_requests_it_can_be_finished(board, every):
    board.run()
    lines = board.record.read_bytes().splitlines(keepends=True)
    for count, line in enumerate(lines[:-1], 1):
        if line.startswith(b'{"event":"request-sent"'):
            continue
        board.record.write_bytes(b"".join(lines[:count]))
        with open_record(str(board.record)) as saved:
            assert judge_record(saved.journal.record, INSTALLED).status == "UNKNOWN", line
        if count % every == 0:
            assert (ran := board.resume()).code == 0, (line, ran)


@pytest.mark.parametrize(("name", "code"), [("stopped", 0), ("killed", 1)])
def test_a_record_of_release_1_0_is_resumed(tmp_path, name, code):
    saved = Path(__file__).parents[1] / f"promises/release_1_0/records/{name}.jsonl.gz"
    (record := tmp_path / "record").write_bytes(gzip.decompress(saved.read_bytes()))
    ran = releasecheck("demo", "--resume", record, "--settle", 0)
    assert ran.code == code, ran
    assert releasecheck("judge", record).statuses == ran.statuses
