import pytest


@pytest.fixture
def config(tmp_path):
    """Writes a config, and gives its path."""

    def write(text, name="gate.toml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write
