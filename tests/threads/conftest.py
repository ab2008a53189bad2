import pytest


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


@pytest.fixture(params=["gcc", "clang"])
def compiler(request):
    return request.param
