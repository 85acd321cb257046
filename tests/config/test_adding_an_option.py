"""An option is one field of Options. This adds one to a copy of the package, and changes nothing else."""

import json
import shutil
from pathlib import Path

import releasecheck as package
from tests.command import finish, start
from tests.scripted import response, scripted

FIELD = """
    patience: int = _option(3, "patience", "count", "N", "How patient.", variable="TEST_PATIENCE", repeated=True)
"""


def test_one_field_gives_the_flag_the_variable_and_the_key(tmp_path, config):
    copy = shutil.copytree(Path(package.__file__).parent, tmp_path / "releasecheck")
    table = copy / "evidence/options.py"
    table.write_text(table.read_text().replace("\n    # fmt: on\n", f"{FIELD}    # fmt: on\n"))

    def recorded(*options, **env):
        # `python -m` looks in the current folder first.
        ran = finish(
            start(*server.options, "--row", "chat", "--record", "run", *options, cwd=tmp_path, env=env)
        )
        value = json.loads((tmp_path / "run").read_text().splitlines()[0])["options"]["patience"]
        assert f"--patience {value}" in ran.out, "the command that repeats the failure has it"
        return value

    in_config = ("--config", config("patience = 4"))
    with scripted(response({"error": "no memory"}, 500)) as server:
        assert recorded(*in_config) == 4
        assert recorded(*in_config, TEST_PATIENCE=5) == 5
        assert recorded("--patience", 6, TEST_PATIENCE=5) == 6
