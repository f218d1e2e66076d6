"""Hiding the plugins that were installed before the tests began, so that they change no result."""

from importlib.metadata import distributions

_HIDE = """\
import importlib.metadata

def read_text(self, name, _read=importlib.metadata.PathDistribution.read_text):
    is_hidden = name == "entry_points.txt" and str(self._path) in {folders!r}
    return None if is_hidden else _read(self, name)

importlib.metadata.PathDistribution.read_text = read_text
"""


def _offers_plugins(distribution):
    return ".plugins]" in (distribution.read_text("entry_points.txt") or "")


_FOLDERS = [str(one._path) for one in distributions() if _offers_plugins(one)]


def hide_here():
    exec(_HIDE.format(folders=_FOLDERS), {})


def hide_from_programs(folder):
    """From each Python that starts with `folder` on its path."""
    if _FOLDERS:
        (folder / "sitecustomize.py").write_text(_HIDE.format(folders=_FOLDERS))
