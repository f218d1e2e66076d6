import sys

from support.world import REPOSITORY


def test_it_passes_beside_other_plugins(world, monkeypatch):
    world.install("aardvark", "1 / 0")
    monkeypatch.chdir(REPOSITORY)
    tests = ["tests/classes/test_entry_points.py", "-k", "allowlist or health_check"]
    result = world.run([sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *tests])
    assert "2 passed" in result.text
