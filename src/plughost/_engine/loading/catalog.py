"""What each plugin registered last time, so that it need not be imported to be listed.

Only a cache: it is consulted after the gate, a call is authorised again after the real load,
and any trouble with it costs an import and nothing else.
"""

import hashlib
import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from plughost._engine.base.files import write_atomically
from plughost._engine.base.identity import Identity
from plughost._engine.base.secrets import Secrets
from plughost._engine.discovery.conditions import Conditions
from plughost._engine.loading.admission import Admission, InstalledVersion
from plughost._engine.model.operation import Operation
from plughost._engine.model.plugin import Version
from plughost._engine.model.runtime import ManifestData
from plughost.contract._errors import PluginError

_Entry = tuple[ManifestData, list[Operation]]
_UNREADABLE = (OSError, ValueError, KeyError, TypeError, AttributeError)


class Catalog:
    def __init__(self, cache: Path, identity: Identity, secrets: Secrets) -> None:
        # One home may serve several Python environments.
        self._folder = cache / "catalog" / _sha256(sys.prefix.encode(errors="replace"))[:16]
        self._identity = identity
        self._secrets = secrets

    def get(self, admission: Admission) -> InstalledVersion | None:
        try:
            seal, _, body = self._file(admission.name).read_bytes().partition(b"\n")
            entry = json.loads(body)
            if seal == self._seal(admission, Conditions(*entry["conditions"]), body):
                known = _entry_in(admission.name, entry)
                version = InstalledVersion(admission.name, None, *known, admission=admission)
                version.narrow(admission.settings)
                return version
        except (*_UNREADABLE, PluginError):  # a real load may have the name that this lacks
            pass
        return None

    def put(self, version: Version, admission: Admission) -> None:
        assert version.manifest is not None
        conditions = Conditions.of(admission.candidate)
        text = json.dumps(
            {
                "manifest": version.manifest.to_dict(),
                "operations": [operation.to_dict() for operation in version.declared],
                "conditions": conditions,
            }
        )
        file = self._file(version.name)
        # Only a running plugin can say whether it is still switched off.
        is_off = not all(operation.handler.available for operation in version.declared)
        with suppress(OSError):
            if is_off or self._secrets.is_in(text):
                file.unlink()
                return
            body = text.encode()
            content = self._seal(admission, conditions, body) + b"\n" + body
            if not file.is_file() or file.read_bytes() != content:
                write_atomically(file, content, durable=False)

    def unseal(self, name: str) -> None:
        """For a plugin that has failed: its entry no longer spares it a real load."""
        with suppress(OSError):
            seal, _, body = (file := self._file(name)).read_bytes().partition(b"\n")
            if seal:
                write_atomically(file, b"\n" + body, durable=False)

    def last_known(self, name: str) -> list[Operation]:
        """Whatever has become of the plugin since. They serve only to explain their absence."""
        try:
            return _entry_in(name, json.loads(self._file(name).read_bytes().partition(b"\n")[2]))[1]
        except _UNREADABLE:
            return []

    def _seal(self, admission: Admission, conditions: Conditions, body: bytes) -> bytes:
        key = admission.catalog_key(self._identity)
        state = conditions.state(admission.candidate, admission.variables)
        return _sha256((key + state).encode() + body).encode()

    def _file(self, name: str) -> Path:
        return self._folder / _sha256(name.encode(errors="replace"))[:32]


def _entry_in(name: str, entry: Any) -> _Entry:
    operations = [Operation.from_dict({**one, "plugin": name}) for one in entry["operations"]]
    return ManifestData.from_dict(entry["manifest"]), operations


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
