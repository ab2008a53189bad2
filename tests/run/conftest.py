import pytest
from run.subjects import build_ending


@pytest.fixture(scope="session")
def ending(tmp_path_factory):
    return build_ending(tmp_path_factory.mktemp("ending"))
