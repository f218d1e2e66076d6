import pytest

from support.releases import index  # noqa: F401


@pytest.fixture(autouse=True)
def _with_an_index(index):  # noqa: F811
    pass
