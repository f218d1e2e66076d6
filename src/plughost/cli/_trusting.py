"""`plugins allow`, `deny`, `install` and `uninstall`."""

from difflib import SequenceMatcher
from pathlib import Path
from typing import Annotated, Literal

import typer

from plughost._engine.base.credentials import masked_words
from plughost._engine.base.shell import command_line
from plughost._engine.base.toml_keys import dotted
from plughost._engine.base.wording import did_you_mean, listed, nearest, sentences
from plughost._engine.model.candidate import Candidate, isolation_of
from plughost._engine.model.settings import Settings
from plughost.cli._common import BuildFlag, Output, command, note
from plughost.cli._completion import known_capabilities, plugin_names
from plughost.cli._layout import print_fields
from plughost.cli._servers import pin_server
from plughost.cli._survey import described, read_settings, survey, warnings_of
from plughost.contract._capability import CALL_PREFIX, Capability
from plughost.contract._errors import PluginError
from plughost.contract._paths import expand_home
from plughost.sdk._application import Application

# One slip in a short name scores above this; "document_print" beside "document_write" does not.
_TYPO_LIKENESS = 0.87


def add_plugin_commands(group: typer.Typer, app: Application) -> None:
    identity = app._identity
    plugin = typer.Argument(metavar="NAME", help="The plugin.", autocompletion=plugin_names(app))
    plugins = typer.Argument(
        metavar="NAME...", help="The plugin, or several.", autocompletion=plugin_names(app)
    )

    @group.command()
    def allow(
        names: Annotated[list[str], plugins],
        distribution: Annotated[
            str | None, typer.Option(metavar="D", help="The package to trust for this name.")
        ] = None,
        pin: Annotated[
            bool,
            typer.Option("--pin", help="Refuse it if its files, or a server's tools, ever change."),
        ] = False,
        grant: Annotated[
            list[str] | None,
            typer.Option(
                metavar="CAP",
                help="Grant a capability. Repeat it for several.",
                autocompletion=lambda: known_capabilities(app),
            ),
        ] = None,
        isolation: Annotated[
            Literal["none", "process", "sandbox"] | None, typer.Option(help="Where it runs.")
        ] = None,
        read: Annotated[
            list[Path] | None,
            typer.Option(metavar="PATH", help="Let its sandbox read this. Repeat it for several."),
        ] = None,
        write: Annotated[
            list[Path] | None,
            typer.Option(metavar="PATH", help="Let its sandbox read and write this."),
        ] = None,
        host: Annotated[
            list[str] | None,
            typer.Option(
                "--host",
                metavar="HOST",
                help="Let its sandbox reach this, and no host that is not listed.",
            ),
        ] = None,
    ) -> None:
        """Let a plugin run. Earlier grants, pins and isolation stay."""
        with command(app) as output:
            read_settings(app)
            for capability in grant or ():
                _check_capability(app, names[0], capability)
            candidates = app._home().allow(
                *names,
                distribution=distribution,
                pin=pin,
                grant=grant or (),
                isolation=isolation,
                read=read or (),
                write=write or (),
                hosts=host or (),
            )
            for path in (one for one in read or () if not expand_home(one).exists()):
                note(
                    f"Warning: {path} does not exist. It must, by the time that the plugin starts."
                )
            unpinned = [
                one for one in candidates if pin and one.server and not pin_server(app, one)
            ]
            for candidate in candidates:
                if candidate not in unpinned:
                    _print_allowed(app, output, candidate)
        if unpinned:
            raise typer.Exit(1)

    @group.command()
    def deny(name: Annotated[str, plugin]) -> None:
        """Stop a plugin from running. Its other settings stay."""
        with command(app) as output:
            allowed = read_settings(app).allow
            app._home().deny(name)
            output.line(f"Denied {name}.")
            candidates = app._home().candidates(read_settings(app, warn=False))
            if name not in {*allowed, *(candidate.name for candidate in candidates)}:
                meant = app._home().meant_name(name)
                advice = meant and f"Did you mean {meant!r}?"
                note(sentences(f"Warning: no installed plugin is named {name!r}.", advice))

    @group.command()
    def install(
        requirement: Annotated[
            str,
            typer.Argument(metavar="REQUIREMENT", help="As for pip: a name, a path or a URL."),
        ],
        build: BuildFlag = False,
    ) -> None:
        """Install a plugin in an environment of its own. This does not allow it."""
        with command(app) as output:
            read_settings(app)
            for candidate in app._home().install(requirement, build):
                output.line(f"Installed {described(candidate)}.")
                if obstacle := _obstacle(app, candidate):
                    output.line(obstacle)
                beside = app._home().installed(private=False)
                if any(one.is_from(candidate.distribution) for one in beside):
                    output.line(f"It takes the place of the copy installed beside {app.name}.")

    @group.command()
    def uninstall(
        name: Annotated[str, plugin],
        purge: Annotated[
            bool, typer.Option("--purge", help="Also remove its data and its cache, for good.")
        ] = False,
    ) -> None:
        """Remove a plugin that `install` put in an environment of its own, or an MCP server."""
        with command(app) as output:
            allowed = read_settings(app).allow
            home = app._home()
            if servers := home.remove_servers(name):
                output.line(f"Removed the MCP server {listed(servers)}, with its settings.")
                return
            distribution, removed = home.purge(name) if purge else (home.uninstall(name), [])
            if distribution:
                output.line(f"Uninstalled {distribution}.")
            for folder in removed:
                output.line(f"Removed {folder}")
            if name in allowed:
                remove = identity.command("plugins", "deny", name)
                if any(one.name == name for one in app._home().installed(private=False)):
                    output.line(f"Another copy is installed beside {app.name}.")
                output.line(f"It is still on the allowlist. To take it off, run: {remove}")


def _check_capability(app: Application, plugin: str, capability: str) -> None:
    """Refuse a slip for a known capability, which would grant nothing and look as if it had."""
    known = known_capabilities(app)
    if capability in known:
        return
    if capability.startswith(CALL_PREFIX):
        callee = capability.removeprefix(CALL_PREFIX)
        candidates = app._home().candidates(read_settings(app, warn=False))
        plugins = [one.name for one in candidates] + [one.name for one in app.sources]
        if callee not in plugins:
            advice = did_you_mean(callee, plugins)
            note(sentences(f"Warning: no installed plugin is named {callee!r}.", advice))
        return
    spellings = {alias.lower(): str(value) for alias, value in Capability.__members__.items()}
    spellings |= {name.lower(): name for name in known}
    typed = capability.lower()
    near = nearest(typed, spellings)
    if near and SequenceMatcher(None, typed, near).ratio() >= _TYPO_LIKENESS:
        key = dotted(("plugin", plugin, "grant"))
        raise PluginError(
            f"{capability!r} is not a known capability. Did you mean {spellings[near]!r}?",
            f"Nothing was changed. If it is the plugin's own, add it to {key} in the settings.",
        )
    custom = f"Note: {capability!r} is not a known capability, so it is taken as a custom one."
    note(sentences(custom, did_you_mean(capability, known)))


def _print_allowed(app: Application, output: Output, candidate: Candidate) -> None:
    settings = read_settings(app, warn=False)
    own = settings.plugin(candidate.name)
    fields = {
        "command": own.mcp and command_line(masked_words(own.mcp.command)),
        "grants": listed(own.grant, most=len(own.grant)),
        "borrows": _borrowed(app, settings, candidate.name),
        "isolation": (isolation := isolation_of(candidate, own)) != "none" and isolation,
        "read": list(own.read),
        "write": list(own.write),
        "hosts": list(own.hosts or ()),
        "operations": own.operations is not None and (listed(own.operations, 20) or "none"),
        "confirm": listed(own.confirm, 20),
        "pin": own.digest,
    }
    print_fields(output, f"Allowed {described(candidate)}.", fields)
    for warning in warnings_of(app, candidate):
        note(f"Warning: {warning}")
    if obstacle := _obstacle(app, candidate):
        note(f"Warning: it will not load yet. {obstacle}")


def _borrowed(app: Application, settings: Settings, plugin: str) -> list[str]:
    """What the plugins that it may call can do on its behalf, and those that they may call."""
    reached, lines = [plugin], []
    for name in reached:
        own = settings.plugin(name)
        grants = [*own.grant, *(c for one in app.sources if one.name == name for c in one.grant)]
        callees = (one.removeprefix(CALL_PREFIX) for one in grants if one.startswith(CALL_PREFIX))
        reached += [callee for callee in callees if callee not in reached]
        if name != plugin:
            reach = [*(f"read {one}" for one in own.read), *(f"write {one}" for one in own.write)]
            terms = [*grants, *reach, *(f"host {one}" for one in own.hosts or ())]
            place = "in a sandbox" if own.isolation == "sandbox" else "in no sandbox"
            lines.append(f"from {name}, {place}: {', '.join(terms) or 'no grants'}")
    return lines


def _obstacle(app: Application, candidate: Candidate) -> str:
    """Why the gate refuses this plugin and what to do about it, or nothing."""
    verdicts = survey(app, read_settings(app, warn=False))
    records = (verdict.record for verdict in verdicts if verdict.candidate == candidate)
    return sentences(*(sentences(record.error, record.hint) for record in records))
