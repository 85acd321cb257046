"""Which boards are gated, with what, and how a mistake is told."""

import json
import os
import pty
import re
import sys
from hashlib import sha256

import pytest

from scripts.devtools.cache import cache_root
from scripts.devtools.downloads import wheels
from scripts.devtools.steps import CHECKOUT
from scripts.devtools.wheel import SOURCES, copy_from_checkout
from tests import command
from tests.engine.test_plugins import EXAMPLE
from tests.fleet.lab import KERNEL_LOG, QUICK
from tests.programs import find_download
from tests.rows.test_text_tokenizer_file import FILE as TOKENIZER
from tests.system.processes import run, succeed

JSON = ["--json", "fleet.json"]


def test_a_list_of_hosts_with_a_limit(lab, bundle):
    near, other = lab.add("near"), lab.add("other")
    lab.add_unreachable("away")
    hosts = ["-i", "near,other,away,", "--limit", "all:!other:!away"]
    ran = lab.fleet(
        *hosts, "--bundle", bundle, "--", *QUICK, "--url", near.sim.url, "--kernel-log", KERNEL_LOG
    )
    assert ran.code == 0, ran
    assert ran.out.splitlines()[-1] == "RESULT: PASS (1 board, no failures)"
    assert (near.logins, other.logins) == (1, 0)
    (record,) = lab.folder.glob("releasecheck-records/*/near.jsonl")
    assert f"records: {record.parent.relative_to(lab.folder)}\n" in ran.out


def test_words_and_files_reach_the_board_as_they_are(lab, stand_in):
    board = lab.add("board", options="--timeout {{ 3 + 4 }}")
    files = {"--baseline": "old run.jsonl", "--tokenizer": "it's $a.json", "--config": "site.toml"}
    command.releasecheck(*command.gate_options(board.sim), "--record", lab.folder / files["--baseline"])
    (lab.folder / files["--tokenizer"]).write_text(json.dumps(TOKENIZER))
    (lab.folder / files["--config"]).write_text("# Nothing yet.\n")
    shows = stand_in('printf "%s\\0" "$@" >/words; for word; do [ ! -f "$word" ] || cp "$word" /got; done')
    (board.root / "got").mkdir()
    model = "{{ 7*7 }} $(id) `id` 'a\" \\n\n%s é"
    given = [word for pair in files.items() for word in pair]
    ran = lab.fleet("--bundle", shows, "--", "--model", model, "--timeout", 5, *given)
    assert ran.code == 3, ran
    words = (board.root / "words").read_text().split("\0")[1:-1]
    words = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    last = dict(zip(words[::2], words[1::2], strict=True))
    assert (last["--model"], float(last["--timeout"])) == (model, 7)
    assert "--seed" not in last, "the baseline's is to count"
    for option, name in files.items():
        assert last[option].startswith("/tmp/releasecheck-fleet.")
        assert (board.root / "got" / name).read_bytes() == (lab.folder / name).read_bytes()


def test_a_config_takes_its_scripts_and_lists_along_and_checks_each_board(lab, quick_bundle):
    (site := lab.folder / "site/my tools").mkdir(parents=True)
    (site / "is-new.sh").write_text("#!/bin/sh\ngrep -q new /image\n")
    (site / "is-new.sh").chmod(0o755)
    (site.parent / "SUMS").write_text(f"{sha256(b'new').hexdigest()}  /image\n")
    (site.parent / "gate.toml").write_text(
        'row = ["script", "sums"]\nseed = 7\n'
        '[[check]]\nname = "script"\ncommand = "./\'my tools\'/is-new.sh && true"\n'
        '[[check]]\nname = "sums"\nsha256sums = "SUMS"\n'
    )
    for name in ("new", "old"):
        (lab.add(name).root / "image").write_text(name)
    ran = lab.fleet("--bundle", quick_bundle, *JSON, "--", *QUICK, "--config", "site/gate.toml")
    assert ran.code == 1, ran
    assert "seed 7\n" in ran.out
    seen = {name: {r["name"]: r["status"] for r in board["results"]} for name, board in lab.report().items()}
    assert seen == {"new": {"script": "PASS", "sums": "PASS"}, "old": {"script": "FAIL", "sums": "FAIL"}}


@pytest.mark.slow
def test_rows_and_scenarios_in_loose_files_run_on_the_board(lab, quick_bundle):
    lab.add("board")
    (site := lab.folder / "site").mkdir()
    (site / "words.py").write_text("NAME = 'mine'")
    (site / "lab.py").write_text("from words import NAME\n" + EXAMPLE.replace('"chat-system"', "NAME"))
    (site / "cases").mkdir()
    (site / "cases/hello.json").write_text('[{"role": "user", "content": "What is the capital of France?"}]')
    (site / "gate.toml").write_text('rows = "lab.py"\nscenario = "cases"\nrow = ["chat-mine", "scenario-*"]')
    ran = lab.fleet("--bundle", quick_bundle, *JSON, "--", *QUICK, "--config", "site/gate.toml")
    seen = {result["name"]: result["status"] for result in lab.report()["board"]["results"]}
    assert (ran.code, seen["chat-npu-mine"], seen["scenario-hello"]) == (0, "PASS", "PASS"), ran


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ('json = "out.json"', "a fleet's config cannot set json"),
        ('[[check]]\nname = "a"\nfile = "SUMS"', "the check a needs the absolute path of SUMS"),
        ('[[check]]\nname = "a"\nsha256sums = "SUMS"', "needs absolute paths on the boards in SUMS"),
        ('[[check]]\nname = "a"\ncommand = "cat ../hosts.json"', "cannot take ../hosts.json along"),
        ('[[waiver]]\nrow = "chta"\nreason = "x"\nexpires = 2999-01-01', "'chta' matches no row"),
    ],
)
def test_a_config_that_would_mean_something_else_on_a_board_is_refused(
    lab, fleet_in_process, stand_in, config, complaint
):
    board = lab.add("board")
    (site := lab.folder / "site").mkdir()
    (site / "SUMS").write_text(f"{'0' * 64}  model.bin\n")
    (site / "gate.toml").write_text(config)
    # A waiver is checked against each board's bundle, which takes Ansible to find.
    fleet = lab.fleet if "waiver" in config else fleet_in_process
    ran = fleet("--bundle", stand_in(), "--", "--config", site / "gate.toml")
    assert (ran.code, board.logins) == (2, 0), ran
    assert complaint in ran.err


FOUND_WITH_ANSIBLE = [
    (["--limit", "board,bord"], "bord"),
    (["--limit", "!board"], "found no boards"),
    (["-i", "empty.ini"], "found no boards"),
    (["-i", "hosts.json", "-i", "broken.yml"], "broken.yml"),
    (["--", "--row", "chat-folowup"], "chat-followup"),
]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        *FOUND_WITH_ANSIBLE,
        (["-i", "hosts.ini"], "there is no inventory hosts.ini. A list of hosts needs a comma"),
        (["--limit", ""], "--limit is empty"),
        (["--bundle", "hosts.json"], "is not a one-file build"),
        (["--json", "hosts.json"], "would overwrite hosts.json"),
        (["--", "--resume", "old.jsonl"], "--resume is no run option for a fleet"),
        (["--", "--html", "page.html"], "give it before the `--`"),
        (["--", "--profil", "quick"], "--profil"),
        (["--", "--baseline", "nowhere"], "no readable file on this machine"),
        (["--", "--baseline", "hosts.json"], "is not a releasecheck record"),
    ],
)
def test_a_mistake_is_told_before_any_board_is_touched(lab, fleet_in_process, stand_in, arguments, complaint):
    board = lab.add("board")
    (lab.folder / "empty.ini").write_text("[boards]\n")
    (lab.folder / "broken.yml").write_text("all: [hosts\n")
    fleet = lab.fleet if (arguments, complaint) in FOUND_WITH_ANSIBLE else fleet_in_process
    ran = fleet("--bundle", stand_in(), *arguments)
    assert ran.code == 2, ran
    assert complaint in ran.err
    assert (ran.out, board.logins) == ("", 0)


@pytest.mark.parametrize("options", ["--timeout soon", "--model {{ undefined_name }}"])
def test_a_mistake_in_the_inventory_names_its_board_and_voids_the_old_report(lab, stand_in, options):
    fine, _ = lab.add("fine"), lab.add("wrong", options=options)
    (lab.folder / "fleet.json").write_text('{"result": "PASS"}')
    ran = lab.fleet("--bundle", stand_in(), *JSON)
    assert ran.code == 2, ran
    assert re.search(r"wrong.*(--timeout|undefined_name)", ran.err, re.DOTALL)
    assert (fine.logins, (lab.folder / "fleet.json").read_text()) == (0, "")


# As sudo does for Ansible: prompts with what -p gives until it reads the password, and runs what follows `-u root`.
SUDO = """#!/bin/sh
while [ "$1" != -u ]; do [ "$1" != -p ] || prompt=$2; shift; done; shift 2
while printf %s "$prompt" >&2; read -r password; do
    echo "$password" >>/tried
    [ "$password" != "let me in" ] || exec "$@"
done
"""


def test_become_runs_the_gate_and_tries_a_wrong_password_only_once(lab, quick_bundle):
    passwords = {"right": "let me in", "wrong": "guess"}
    for name, password in passwords.items():
        sudo = lab.add(name, ansible_become=True, ansible_become_password=password).root / "bin/sudo"
        sudo.write_text(SUDO)
        sudo.chmod(0o755)
    lab.add_unreachable("away")
    # Longer than this test waits: a refused connection must not be taken for a prompt that is late.
    lab.hosts["away"] |= {"ansible_become": True, "ansible_become_password": "x", "ansible_timeout": 1000}
    ran = lab.fleet("--bundle", quick_bundle, *JSON, "--", *QUICK)
    assert ran.code == 3, ran
    assert [board["result"] for board in lab.report().values()] == ["PASS", "UNKNOWN", "UNKNOWN"]
    assert "Connection refused" in lab.report()["away"]["summary"]
    for name, password in passwords.items():
        assert (lab.boards[name].root / "tried").read_text() == f"{password}\n"


@pytest.mark.slow
def test_a_connection_other_than_ssh(lab, bundle):
    board = lab.add("here", ansible_connection="local", releasecheck_tmpdir=str(lab.folder / "tmp"))
    lab.hosts["here"]["releasecheck_options"] = list(map(str, command.gate_options(board.sim)))
    ran = lab.fleet("--bundle", bundle)
    assert (ran.code, board.logins) == (0, 0), ran
    assert list((lab.folder / "tmp").iterdir()) == []


@pytest.mark.slow
def test_a_terminal_shows_the_row_that_each_board_is_in(lab, quick_bundle):
    lab.add("board")
    ours, theirs = pty.openpty()
    process = lab.start(
        "--bundle", quick_bundle, "--", *QUICK, "--settle", 3, stderr=theirs, env={"TERM": "xterm"}
    )
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError, match="Input/output"):  # noqa: PTH123
        while True:
            shown += terminal.read(4096)
    assert command.finish(process).code == 0
    assert b"0 done, 1 running, 0 waiting" in shown
    assert b"board: kernel-log, " in shown


def fleet_of(program, lab, *arguments, **more):
    lab.write_inventory()
    env = command.environment(**lab.environment, **more)
    return run(program, "fleet", "-i", "hosts.json", *arguments, "--", *QUICK, cwd=lab.folder, env=env)


@pytest.mark.slow
def test_an_installed_wheel_needs_the_extra_and_a_bundle(lab, bundle, tmp_path):
    lab.add("board")
    offline = {**os.environ, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": find_download(wheels("run")).as_uri()}
    source, venv = copy_from_checkout(SOURCES, tmp_path / "source"), tmp_path / "venv"
    succeed(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, source, env=offline)
    succeed(sys.executable, "-m", "venv", "--without-pip", venv)
    install = [sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-compile"]
    (wheel,), program = tmp_path.glob("*.whl"), venv / "bin/releasecheck"

    succeed(*install, wheel, env=offline)
    assert 'pip install ".[fleet]"' in fleet_of(program, lab).stderr
    succeed(*install, f"{wheel}[fleet]", env=offline)
    assert "scripts/bundle FILE" in fleet_of(program, lab).stderr
    done = fleet_of(program, lab, "--html", "fleet.html", RELEASECHECK_BUNDLE=bundle, PYTHONPATH="")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1 board, no failures" in (lab.folder / "fleet.html").read_text()


@pytest.mark.slow
def test_a_checkout_builds_its_own_bundle_once(lab, tmp_path):
    lab.add("board")
    caches = {"RELEASECHECK_DEV_CACHE": cache_root(), "XDG_CACHE_HOME": tmp_path / "cache"}
    first, second = (fleet_of(CHECKOUT / "scripts/run", lab, **caches) for _ in range(2))
    assert (first.returncode, second.returncode) == (0, 0), first.stderr + second.stderr
    assert ["Building" in each.stderr for each in (first, second)] == [True, False]
