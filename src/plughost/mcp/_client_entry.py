"""One entry of a client's file, as a `[plugin.NAME.mcp]` table.

A server that would do other than it does in the client is refused, with a clause that says why.
Messages name keys and variables, and never quote a value.
"""

import json
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from plughost._engine.base.credentials import masked_words, secrets_in_value, secrets_in_words
from plughost._engine.base.identity import Identity
from plughost._engine.base.wording import listed
from plughost.contract._errors import PluginError
from plughost.mcp._client_command import anchored, split_command
from plughost.mcp._client_file import Entry, JsonObject
from plughost.mcp._client_variables import Variables

_TYPE_KEYS = ("type", "transport", "transportType")
_URL_KEYS = ("url", "serverUrl", "httpUrl")
_KEYS_BY_TYPE = {"stdio": ("command", "args", "env", "cwd"), "http": (*_URL_KEYS, "headers")}
_TYPES = {"local": "stdio", "streamablehttp": "http", "streamable": "http", "remote": "http"}
_SWITCHES = ("disabled", "enabled")
_OFF: tuple[Any, ...] = (None, False, "false", "0", "", [], {})
_MISSPELT = {"arg": "args", "arguments": "args", "environment": "env", "header": "headers"}
_USE_HTTP = 'If it also has a Streamable HTTP address, often /mcp, give that, with the type "http".'
_UNSUPPORTED = {
    ("envFile",): (
        "an environment file is not read",
        'Name each variable in env instead, as in "KEY": "${env:KEY}".',
    ),
    ("oauth", "auth", "headersHelper"): (
        "OAuth and other ways to sign in are not supported",
        "If the server takes a token, put that in headers instead.",
    ),
    ("sandboxEnabled",): (
        "the editor's sandbox is not carried over",
        "Import it without that key, and allow it with --isolation sandbox.",
    ),
    ("tools", "includeTools", "excludeTools", "enabledTools", "disabledTools"): (
        "all of its tools would be offered",
        "Import it without that key, and list those that you want in its `operations` setting.",
    ),
}


class Translation(NamedTuple):
    table: dict[str, Any]
    notes: list[str]
    """What the user should know of it, in sentences."""


def why_unwanted(entry: Entry, identity: Identity) -> str | None:
    """Why nothing is lost by leaving it out."""
    body = entry.body if isinstance(entry.body, dict) else {}
    if entry.is_replaced:
        return "a later entry has the same name, and only the last one counts."
    if body.get("disabled") not in _OFF or body.get("enabled", True) in _OFF[1:]:
        return "it is disabled in the file."
    return f"it is {identity.name} itself." if _is_the_host(entry.name, body, identity) else None


def translate(entry: Entry) -> Translation:
    body = entry.body
    if not isinstance(body, JsonObject):
        raise PluginError("it is not an object with a command or a url.")
    _require_supported(body)
    kind, variables = _type_of(body), Variables(entry.name, entry.workspace)
    notes = [f"Its name in the file is {entry.label!r}."] * (entry.name != entry.label)
    field = "env" if kind == "stdio" else "headers"
    given = body.get(field) or JsonObject([])
    if not isinstance(given, JsonObject):
        raise PluginError(f"its {field} is not an object of names and values.")
    values = {
        name: variables.parts(_text(value, f"{field}.{_shown(name)}"))
        for name, value in given.items()
        if value is not None
    }
    if kind == "stdio":
        # With a value in the file, it can only be meant for the server itself to fill in.
        fills_in = "mcp-remote" in str(body.get("args"))
        own = frozenset(name for name in values if fills_in or "${" not in str(given[name]))
        words = _command(entry, variables, own, notes)
        table: dict[str, Any] = {"command": words}
    else:
        words = [_url(body, variables, notes)]
        table = {"url": words[0]}
    keys = [f"its {next(iter(table))}"] if secrets_in_words(words) else []
    keys += [
        _shown(name)
        for name, parts in values.items()
        if any(isinstance(part, str) and _holds_a_key(name, part, len(parts)) for part in parts)
    ]
    if values:
        table[field] = {
            name: parts[0] if len(parts) == 1 else parts or "" for name, parts in values.items()
        }
    used = (*_KEYS_BY_TYPE[kind], *_TYPE_KEYS, *_SWITCHES)
    left_out = [key for key, value in body.items() if key not in used and value not in ([], {})]
    left_out += [f"{field}.{name}" for name in given if name not in values]
    repeated = [*body.repeated, *(f"{field}.{name}" for name in given.repeated)]
    return Translation(table, [*notes, *_remarks(variables, keys, left_out, repeated)])


def _remarks(
    variables: Variables, keys: list[str], left_out: list[str], repeated: list[str]
) -> Iterator[str]:
    for name, remark in variables.needed.items():
        yield f"Set the environment variable {name} for it{f': {remark}' if remark else ''}."
    if keys:
        yield f"A key was copied into the settings file, in: {listed(keys, len(keys))}."
    if left_out:
        yield f"Left out: {listed(map(_shown, left_out), len(left_out))}."
    if repeated:
        yield f"Given twice, and the last was taken: {listed(map(_shown, repeated))}."


def _holds_a_key(name: str, text: str, parts: int) -> bool:
    """Beside a reference, text is more likely a prefix than a key, whatever the name."""
    return bool(secrets_in_value(name, text) if parts == 1 else secrets_in_words([text]))


def _is_the_host(name: str, body: dict[str, Any], identity: Identity) -> bool:
    arguments = body.get("args")
    words = [body.get("command"), *(arguments if isinstance(arguments, list) else ())]
    line = " ".join(word for word in words if isinstance(word, str))
    own = re.escape(identity.name)
    if re.search(rf"""(?i)(?:^|[\s/\\"']){own}(?:\.exe|\.py)?["']?\s+mcp(?!\S)""", line):
        return True
    if re.search(rf"\$\{{(?:env:)?{identity.variable('TOKEN')}\}}", json.dumps(body)):
        return True
    # --print-config gives this name, however the application is started.
    is_local = re.fullmatch(r"http://(localhost|127\.[\d.]+|\[::1\]):\d+/mcp", str(body.get("url")))
    return name == identity.name and bool(is_local or "mcp" in line.split())


def _require_supported(body: JsonObject) -> None:
    for keys, (reason, hint) in _UNSUPPORTED.items():
        for key in keys:
            is_all = key in ("tools", "includeTools", "enabledTools") and body.get(key) == ["*"]
            if body.get(key) not in _OFF and not is_all:
                raise PluginError(f"it has {key}, and {reason}.", hint)
    for key in body:
        meant = _MISSPELT.get(key.lower(), key.lower())
        if meant in ("command", "args", "env", "url", "headers") and meant not in body:
            raise PluginError(f"it has {key!r}, which is no key of a server.", f"Write {meant!r}.")


def _type_of(body: JsonObject) -> str:
    has_url = any(body.get(key) for key in _URL_KEYS)
    stated = next((body[key] for key in _TYPE_KEYS if body.get(key)), None)
    if stated is None:
        if has_url == bool(body.get("command")):
            raise PluginError("it needs either a command or a url.")
        return "http" if has_url else "stdio"
    kind = re.sub(r"[-_ ]", "", stated.lower()) if isinstance(stated, str) else ""
    kind = _TYPES.get(kind, kind)
    if kind == "sse":
        raise PluginError("it uses the old SSE transport, which is not supported.", _USE_HTTP)
    if kind not in _KEYS_BY_TYPE:
        raise PluginError('its type is neither "stdio" nor "http".')
    if not (has_url if kind == "http" else body.get("command")):
        raise PluginError(f"its type is {kind}, and it has no {_KEYS_BY_TYPE[kind][0]}.")
    return kind


def _command(
    entry: Entry, variables: Variables, own: frozenset[str], notes: list[str]
) -> list[str]:
    body, workspace = entry.body, entry.workspace
    if body.get("cwd"):
        folder = variables.text(_text(body["cwd"], "cwd"), "cwd")
        if workspace is None or os.path.normpath(workspace / folder) != str(workspace):
            raise PluginError(
                "it has cwd, and a server cannot be given a working folder.",
                "Take it out and use whole paths, or the program's own option, "
                "such as `uv --directory`.",
            )
    if not isinstance(arguments := body.get("args") or [], list):
        raise PluginError("its args is not a list.", 'Write it as in ["--port", "80"].')
    if not isinstance(body["command"], str) or not body["command"].strip():
        raise PluginError("its command is not the name or the path of a program.")

    def filled(word: Any) -> str:
        return variables.text(_text(word, "command or args"), "command", own)

    leading = split_command(body["command"].strip(), filled, workspace)
    words = anchored([filled(word) for word in (*leading, *arguments)], workspace)
    if len(leading) > 1:
        notes.append("Its command was split into a program and arguments.")
    if kept := sorted(name for name in own if f"${{{name}}}" in " ".join(words)):
        notes.append(f"In its arguments, {listed(map(_shown, kept))} is left for it to fill in.")
    if workspace:
        notes.append(f"It starts in the host's working folder, which need not be {workspace}.")
    return words


def _url(body: JsonObject, variables: Variables, notes: list[str]) -> str:
    given = next(body[key] for key in _URL_KEYS if body.get(key))
    url = variables.text(_text(given, "url"), "url").strip()
    if re.match(r"[^?#]*/sse/?(?:[?#]|$)", url):
        reason = "url ends in /sse, and the old SSE transport is not supported."
        if not any(body.get(key) for key in _TYPE_KEYS):
            raise PluginError(f"its {reason}", _USE_HTTP)
        notes.append(f"It may not answer: its {reason}")
    return url


def _text(value: Any, place: str) -> str:
    """A number is text already."""
    if isinstance(value, bool):
        return json.dumps(value)
    if not isinstance(value, str) or re.search("[\0\ud800-\udfff]", value):
        raise PluginError(f"its {place} has a value that is not text.")
    return value


def _shown(key: str) -> str:
    """A slip of the hand can put a whole `NAME=VALUE` where the name should be."""
    return masked_words([re.sub(r"(?s)(?<=[=:\s]).+", "…", key)])[0]
