"""What each plugin registered last time, so that it need not be imported to be listed.

Only a cache: it is consulted after the gate, a call is authorised again after the real load,
and any trouble with it costs an import and nothing else.
"""

import hashlib
import json
import sys
from contextlib import suppress
from pathlib import Path

from plughost._engine.base.files import write_atomically
from plughost._engine.base.secrets import Secrets
from plughost._engine.model.operation import Operation
from plughost._engine.model.plugin import ManifestData, Plugin


class Catalog:
    def __init__(self, cache: Path, secrets: Secrets) -> None:
        # One home may serve several Python environments.
        self._folder = cache / "catalog" / _sha256(sys.prefix.encode(errors="replace"))[:16]
        self._secrets = secrets

    def get(self, name: str, key: str) -> tuple[ManifestData, list[Operation]] | None:
        try:
            seal, _, body = self._file(name).read_bytes().partition(b"\n")
            if seal.decode() != _sha256(key.encode() + body):
                return None
            entry = json.loads(body)
            operations = [Operation.from_dict(described) for described in entry["operations"]]
            return ManifestData.from_dict(entry["manifest"]), operations
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def put(self, plugin: Plugin, key: str) -> None:
        assert plugin.manifest is not None
        operations = [operation.to_dict() for operation in plugin.operations]
        text = json.dumps({"manifest": plugin.manifest.to_dict(), "operations": operations})
        if plugin.manifest.eager or self._secrets.mask(text) != text:
            with suppress(OSError):
                self._file(plugin.name).unlink()
            return
        content = f"{_sha256((key + text).encode())}\n{text}".encode()
        file = self._file(plugin.name)
        with suppress(OSError):
            if not file.is_file() or file.read_bytes() != content:
                write_atomically(file, content, durable=False)

    def unseal(self, name: str) -> set[str]:
        """For a plugin that has failed: void its entry, and return the operations that it had."""
        file = self._file(name)
        try:
            seal, _, body = file.read_bytes().partition(b"\n")
            if seal:
                write_atomically(file, b"\n" + body, durable=False)
            return {str(operation["name"]) for operation in json.loads(body)["operations"]}
        except (OSError, ValueError, KeyError, TypeError):
            return set()

    def _file(self, name: str) -> Path:
        return self._folder / _sha256(name.encode(errors="replace"))[:32]


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
