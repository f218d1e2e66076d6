"""Commands such as `npx`, which fetch a server's code each time that they start it."""

from collections.abc import Sequence

from plughost._engine.base.credentials import masked_words
from plughost._engine.base.identity import Identity
from plughost._engine.base.shell import command_line, toml_argument
from plughost._engine.discovery.programs import program_name

_OF_NODE = ("npx", "bunx", "pnpx", "npm exec", "pnpm dlx", "yarn dlx")
_OF_PYTHON = ("uvx", "uv tool run", "pipx run")
_NAME_A_PACKAGE = ("--from", "--spec", "--package")
_TAKE_A_VALUE = ("--with", "--python", "-p", "--index", "--index-url", "--registry")


def fetching_warning(identity: Identity, name: str, command: Sequence[str]) -> str | None:
    """What such a command risks, and how to install the server once."""
    words = masked_words(command)
    if len(words) > 2 and program_name(words[0]) == "cmd" and words[1].lower() == "/c":
        del words[:2]
    for launcher in (*_OF_NODE, *_OF_PYTHON) if words else ():
        length = len(launcher.split())
        if " ".join([program_name(words[0]), *words[1:length]]) == launcher:
            return (
                f"{launcher} may fetch new code at each start, which no pin covers, and it does "
                "not run in a sandbox. To install the server once instead, run"
                + _steps(identity, name, words[length:], is_node=launcher in _OF_NODE)
            )
    return None


def _steps(identity: Identity, name: str, words: list[str], *, is_node: bool) -> str:
    package, program, arguments = _parts(words)
    key = ("plugin", name, "mcp", "command")
    command = ["PROGRAM" if is_node else program, *arguments]
    change = identity.settings_command("set", key, toml_argument(command))
    if is_node:
        install = command_line(["npm", "install", "--global", package])
        return "\n  ".join([" these, with the package's command for PROGRAM:", install, change])
    package = package.removesuffix("@latest")
    package = package if "/" in package else package.replace("@", "==")
    install = identity.command("plugins", "add-mcp", name, "--package", package, "--", *command)
    return "\n  ".join([":", change, install])


def _parts(words: list[str]) -> tuple[str, str, list[str]]:
    """The package, its program and the program's arguments."""
    package = None
    while words and words[0].startswith("-"):
        option, _, value = words.pop(0).partition("=")
        if option in (*_NAME_A_PACKAGE, *_TAKE_A_VALUE) and words and not value:
            value = words.pop(0)
        package = value if option in _NAME_A_PACKAGE else package
    first, *arguments = words or ["PACKAGE"]
    return package or first, first.partition("@")[0].partition("==")[0], arguments
