"""A run that is killed, interrupted or out of disk, and --resume."""

import itertools
import json
import resource
import signal
import threading
import time
from contextlib import contextmanager

import pytest

from releasecheck.record.journal import entry_adapter
from releasecheck.record.reading import open_record
from releasecheck.rowkit.made import TDR
from releasecheck.sim import SimulatedBoard
from tests.command import finish, gate_options, releasecheck, start
from tests.report import records
from tests.scripted import STREAM_HEAD, chunk, event, good_reply, response, scripted


@contextmanager
def stop_during_arm_b(record, how, *options):
    """Yields the server, healthy again."""
    reached, released = threading.Event(), threading.Event()

    def chat(fields):
        if len(fields["messages"]) == 3 and not reached.is_set():
            reached.set()
            released.wait(60)
        return good_reply(fields)

    with scripted(chat) as server:
        gate = start(*server.options, "--record", record, *options)
        assert reached.wait(60)
        gate.send_signal(how)
        finish(gate)
        released.set()
        server.seen.clear()
        yield server


def chats(server):
    return [fields for path, fields, _ in server.seen if path.endswith("completions")]


def test_kill_9_leaves_the_request_in_flight_failed(tmp_path):
    record = tmp_path / "record"
    with stop_during_arm_b(record, signal.SIGKILL, "--row", "chat*", "--skip", "chat-[!fo]*") as server:
        judged = releasecheck("judge", record)
        assert (judged.code, judged.failed) == (1, ["chat-followup"]), judged
        assert "(follow-up with history) was in flight" in judged.messages["chat-followup"]
        assert (judged.statuses["chat"], judged.statuses["chat-overlap"]) == ("PASS", "UNKNOWN")

        with record.open("ab") as file:
            file.write(b'{"event":"request-en\0\0\0')
        resumed = releasecheck("--resume", record)
        assert (resumed.code, resumed.failed[0]) == (1, "chat-followup"), resumed
        assert "not run" not in resumed.out
        assert chats(server)
        assert all(fields["max_tokens"] != 512 for fields in chats(server))
        assert releasecheck("judge", record).statuses == resumed.statuses


def test_an_interrupted_run_can_be_finished(tmp_path):
    record = tmp_path / "record"
    with stop_during_arm_b(record, signal.SIGINT) as server:
        assert releasecheck("judge", record).code == 3
        before = record.read_bytes()
        for options, says in [
            (("--profile", "release"), "--profile differs"),
            (("--seed", -1), "--seed differs"),
        ]:
            refused = releasecheck("--resume", record, *options)
            assert (refused.code, says in refused.err, record.read_bytes()) == (2, True, before), refused
        resumed = releasecheck(*server.options, "--record", record, "--resume")
        assert (resumed.code, resumed.statuses["chat-followup"]) == (0, "PASS"), resumed
        # One question finds out again whether the model thinks. The finished row would ask a second.
        assert [fields["max_tokens"] for fields in chats(server)[:2]] == [32, 512]
        assert releasecheck("judge", record).code == 0
        again = releasecheck("--resume", record)
        assert (again.code, "nothing is left" in again.err) == (2, True), again


def test_further_signals_cost_neither_the_reports_nor_the_exit_code(tmp_path):
    asked, released = threading.Event(), threading.Event()

    def chat(fields):
        if fields.get("stream"):
            asked.set()
            released.wait(60)
        return response({"error": "no memory"}, 500)

    with scripted(chat) as server:
        gate = start(*server.options, *records.report_options(tmp_path))
        assert asked.wait(60)
        for stop in itertools.cycle((signal.SIGINT, signal.SIGTERM, signal.SIGHUP)):
            gate.send_signal(stop)
            time.sleep(0.002)
            if gate.poll() is not None:
                break
        released.set()
    assert (ran := finish(gate)).code == 1, ran
    for name in records.FORMATS:
        assert "no memory" in (tmp_path / name).read_text()
    assert json.loads((tmp_path / "record").read_text().splitlines()[-1])["event"] == "run-ended"


def test_rows_that_a_dead_server_held_up_are_run_at_its_new_address(tmp_path):
    record = tmp_path / "record"

    def die(_):
        first.routes["/v1/models"] = response(b"", 503)
        return b""

    with scripted(die) as first:
        ran = releasecheck(*first.options, "--record", record)
    assert (ran.failed, ran.statuses["chat-followup"]) == (["chat"], "UNKNOWN"), ran
    with scripted() as second:
        resumed = releasecheck("--resume", record, "--url", second.url)
    assert (resumed.failed, resumed.statuses["chat-followup"]) == (["chat"], "PASS"), resumed


@pytest.fixture
def killed_while_settling(tmp_path):
    record = tmp_path / "record"
    with SimulatedBoard("fastflowlm") as board:
        gate = start(*gate_options(board), "--settle", 600, "--record", record)
        while gate.poll() is None and not (record.exists() and b'"label":"settle"' in record.read_bytes()):
            time.sleep(0.05)
        gate.kill()
        finish(gate)
        yield board, record


def rewrite(record, field, value):
    """As if the machine had been another."""
    entries = [json.loads(line) for line in record.read_text().splitlines()]
    for entry in entries:
        entry.get("machine", {})[field] = value
    records.write(record, (entry_adapter().validate_json(json.dumps(entry)) for entry in entries))


def test_a_quiet_stop_is_no_failure(killed_while_settling):
    _, record = killed_while_settling
    assert releasecheck("judge", record).code == 3
    assert (ran := releasecheck("--resume", record, "--settle", 0)).code == 0, ran


def test_a_fault_while_the_run_was_stopped_fails_it(killed_while_settling):
    board, record = killed_while_settling
    with board.kernel_log.open("a") as log:
        log.write(f"[  900.000000] {TDR}\n")
    ran = releasecheck("--resume", record, "--settle", 0)
    assert (ran.failed, "while the run was stopped" in ran.out) == (["kernel-log"], True), ran


def test_a_board_that_went_down_between_requests_is_no_pass(killed_while_settling):
    _, record = killed_while_settling
    rewrite(record, "boot_id", "an earlier boot")
    ran = releasecheck("--resume", record, "--settle", 0)
    assert (ran.code, "the board was restarted" in ran.messages["kernel-log"]) == (3, True), ran


def test_another_image_cannot_finish_the_run(killed_while_settling):
    _, record = killed_while_settling
    rewrite(record, "kernel", "5.0.0")
    ran = releasecheck("--resume", record, "--settle", 0)
    assert (ran.code, "its kernel was 5.0.0" in ran.err) == (2, True), ran


@pytest.mark.parametrize("options", [("--resume",), ("--resume", "missing"), ("--profile", "quick", "stray")])
def test_resume_needs_its_record(options, tmp_path):
    with scripted() as server:
        ran = releasecheck(*server.options, *options, cwd=tmp_path)
    assert (ran.code, server.seen, list(tmp_path.iterdir())) == (2, [], []), ran


@pytest.mark.parametrize("path", ["/dev/full", "missing/record", "."])
def test_an_unwritable_record_is_refused_before_the_first_request(path, tmp_path):
    with scripted() as server:
        ran = releasecheck(*server.options, "--record", path, cwd=tmp_path)
    assert (ran.code, "--record: cannot write" in ran.err, server.seen) == (2, True, []), ran


def test_a_disk_that_fills_up_makes_the_run_unknown(tmp_path):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))

    with scripted() as server:
        ran = releasecheck(*server.options, "--record", tmp_path / "record", preexec_fn=little_room)
    assert (ran.code, "UNKNOWN (the record is incomplete" in ran.out) == (3, True), ran
    assert releasecheck("judge", tmp_path / "record").code != 0


@pytest.mark.parametrize("key", ["sk-7Hq2/x9+Lm4Zr8", 'a"quoted\\key-99'])
def test_an_echoed_key_is_in_no_output(key, tmp_path):
    def echo(fields):
        if not fields["stream"]:
            return response({"error": {"message": f"bad header: Bearer {key}"}}, 500, f"Location: /{key}\r\n")
        return STREAM_HEAD + chunk(b"".join(event(piece) for piece in ("Key ", key[:5], key[5:9], key[9:])))

    names = ("record", "json", "junit", "html", "markdown", "log")
    outputs = [word for name in names for word in (f"--{name}", tmp_path / name)]
    with scripted(echo) as server:
        ran = releasecheck(*server.options, *outputs, env={"LEMONADE_API_KEY": key})
    assert "Bearer ****" in ran.out, ran
    with open_record(str(tmp_path / "record")) as saved:
        replies = [f"{e.body.decode()} {e.reply.content}" for e in saved.journal.record.exchanges]
    assert any("Key ****" in reply for reply in replies)
    for text in (ran.out, ran.err, *replies, *((tmp_path / name).read_text() for name in names)):
        assert key[-6:] not in text
