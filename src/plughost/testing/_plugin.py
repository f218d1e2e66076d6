"""The pytest plugin."""

from collections.abc import Iterator
from contextlib import ExitStack

import pytest

from plughost.testing._opening import LoadPlugin, open_plugin


@pytest.fixture
def load_plugin() -> Iterator[LoadPlugin]:
    """Load a plugin into a throwaway host, and return its Workbench. It closes after the test."""
    with ExitStack() as stack:
        yield lambda plugin, /, **options: stack.enter_context(open_plugin(plugin, **options))
