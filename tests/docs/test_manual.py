"""The manual names all that users may rely on, and shows what the product really prints."""

import json
import re
from dataclasses import fields

import pytest

from releasecheck import api
from releasecheck.config.schema import TABLES, RulesTable
from releasecheck.engine.registry import load_rows
from releasecheck.policy import fault_names
from releasecheck.rowkit import made
from releasecheck.scenario.steps import Scenario, Step
from scripts.devtools.steps import CHECKOUT
from tests.command import releasecheck

DOCS = CHECKOUT / "docs"
USERS_PAGES = [CHECKOUT / "README.md", *sorted(DOCS.glob("*.md"))]


def words_in_code(*pages):
    """Those in backticks, and in blocks of code."""
    code = [span for page in pages for span in re.findall(r"`+([^`]+)`+", (DOCS / page).read_text("utf-8"))]
    return set(re.findall(r"[\w-]+", " ".join(code)))


def keys_of(value):
    if isinstance(value, dict):
        # The keys of these are data: the names of versions, and the kinds of faults.
        inner = [each for key, each in value.items() if key != "versions" and not key.endswith("_counts")]
        return set(value) | keys_of(inner)
    if isinstance(value, list):
        return {key for each in value for key in keys_of(each)}
    return set()


def without_figures(text):
    """Times, ports and the name of the demo's folder differ from run to run, and a busy machine may time nothing."""
    text = re.sub(r"^speed: .*", "speed", text, flags=re.MULTILINE)
    text = re.sub(r"\S*releasecheck-demo-\S*", "FILE", text)
    return re.sub(r" *\d[\d.,]*", " N", text).splitlines()


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """For each example of the README: what it shows, what the command prints today, and that run's record."""
    found = []
    readme = (CHECKOUT / "README.md").read_text("utf-8")
    for command, shown in re.findall(r"```text\n\$ releasecheck (.*?)\n(.*?)```", readme, re.DOTALL):
        record = tmp_path_factory.mktemp("readme") / "run.jsonl"
        found.append((shown, releasecheck(*command.split(), "--record", record), record))
    return found


def test_the_readme_shows_a_pass_and_a_failure_as_the_demo_prints_them(examples):
    assert [ran.code for _, ran, _ in examples] == [0, 1]
    for shown, ran, _ in examples:
        printed = without_figures(ran.out)
        assert [line for line in without_figures(shown) if line not in printed] == [], ran


def test_the_json_keys_of_the_other_commands_are_documented(examples, tmp_path):
    records = [record for _, _, record in examples]
    (tmp_path / "dmesg").write_text(f"[  100.000000] {made.TDR}\n")
    for command in (
        ("compare", *records, "--json", "-"),
        ("trend", *records, "--json", "-"),
        ("rows", "--json"),
        ("log", tmp_path / "dmesg", "--json"),
    ):
        assert keys_of(json.loads(releasecheck(*command).out)) - words_in_code("formats.md") == set(), command


def test_every_command_is_shown():
    commands = re.findall(r"^  (\w+)  ", releasecheck("--help").out.partition("Commands:")[2], re.MULTILINE)
    manual = "".join(page.read_text("utf-8") for page in USERS_PAGES)
    assert len(commands) > 10
    assert [name for name in commands if not re.search(f"releasecheck {name}|`{name}`", manual)] == []


def test_every_built_in_row_is_documented():
    assert set(load_rows()) - words_in_code("rows.md") == set()


def test_the_row_interface_is_documented():
    # Only built-in rows have a phase.
    row_fields = {field.name for field in fields(api.Row)} - {"phase"}
    assert {*api.__all__, *made.__all__, *row_fields} - words_in_code("writing-a-row.md") == set()


def test_every_key_of_a_config_is_documented():
    keys = {key for table in (RulesTable, *TABLES.values()) for key in table.model_fields}
    assert keys - words_in_code("config.md") == set()
    faults = {*fault_names.OF_A_REQUEST, *fault_names.OF_THE_KERNEL}
    assert faults - words_in_code("config.md", "kernel-log.md") == set()


def test_every_key_of_a_scenario_is_documented():
    # No file holds a step's origin.
    keys = {field.name for field in (*fields(Scenario), *fields(Step))} - {"origin"}
    assert keys - words_in_code("formats.md") == set()


def test_every_page_that_the_code_cites_exists():
    for folder in ("releasecheck", "rows", "scripts", "tests"):
        for source in (CHECKOUT / folder).rglob("*.py"):
            for page in re.findall(r"(?<![\w/])docs/[\w/-]+\.md", source.read_text("utf-8")):
                assert (CHECKOUT / page).exists(), (source, page)


def test_every_relative_link_and_anchor_resolves():
    for page in (CHECKOUT / "README.md", *DOCS.rglob("*.md")):
        for link in re.findall(r"\]\((?!https?:)([^)]*)\)", page.read_text("utf-8")):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), (page.name, link)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
                assert anchor in anchors, (page.name, link)
