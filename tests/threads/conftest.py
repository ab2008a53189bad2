import pytest


@pytest.fixture(params=["gcc", "clang"])
def compiler(request):
    return request.param
