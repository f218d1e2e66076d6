"""A user's machine in miniature: a home, a working folder, and really installed packages."""

import base64
import csv
import hashlib
import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from plughost import Application, AsyncWorkbench, Workbench
from plughost._engine.host import Home
from support.other_plugins import hide_from_programs

REPOSITORY = Path(__file__).parents[2]
SLOWDOWN = int(os.environ.get("PLUGHOST_TEST_SLOWDOWN", "1"))
"""How many times slower this machine is, which `.ci/older-kernel` sets for its emulator."""

PREAMBLE = """\
import asyncio, os, sys, time
from plughost import *

def note(event):
    try:
        with open({journal!r}, "a", encoding="utf-8") as journal:
            journal.write(event + "\\n")
    except PermissionError:  # in a sandbox
        pass

note("import {name}")
"""


@dataclass
class Result:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def text(self):
        return self.stdout + self.stderr


def eventually(condition, seconds=20):
    """Wait for `condition()` to be true, and return its value."""
    deadline = time.monotonic() + seconds * SLOWDOWN
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def build_wheel(folder, distribution, version, files, entry_points, requires=()):
    stem = f"{distribution.replace('-', '_')}-{version}"
    metadata = f"Metadata-Version: 2.1\nName: {distribution}\nVersion: {version}\n"
    contents = files | {
        f"{stem}.dist-info/METADATA": metadata + "".join(f"Requires-Dist: {r}\n" for r in requires),
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{stem}.dist-info/entry_points.txt": entry_points,
    }
    record = ""
    for name, text in contents.items():
        sha = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).rstrip(b"=")
        record += f"{name},sha256={sha.decode()},{len(text.encode())}\n"
    contents[f"{stem}.dist-info/RECORD"] = f"{record}{stem}.dist-info/RECORD,,\n"
    folder.mkdir(parents=True, exist_ok=True)
    wheel = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, text in contents.items():
            archive.writestr(name, text)
    return wheel


class World:
    def __init__(self, root):
        self.root = root
        self.home, self.site, self.cwd = root / "home", root / "site-packages", root / "work"
        for folder in (self.home, self.site, self.cwd):
            folder.mkdir()
        hide_from_programs(self.site)
        self.settings_file = self.home / "settings.toml"
        self._journal = root / "journal.txt"
        self._home = Home(Application()._identity, self.home)

    def source(self, name, register="pass", *, top="", manifest=""):
        """A module that is a plugin. `register` is the body of register(api), where `tool` is the
        decorator. `top` goes above it, and `manifest` holds more arguments for the manifest."""
        return "\n".join(
            [
                PREAMBLE.format(journal=str(self._journal), name=name),
                textwrap.dedent(top),
                f"manifest = PluginManifest(name={name!r}, version='1.0.0', {manifest})",
                "def register(api):",
                "    tool = api.registry.tool",
                textwrap.indent(textwrap.dedent(register), "    "),
                "",
            ]
        )

    def wheel(
        self,
        name,
        source,
        *,
        distribution=None,
        version="1.0.0",
        module=None,
        attribute=None,
        files=None,
        group="plughost.plugins",
        requires=(),
    ):
        """A wheel whose package, NAME_plugin by default, has `source` as its __init__.py."""
        module = module or f"{name}_plugin"
        target = f"{module}:{attribute}" if attribute else module
        contents = {f"{module}/__init__.py": textwrap.dedent(source), **(files or {})}
        entry_points = f"[{group}]\n{name} = {target}\n"
        distribution = distribution or f"{name}-dist"
        folder = self.root / "wheels"
        return build_wheel(folder, distribution, version, contents, entry_points, requires)

    def pip_install(self, *arguments):
        """Install a wheel or a project folder, with no network and no dependencies."""
        options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-cache"]
        options += ["--reinstall", "--link-mode=copy", "--python", sys.executable]
        command = [find_uv_bin(), "pip", "install", *options, "--target", self.site, *arguments]
        subprocess.run(command, check=True)

    def install(self, name, source, **options):
        """Install `source` as the plugin `name`. `options` are those of `wheel`."""
        # Such a wheel is installed by unpacking it, and starting uv would take most of a test.
        wheel = self.wheel(name, source, **options)
        for record in self.site.glob(f"{wheel.name.partition('-')[0]}-*.dist-info/RECORD"):
            self._uninstall(record)
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(self.site)

    def _uninstall(self, record):
        files = [self.site / row[0] for row in csv.reader(record.read_text().splitlines())]
        for file in files:
            file.unlink(missing_ok=True)
        for folder in sorted({file.parent for file in files} - {self.site}, reverse=True):
            shutil.rmtree(folder / "__pycache__", ignore_errors=True)
            with suppress(OSError):  # it holds other files
                folder.rmdir()

    def plugin(self, name, register="pass", *, top="", manifest="", allow=True, **settings):
        """Install a plugin made by `source`, and allow it with these `[plugin.NAME]` settings."""
        self.install(name, self.source(name, register, top=top, manifest=manifest))
        if allow:
            self.allow(name, **settings)

    def allow(self, name, *, pin=False, distribution=None, **settings):
        self._home.allow(name, pin=pin, distribution=distribution)
        for key, value in settings.items():
            self.set(f"plugin.{name}.{key}", value)

    def set(self, key, value):
        self._home.set({self._home.parse_key(key): value})

    def open(self, path=None, **options):
        return Workbench.open(path, **options)

    def open_async(self, path=None, **options):
        return AsyncWorkbench.open(path, **options)

    def command(self, *arguments):
        """The installed `plughost` command, for tests that manage the process themselves."""
        return [str(Path(sys.executable).with_name("plughost")), *map(str, arguments)]

    def cli(self, *arguments, input="", env=None):
        return self.run(self.command(*arguments), input=input, env=env)

    def python(self, code, **options):
        return self.run([sys.executable, "-c", textwrap.dedent(code)], **options)

    def at_once(self, count, code):
        """Run `code` in so many processes side by side. Each has its number in sys.argv[1]."""
        commands = [[sys.executable, "-c", textwrap.dedent(code), str(n)] for n in range(count)]
        with ThreadPoolExecutor(count) as threads:
            return list(threads.map(self.run, commands))

    def run(self, command, *, input="", env=None):
        done = subprocess.run(
            command,
            input=input,
            env=os.environ | (env or {}),
            capture_output=True,
            encoding="utf-8",
            timeout=200,
        )
        return Result(done.returncode, done.stdout, done.stderr)

    def journal(self):
        """What the plugins passed to `note`, in order. Each import notes "import NAME"."""
        return self._journal.read_text("utf-8").splitlines() if self._journal.exists() else []

    def audit(self):
        return list(self._home.audit_entries())

    def forget_imports(self):
        """Make the next workbench start as a new process would."""
        for name, module in list(sys.modules.items()):
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(self.root)):
                del sys.modules[name]
        self._journal.unlink(missing_ok=True)
