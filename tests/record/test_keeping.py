"""No evidence is overwritten: not an earlier record, not another program's file, not a running gate's."""

import errno
import gzip
import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

import releasecheck as package
from releasecheck.config.table import REPORTS
from releasecheck.record import spool
from tests.in_process import on_a_bare_machine, releasecheck
from tests.scripted import good_reply, response, scripted

CAPTURE = b"[    0.000000] Linux version 6.17.0\n"


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with on_a_bare_machine(), scripted() as server:
        yield server


def run(server, *options):
    return releasecheck(*server.options, "--row", "chat", *options)


def answer_with(server, chat):
    server.routes["/v1/chat/completions"] = chat


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_record_is_kept_unless_it_is_a_finished_pass(server, tmp_path):
    record = tmp_path / "run.jsonl"
    run(server, "--record", record)
    assert run(server, "--record", record).err == ""
    assert list(tmp_path.iterdir()) == [record]

    killed = record.read_bytes()[:-200]
    record.write_bytes(killed)
    answer_with(server, response({"error": "no memory"}, 500))
    assert f"kept as {tmp_path}/run.kept-1.jsonl" in run(server, "--record", record).err
    failed = record.read_bytes()
    assert f"kept as {tmp_path}/run.kept-2.jsonl" in run(server, "--record", record).err
    assert [(tmp_path / f"run.kept-{number}.jsonl").read_bytes() for number in (1, 2)] == [killed, failed]


def test_a_record_that_cannot_be_kept_is_left_as_it_is(server, tmp_path, monkeypatch):
    def no_room(_, copy):
        copy.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    run(server, "--record", record := tmp_path / "run.jsonl")
    record.write_bytes(killed := record.read_bytes()[:-200])
    monkeypatch.setattr(shutil, "copyfileobj", no_room)
    ran = run(server, "--record", record)
    assert (ran.code, "cannot be kept: No space" in ran.err) == (2, True), ran
    assert (list(tmp_path.iterdir()), record.read_bytes()) == ([record], killed)


def test_records_are_for_their_owner_and_group(server, tmp_path):
    record, old_mask = tmp_path / "run.jsonl", os.umask(0)
    try:
        run(server, "--record", record)
        assert mode_of(record) == 0o640
        record.write_bytes(record.read_bytes()[:-200])
        record.chmod(0o644)  # As release 1.0 left it.
        run(server, "--record", record)
    finally:
        os.umask(old_mask)
    assert [mode_of(path) for path in tmp_path.iterdir()] == [0o640, 0o640]


@pytest.mark.parametrize("key", ["record", *REPORTS])
@pytest.mark.parametrize(
    "content", [CAPTURE, gzip.compress(CAPTURE), b"\n" * 5000 + CAPTURE], ids=list("tzn")
)
def test_another_programs_file_is_never_overwritten(server, tmp_path, key, content):
    (path := tmp_path / "serial.log").write_bytes(content)
    (tmp_path / "link").symlink_to(path)
    for name in (path, "link"):
        ran = run(server, f"--{key}", name)
        assert (ran.code, "would overwrite" in ran.err) == (2, True), ran
        assert ("give --kernel-log" in ran.err) == (key == "log")
    assert (path.read_bytes(), server.seen) == (content, [])


def test_a_capture_that_was_still_empty_when_the_run_began_is_not_overwritten(server, tmp_path):
    def chat(fields):
        capture.write_bytes(CAPTURE)
        return good_reply(fields)

    (capture := tmp_path / "serial.log").touch()
    answer_with(server, chat)
    ran = run(server, "--log", capture)
    assert (ran.code, "would overwrite" in ran.out, capture.read_bytes()) == (3, True, CAPTURE), ran


@pytest.mark.parametrize("key", REPORTS)
def test_a_report_replaces_a_report_but_never_a_record(server, tmp_path, key):
    run(server, "--record", "record", f"--{key}", "report")
    evidence = (tmp_path / "record").read_bytes()
    assert releasecheck("judge", "record", f"--{key}", "report").code == 0
    assert run(server, f"--{key}", "report").code == 0
    assert (run(server, f"--{key}", "record").code, run(server, "--record", "report").code) == (2, 2)
    assert releasecheck("judge", "record", f"--{key}", "./record").code == 2
    assert (tmp_path / "record").read_bytes() == evidence


def test_a_second_gate_on_one_record_is_refused(server, tmp_path):
    asked, released = Event(), Event()

    def chat(fields):
        asked.set()
        released.wait(60)
        return good_reply(fields)

    answer_with(server, chat)
    keys = {"url": server.url, "row": "chat", "hardware": "skip", "kernel_log": "none", "record": "record"}
    (tmp_path / "link").symlink_to("record")
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(package.run_gate, **keys)
        assert asked.wait(60)
        others = [run(server, "--record", "link"), releasecheck("--resume", "record")]
        released.set()
    for ran in others:
        assert (ran.code, "another releasecheck is writing" in ran.err) == (2, True), ran
    assert (first.result().exit_code, releasecheck("judge", "record").code) == (0, 0)


@pytest.mark.parametrize("room", [None, 0, 3000], ids=["no file", "no room", "a little room"])
def test_a_full_tmpdir_loses_no_failure(server, monkeypatch, room):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def write_what_fits(descriptor, data, offset):
        return write(descriptor, data[: room - offset], offset) if offset < room else full()

    write = os.pwrite
    # As in a long run, nothing is held in memory by choice.
    monkeypatch.setattr(spool, "_IN_MEMORY_BYTES", -1)
    monkeypatch.setattr(spool, "_CACHED_BYTES", 0)
    if room is None:
        monkeypatch.setattr(spool, "TemporaryFile", full)
    else:
        monkeypatch.setattr(os, "pwrite", write_what_fits)
    answer_with(server, response({"error": "no memory"}, 500))
    for ran in (run(server, "--record", "record"), releasecheck("judge", "record")):
        assert (ran.code, "no memory" in ran.messages["chat"]) == (1, True), ran
