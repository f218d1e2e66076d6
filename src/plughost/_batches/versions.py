"""Identifies an operation's version, to compare it between machines and between runs."""

import hashlib
import json
from pathlib import Path

from plughost._engine.base.credentials import masked_words
from plughost._engine.host import Host
from plughost._engine.model.operation import Operation

# For an application that gives no version. It is what release 1.0 stored, and it must not follow
# the host's version, or each upgrade of the host would strand the batches that are half done.
_UNVERSIONED = "1.0.0"


def version_of(host: Host, operation: Operation) -> str:
    manifest = host.registry.manifest_of(operation.plugin)
    of_application = host.identity.own_version or _UNVERSIONED
    version = f"{operation.plugin} {manifest.version if manifest else of_application}"
    if (candidate := host.candidate_of(operation.plugin)) and candidate.distribution:
        version += f" from {candidate.distribution} {candidate.version}"
    return version


def digest_of(host: Host, operation: Operation) -> str:
    """Return a digest of the operation's version and contract, and its plugin's code or command."""
    # The schemas are left out, because their form may change with pydantic's version.
    contract = [list(operation.input_schema.get("properties", ())), operation.read_only]
    if server := host.settings.plugin(operation.plugin).mcp:
        # The arguments may choose the data. Secrets are masked, so that a key can be renewed.
        contract.append(masked_words(server.words))
    digest = hashlib.sha256(json.dumps([version_of(host, operation), contract]).encode())
    for file in host.source_files(operation.plugin):
        digest.update(Path(file).read_bytes())
    return digest.hexdigest()
