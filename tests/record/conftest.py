import pytest

from tests.command import releasecheck


@pytest.fixture(scope="session")
def good_run(tmp_path_factory):
    """A passing run's output and record."""
    path = tmp_path_factory.mktemp("record") / "good.jsonl"
    ran = releasecheck("demo", "--dialect", "fastflowlm", "--settle", 0, "--record", path)
    assert ran.code == 0, ran
    return ran, path
