"""kmsg, the journal and dmesg, each with a stand-in: no test reads or writes the host's log."""

import errno
import json
import os
from types import SimpleNamespace

import pytest

from releasecheck.board.kernel_log import bookmark, journald, kmsg, program
from tests.kernel.samples import BANNER, FORMS, ORDINARY, TDR, dmesg, seen

DENIED = 'echo "read kernel buffer failed: Operation not permitted" >&2; exit 1'


@pytest.fixture(autouse=True)
def install(tmp_path, monkeypatch):
    """A machine with no log device and no programs, and a way to add a program."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(kmsg, "is_kmsg", lambda path: False)
    monkeypatch.setattr(journald, "ROOT", tmp_path)
    monkeypatch.setattr(bookmark, "BOOT_ID", tmp_path / "boot_id")
    (tmp_path / "boot_id").write_text("0123abcd-0000\n")

    def install_program(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\nPATH={os.defpath}; cd '{tmp_path}'\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return install_program


@pytest.fixture
def ring(install, tmp_path):
    install("dmesg", "cat ring")
    return tmp_path / "ring"


@pytest.mark.parametrize("form", FORMS)
def test_dmesg_in_any_form(watch, ring, form):
    ring.write_text(FORMS[form](TDR, ORDINARY))
    kernel = watch("dmesg")
    assert seen(kernel.history) == (["tdr"], 0, True)
    ring.write_text(FORMS[form](TDR, ORDINARY, TDR))
    assert seen(kernel.take()) == (["tdr"], 1, True)
    assert seen(kernel.take()) == ([], 2, True)


@pytest.mark.parametrize(
    ("kept", "whole"), [(slice(1, 4), True), (slice(2, 4), True), (slice(3, 4), False)], ids=str
)
def test_dmesg_that_wraps(watch, ring, kept, whole):
    lines = dmesg(TDR, TDR, ORDINARY, TDR).splitlines(keepends=True)
    ring.write_text("".join(lines[:3]))
    kernel = watch("dmesg")
    ring.write_text("".join(lines[kept]))
    assert seen(kernel.take()) == (["tdr"], 2, whole)
    assert seen(kernel.take()) == ([], 3, True)


def test_dmesg_that_is_cleared(watch, ring):
    ring.write_text(dmesg(TDR))
    kernel = watch("dmesg")
    ring.write_text("")
    assert seen(kernel.take()) == ([], 1, False)
    ring.write_text(dmesg(TDR, start_s=200))
    assert seen(kernel.take()) == (["tdr"], 1, True)


def test_dmesg_whose_lines_cannot_be_told_apart_is_unknown(watch, ring):
    ring.write_text("first\nsame\nsame\n")
    kernel = watch("dmesg")
    ring.write_text("same\nsame\nlast\n")
    assert seen(kernel.take()) == ([], 0, False)


def test_dmesg_that_takes_no_options(watch, install):
    install("dmesg", f"[ $# = 0 ] && echo '{TDR}'")
    assert seen(watch("dmesg").take()) == ([], 1, True)


def test_dmesg_that_is_denied_at_first_lays_no_old_fault_on_the_run(watch, install):
    install("dmesg", DENIED)
    kernel = watch("dmesg")
    assert "Operation not permitted" in kernel.unreadable
    assert "dmesg_restrict" in kernel.take().unknown
    install("dmesg", f"echo '{TDR}'")
    assert seen(kernel.take()) == ([], 0, False)
    assert seen(kernel.take()) == ([], 1, True)


@pytest.mark.parametrize("script", ["exec sleep 30", "exec sleep 30 >&- 2>&-"])
def test_a_program_that_hangs(watch, install, monkeypatch, script):
    monkeypatch.setattr(program, "TIMEOUT_S", 0.2)
    install("dmesg", script)
    assert "did not finish" in watch("dmesg").unreadable


def test_auto_takes_the_first_that_is_readable_or_gives_every_reason(watch, install):
    install("journalctl", "echo '-- No entries --'")
    install("dmesg", DENIED)
    reason = watch("auto").take().unknown
    assert all(word in reason for word in ("/dev/kmsg", "systemd-journal", "CAP_SYSLOG"))
    install("dmesg", f"echo '{ORDINARY}'")
    assert watch("auto").source == "dmesg"


@pytest.fixture
def journal(install, tmp_path):
    """A journalctl whose cursor is a line number."""
    install(
        "journalctl",
        """case "$*" in *systemd-journald) cat notes; exit;; esac
        after=0; while [ $# -gt 0 ]; do [ "$1" = --after-cursor ] && after=$2; shift; done
        tail -n +$((after + 1)) journal; echo "-- cursor: $(wc -l < journal)" """,
    )
    (tmp_path / "notes").touch()
    return tmp_path / "journal"


@pytest.mark.parametrize("form", ["journal", "journal-json"])
def test_the_journal_is_followed_by_cursor(watch, journal, form):
    journal.write_text(FORMS[form](TDR))
    kernel = watch("auto")
    assert (kernel.source, seen(kernel.take())) == ("journal", ([], 1, True))
    journal.write_text(FORMS[form](TDR, TDR))
    assert seen(kernel.take()) == (["tdr"], 1, True)
    assert seen(kernel.take()) == ([], 2, True)


@pytest.mark.parametrize(("notes", "whole"), [("", True), ("journald[1]: Missed 9 kernel messages", False)])
def test_a_flood_that_journald_could_not_keep_up_with(watch, journal, notes, whole):
    line = json.dumps({"MESSAGE": ORDINARY}) + "\n"
    journal.write_text(line)
    kernel = watch("journal")
    journal.write_text(line * 200)
    journal.with_name("notes").write_text(notes)
    assert seen(kernel.take()) == ([], 0, whole)


def test_a_journal_with_no_cursor_is_compared_whole(watch, install, ring):
    install("journalctl", "cat ring")
    ring.write_text(FORMS["journal"](TDR))
    kernel = watch("journal")
    ring.write_text(FORMS["journal"](TDR, TDR))
    assert seen(kernel.take()) == (["tdr"], 1, True)


@pytest.fixture
def device(monkeypatch):
    """What the next reads of the log device give: a record's number and text, or an errno."""
    reads = []

    def read(fd, size):
        item = reads.pop(0) if reads else errno.EAGAIN
        if isinstance(item, int):
            raise OSError(item, os.strerror(item))
        return f"3,{item[0]},1000000,-;{item[1]}\n SUBSYSTEM=pci\n".encode()

    fake = SimpleNamespace(open=lambda *_: 99, close=lambda _: None, read=read, O_RDONLY=0, O_NONBLOCK=0)
    monkeypatch.setattr(kmsg, "os", fake)
    monkeypatch.setattr(kmsg, "is_kmsg", lambda path: True)
    return reads


def test_kmsg_tells_an_overrun_by_sequence_number(watch, device):
    device += [errno.EPIPE, (40, TDR)]
    kernel = watch("auto")
    device += [(41, TDR)]
    assert (kernel.source, seen(kernel.take())) == ("kmsg", (["tdr"], 1, True))
    device += [errno.EPIPE, (50, TDR)]
    window = kernel.take()
    assert seen(window) == (["tdr"], 2, False)
    assert "8 records were lost" in window.unknown
    assert seen(kernel.take()) == ([], 3, True)


def test_kmsg_with_no_record_is_not_the_log(watch, device):
    assert "no records" in watch("kmsg").unreadable


@pytest.mark.parametrize("choice", ["dmesg", "auto"])
@pytest.mark.parametrize("printing", ["", "not supported here\n"])
def test_dmesg_is_unproven_until_it_prints_a_kernel_line(watch, ring, choice, printing):
    ring.write_text(printing)
    kernel = watch(choice)
    assert "prints no kernel line" in kernel.take().unproven
    ring.write_text(printing + dmesg(TDR))
    window = kernel.take()
    assert (seen(window), window.unproven) == ((["tdr"], 0, True), None)


def test_a_journal_with_a_cursor_and_no_record_is_passed_over(watch, journal, ring):
    journal.touch()
    ring.write_text(dmesg(ORDINARY))
    assert "no kernel records" in watch("journal").take().unproven
    assert watch("auto").source == "dmesg"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def status(state="S", pids="7"):
    return f"Name:\tsystemd-journal\nState:\t{state}\nNSpid:\t{pids}\n"


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"proc/7/status": status("T")}, "frozen"),
        ({"sys/fs/cgroup/system.slice/j/cgroup.events": "populated 1\nfrozen 1\n"}, "frozen"),
        ({"proc/7/status": ""}, "stopped"),
        ({"proc/7/status": status("Z")}, "stopped"),
        ({"proc/7/status": "", "proc/8/status": status(pids="8\t2")}, "stopped"),
        ({"proc/7/status": "", "proc/8/status": status(), "proc/8/cmdline": "journald\0space\0"}, "stopped"),
        ({"proc/7/status": "", "proc/1/comm": "sh", "notes": "journald[7]: Journal stopped\n"}, "stopped"),
    ],
)
def test_a_journald_that_no_longer_works(watch, journal, ring, tmp_path, change, says):
    journal.write_text(FORMS["journal"](ORDINARY))
    ring.write_text(dmesg(ORDINARY))
    running = {"proc/7/status": status(), "proc/7/cgroup": "0::/system.slice/j\n", "proc/1/comm": "systemd"}
    write(tmp_path, running | {"run/systemd/journal/kernel-seqnum": ""})
    kernel = watch("auto")
    assert (kernel.source, kernel.take().unknown) == ("journal", None)
    write(tmp_path, change)
    assert f"journald is {says}" in kernel.take().unknown
    assert f"journald is {says}" in watch("journal").take().unknown
    assert watch("auto").source == "dmesg"


def test_a_journald_that_is_out_of_sight_is_trusted(watch, journal, tmp_path):
    journal.write_text(FORMS["journal"](ORDINARY))
    write(tmp_path, {"run/systemd/journal/socket": "", "notes": "Journal stopped\nJournal started\n"})
    assert watch("journal").take().unknown is None
    (tmp_path / "notes").unlink()  # The further query now fails.
    assert watch("journal").take().unknown is None


@pytest.fixture(params=["kmsg", "dmesg", "journal", "journal, bare", "journal, no cursor"])
def buffer(request, tmp_path, install, monkeypatch):
    """A source, and a way to set the messages that it has logged, of which the first `lost` are gone."""
    name = request.param.partition(",")[0]
    reads = request.getfixturevalue("device") if name == "kmsg" else []
    cursor = "" if "no cursor" in request.param else 'echo "-- cursor: $(wc -l < all)"'
    install(
        name.replace("journal", "journalctl"),
        f"""case "$*" in *systemd-journald|-x) cat ring; exit;; esac
        from=$(cat lost); while [ $# -gt 0 ]; do [ "$1" = --after-cursor ] && [ $2 -gt $from ] && from=$2; shift; done
        tail -n +$((from + 1)) all; {cursor}""",
    )

    def fill(*messages, lost=0):
        lines = dmesg(*messages).splitlines(keepends=True)
        if request.param == "journal":
            lines = [
                json.dumps({"__CURSOR": str(n), "__MONOTONIC_TIMESTAMP": str(n), "MESSAGE": text}) + "\n"
                for n, text in enumerate(messages, 1)
            ]
        write(tmp_path, {"all": "".join(lines), "ring": "".join(lines[lost:]), "lost": str(lost)})
        reads[:] = list(enumerate(messages))[lost:]
        return name

    return fill


OLD = [TDR] * 120


def test_a_bookmark_parts_the_old_from_the_new(watch, buffer):
    mark = watch(buffer(*OLD)).take().bookmark
    assert "TDR" not in mark
    assert seen(watch(buffer(*OLD), mark).since_bookmark) == ([], 120, True)
    kernel = watch(buffer(*OLD, ORDINARY, TDR, lost=20), mark)
    assert seen(kernel.since_bookmark) == (["tdr"], 100, True)
    assert seen(kernel.take()) == ([], 101, True)


def test_a_bookmark_that_has_dropped_out_is_unknown_and_hides_no_fault(watch, buffer):
    mark = watch(buffer(*OLD)).take().bookmark
    assert seen(watch(buffer(*OLD, TDR, TDR, lost=121), mark).since_bookmark) == (["tdr"], 0, False)


def test_after_a_reboot_all_is_new_and_the_gap_is_unknown(watch, buffer, tmp_path):
    mark = watch(buffer(TDR, ORDINARY)).take().bookmark
    (tmp_path / "boot_id").write_text("fedc9876-0000\n")
    since = watch(buffer(TDR, ORDINARY), mark).since_bookmark
    assert seen(since) == (["tdr"], 0, False)
    assert "rebooted" in since.unknown


def test_a_bookmark_with_a_wrong_place_is_unknown(watch, buffer):
    mark = watch(buffer(TDR)).take().bookmark
    for place in ("", "x", "999"):
        assert watch(buffer(TDR, ORDINARY), f"{mark.rpartition('|')[0]}|{place}").since_bookmark.unknown


def test_a_log_that_can_no_longer_be_read_is_a_gap(watch, install, ring):
    ring.write_text(dmesg(BANNER))
    mark = watch("auto").take().bookmark
    install("dmesg", DENIED)
    assert "Operation not permitted" in watch("auto", mark).since_bookmark.unknown
