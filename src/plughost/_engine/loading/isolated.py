"""The runtimes of the plugins that run apart from the host: in workers, or as MCP servers."""

from functools import partial
from typing import Any

from plughost._engine.base.backoff import Backoff
from plughost._engine.base.failures import as_failure
from plughost._engine.base.threads import in_thread
from plughost._engine.base.toml_keys import dotted
from plughost._engine.discovery.server_pins import ServerPin, Tools
from plughost._engine.loading.admission import Admission
from plughost._engine.loading.installation import Installation
from plughost._engine.loading.steps import bounded, stop_in_time
from plughost._engine.model.record import PluginRecord
from plughost._engine.model.runtime import OnChange, Relist
from plughost._engine.runtimes.server.launch import server_launch
from plughost._engine.runtimes.server.runtime import ServerRuntime
from plughost._engine.runtimes.server.starting import Starter
from plughost._engine.runtimes.worker.launch import Launch, plan_launch
from plughost._engine.runtimes.worker.pool import PoolTerms, Step
from plughost._engine.runtimes.worker.remote import RemoteWorker
from plughost._engine.runtimes.worker.runtime import NewWorker, WorkerRuntime
from plughost.contract._errors import PluginError


def launch_of(shared: Installation, admission: Admission, *, only_check: bool = False) -> Launch:
    home, settings, server = shared.home, admission.host_settings, None
    if admission.program and isinstance(values := admission.config, dict):
        pinned, start = admission.verdict.pinned, home.start_folder
        server = server_launch(admission.program, values, admission.settings, pinned, start)
    return plan_launch(
        admission.candidate,
        settings,
        home.folders,
        home.start_folder,
        shared.context,
        shared.grants,
        server,
        shared.fork_servers,
        only_check=only_check,
    )


def workers_of(shared: Installation, admission: Admission, config: dict[str, Any]) -> NewWorker:
    launch, entry = launch_of(shared, admission), admission.entry()
    return partial(RemoteWorker, launch, entry, config, shared.context, shared.audit_refusal)


def worker_runtime(
    shared: Installation,
    admission: Admission,
    config: dict[str, Any],
    on_change: OnChange,
    restarts: Backoff,
) -> WorkerRuntime:
    name, own = admission.name, admission.settings

    async def add_worker(start: Step) -> bool:
        hint = None
        try:
            # Hours may lie between the first worker's import and this one.
            _require_same(admission, await in_thread(shared.ask_gate_again, admission))
            setting = dotted(("plugin", name, "max_workers"))
            just_one = shared.context.identity.command("settings", "unset", setting)
            hint = f"If it cannot run twice at once, as with a file that it locks, run: {just_one}"
            await bounded(name, "starting", shared.options.step_seconds, start())
        except Exception as error:
            cause = as_failure(name, error)
            message = f"The plugin {name!r} goes on without another worker. {cause.message}"
            shared.report("load", name, PluginError(message, hint or cause.hint))
            return False
        return True

    stop_worker = partial(stop_in_time, name, report=shared.report)
    terms = PoolTerms(own.max_workers, own.idle_seconds, restarts, add_worker, stop_worker)
    return WorkerRuntime(workers_of(shared, admission, config), terms, on_change)


def server_runtime(
    shared: Installation,
    admission: Admission,
    config: dict[str, Any],
    on_change: OnChange,
    relist: Relist,
) -> ServerRuntime:
    candidate, context, folders = admission.candidate, shared.context, shared.home.folders

    def check_tools(tools: Tools) -> None:
        if digest := admission.settings.digest:
            pin = ServerPin(candidate, folders.pins)
            pin.check_tools(tools, digest, context.identity, context.secrets)

    launch = launch_of(shared, admission) if admission.program else None
    limit = admission.host_settings.limits.output_bytes
    note = folders.cache / "handshakes" / admission.fingerprint
    starter = Starter(candidate, launch, config, limit, note, context, shared.audit_refusal)
    return ServerRuntime(starter, check_tools, on_change, relist, admission.settings.idle_seconds)


def _require_same(admitted: Admission, answer: Admission | PluginRecord) -> None:
    if isinstance(answer, PluginRecord):
        raise PluginError(answer.error or "It is no longer allowed.", answer.hint or "")
    if not answer.has_same_code(admitted) or answer.terms != admitted.terms:
        raise PluginError(
            "Its code or its settings have changed since it was loaded.",
            "Reload, or restart the host, to take them up.",
        )
