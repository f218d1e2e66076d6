"""The pytest plugin."""

from collections.abc import Iterator
from contextlib import ExitStack

import pytest

from plughost.testing._opening import LoadPlugin, open_plugin


@pytest.fixture
def load_plugin() -> Iterator[LoadPlugin]:
    """Give a function that loads a plugin into a throwaway host and returns the `Workbench`.

    It takes the arguments of `plughost.testing.open_plugin`. The workbench closes after the test.
    """
    with ExitStack() as stack:
        yield lambda plugin, /, **options: stack.enter_context(open_plugin(plugin, **options))
