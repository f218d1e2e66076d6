import os
import sys

import pytest

from plughost._engine.loading import steps
from plughost._engine.runtimes.sandbox import policy
from support.world import SLOWDOWN

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]


@pytest.fixture(params=[1, 2, 3, 4, 5, None], ids=lambda abi: f"abi{abi or '-own'}")
def abi(request, monkeypatch):
    """Sandboxes handle only the rights of this Landlock ABI, as on an older kernel."""
    own = policy.landlock_abi()
    if request.param and request.param >= own:
        pytest.skip("the kernel has no later ABI")
    monkeypatch.setattr(policy, "landlock_abi", lambda: request.param or own)
    return request.param or own


@pytest.fixture
def outside(world):
    (folder := world.root / "outside").mkdir()
    (folder / "file").write_text("private")
    return folder


@pytest.fixture(autouse=True)
def _patience_with_an_emulator(monkeypatch):
    within = steps.within
    monkeypatch.setattr(steps, "within", lambda seconds, step: within(seconds * SLOWDOWN, step))


@pytest.fixture(autouse=True)
def _without_the_developers_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
