"""As much of a user's home as the gate needs. It imports little, since loading objects must."""

import os
from functools import cached_property
from pathlib import Path

from plughost._engine.base.files import working_folder
from plughost._engine.base.identity import Identity
from plughost._engine.discovery.environments import private_environments
from plughost._engine.discovery.gate import Gate
from plughost._engine.discovery.scan import scan
from plughost._engine.discovery.servers import servers_in
from plughost._engine.model.candidate import Candidate
from plughost._engine.model.settings import Settings
from plughost._engine.settings.reading import read_settings


class HomeView:
    """Without `with_project`, no project's file counts, wherever the program runs."""

    def __init__(
        self, identity: Identity, root: str | Path | None = None, *, with_project: bool = True
    ) -> None:
        self.identity = identity
        self.folders = identity.folders(root)
        self._with_project = with_project

    @cached_property
    def start_folder(self) -> Path:
        """The working folder at the first use, since a plugin may change it."""
        return working_folder()

    @property
    def project_files(self) -> list[Path]:
        """Where a project's file may be, nearest first."""
        folders = (self.start_folder, *self.start_folder.parents) if self._with_project else ()
        return [folder / self.identity.project_file for folder in folders]

    def project_file(self) -> Path | None:
        return next(filter(os.path.isfile, self.project_files), None)

    def settings(self) -> Settings:
        """As they are on disk now."""
        return read_settings(self.folders.settings_file, self.project_file())

    def installed(self, *, private: bool = True) -> list[Candidate]:
        """Without `private`, only the plugins in the host's own environment."""
        environments = private_environments(self.folders.environments) if private else ()
        return scan(self.identity.group, environments, self.identity.object_groups)

    def candidates(self, settings: Settings) -> list[Candidate]:
        """The installed plugins, and the servers in these settings."""
        return [*self.installed(), *servers_in(settings, self.folders.environments)]

    def gate(self, settings: Settings) -> Gate:
        return Gate(self.identity, self.folders, settings, lambda: self.candidates(settings))
