"""What the commands can know from the settings and from metadata, without running a plugin."""

from plughost._engine.base.wording import listed, sentences
from plughost._engine.model.candidate import Candidate, Verdict
from plughost._engine.model.settings import Settings
from plughost.cli._common import note
from plughost.sdk._application import Application

PIN_WITHOUT_CODE = "its command or URL and its tools, but not its code"
"""What the pin of a server covers, unless the host has installed its package."""


def read_settings(app: Application, *, warn: bool = True) -> Settings:
    home = app._home()
    settings = home.settings()
    for warning in (*settings.warnings, *home.gate(settings).idle_denials()) if warn else ():
        note(f"Warning: {warning}")
    return settings


def survey(app: Application, settings: Settings) -> list[Verdict]:
    return app._home().gate(settings).survey()


def warnings_of(app: Application, candidate: Candidate) -> list[str]:
    """Return the warnings that the user should see before allowing this plugin."""
    if candidate.server:
        return app._home().server_warnings(candidate.name, candidate.server)
    # The .pth files of a private environment never run in the host.
    if candidate.environment or not (files := candidate.pth_files):
        return []
    return [
        f"{candidate.distribution!r} ships {listed(files)}. Python runs a .pth file at "
        "start-up, whether or not the plugin is allowed."
    ]


def described(candidate: Candidate) -> str:
    origin = sentences(candidate.distribution, candidate.version)
    if candidate.server:
        origin = f"an MCP server: {origin or candidate.target}"
    return f"{candidate.name} ({origin})"
