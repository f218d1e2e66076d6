from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from plughost._engine.base.wording import did_you_mean
from plughost._engine.model.record import PluginRecord
from plughost.authoring._trial import open_trial
from plughost.contract._errors import PluginError
from plughost.sdk._application import Application
from plughost.sdk._workbench import Workbench
from plughost.testing._objects import allowed


@contextmanager
def opened(
    plugin: object, options: Mapping[str, Any], known: Collection[str]
) -> Iterator[tuple[Workbench, str]]:
    """Yield a loaded workbench and the plugin's name. `known` has the valid options' names."""
    if unknown := next((key for key in options if key not in known), None):
        raise TypeError(f"There is no option {unknown!r}. {did_you_mean(unknown, known)}".rstrip())
    settings = {
        key: value
        for key, value in options.items()
        if value is not None and key not in ("app", "document", "confirm", "alongside")
    }

    with ExitStack() as stack:
        trial = stack.enter_context(open_trial(options.get("app") or Application()))
        for other in options.get("alongside", ()):
            stack.enter_context(allowed(trial, other, {}))
        name = stack.enter_context(allowed(trial, plugin, settings))
        unstarted = trial.workbench(options.get("document"), confirm=options.get("confirm"))
        workbench = stack.enter_context(Workbench._start(unstarted))
        if broken := next((record for record in workbench.plugins() if record.broken), None):
            raise PluginError(broken.error, _hint_for(broken, options))
        yield workbench, name


def _hint_for(broken: PluginRecord, options: Mapping[str, Any]) -> str:
    """A test has settings of its own, which no command can change."""
    error = broken.error or ""
    if "has no extension point" in error and not options.get("app"):
        return "Pass the application that declares it, as app=."
    if error.startswith("The config of"):
        return "Give the values for this test in config={…}."
    return broken.hint or ""
