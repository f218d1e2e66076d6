import sys

import pytest

from plughost._engine.runtimes.sandbox import policy

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]


@pytest.fixture(params=[1, 2, 3, 4, 5, None], ids=lambda abi: f"abi{abi or '-own'}")
def abi(request, monkeypatch):
    """Sandboxes handle only the rights of this Landlock ABI, as on an older kernel."""
    own = policy.landlock_abi()
    if request.param and request.param >= own:
        pytest.skip("this kernel has no later ABI, so the case for its own covers it")
    monkeypatch.setattr(policy, "landlock_abi", lambda: request.param or own)
    return request.param or own
