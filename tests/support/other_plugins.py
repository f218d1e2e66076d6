"""Hiding the plugins that were installed before the tests began, so that they change no result."""

from importlib.metadata import distributions

_HIDE = """\
import importlib, importlib.util

# The backport, once imported, answers for the standard module too.
for module in filter(importlib.util.find_spec, ["importlib.metadata", "importlib_metadata"]):
    kind = importlib.import_module(module).PathDistribution

    def read_text(self, name, _read=kind.read_text):
        is_hidden = name == "entry_points.txt" and str(self._path) in {folders!r}
        return None if is_hidden else _read(self, name)

    kind.read_text = read_text
"""


def _offers_plugins(distribution):
    file = distribution._path / "entry_points.txt"
    return file.is_file() and b".plugins]" in file.read_bytes()


_FOLDERS = [str(one._path) for one in distributions() if _offers_plugins(one)]


def hide_here():
    if _FOLDERS:
        exec(_HIDE.format(folders=_FOLDERS), {})


def hide_from_programs(folder):
    """From each Python that starts with `folder` on its path."""
    if _FOLDERS:
        (folder / "sitecustomize.py").write_text(_HIDE.format(folders=_FOLDERS))
