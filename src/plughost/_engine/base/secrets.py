import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus
from weakref import WeakSet

from plughost.contract._errors import PluginError
from plughost.contract._paths import expand_home

MASK = "***"
_SHORT = 4
_END = 23


class Secrets:
    """The secret values that one host knows of, and their removal from text."""

    def __init__(self) -> None:
        self.values: frozenset[str] = frozenset()
        self._pattern: re.Pattern[str] | None = None
        self._longest = 0
        self._words: set[str] = set()

    def add_guesses(self, values: Iterable[str]) -> None:
        """They are masked like any other. One that is a plain word may well be no secret."""
        guesses = set(values)
        self._words |= {one for one in guesses - self.values if one.isalpha()}
        self.add(guesses)

    def is_in(self, text: str) -> bool:
        """Whether the text holds a secret, and so must not be stored."""
        found = self._pattern.findall(text) if self._pattern else ()
        return not self._words.issuperset(found)

    def add(self, values: Iterable[str]) -> None:
        if new := {value for value in values if value.strip()} - self.values:
            self.values |= new
            forms = {form for value in self.values for form in _spellings(value)}
            longest_first = sorted(forms, key=len, reverse=True)
            self._longest = len(longest_first[0])
            self._pattern = re.compile("|".join(map(_pattern_for, longest_first)))

    def publish(self) -> None:
        """Make `mask_all` know these too."""
        _in_this_process.add(self)

    def mask(self, text: str) -> str:
        return self._pattern.sub(MASK, text) if self._pattern else text

    def safe_cut(self, text: str) -> int:
        """Where `text`, which is still to be continued, can be cut without halving a secret."""
        cut = max(len(text) - self._longest, 0)
        matches = self._pattern.finditer(text) if self._pattern else ()
        return next((one.end() for one in matches if one.start() < cut < one.end()), cut)


_in_this_process: "WeakSet[Secrets]" = WeakSet()


def mask_all(text: str) -> str:
    """For a log handler, which cannot tell which host's plugin wrote a record."""
    for secrets in list(_in_this_process):
        text = secrets.mask(text)
    return text


def _spellings(value: str) -> set[str]:
    """The forms in which an exception or a log line is likely to quote a value."""
    raw = value.encode(errors="replace")
    quoted = {repr(value)[1:-1], repr(raw)[2:-1], json.dumps(value)[1:-1]}
    # A worker's output is logged line by line, so each line of a PEM key must be known too.
    lines = {line.strip() for line in value.splitlines() if len(line.strip()) >= 2 * _SHORT}
    # Libraries shorten a long value to its two ends.
    ends = {value[:_END], value[-_END:]} if len(value) > 2 * _END else set()
    return {value, *ends, quote(raw), quote(raw, safe=""), quote_plus(raw), *quoted, *lines}


def _pattern_for(form: str) -> str:
    # A value such as "on" would otherwise be cut out of the middle of ordinary words.
    return re.escape(form) if len(form) >= _SHORT else rf"(?<!\w){re.escape(form)}(?!\w)"


def is_reference(value: Any) -> bool:
    """Whether a config value is `{ env = "…" }` or `{ file = "…" }`."""
    return (
        isinstance(value, Mapping)
        and len(value) == 1
        and isinstance(value.get("env", value.get("file")), str)
    )


def config_values(config: Any) -> Iterator[Any]:
    """Every literal and every secret reference in a plugin's config."""
    if isinstance(config, Mapping):
        for value in config.values():
            yield from [value] if is_reference(value) else config_values(value)
    elif isinstance(config, list | tuple | set | frozenset):
        for value in config:
            yield from [value] if is_reference(value) else config_values(value)
    else:
        yield config


def map_config(
    config: Mapping[str, Any], convert: Callable[[str, Any], Any], prefix: str = ""
) -> dict[str, Any]:
    """A copy of `config` with each literal and reference replaced by `convert(key, value)`."""

    def visit(key: str, value: Any) -> Any:
        if isinstance(value, Mapping) and not is_reference(value):
            return map_config(value, convert, f"{key}.")
        if isinstance(value, list):
            return [visit(key, item) for item in value]
        return convert(key, value)

    return {name: visit(prefix + name, value) for name, value in config.items()}


def settings_path(text: str, folder: Path) -> Path:
    """A path from the settings file. A relative one starts at the file's folder."""
    return folder / expand_home(text)


def resolve_config(
    config: Mapping[str, Any], folder: Path, secrets: Secrets, kind: str = "config key"
) -> dict[str, Any]:
    """`config` with each reference replaced by its value, which `secrets` learns."""

    def resolve(key: str, value: Any) -> Any:
        if not is_reference(value):
            return value
        if "env" in value:
            secret = _from_environment(f"{kind} {key!r}", value["env"])
        else:
            secret = _from_file(f"{kind} {key!r}", settings_path(value["file"], folder))
        secrets.add([secret])
        return secret

    return map_config(config, resolve)


def _from_environment(what: str, variable: str) -> str:
    if variable not in os.environ:
        raise PluginError(
            f"Its {what} comes from the environment variable {variable}, which is not set.",
            f"Set {variable} and try again.",
        )
    return os.environ[variable]


def _from_file(what: str, path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeDecodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise PluginError(
            f"Its {what} comes from {path}, which cannot be read: {reason}.",
            "Put the secret in that file, or name another in the settings.",
        ) from None


def typed_secrets(value: Any) -> Iterator[str]:
    """The value of every `SecretStr` and its kin in a config."""
    if hasattr(value, "get_secret_value"):
        secret = value.get_secret_value()
        yield secret.decode(errors="replace") if isinstance(secret, bytes) else str(secret)
    elif isinstance(value, Mapping | list | tuple | set | frozenset):
        for member in value.values() if isinstance(value, Mapping) else value:
            yield from typed_secrets(member)
    elif hasattr(type(value), "__pydantic_fields__") or hasattr(
        type(value), "__dataclass_fields__"
    ):
        yield from typed_secrets(getattr(value, "__dict__", {}))
