"""The commands that widen one plugin's sandbox, for hints."""

import os
import re
from dataclasses import dataclass
from os.path import dirname
from typing import Any, Self

from plughost._engine.base.hosts import Endpoint
from plughost._engine.base.identity import Identity
from plughost._engine.base.toml_keys import dotted
from plughost._engine.base.wording import listed
from plughost._engine.runtimes.sandbox.paths import is_within
from plughost.contract._capability import Capability

DENIED = re.compile("permission denied|not permitted|EACCES|EPERM", re.IGNORECASE)
_NO_PROGRAM = re.compile(r"\bexecutable\b|command not found|\b(in|on) (your |the )?\$?PATH\b")
_PATH = re.compile(r"""(?<![\w/:.])/[^\0\ud800-\udfff\s'"`:,()‘’]+""")


@dataclass(frozen=True)
class Advice:
    identity: Identity
    plugin: str
    policy: dict[str, Any]
    readable: list[str]
    writable: list[str]

    @classmethod
    def of(cls, plan: dict[str, Any]) -> Self:
        policy, scratch = plan["sandbox"], [plan["scratch"]] if "scratch" in plan else []
        reach = [*policy["read"], *scratch], [*policy["write"], *scratch]
        return cls(Identity(*plan["identity"]), plan["name"], policy, *reach)

    def grant(self, capability: Capability) -> str:
        return f"It needs {capability}: {self._allow(capability)}"

    def path(self, key: str, *paths: str) -> str:
        """`key` is "read" or "write"."""
        for path in paths if key == "write" else ():
            if any(
                is_within(one, [path]) or is_within(path, [one])
                for one in self.policy["server_code"]
            ):
                return (
                    f"No grant lets it write in {path}, where its own code lies. Find the option "
                    "or the variable that moves its data elsewhere, and grant that with --write."
                )
            if any(is_within(code, [path]) for code in self.policy["program"]):
                command = self._allow(Capability.FILE_WRITE, "--write", os.path.join(path, "out"))
                return (
                    f"No grant lets it write in {path}, which holds the program's code. "
                    f"Have it write in a folder of its own: {command}"
                )
        options = (word for path in paths for word in (f"--{key}", path))
        command = self._allow(Capability(f"file_{key}"), *options)
        return f"It needs file_{key}, and {listed(paths)} in {self._setting(key)}: {command}"

    def file(self, path: str, flags: int) -> str | None:
        mode = flags & (os.O_WRONLY | os.O_RDWR)
        writable = [*self.writable, *self.policy["document"], os.devnull]
        changes_it = mode != os.O_RDONLY or flags & (os.O_CREAT | os.O_TRUNC)
        if changes_it and not is_within(path, writable):
            # A file can be made, renamed or deleted only by one who may write to its folder.
            return self.path("write", path if os.path.isdir(path) else dirname(path))
        if mode == os.O_WRONLY or is_within(path, self.readable):
            return None
        if path.startswith("/proc/") and path.split("/")[2].isdigit():
            return f"No grant lets a sandboxed plugin look into another process, as in {path}."
        # Pillow, for one, opens the file that it saves for reading too.
        roots = (root for root in self.writable if is_within(path, [root]))
        return self.path("read", next(roots, path))

    def guess_path(self, denials: list[str]) -> str | None:
        """From the lines of an error that may have hidden a refusal."""
        for path in (os.path.realpath(found) for line in denials for found in _PATH.findall(line)):
            exists = os.path.exists(path)
            if not path.startswith("/proc/") and (exists or os.path.isdir(dirname(path))):
                is_unread = exists and not is_within(path, self.readable)
                is_program = os.path.isfile(path) and os.access(path, os.X_OK) and not is_unread
                flags = os.O_RDONLY if is_unread else os.O_RDWR
                if not is_program and (hint := self.file(path, flags)):
                    return f"If it was refused {path}: {hint}"
        return None

    def guess_program(self, denials: list[str]) -> str | None:
        paths = (found for line in denials for found in _PATH.findall(line))
        programs = (one for one in paths if os.path.isfile(one) and os.access(one, os.X_OK))
        if Capability.SYSTEM_CALL in self.policy["granted"] or not (
            program := next(programs, None)
        ):
            return None
        return f"If it was to start {program}: {self.grant(Capability.SYSTEM_CALL)}"

    def guess_missing_program(self, lines: list[str]) -> str | None:
        """GitPython, for one, takes a program that it may not start for one that is absent."""
        if Capability.SYSTEM_CALL in self.policy["granted"]:
            return None
        if not any(map(_NO_PROGRAM.search, lines)):
            return None
        return f"Its sandbox does not let it start programs. {self.grant(Capability.SYSTEM_CALL)}"

    def guess_unread(self, lines: list[str]) -> str | None:
        """git, for one, takes a repository that it may not read for none, and only names it."""
        for path in (os.path.realpath(found) for line in lines for found in _PATH.findall(line)):
            is_near_a_root = any(is_within(root, [path]) for root in self.readable)
            if os.path.exists(path) and not is_within(path, self.readable) and not is_near_a_root:
                return f"Its sandbox does not let it read {path}. {self.path('read', path)}"
        return None

    def host(self, target: Endpoint, address: str | None = None) -> str:
        """`address` is the one that its name stands for, if that must be listed too."""
        address = address or ("127.0.0.1" if target.host == "localhost" else None)
        targets = [target, Endpoint(address, target.port)] if address else [target]
        entries = [one.as_entry() for one in targets]
        options = (word for entry in entries for word in ("--host", entry))
        command = self._allow(Capability.NETWORK_ACCESS, *options)
        needs = f"It needs {' and '.join(entries)} in {self._setting('hosts')}"
        if target.port is None:  # it was refused at the look-up, before it had named one
            needs += ", with :PORT added if its port is neither 80 nor 443"
        return f"{needs}: {command}"

    def variable(self, name: str) -> str:
        names = ", ".join(f'"{one}"' for one in (*self.policy["pass_env"], name))
        key = ("plugin", self.plugin, "pass_env")
        command = self.identity.settings_command("set", key, f"[{names}]")
        return f"Its sandbox passes on only a few variables. To pass on {name}, run: {command}"

    def how_to_check(self) -> str:
        show = self.identity.command("plugins", "show", self.plugin)
        check = (
            "It runs in a sandbox, which may be the cause. To check, compare the paths, programs "
            f"and hosts that the error names with what it may reach: {show}"
        )
        if Capability.FILE_WRITE not in self.policy["granted"]:
            write = self.identity.command("plugins", "allow", self.plugin, "--write", "FOLDER")
            check += f"\nIf it keeps files, such as a database, it needs a folder: {write}"
        if Capability.SYSTEM_CALL not in self.policy["granted"]:
            grant = self._allow(Capability.SYSTEM_CALL)
            check += f"\nIf it starts programs or more Pythons, it needs system_call: {grant}"
        if self.policy["hosts"] is not None:
            return check
        without = self.identity.command("plugins", "allow", self.plugin, "--isolation", "process")
        return f"{check}\nIf you trust the plugin, you can also try it without one: {without}"

    def _allow(self, capability: Capability, *options: str) -> str:
        grant = () if options and capability in self.policy["granted"] else ("--grant", capability)
        return self.identity.command("plugins", "allow", self.plugin, *grant, *options)

    def _setting(self, key: str) -> str:
        return dotted(("plugin", self.plugin, key))
