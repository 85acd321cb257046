import pytest

from tests.engine.small_board import small_board


@pytest.fixture
def board(tmp_path):
    with small_board(tmp_path) as board:
        yield board
