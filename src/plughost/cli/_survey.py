"""What the commands can know from the settings and from metadata, without running a plugin."""

from plughost._engine.base.wording import listed
from plughost._engine.model.candidate import Candidate, Verdict
from plughost._engine.model.settings import Settings
from plughost.cli._common import note
from plughost.sdk._application import Application


def read_settings(app: Application, *, warn: bool = True) -> Settings:
    home = app._home()
    settings = home.settings()
    for warning in (*settings.warnings, *home.gate(settings).idle_denials()) if warn else ():
        note(f"Warning: {warning}")
    return settings


def survey(app: Application, settings: Settings) -> list[Verdict]:
    return app._home().gate(settings).survey()


def pth_warning(candidate: Candidate) -> str | None:
    # The .pth files of a private environment never run in the host.
    if candidate.environment or not (files := candidate.pth_files):
        return None
    return (
        f"{candidate.distribution!r} ships {listed(files)}. Python runs a .pth file at "
        "start-up, whether or not the plugin is allowed."
    )
