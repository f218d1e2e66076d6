"""The `${…}` variables in a client's file. None is ever read from the environment here."""

import os
import re
from pathlib import Path

from plughost._engine.base.credentials import masked_words
from plughost.contract._errors import PluginError

_VARIABLE = re.compile(r"\$\{([^{}]*)\}")
_OF_ENVIRONMENT = re.compile(r"(?:env:)?([A-Za-z_]\w*)(:-.*)?", re.ASCII | re.DOTALL)
_OF_WORKSPACE = ("workspaceFolder", "workspaceRoot", "workspaceFolderBasename")
_OF_HOME = ("userHome", "HOME", "env:HOME", "USERPROFILE", "env:USERPROFILE")
_OF_EDITOR = re.compile(
    r"(?:config|command|workspaceFolder|extensionInstallFolder|cwd|execPath|defaultBuildTask"
    r"|(?:relativeF|f)ile(?:[A-Z]\w*)?|lineNumber|columnNumber|selectedText)\b"
)

Part = str | dict[str, str]
"""Text, or a reference to a variable of the environment."""


class Variables:
    """Those of one server. An error's message is a clause about it."""

    def __init__(self, server: str, workspace: Path | None) -> None:
        self._server = server
        self._workspace = workspace
        self.needed: dict[str, str] = {}
        """Each variable that the user must set, with whatever else there is to say of it."""

    def parts(self, text: str) -> list[Part]:
        """For `env` and `headers`, which take references."""
        parts: list[Part] = []
        for index, piece in enumerate(_VARIABLE.split(text)):
            part = (self._fixed(piece) or {"env": self._needed(piece)}) if index % 2 else piece
            if parts and isinstance(parts[-1], str) and isinstance(part, str):
                parts[-1] += part
            elif part:
                parts.append(part)
        return parts

    def text(self, text: str, place: str, own: frozenset[str] = frozenset()) -> str:
        """For a command or a URL. The server fills in its `own` variables, as mcp-remote does."""

        def fill(found: re.Match[str]) -> str:
            if value := found[0] if found[1] in own else self._fixed(found[1]):
                return value
            variable = self._needed(found[1])
            source = "an input" if found[1].startswith("input:") else f"the variable {variable}"
            raise PluginError(
                f"its {place} takes {source}, and only env and headers can refer to one.",
                "Move it there if it is a key, or else write the value in its place.",
            )

        return _VARIABLE.sub(fill, text)

    def _fixed(self, variable: str) -> str | None:
        if variable in _OF_HOME:
            return str(Path.home())
        if variable in ("pathSeparator", "/"):
            return os.sep
        if variable not in _OF_WORKSPACE:
            return None
        if self._workspace is None:
            raise PluginError(
                f"it uses ${{{variable}}}, and this file is not in a project's .vscode or .cursor.",
                "Write the folder in its place.",
            )
        return self._workspace.name if variable.endswith("Basename") else str(self._workspace)

    def _needed(self, variable: str) -> str:
        if found := _OF_EDITOR.match(variable):
            shown = found[0] + ":…" * (found[0] != variable)
            raise PluginError(
                f"it uses ${{{shown}}}, which only the editor knows.",
                "Write the value in its place.",
            )
        name, remark = "", ""
        if variable.startswith("input:"):
            # An ID such as "path" or "token" must not pick up a variable meant for something else.
            server, wanted = map(_upper, (self._server, variable.removeprefix("input:")))
            name = f"MCP_{server}_{wanted.removeprefix(f'{server}_')}"
            remark = "the editor asked for it"
        elif found := _OF_ENVIRONMENT.fullmatch(variable):
            name, remark = found[1], "its default was left out" if found[2] else ""
        # People paste the key itself between the braces, and a reference is shown as it is.
        if not name or masked_words([bare := variable.partition(":-")[0].split(":")[-1]]) != [bare]:
            raise PluginError(
                "it has a ${…} that holds no name of a variable.",
                "Write it as ${env:NAME}, or write the value alone.",
            )
        self.needed[name] = self.needed.get(name) or remark
        return name


def _upper(text: str) -> str:
    return re.sub(r"[^A-Z0-9]+", "_", text.upper()).strip("_")
