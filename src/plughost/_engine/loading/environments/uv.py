"""Running uv, with no configuration but the user's own."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from plughost._engine.base.credentials import masked_words
from plughost._engine.base.extras import require_extra
from plughost._engine.base.identity import PACKAGE, Identity
from plughost._engine.base.interpreter import require_interpreter
from plughost._engine.base.packages import normalized
from plughost._engine.discovery.application import application_names
from plughost._engine.loading.environments.indexes import users_indexes
from plughost.contract._errors import PluginError

UNCHANGED = "Nothing was changed."
PYLOCK = "pylock.toml"

# uv looks for settings in its working folder and then in each one above it, where a project or
# another user could have left some. These two end that search.
_FENCE = {"uv.toml": "", "pyproject.toml": "[tool.uv.workspace]\n"}
_ON_AN_EARLIER_INDEX = re.compile(r"`([\w.-]+)` was found on ")
_URL = re.compile(r"\w+://[^\s`'\"()]+")


class UvError(PluginError):
    """uv has run, and failed."""


def require_uv(purpose: str) -> None:
    require_interpreter("A plugin in a private environment")
    require_extra("envs", purpose)


def own_packages(identity: Identity) -> list[str]:
    """A worker runs the host's copies of these. On an index, the names may be a stranger's."""
    return [PACKAGE, *application_names(identity)]


def install(
    folder: Path,
    arguments: Sequence[str],
    files: Mapping[str, str],
    plugin: str = "",
    hint: str = UNCHANGED,
) -> None:
    """uv finds `files` in its working folder. `plugin` is the distribution that is asked for."""
    # Hard links would let an edit here reach uv's cache, and so every later install.
    options = ["--target", str(folder), "--link-mode", "copy", "--compile-bytecode"]
    with _scratch(files) as scratch:
        if report := _run(["install", *options, *arguments], scratch, plugin):
            raise UvError(f"uv could not install it:\n{report}", hint)


def resolve(arguments: Sequence[str], files: Mapping[str, str], plugin: str) -> str:
    """Return a pylock.toml. uv prefers the versions in any that is among `files`."""
    with _scratch(files) as scratch:
        if report := _run(["compile", "--output-file", PYLOCK, *arguments], scratch, plugin):
            raise UvError(f"uv could not find its wheels:\n{report}")
        return (scratch / PYLOCK).read_text(encoding="utf-8")


@contextmanager
def _scratch(files: Mapping[str, str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in {**_FENCE, **files}.items():
            Path(scratch, name).write_text(text, encoding="utf-8")
        yield Path(scratch)


def _run(arguments: Sequence[str], scratch: Path, plugin: str) -> str | None:
    """Run `uv pip`, and return what it says if it fails."""
    from uv import find_uv_bin

    indexes = users_indexes()
    variables = os.environ | indexes.variables
    variables.pop("UV_NO_VERIFY_HASHES", None)
    options = ["--python", sys.executable, "--color", "never", "--quiet", *indexes.options]

    def attempt(*more: str) -> str | None:
        done = subprocess.run(
            [find_uv_bin(), "pip", arguments[0], *options, *more, *arguments[1:]],
            cwd=scratch,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        report = _URL.sub(lambda url: masked_words([url[0]])[0], done.stderr.strip())
        return (report or f"It ended with code {done.returncode}.") if done.returncode else None

    report = attempt()
    # An extra index of pip's is often a partial mirror, and pip would look further. So do we,
    # but never for the plugin itself.
    stuck = {normalized(name) for name in _ON_AN_EARLIER_INDEX.findall(report or "")}
    if indexes.has_pips_extras and stuck and normalized(plugin) not in stuck:
        return attempt("--index-strategy", "unsafe-first-match")
    return report
