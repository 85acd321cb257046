"""What a config file reads as, and what is said of one that cannot be used."""

import re
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest

from releasecheck.config.load import load_config
from releasecheck.engine.registry import rows_under
from releasecheck.errors import UsageError
from releasecheck.evidence.machine import Machine
from releasecheck.evidence.policy import Policy, SpeedFloor, Waiver
from releasecheck.evidence.site import SiteCheck
from releasecheck.policy.least_versions import kernel_verdict
from releasecheck.rowkit import made

FIRST = Path(__file__).parent / "formats/1.0.toml"
DOCS = Path(__file__).parents[2] / "docs"
WAIVER = '[[waiver]]\nrow = "chat"\nreason = "r"\n'
CHECK = '[[check]]\nname = "c"\n'


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.replace("\n", "\r").rstrip().encode(),
    ],
)
def test_the_first_format_reads_the_same_however_it_was_saved(config, tmp_path, saved):
    read = load_config(str(config(saved(FIRST.read_text("utf-8")))))
    paths = {
        "kernel_log": "console.log",
        "tokenizer": "tokenizer.json",
        "record": "run.jsonl",
        "log": "run.log",
    }
    paths |= {"junit": "junit.xml", "html": "report.html", "markdown": "report.md"}
    assert read.options == {name: str(tmp_path / path) for name, path in paths.items()} | {
        **{"url": "127.0.0.1:9", "model": ["tiny-FLM", "tiny-GGUF"], "all_models": False, "device": ["npu"]},
        **{"profile": "release", "row": ["chat-npu*", "kernel-log"], "skip": ["chat-npu-tools"]},
        **{"hardware": "require", "timeout": 90.5, "ready_wait": 300, "settle": 8, "seed": 7, "repeat": 2},
        **{"soak": "30m", "idle": 20, "baseline": "/srv/last.jsonl", "speed_ratio": 0.6, "json": "-"},
    }
    tdr = Waiver(row="chat-npu-followup", reason="Größere Änderung, naïve fix", expires=date(2027, 3, 31))
    tdr = replace(tdr, model="tiny-FLM", firmware="1.1.2.*", kernel="6.14.*", message="TDR")
    shell = SiteCheck(name="shell", command=("/bin/sh", "-c", "echo ready; exit 3"), exit_code=3, timeout_s=5)
    nothing = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
    assert read.policy == Policy(
        folder=str(tmp_path),
        option_keys=tuple(read.options),
        expected_models=("tiny-FLM",),
        min_firmware="1.1.2.65",
        min_kernel="6.10",
        kernel_fail=(r"EXT4-fs error \(device",),
        kernel_ignore=(r"usb \d+-\d+: reset",),
        speed_floors=(SpeedFloor(model="*-FLM", min_tokens_per_s=20, max_first_token_s=2.5),),
        waivers=(
            tdr,
            replace(tdr, row="kernel-log"),
            Waiver(row="chat-page", reason="not in this image", expires=date(2027, 4, 1)),
        ),
        checks=(
            replace(shell, output="ready", match="^re", hardware=True),
            SiteCheck(name="list", command=("sleep", "1")),
            SiteCheck(name="sums", sha256sums="SHA256SUMS", timeout_s=3600),
            SiteCheck(name="release", file="/etc/os-release", match="^ID=", sha256=nothing, timeout_s=3600),
            SiteCheck(name="chat-page", url="http://127.0.0.1:9/chat", status=204, match="ok", timeout_s=30),
        ),
    )


def test_every_config_in_the_docs_is_valid(config):
    manual = "".join(page.read_text() for page in DOCS.glob("*.md"))
    blocks = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    assert all(f"[[{table}]]" in "".join(blocks) for table in ("speed", "waiver", "check"))
    for text in (*blocks, (DOCS / "examples/releasecheck.toml").read_text()):
        rows_under(load_config(str(config(text))).policy)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('profle = "quick"', "Did you mean 'profile'?"),
        ('skips = ["chat"]', "Did you mean 'skip'?"),
        ('minimum_firmware_version = "1"', "Did you mean 'min_firmware'?"),
        ('least_kernel = "6"', "Did you mean 'min_kernel'?"),
        ("extra_kernel_fail_patterns = []", "Did you mean 'kernel_fail'?"),
        ("min_tps = 3", "Did you mean 'min_tokens_per_s', in a [[speed]] table?"),
        ("[kernel]\nignore = ['a']", "Did you mean 'kernel_ignore', at the top"),
        ("[models]\nexpected = ['a']", "Did you mean 'expected_models', at the top"),
        ('[run]\nprofile = "quick"', "Did you mean 'profile', at the top"),
        ('[[waivers]]\nrow = "chat"', "Did you mean [[waiver]]?"),
        ("zzzz = 1", "are: url, model"),
        (WAIVER + "until = 2027-01-01", "[[waiver]] 1: unknown key 'until'. Did you mean 'expires'?"),
        (WAIVER + 'profile = "quick"', "'profile' is in the wrong table: it belongs at the top"),
        ("min_tokens_per_s = 3", "wrong table: it belongs in a [[speed]] table"),
        (CHECK + 'command = "a"\nexpect_exit = 1', "Did you mean 'exit_code'?"),
        (CHECK + 'command = "a"\nexpected_output = "b"', "Did you mean 'output'?"),
        (CHECK + 'file = "a"\ncontains = "b"', "Did you mean 'match'?"),
        (CHECK + 'file = "a"\nhardware_only = true', "Did you mean 'hardware'?"),
        ("ready-wait = 1\nready_wait = 2", "given twice"),
        ("self_test = true", "command line"),
        ('profile = "fast"', "profile should be 'quick', 'standard' or 'release', not 'fast'"),
        ("timeout = true", "timeout should be a number"),
        ('all_models = "no"', "all_models should be a boolean"),
        ('model = [""]', "model: it is empty"),
        ("profile = quick", "line 1, column 11). Text needs plain quotes"),
        ("min_kernel = 6.14.0", "needs quotes"),
        ('min_kernel = "new"', "not a version"),
        ('kernel_fail = "a\\d"', "single quotes"),
        ('kernel_fail = "\\bword"', "single quotes"),
        ("kernel_fail = 'a('", "not a Python regular expression"),
        ("kernel_fail = 'a[[:digit:]]'", "not a Python regular expression"),
        ("kernel_ignore = 'usb|'", "matches any text"),
        ("kernel_ignore = '.'", "nearly every line"),
        ("kernel_ignore = '[drm]'", "nearly every line"),
        ('[[speed]]\nmodel = "a"', "needs min_tokens_per_s or"),
        ("[speed]\nmin_tokens_per_s = nan", "min_tokens_per_s should be"),
        ("[speed]\nmin_tokens_per_s = 0", "greater than 0"),
        ("waiver = 3", "must be a table"),
        (WAIVER, "'expires' is required"),
        (WAIVER.replace('"r"', '" "') + "expires = 2027-01-01", "reason: it is empty"),
        (WAIVER + 'expires = "01/02/2027"', "not a date of the form 2027-01-31"),
        (WAIVER + "expires = 2027", "date of the form"),
        (WAIVER.replace("chat", "chat-npu-folowup") + "expires = 2027-01-01", "mean 'chat-npu-followup'?"),
        (CHECK, "exactly one of"),
        (CHECK + 'file = "a"\nurl = "b"', "it has file and url"),
        (CHECK + 'file = "a"\nexit_code = 1', "a file check takes no exit_code"),
        (CHECK + 'command = ""', "it is empty"),
        (CHECK + 'command = [""]', "the program, is empty"),
        (CHECK + "command = []", "at least 1 item"),
        (CHECK + 'command = "a"\nmatch = ".*"', "matches any text"),
        (CHECK + 'url = "ftp://a/"', "not an http or https URL"),
        (CHECK + 'file = "a"\nsha256 = "abc"', "64 hexadecimal"),
        ((CHECK + 'file = "a"\n') * 2, "already is a row named c"),
        ('[[check]]\nname = "chat-npu"\nfile = "a"', "already is a row named chat-npu"),
        ('[[check]]\nname = "a*"\nfile = "a"', "a name is"),
        ("# é".encode("latin-1"), "line 1 is not UTF-8"),
        pytest.param("a = " + "[" * 9000, "not valid TOML", id="deep"),
        pytest.param("#" * 200_000, "limit of 128 KiB", id="long"),
    ],
)
def test_a_mistake_is_named(config, text, says):
    with pytest.raises(UsageError) as refusal:
        rows_under(load_config(str(config(text))).policy)
    assert says in str(refusal.value)


@pytest.mark.parametrize(
    "text",
    [
        'api_key = "sk-0123456789"',
        'LEMONADE_API_KEY = "sk-0123456789"',
        '[server]\napi-key = "sk-0123456789"',
        CHECK + "command = \"curl -H 'Authorization: Bearer sk-0123456789'\"",
    ],
)
def test_a_key_is_refused_and_not_shown(config, monkeypatch, text):
    monkeypatch.setenv("LEMONADE_API_KEY", "sk-0123456789")
    with pytest.raises(UsageError, match="set LEMONADE_API_KEY") as refusal:
        load_config(str(config(text)))
    assert "sk-0123456789" not in str(refusal.value)


@pytest.mark.parametrize(
    ("actual", "least", "status"),
    [
        ("6.14", "6.14.0", "PASS"),
        ("6.10.0", "6.9", "PASS"),
        ("6.1.0-28-amd64", "6.10", "FAIL"),
        ("6.15.0-rc1", "6.14", "PASS"),
        ("6.14.0-0.rc3.29.fc42.x86_64", "6.14", "FAIL"),
        ("6.14.0-061400rc3-generic", "6.14", "FAIL"),
        ("6.14.0-rc2+", "6.14-rc3", "FAIL"),
        ("6.14.0", "v6.14-rc3", "PASS"),
        ("6.12.48+deb13-amd64", "6.12.48", "PASS"),
        ("6.14.4-300.fc42.x86_64", "6.14.4", "PASS"),
        ("6.14.0-rcu-test", "6.14", "PASS"),
        ("6.8.0-100-generic", "6.8.0-45-generic", "PASS"),
        ("6.8.1", "6.8.0-45", "PASS"),
        ("20260101", "6.14", "UNKNOWN"),
        ("7f3a.1", "6.14", "UNKNOWN"),
        ("custom", "6.14", "UNKNOWN"),
    ],
)
def test_versions_compare_as_numbers(actual, least, status):
    evidence = made.evidence(machine=Machine(kernel=actual), policy=Policy(min_kernel=least))
    assert kernel_verdict(evidence).status == status


@pytest.mark.parametrize(
    ("line", "says"),
    [("seed =\u00a01", "U\\+00A0, NO-BREAK SPACE"), ("url = “x”", "LEFT DOUBLE QUOTATION MARK")],
)
def test_a_character_that_only_looks_plain_is_named(config, line, says):
    with pytest.raises(UsageError, match=f"line 2.*{says}"):
        load_config(str(config(f"# Pasted from a web page.\r\n{line}")))
