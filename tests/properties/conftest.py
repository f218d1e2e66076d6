import pytest
from hypothesis.internal.conjecture import providers
from properties.shared import seeded


@pytest.fixture(autouse=True)
def _with_the_same_examples_in_every_run(monkeypatch):
    """Hypothesis draws on the literals of whichever modules earlier tests happen to have loaded."""
    if seeded.derandomize and hasattr(providers, "_get_local_constants"):
        monkeypatch.setattr(providers, "_get_local_constants", providers.Constants)
