"""The commands that widen one plugin's sandbox, for hints."""

import os
from dataclasses import dataclass
from typing import Any, Self

from plughost._engine.base.hosts import Endpoint
from plughost._engine.base.identity import Identity
from plughost._engine.base.toml_keys import dotted
from plughost._engine.base.wording import listed
from plughost._engine.runtimes.sandbox.paths import is_within
from plughost.contract._capability import Capability


@dataclass(frozen=True)
class Advice:
    identity: Identity
    plugin: str
    policy: dict[str, Any]

    @classmethod
    def of(cls, plan: dict[str, Any]) -> Self:
        return cls(Identity(*plan["identity"]), plan["name"], plan["sandbox"])

    def grant(self, capability: Capability) -> str:
        return f"It needs {capability}: {self._allow(capability)}"

    def path(self, key: str, *paths: str) -> str:
        """`key` is "read" or "write"."""
        for path in paths if key == "write" else ():
            if any(is_within(code, [path]) for code in self.policy["program"]):
                command = self._allow(Capability.FILE_WRITE, "--write", os.path.join(path, "out"))
                return (
                    f"No grant lets it write in {path}, which holds the program's code. "
                    f"Have it write in a folder of its own: {command}"
                )
        options = (word for path in paths for word in (f"--{key}", path))
        command = self._allow(Capability(f"file_{key}"), *options)
        return f"It needs file_{key}, and {listed(paths)} in {self._setting(key)}: {command}"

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
