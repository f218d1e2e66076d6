import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from plughost._engine.calling.grants import Grants
from plughost._engine.loading.admission import Admission, admit
from plughost._engine.loading.catalog import Catalog
from plughost._engine.loading.home import Home
from plughost._engine.model.candidate import Verdict
from plughost._engine.model.options import LoadOptions
from plughost._engine.model.record import PluginRecord
from plughost._engine.model.runtime import HostContext
from plughost._engine.model.settings import Settings
from plughost._engine.runtimes.worker.forking import ForkServers
from plughost.contract._errors import PluginError

if TYPE_CHECKING:
    from plughost._engine.runtimes.sandbox.reports import Audit


@dataclass(frozen=True)
class Installation:
    """What the installed plugins of one host share."""

    home: Home
    catalog: Catalog
    context: HostContext
    grants: Grants
    options: LoadOptions
    audit_refusal: "Audit"
    report: Callable[[str, str, PluginError], object]
    """Takes an event, a plugin, and a failure that is no call's."""
    fork_servers: ForkServers = field(default_factory=ForkServers)

    def admit(self, verdicts: Iterable[Verdict], settings: Settings) -> list[Admission]:
        terms = (settings, dict(os.environ), self.home.folders, self.context.secrets)
        return [admit(verdict, *terms) for verdict in verdicts]

    def ask_gate_again(self, admission: Admission) -> Admission | PluginRecord:
        """It blocks, since a pin means reading files."""
        settings = self.home.settings()
        verdict = self.home.gate(settings).judge_again(admission.candidate)
        return self.admit([verdict], settings)[0] if verdict.admitted else verdict.record
