"""`audit`: read and filter the audit log."""

import re
from collections import deque
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

import typer

from plughost.cli._common import JsonFlag, command
from plughost.cli._completion import plugin_names
from plughost.cli._layout import print_table
from plughost.sdk._application import Application

Entry = dict[str, Any]

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def add_commands(cli: typer.Typer, app: Application) -> None:
    @cli.command()
    def audit(
        plugin: Annotated[
            str | None,
            typer.Option(
                metavar="NAME",
                help="Show only this plugin's entries.",
                autocompletion=plugin_names(app),
            ),
        ] = None,
        operation: Annotated[
            str | None, typer.Option(metavar="OP", help="Show only this operation's entries.")
        ] = None,
        event: Annotated[
            Literal["load", "call", "refusal", "cleanup", "crash"] | None,
            typer.Option(
                metavar="KIND",
                help="Show only one kind of entry: load, call, refusal, cleanup or crash.",
            ),
        ] = None,
        correlation_id: Annotated[
            str | None,
            typer.Option(metavar="ID", help="Show only the call with this correlation ID."),
        ] = None,
        failed: Annotated[bool, typer.Option("--failed", help="Show only failures.")] = False,
        since: Annotated[
            str | None,
            typer.Option(
                metavar="WHEN",
                help="Show only entries since an ISO 8601 date or time, which is local unless "
                "it has an offset, or since an age such as 90s, 5m, 2h, 7d or 1w.",
            ),
        ] = None,
        limit: Annotated[
            int | None,
            typer.Option(
                "--limit",
                "-n",
                min=1,
                metavar="N",
                help="Show only the newest N entries that match.",
            ),
        ] = None,
        as_json: JsonFlag = False,
    ) -> None:
        """Show the audit log, oldest entry first.

        The log records plugin loads, refusals, crashes, failed clean-ups and calls
        that are not read-only. To record every call, set audit.calls to "all". This
        command also reads the rotated files.
        """
        start = None if since is None else _moment(since)
        filters = {
            "plugin": plugin,
            "operation": operation,
            "event": event,
            "correlation_id": correlation_id,
            "ok": False if failed else None,
        }
        wanted = {key: value for key, value in filters.items() if value is not None}
        with command(app, as_json=as_json) as output:
            home = app._home()
            entries: deque[Entry] = deque()
            for entry in home.audit_entries(newest_first=True):
                if len(entries) == limit:
                    break
                if wanted.items() <= entry.items() and _is_since(entry, start):
                    entries.appendleft(entry)
            if as_json:
                output.json({"entries": list(entries)})
            elif entries:
                keys = ["event", "plugin", "operation"]
                keys += ["caller"] * any(entry.get("caller") for entry in entries)
                print_table(output, ["time", *keys, "result"], (_row(e, keys) for e in entries))
            else:
                path = home.folders.audit_file
                output.line(f"No entries{' match' if wanted or start else ''} in {path}.")


def _moment(text: str) -> datetime:
    try:
        if age := re.fullmatch(r"(\d+(?:\.\d+)?)([smhdw])", text):
            return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: float(age[1])})
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise typer.BadParameter(
            "It must be a date or time such as 2026-03-01T14:30, or an age such as 90s, 2h or 7d.",
            param_hint="--since",
        ) from None


def _time(entry: Entry) -> datetime | None:
    try:
        return datetime.fromisoformat(entry["time"]).astimezone()
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def _is_since(entry: Entry, start: datetime | None) -> bool:
    return start is None or ((time := _time(entry)) is not None and time >= start)


def _row(entry: Entry, keys: list[str]) -> list[object]:
    time = _time(entry)
    cause = ": ".join(str(entry[key]) for key in ("code", "error") if entry.get(key))
    return [
        time and time.isoformat(timespec="seconds"),
        *map(entry.get, keys),
        "ok" if entry.get("ok") else cause or "failed",
    ]
