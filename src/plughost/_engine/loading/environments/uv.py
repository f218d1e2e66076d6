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
from plughost._engine.base.wording import UNCHANGED
from plughost._engine.discovery.application import application_names
from plughost._engine.loading.environments.indexes import users_indexes
from plughost.contract._errors import PluginError

PYLOCK = "pylock.toml"
LOOK_FURTHER = ("--index-strategy", "unsafe-first-match")

# uv looks for settings in its working folder and then in each one above it, where a project or
# another user could have left some. These two end that search.
_FENCE = {"uv.toml": "", "pyproject.toml": "[tool.uv.workspace]\n"}
_URL = re.compile(r"\w+://[^\s`'\"()]+")


class UvError(PluginError):
    """uv has run, and failed."""

    may_look_further = False
    """Whether pip would have gone on. Its extra index is often a mirror with few versions."""


def require_uv(purpose: str) -> None:
    require_interpreter("A plugin in a private environment")
    require_extra("envs", purpose)


def own_packages(identity: Identity) -> list[str]:
    """A worker runs the host's copies of these. On an index, the names may be a stranger's."""
    return [PACKAGE, *application_names(identity)]


def install(
    folder: Path, arguments: Sequence[str], files: Mapping[str, str], hint: str = UNCHANGED
) -> None:
    """uv finds `files` in its working folder."""
    # Hard links would let an edit here reach uv's cache, and so every later install.
    options = ["--target", str(folder), "--link-mode", "copy", "--compile-bytecode"]
    with _scratch(files) as scratch:
        _run("install", [*options, *arguments], scratch, "uv could not install it", hint)


def resolve(arguments: Sequence[str], files: Mapping[str, str], failure: str, hint: str) -> str:
    """Return a pylock.toml. uv prefers the versions in any that is among `files`."""
    with _scratch(files) as scratch:
        _run("compile", ["--output-file", PYLOCK, *arguments], scratch, failure, hint)
        return (scratch / PYLOCK).read_text(encoding="utf-8")


@contextmanager
def _scratch(files: Mapping[str, str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in {**_FENCE, **files}.items():
            Path(scratch, name).write_text(text, encoding="utf-8")
        yield Path(scratch)


def _run(command: str, arguments: Sequence[str], scratch: Path, failure: str, hint: str) -> None:
    from uv import find_uv_bin

    indexes = users_indexes()
    variables = os.environ | indexes.variables
    variables.pop("UV_NO_VERIFY_HASHES", None)
    options = ["--python", sys.executable, "--color", "never", "--quiet", *indexes.options]
    done = subprocess.run(
        [find_uv_bin(), "pip", command, *options, *arguments],
        cwd=scratch,
        env=variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if not done.returncode:
        return
    report = _URL.sub(lambda url: masked_words([url[0]])[0], done.stderr.strip())
    if "401 Unauthorized" in report:
        hint += " A password belongs in the index's URL in your settings, or in ~/.netrc."
    if "UV_EXTRA_INDEX_URL" in indexes.variables or "UV_INDEX_URL" in indexes.variables:
        hint += " The indexes in pip's settings were used: `pip config list` shows them."
    error = UvError(f"{failure}:\n{report}", hint)
    error.may_look_further = indexes.has_pips_extras and "on a subsequent index" in report
    raise error
