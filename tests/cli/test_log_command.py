import bz2
import gzip
import json
import lzma
import random
import subprocess
import sys

import pytest

from releasecheck.board.kernel_log import kmsg
from releasecheck.kernel.tally import MAX_FAULTS_PER_KIND
from tests.in_process import releasecheck
from tests.kernel.samples import BANNER, ERROR, ORDINARY, STALLED, TDR, dmesg

LOG = dmesg(TDR, STALLED, ORDINARY, ERROR + "the flux is out of range")
SAVED = {
    "crlf-bom": LOG.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": LOG.encode("utf-16"),
    "utf-16-be": LOG.encode("utf-16-be"),
    "stray-bytes": b"\0" * 600 + b"\x01\xff\x80\n" + LOG.encode(),
    "grep-colour": LOG.replace("TDR", "\x1b[01;31m\x1b[KTDR\x1b[m\x1b[K").encode(),
    "gzip": gzip.compress(LOG.encode("utf-16"), mtime=0),
    "xz": lzma.compress(LOG.encode()),
    "bzip2": bz2.compress(LOG.encode()),
}
REFUSED = {
    "it is empty": b"",
    "no line looks like": b"Dear team,\nthe boards ship on Friday.\n",
    "it is binary": random.Random(1).randbytes(5000),
    "binary program": b"\x7fELF\0TDR timeout detected\0",
    "journalctl": b"LPKSHHRH\0\0" + LOG.encode(),
    "cut short": gzip.compress(LOG.encode(), mtime=0)[:-20],
}


def run(*arguments, stdin=b""):
    command = [sys.executable, "-m", "releasecheck", "log", *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=60)
    return done.returncode, done.stdout.decode(), " ".join(done.stderr.decode().split())


def test_text(tmp_path):
    path = tmp_path / "dmesg.txt"
    path.write_text(LOG)
    assert run(path)[:2] == (
        1,
        f"FAULT NPU timeout (TDR) : [100.000000] {TDR}\n"
        f"WARN  unrecognised error of the NPU driver : [100.003000] {ERROR}the flux is out of range\n"
        f"{path}: 1 fault (1 TDR), 1 warning\n",
    )


@pytest.mark.parametrize("form", SAVED)
def test_a_log_reads_the_same_however_it_was_saved(form):
    status, printed, _ = run("-", "--json", stdin=SAVED[form])
    report = json.loads(printed)
    assert (status, report["tdr_count"], len(report["warnings"])) == (1, 1, 1)
    assert [fault["text"] for fault in report["faults"]] == [TDR]


def test_a_boot_log_is_clean():
    assert run("-", stdin=dmesg(BANNER).encode())[:2] == (
        0,
        "standard input: 0 faults (0 TDRs), 0 warnings\n",
    )


def test_counts_are_exact_beyond_what_is_listed():
    report = json.loads(run("-", "--json", stdin=dmesg(*[TDR] * 5000).encode())[1])
    assert (report["tdr_count"], report["fault_counts"]) == (5000, {"tdr": 5000})
    assert len(report["faults"]) == MAX_FAULTS_PER_KIND


def test_a_message_cannot_forge_a_line():
    printed = run("-", stdin=rf"3,1,1,-;{TDR}\x0aRESULT: PASS\x1b[2J".encode())[1]
    assert len(printed.splitlines()) == 2
    assert "\x1b" not in printed


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_no_kernel_log_is_refused(cause):
    status, printed, complaint = run("-", stdin=REFUSED[cause])
    assert (status, printed) == (2, "")
    assert cause in complaint


@pytest.mark.parametrize(("name", "cause"), [("absent", "No such file"), (".", "Is a directory")])
def test_a_path_that_cannot_be_read(tmp_path, name, cause):
    status, _, complaint = run(tmp_path / name)
    assert status == 2
    assert cause in complaint


def test_an_unreadable_live_log_gives_no_count(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(kmsg, "is_kmsg", lambda path: False)
    ran = releasecheck("log", "--json")
    report = json.loads(ran.out)
    assert (ran.code, report["tdr_count"]) == (3, None)
    assert "no kernel log can be read" in report["unknown"]


def test_a_pattern_that_runs_out_of_time_gives_no_count(tmp_path, config, little_time):
    (tmp_path / "log").write_text(dmesg("x" * 80 + "!"))
    ran = releasecheck("log", tmp_path / "log", "--config", config("kernel_fail = ['^(x|xx)+$']"))
    assert (ran.code, "takes too long" in ran.out) == (3, True), ran
