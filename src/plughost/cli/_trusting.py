"""`plugins allow`, `deny`, `install` and `uninstall`."""

from difflib import SequenceMatcher
from pathlib import Path
from typing import Annotated, Literal

import typer

from plughost._engine.base.credentials import masked_words
from plughost._engine.base.shell import command_line
from plughost._engine.base.toml_keys import dotted
from plughost._engine.base.wording import UNCHANGED, did_you_mean, listed, nearest, sentences
from plughost._engine.model.candidate import Candidate, isolation_of
from plughost._engine.model.settings import PluginSettings, Settings
from plughost.cli._common import BuildFlag, Output, command, note
from plughost.cli._completion import known_capabilities, plugin_names
from plughost.cli._layout import print_fields
from plughost.cli._servers import pin_server
from plughost.cli._survey import PIN_WITHOUT_CODE, described, read_settings, survey, warnings_of
from plughost.contract._capability import CALL_PREFIX, Capability
from plughost.contract._errors import PluginError
from plughost.contract._paths import expand_home
from plughost.sdk._application import Application

# One slip in a short name scores above this; "document_print" beside "document_write" does not.
_TYPO_LIKENESS = 0.87


def add_plugin_commands(group: typer.Typer, app: Application) -> None:
    identity = app._identity
    plugin = typer.Argument(
        metavar="NAME", help="The plugin's name.", autocompletion=plugin_names(app)
    )
    plugins = typer.Argument(
        metavar="NAME",
        help="The plugins to allow. If one is refused, none is allowed.",
        autocompletion=plugin_names(app),
    )

    @group.command()
    def allow(
        names: Annotated[list[str], plugins],
        distribution: Annotated[
            str | None,
            typer.Option(
                metavar="PACKAGE",
                help="The package to trust, if two offer the name or the plugin has moved to "
                "another.",
            ),
        ] = None,
        pin: Annotated[
            bool,
            typer.Option(
                "--pin",
                help="Record a digest of the plugin's files, and refuse the plugin if they "
                "change. An MCP server is started once, to pin its tools too. An editable "
                "install cannot be pinned.",
            ),
        ] = False,
        grant: Annotated[
            list[str] | None,
            typer.Option(
                metavar="CAPABILITY",
                help="Grant a capability, such as file_read or network_access. call:PLUGIN "
                "lets it call that plugin, which runs with its own grants. A likely typo "
                "is refused, and any other name is a custom capability. May be repeated.",
                autocompletion=lambda: known_capabilities(app),
            ),
        ] = None,
        isolation: Annotated[
            Literal["none", "process", "sandbox"] | None,
            typer.Option(
                metavar="MODE",
                help="Where the plugin runs: none (in the host's process), process (in a "
                "worker process) or sandbox (in a worker that Linux confines to its "
                "grants).",
            ),
        ] = None,
        read: Annotated[
            list[Path] | None,
            typer.Option(
                metavar="PATH",
                help="Let the sandbox read this file or folder, and grant file_read. May be "
                "repeated.",
            ),
        ] = None,
        write: Annotated[
            list[Path] | None,
            typer.Option(
                metavar="PATH",
                help="Let the sandbox read and write this file or folder, and grant file_read "
                "and file_write. May be repeated.",
            ),
        ] = None,
        host: Annotated[
            list[str] | None,
            typer.Option(
                "--host",
                metavar="HOST",
                help="Let the sandbox reach this host, and grant network_access. It then "
                "reaches only the listed hosts. May be repeated.",
            ),
        ] = None,
    ) -> None:
        """Let a plugin run.

        This adds the name to plugins.allow, removes it from plugins.deny, and
        records the package that it comes from. It also turns plugins.enabled on,
        unless you have set that to false. It never asks a question.

        Earlier grants, pins and isolation are kept; remove them with 'settings
        unset'. The options --read, --write and --host are refused for a plugin that
        is not sandboxed.
        """
        with command(app) as output:
            before = read_settings(app)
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
                    _print_allowed(app, output, candidate, isolation)
                    _warn_if_inherited(app, candidate, before.plugin(candidate.name))
        if unpinned:
            raise typer.Exit(1)

    @group.command()
    def deny(name: Annotated[str, plugin]) -> None:
        """Stop a plugin from running.

        This moves the name from plugins.allow to plugins.deny, and keeps the
        plugin's other settings. A misspelt name on the allowlist is only removed.
        """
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
            typer.Argument(
                metavar="REQUIREMENT",
                help="The package, as for pip: a name with optional versions, a path or a URL.",
            ),
        ],
        build: BuildFlag = False,
    ) -> None:
        """Install a plugin in a private environment.

        The plugin gets its own dependencies and runs in a worker process. This does
        not allow it. Any version that is already there is replaced without a
        review, and kept for 'plugins rollback'.

        This command needs the envs extra, and uses the indexes that you have set
        for pip or uv.
        """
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
            bool,
            typer.Option(
                "--purge",
                help="Also delete the plugin's data and cache folders. This cannot be undone.",
            ),
        ] = False,
    ) -> None:
        """Remove a plugin's private environment, or an MCP server.

        The previous version is removed too, and a Python plugin's settings are
        kept. An MCP server loses its settings, and its package unless another
        plugin uses it. If you installed a plugin with pip, remove it with pip.
        """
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
    """Refuse a typo of a known capability, which would look like a grant and give nothing."""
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
            f"{UNCHANGED} If it is the plugin's own, add it to {key} in the settings.",
        )
    custom = f"Note: {capability!r} is not a known capability, so it is taken as a custom one."
    note(sentences(custom, did_you_mean(capability, known)))


def _warn_if_inherited(app: Application, candidate: Candidate, before: PluginSettings) -> None:
    """Settings belong to a name, so those of one package pass to the next that takes it."""
    previous = before.distribution
    if previous and not candidate.is_from(previous) and (before.grant or before.config):
        clear = app._identity.settings_command("unset", ("plugin", candidate.name))
        note(
            f"Warning: the grants and config that {previous} had under this name now go to "
            f"{candidate.distribution}. To start without them, run this and then allow it again: "
            f"{clear}"
        )


def _print_allowed(
    app: Application, output: Output, candidate: Candidate, asked_isolation: str | None
) -> None:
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
        "pin covers": own.digest and own.mcp and not candidate.environment and PIN_WITHOUT_CODE,
    }
    print_fields(output, f"Allowed {described(candidate)}.", fields)
    for warning in warnings_of(app, candidate):
        note(f"Warning: {warning}")
    if obstacle := _obstacle(app, candidate):
        note(f"Warning: it will not load yet. {obstacle}")
    if asked_isolation == "none" and isolation != "none":
        note("Note: a server or a private environment never runs in the host.")


def _borrowed(app: Application, settings: Settings, plugin: str) -> list[str]:
    """Describe the grants of each plugin that this one may call, directly or through others."""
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
    """Return why the gate refuses this plugin and what to do, or an empty string."""
    verdicts = survey(app, read_settings(app, warn=False))
    records = (verdict.record for verdict in verdicts if verdict.candidate == candidate)
    return sentences(*(sentences(record.error, record.hint) for record in records))
