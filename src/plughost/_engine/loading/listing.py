"""What the catalog knows of the allowed plugins, for help and completion. It needs no host."""

import os
from typing import NamedTuple

from plughost._engine.base.identity import Folders, Identity
from plughost._engine.base.secrets import Secrets
from plughost._engine.loading.admission import admit
from plughost._engine.loading.catalog import Catalog
from plughost._engine.model.candidate import Verdict
from plughost._engine.model.operation import Operation
from plughost._engine.model.settings import Settings


class Listing(NamedTuple):
    operations: list[Operation]
    """Those that are offered, in the order of the allowlist. They cannot be called."""
    lacking: list[str]
    """The plugins that have not been loaded since they, or their settings, last changed."""


def read_listing(
    identity: Identity, folders: Folders, settings: Settings, admitted: list[Verdict]
) -> Listing:
    secrets, variables = Secrets(), dict(os.environ)
    catalog, listing = Catalog(folders.cache, identity, secrets), Listing([], [])
    for verdict in admitted:
        if version := catalog.get(admit(verdict, settings, variables, folders, secrets)):
            listing.operations.extend(version.offered)
        else:
            listing.lacking.append(verdict.record.name)
    return listing
