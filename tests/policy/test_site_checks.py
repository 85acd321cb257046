"""Site checks, run for real. One run holds many of them, since a process costs more than a check."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from releasecheck.text.sums_list import read_sums
from tests.command import finish, releasecheck, start
from tests.programs import find_program
from tests.scripted import response, scripted

KEY = "sk-0123456789abcdef"
ODD_NAMES = ["plain", "two  spaces ", "*star", "back\\slash", "new\nline", "a) = b", os.fsdecode(b"caf\xe9")]
STYLES = ["--text", "--binary", "--tag", "--zero"]
CHECKS = {
    "true": ({"command": "true"}, "PASS", "exit code 0"),
    "false": (
        {"command": "echo why >&2; exit 4"},
        "FAIL",
        "exit code 4, where 0 was expected; it printed 'why'",
    ),
    "expected-code": ({"command": "exit 4", "exit_code": 4}, "PASS", ""),
    "skips": ({"command": "echo no fan; exit 77", "output": "ok"}, "SKIP", "no fan"),
    "expects-77": ({"command": "exit 77", "exit_code": 77}, "PASS", ""),
    "may-not-skip": ({"command": "exit 77", "may_skip": False}, "FAIL", "exit code 77"),
    "told-the-server": (
        {"command": "echo $RELEASECHECK_URL $RELEASECHECK_API_URL", "match": "^@SERVER @SERVER/v1$"},
        "PASS",
        "",
    ),
    "list": ({"command": ["echo", "$HOME;"], "output": "$HOME;"}, "PASS", ""),
    "in-the-folder": ({"command": "cat os-release", "match": "^ID=board$"}, "PASS", ""),
    "not-installed": ({"command": ["./absent"]}, "FAIL", "could not be started"),
    "part-of-a-word": ({"command": "echo 10 errors", "output": "0 errors"}, "FAIL", "10 errors"),
    "silent": ({"command": "cat", "output": ""}, "PASS", ""),
    "not-silent": ({"command": "echo x.service", "output": ""}, "FAIL", "should be empty"),
    "crash": ({"command": "kill -9 $$"}, "FAIL", "signal 9"),
    "hang": ({"command": "sleep 600 & echo $! >hang.pid; wait", "timeout": 1}, "FAIL", "timed out after 1 s"),
    "daemon": ({"command": "sleep 600 & echo $! >daemon.pid"}, "PASS", ""),
    "flood": ({"command": "seq 1000000", "match": "^1000000$"}, "PASS", ""),
    "lost-in-a-flood": ({"command": "seq 1000000", "match": "^500000$"}, "UNKNOWN", "too long"),
    "key": ({"command": "echo $LEMONADE_API_KEY"}, "PASS", "*" * len(KEY)),
    "key-at-the-cut": ({"command": "printf %8180s%s%9000s '' $LEMONADE_API_KEY ''"}, "PASS", ""),
    "raw-bytes": ({"command": r"printf '\377\033[2J\0\nPASS  forged : x\n'; false"}, "FAIL", "forged"),
    "on-the-board": ({"command": "touch ran", "hardware": True}, "SKIP", "--hardware skip"),
    "exists": ({"file": "os-release"}, "PASS", "exists"),
    "device": ({"file": "/dev/null"}, "PASS", ""),
    "dangling": ({"file": "link"}, "FAIL", "No such file"),
    "matches": ({"file": "os-release", "match": "^ID=board$"}, "PASS", ""),
    "differs": ({"file": "os-release", "match": "^ID=boar$"}, "FAIL", "does not match"),
    "other-sum": ({"file": "os-release", "sha256": "0" * 64}, "FAIL", "SHA-256"),
    "glob": ({"file": "*/SUMS--t*", "match": "plain"}, "PASS", "2 files"),
    "glob-of-odd-names": ({"file": "image/*"}, "PASS", "15 files"),
    "glob-of-nothing": ({"file": "image/*.xclbin"}, "FAIL", "no file matches"),
    "glob-with-a-bad-one": ({"file": "image/[EP]*", "match": "plain"}, "FAIL", "image/EMPTY"),
    "glob-of-a-dangling-link": ({"file": "lin?"}, "FAIL", "No such file"),
    "absolute-glob": ({"file": "/dev/nul[l]"}, "PASS", "/dev/null exists"),
    "name-like-a-glob": ({"file": "lin[k]"}, "PASS", "lin[k] exists"),
    "pipe": ({"file": "pipe", "match": "a"}, "FAIL", "not a regular file"),
    **{
        f"sums{style}": ({"sha256sums": f"image/SUMS{style}"}, "PASS", "7 files verified") for style in STYLES
    },
    "sums-changed": ({"sha256sums": "image/CHANGED"}, "FAIL", "plain has another sum; gone: No such file"),
    "sums-padded": ({"sha256sums": "image/PADDED"}, "PASS", "1 file verified"),
    "проверка": ({"file": "os-release"}, "PASS", ""),
    "sums-empty": ({"sha256sums": "image/EMPTY"}, "FAIL", "lists no files"),
    "sums-cut": ({"sha256sums": "image/CUT"}, "FAIL", "line 2 is no SHA-256 sum"),
    "sums-absent": ({"sha256sums": "image/ABSENT"}, "FAIL", "No such file"),
    "page": ({"url": "URL/page", "match": "Chat"}, "PASS", "HTTP 200"),
    "other-page": ({"url": "URL/page", "match": "Shop"}, "FAIL", "does not match"),
    "no-page": ({"url": "URL/nothing"}, "FAIL", "HTTP 404"),
    "moved": ({"url": "URL/moved"}, "FAIL", "not followed"),
    "moved-on-purpose": ({"url": "URL/moved", "status": 302}, "PASS", ""),
    "hangs-up": ({"url": "URL/silent"}, "FAIL", "did not answer"),
}


def table(name, **keys):
    return "[[check]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in {"name": name, **keys}.items())


def is_running(pid_file):
    try:
        return Path(f"/proc/{int(pid_file.read_text())}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "os-release").write_bytes(b"\xef\xbb\xbfNAME=x\r\nID=board\r\n")
    (folder / "link").symlink_to("nowhere")
    (folder / "lin[k]").touch()
    os.mkfifo(folder / "pipe")
    (image := folder / "image").mkdir()
    for name in ODD_NAMES:
        (image / name).write_bytes(os.fsencode(name))
    for style in STYLES:
        listed = subprocess.check_output([find_program("sha256sum"), style, *ODD_NAMES], cwd=image)
        (image / f"SUMS{style}").write_bytes(listed)
    (image / "CHANGED").write_text(f"{'0' * 64}  plain\n{'0' * 64}  gone\n")
    (image / "PADDED").write_bytes((image / "SUMS--text").read_bytes().split(b"\n")[0] + b"  \r\n")
    (image / "EMPTY").write_text("# none\n\n")
    (image / "CUT").write_bytes((image / "SUMS--text").read_bytes()[:100])

    routes = {"/page": response(b"<h1>Chat</h1>"), "/moved": response(b"", 302, "Location: /page\r\n")}
    with scripted(**routes, **{"/silent": b""}) as server, scripted() as proxy:
        text = "".join(table(name, **keys) for name, (keys, *_) in CHECKS.items())
        (folder / "gate.toml").write_text(text.replace("URL/", "@SERVER/").replace("@SERVER", server.url))
        outputs = [word for kind in ("record", "junit", "html") for word in (f"--{kind}", folder / kind)]
        options = ("--config", folder / "gate.toml", "--skip", "chat*", "--skip", "lemonade", *outputs)
        env = {"LEMONADE_API_KEY": KEY, "http_proxy": proxy.url, "no_proxy": ""}
        # Its own input never ends, so a command that inherited it would hang.
        with start(*server.options, *options, env=env, stdin=subprocess.PIPE) as process:
            held, process.stdin = process.stdin, None
            with held:
                ran = finish(process)
    return ran, folder, server.seen, proxy.seen


pytestmark = pytest.mark.xdist_group("site-checks")


@pytest.mark.parametrize("name", CHECKS)
def test_a_check_reports_as_a_row(site, name):
    ran, (_, status, says) = site[0], CHECKS[name]
    assert (ran.statuses[name], says in ran.messages[name]) == (status, True), ran.messages[name]


def test_checks_run_in_order_and_leave_nothing_behind(site):
    ran, folder, *_ = site
    assert ran.code == 1
    assert [name for name in ran.statuses if name not in ("npu", "models", "kernel-log")] == list(CHECKS)
    assert not is_running(folder / "hang.pid")
    assert not is_running(folder / "daemon.pid")
    assert not (folder / "ran").exists()
    assert (folder / "record").stat().st_size < 3 * 2**20


def test_the_key_goes_nowhere(site):
    ran, folder, seen, proxied = site
    for text in (ran.out, *((folder / name).read_text() for name in ("record", "junit", "html"))):
        assert KEY[:8] not in text
    assert [headers.get("authorization") for path, _, headers in seen if path == "/page"] == [None, None]
    assert not proxied


def test_judge_needs_neither_the_config_nor_the_files(site, tmp_path):
    ran, folder, *_ = site
    folder.rename(tmp_path / "moved")
    try:
        judged = releasecheck("judge", tmp_path / "moved/record")
    finally:
        (tmp_path / "moved").rename(folder)
    assert (judged.code, judged.statuses, judged.messages) == (1, ran.statuses, ran.messages)


def test_a_waiver_covers_only_the_file_that_it_names(site, config):
    waiver = '[[waiver]]\nrow = "{}"\nreason = "r"\nexpires = 2999-01-01\nmessage = "{}"\n'.format
    path = config(waiver("sums-changed", "plain has") + waiver("false", "exit code 4"))
    ran = releasecheck("judge", site[1] / "record", "--config", path)
    assert (ran.statuses["sums-changed"], ran.statuses["false"]) == ("FAIL", "WAIVED"), ran


def test_a_check_in_rows_and_against_a_baseline(config, tmp_path):
    path = config(table("has flag", file="flag"))
    assert "has-flag" in releasecheck("rows", "--config", path).out
    options = ("demo", "--config", path, "--row", "has-flag")
    (tmp_path / "flag").touch()
    assert releasecheck(*options, "--record", tmp_path / "old").code == 0
    (tmp_path / "flag").unlink()
    ran = releasecheck(*options, "--record", tmp_path / "new", "--baseline", tmp_path / "old")
    assert ran.failed == ["has-flag", "baseline"], ran
    compared = releasecheck("compare", tmp_path / "old", tmp_path / "new")
    assert (compared.code, "has-flag PASS -> FAIL" in compared.out) == (1, True), compared


def test_an_interrupted_check_is_ended_and_resumes(config, tmp_path):
    slow = table("slow", command="test -e pid || { sleep 600 & echo $! >draft; mv draft pid; wait; }")
    text = 'record = "run.jsonl"\nrow = ["once", "slow"]\n' + table("once", command="echo x >>count") + slow
    with scripted() as server:
        options = (*server.options, "--config", config(text))
        process = start(*options)
        while process.poll() is None and not (tmp_path / "pid").exists():
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        ran = finish(process)
        assert (ran.code, ran.statuses) == (3, {"once": "PASS", "slow": "UNKNOWN"}), ran
        assert not is_running(tmp_path / "pid")

        config(text.replace("echo x", "echo y"))
        assert "once has changed" in releasecheck(*options, "--resume").err
        config(text)
        resumed = releasecheck(*options, "--resume")
    assert (resumed.code, (tmp_path / "count").read_text()) == (0, "x\n"), resumed


@pytest.mark.parametrize(
    "saved",
    [
        f"{'AB' * 32}  a b\r\n\r\n".encode("utf-8-sig"),
        f"# sums\r\n{'ab' * 32} *a b".encode("utf-16"),
        f"{'ab' * 32} a b\n".encode(),
        f"SHA2-256(a b)= {'ab' * 32}\n".encode(),
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(saved):
    assert list(read_sums(saved)) == [("a b", "ab" * 32)]


@pytest.mark.parametrize("line", [f"{'a' * 32}  md5", f"{'a' * 128}  sha512", "a" * 64, "<html>"])
def test_another_kind_of_line_is_malformed(line):
    assert list(read_sums(line.encode())) == [1]
