"""Making an environment current, and removing those that nothing needs any more."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from plughost._engine.base.files import locked, when_free, write_draft
from plughost._engine.base.identity import Folders, Identity
from plughost._engine.base.leases import Lease, remove_unless_leased
from plughost._engine.base.packages import normalized
from plughost._engine.discovery.environments import (
    Pointer,
    pointer_file,
    pointer_of,
    pointers,
    settle_pointers,
    write_pointer,
)
from plughost._engine.discovery.inventory import record_file, take_inventory
from plughost._engine.discovery.pins import digest_of
from plughost._engine.discovery.scan import offered_by, packages_in
from plughost._engine.discovery.server_pins import compare_with_pin
from plughost._engine.discovery.servers import server_candidate
from plughost._engine.loading.environments.origins import note_file
from plughost._engine.model.candidate import Candidate
from plughost._engine.model.settings import Settings
from plughost._engine.settings.editing import Draft, editing
from plughost._engine.settings.reading import read_settings


class Switch(NamedTuple):
    """Changes that take effect in one step, or not at all."""

    settings: Draft
    pointers: list[Pointer]


class Store:
    def __init__(self, identity: Identity, folders: Folders) -> None:
        self.identity = identity
        self.folders = folders

    def users_settings(self) -> Settings:
        """Without those of a project, which has no say in what is installed."""
        return read_settings(self.folders.settings_file, None)

    def pointer(self, distribution: str) -> Pointer | None:
        return pointer_of(self.folders.environments, distribution)

    def tenants(self, distribution: str, folder: Path, settings: Settings) -> list[Candidate]:
        """The plugins and servers that run from this folder, or would if it were current."""
        package = packages_in(folder).get(normalized(distribution))
        plugins = offered_by(package, self.identity.group, folder) if package else []
        servers = (
            server_candidate(name, own.mcp, distribution, folder)
            for name, own in settings.plugins.items()
            if package and own.mcp and own.mcp.command
            if normalized(own.distribution or "") == normalized(distribution)
        )
        return [*plugins, *servers]

    def pins(self, distribution: str, folder: Path, settings: Settings) -> dict[Candidate, str]:
        """Its pinned tenants. A name's pin may be for another distribution's plugin."""
        tenants = self.tenants(distribution, folder, settings)
        tables = {tenant: settings.plugin(tenant.name) for tenant in tenants}
        return {
            tenant: own.digest
            for tenant, own in tables.items()
            if own.digest and tenant.is_from(own.distribution or distribution)
        }

    def breaks_a_pin(self, distribution: str, folder: Path, settings: Settings) -> bool:
        pins = self.pins(distribution, folder, settings).items()
        return any(compare_with_pin(*pin, self.folders.pins)[1] for pin in pins)

    def digest(self, folder: Path, *, is_new: bool = False) -> str:
        """Of all its files. With `is_new`, the bytecode that uv has just made is vouched for."""
        hashes, intrusions = take_inventory(folder, self.folders.pins, is_new=is_new)
        return digest_of(hashes | intrusions)

    def last_trusted(self, present: Pointer, settings: Settings) -> Path:
        """The current folder, unless it was installed over a pin that the one before it has."""
        distribution, previous = present.distribution, present.previous
        if previous and self.breaks_a_pin(distribution, present.folder, settings):
            is_pinned = self.pins(distribution, previous, settings)
            if is_pinned and not self.breaks_a_pin(distribution, previous, settings):
                return previous
        return present.folder

    def successor(self, distribution: str, folder: Path, settings: Settings) -> Pointer:
        """The pointer that makes this folder current, and keeps the one worth going back to."""
        present = self.pointer(distribution)
        if present is None or not packages_in(present.folder):
            return replace(present, folder=folder) if present else Pointer(distribution, folder)
        if present.previous and self.digest(present.folder) == self.digest(folder):
            return replace(present, folder=folder)
        previous = self.last_trusted(present, settings)
        pins = self.pins(distribution, previous, settings)
        return Pointer(distribution, folder, previous, {one.name: pins[one] for one in pins})

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """A new folder. It is removed again, unless a pointer names it by then."""
        with self._exclusively():
            folder = Path(tempfile.mkdtemp(prefix="env-", dir=self.folders.environments))
            lease = Lease(folder)  # and not the lock, since a review may take long
        try:
            yield folder
        finally:
            with self._exclusively():
                lease.release()

    def make_current(self, distribution: str, folder: Path) -> None:
        """Switch to this folder, and leave every pin as it is."""
        with self._exclusively():
            write_pointer(self.successor(distribution, folder, self.users_settings()))

    @contextmanager
    def switching(self) -> Iterator[Switch]:
        pending: list[Pointer] = []
        target = self.folders.settings_file.resolve()

        def save(content: bytes) -> None:
            draft = target.with_name(f".{target.name}.switch-{uuid4().hex}")
            write_draft(draft, target, content)
            for pointer in pending:
                write_pointer(pointer, pending_on=draft)
            when_free(lambda: os.replace(draft, target))

        with self._exclusively(), editing(self.folders.settings_file, save) as settings:
            yield Switch(settings, pending)

    def remove(self, distribution: str) -> None:
        with self._exclusively():
            pointer_file(self.folders.environments, distribution).unlink(missing_ok=True)

    @contextmanager
    def _exclusively(self) -> Iterator[None]:
        with locked(self.folders.environments / "install"):
            self._settle()
            try:
                yield
            finally:
                with suppress(OSError):  # the outcome stands, and the next change tries again
                    self._settle()
                    self._remove_unused()

    def _settle(self) -> None:
        """Finish a switch that was killed or has failed. Its draft must be the last to go."""
        settle_pointers(self.folders.environments)
        target = self.folders.settings_file.resolve()
        for draft in target.parent.glob(f".{target.name}.switch-*"):
            draft.unlink()

    def _remove_unused(self) -> None:
        """Older versions, what a killed install has left, and what was in use last time."""
        environments = self.folders.environments
        kept = {f for one in pointers(environments) for f in (one.folder, one.previous)}
        for folder in set(filter(Path.is_dir, environments.glob("env-*"))) - kept:
            remove_unless_leased(folder)
            if not folder.exists():
                note_file(folder).unlink(missing_ok=True)
                record_file(self.folders.pins, folder).unlink(missing_ok=True)
