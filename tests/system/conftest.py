import os

import pytest

from scripts.devtools.downloads import wheels
from tests.programs import find_download


@pytest.fixture(scope="session")
def offline_pip():
    """An environment in which pip finds the locked wheels, and no index."""
    folder = find_download(wheels("run"))
    return {**os.environ, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": folder.as_uri()}
