"""Running uv, with no configuration but the user's own."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from plughost._engine.base.credentials import masked_words
from plughost._engine.base.extras import require_extra
from plughost._engine.base.identity import PACKAGE, Identity
from plughost._engine.base.interpreter import require_interpreter
from plughost._engine.discovery.application import application_names
from plughost._engine.loading.environments.indexes import users_indexes
from plughost.contract._errors import PluginError

UNCHANGED = "Nothing was changed."

# uv looks for settings in its working folder and then in each one above it, where a project or
# another user could have left some. These two end that search.
_FENCE = {"uv.toml": "", "pyproject.toml": "[tool.uv.workspace]\n"}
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
    folder: Path, arguments: Sequence[str], files: Mapping[str, str], hint: str = UNCHANGED
) -> None:
    # Hard links would let an edit here reach uv's cache, and so every later install.
    options = ["--target", str(folder), "--link-mode", "copy", "--compile-bytecode"]
    run("install", [*options, *arguments], files, "uv could not install it", hint)


def run(
    command: str, arguments: Sequence[str], files: Mapping[str, str], failure: str, hint: str
) -> str:
    """The output of `uv pip COMMAND`. It finds `files` in its working folder."""
    from uv import find_uv_bin

    indexes = users_indexes()
    variables = os.environ | indexes.variables
    variables.pop("UV_NO_VERIFY_HASHES", None)
    options = ["--python", sys.executable, "--color", "never", "--no-progress", *indexes.options]
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in {**_FENCE, **files}.items():
            Path(scratch, name).write_text(text, encoding="utf-8")
        done = subprocess.run(
            [find_uv_bin(), "pip", command, *options, *arguments],
            cwd=scratch,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    if done.returncode:
        lines = (one for one in done.stderr.strip().splitlines() if "--preview-features" not in one)
        report = _URL.sub(lambda url: masked_words([url[0]])[0], "\n".join(lines))
        raise UvError(f"{failure}:\n{report}", hint)
    return done.stdout
