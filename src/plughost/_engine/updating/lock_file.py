"""The format of a lock file. Whoever wrote one is a stranger, so all of it is checked."""

import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

import tomlkit
from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from plughost._engine.base.files import write_atomically
from plughost._engine.base.packages import normalized
from plughost._engine.base.toml_keys import dotted, why_not_toml
from plughost._engine.base.wording import UNCHANGED, listed
from plughost._engine.settings.reading import read_text
from plughost._engine.settings.styling import inline
from plughost.contract._errors import PluginError

FORMAT = 1
FIX_THE_LOCK = f"Fix it, or write it again with `plugins lock`. {UNCHANGED}"
_MOST_BYTES = 32 * 1024 * 1024


def _parsed_by(parse: Callable[[str], object], kind: str) -> AfterValidator:
    def check(text: str) -> str:
        try:
            parse(text)
        except (ValueError, KeyError):  # its message would quote the text
            raise ValueError(f"it is not a valid {kind}") from None
        return text

    return AfterValidator(check)


def _matching(pattern: str, kind: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"it is not a valid {kind}")
        return text

    return AfterValidator(check)


_Name = Annotated[str, _matching("[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?", "package name")]
_Version = Annotated[str, _matching(r"\S+", "version"), _parsed_by(Version, "version")]
_Url = Annotated[str, _matching("(https?|file)://[!-~]+", "URL"), _parsed_by(urlsplit, "URL")]
_Hash = Annotated[str, _matching("[0-9a-f]{64,128}", "hash")]
_Requirement = Annotated[
    str, _matching("[^@]+", "requirement by name"), _parsed_by(Requirement, "requirement")
]
_Algorithm = Literal["sha256", "sha384", "sha512"]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, validate_by_name=True, frozen=True)

    def as_table(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_defaults=True)


class Wheel(_Table):
    name: Annotated[str, _matching(r"[\w.+!-]+\.whl", "name of a wheel")] | None = None
    url: _Url | None = None
    path: Annotated[str, _matching(r"[^\x00]+", "path")] | None = None
    hashes: dict[_Algorithm, _Hash] = Field(min_length=1)

    @property
    def tags(self) -> str:
        """The Pythons and platforms that it is for, as in `py3-none-any`."""
        return "-".join(self._location.removesuffix(".whl").split("-")[-3:])

    @property
    def _location(self) -> str:
        return self.name or self.url or self.path or ""

    @model_validator(mode="after")
    def _is_somewhere(self) -> Self:
        if (self.url is None) == (self.path is None):
            raise ValueError("it needs either a url or a path")
        if not self._location.endswith(".whl"):
            raise ValueError("it is not a wheel, and source code is never built from a lock")
        return self


class Package(_Table):
    """As in PEP 751, without source code."""

    name: _Name
    version: _Version
    marker: Annotated[str, _parsed_by(lambda text: Marker(text).evaluate(), "marker")] | None = None
    archive: Wheel | None = None
    """A wheel that was named by its path or URL."""
    wheels: list[Wheel] = []

    @property
    def files(self) -> list[Wheel]:
        return [self.archive] if self.archive else self.wheels

    @model_validator(mode="after")
    def _has_files(self) -> Self:
        if bool(self.archive) == bool(self.wheels):
            raise ValueError("it needs either wheels or an archive")
        return self


class LockedEnvironment(_Table):
    requirements: list[_Requirement]
    requires_python: Annotated[str, _parsed_by(SpecifierSet, "range")] = Field(
        alias="requires-python"
    )
    packages: list[Package]


class LockedPlugin(_Table):
    """Its other keys are those of `[plugin.NAME]` in the settings, and are checked as those are."""

    model_config = ConfigDict(extra="allow")

    distribution: _Name | None = None
    version: Annotated[str, _matching(r"\S+", "version")] | None = None
    files: Annotated[str, _matching("sha256:[0-9a-f]{64}", "digest")] | None = None
    """The digest of a plugin in the host's own environment, if it is the same everywhere."""
    pinned: bool = False
    tools: Annotated[str, _matching("[0-9a-f]{32}", "digest")] | None = None
    """The digest of a pinned server's tools."""


class Lock(_Table):
    format: int = Field(alias="lock-format")
    plugin: dict[str, LockedPlugin] = {}
    environment: dict[Annotated[_Name, AfterValidator(normalized)], LockedEnvironment] = {}


def read_lock(file: Path) -> Lock:
    if not file.exists():
        raise PluginError(f"There is no file {file}.", "Check the path.")
    text = read_text(file, _MOST_BYTES, FIX_THE_LOCK)
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        cause = "has an unresolved merge conflict." if "\n=======" in text else ""
        raise PluginError(f"{file} {cause or f'is {why_not_toml(error)}'}", FIX_THE_LOCK) from None
    if type(version := table.get("lock-format")) is not int:
        raise PluginError(
            f"{file} is not a lock file: it has no number as its lock-format.", FIX_THE_LOCK
        )
    if version != FORMAT:
        raise PluginError(
            f"{file} has lock-format {version}, and this version reads {FORMAT}.",
            f"Use the version that wrote it, or a later one. {UNCHANGED}",
        )
    try:
        return Lock.model_validate(table)
    except ValidationError as error:
        faults = (
            f"{dotted(tuple(map(str, one['loc'])))}: {one['msg'].removeprefix('Value error, ')}"
            for one in error.errors()
        )
        raise PluginError(f"{file} is not valid: {listed(faults, 4)}.", FIX_THE_LOCK) from None


def require_replaceable(file: Path) -> None:
    """A slip in `--out` must not cost the user a file. A damaged lock may be replaced."""
    text = file.read_bytes()[:_MOST_BYTES] if file.exists() else b""
    if text.strip() and b"lock-format" not in text:
        raise PluginError(f"{file} exists, and is not a lock file.", "Name another file.")


def write_lock(file: Path, lock: Lock, comment: str) -> None:
    """With a line for each wheel, so that a change shows as little as it is."""
    document = tomlkit.document().add(tomlkit.comment(comment)).add("lock-format", FORMAT)
    plugins, environments = tomlkit.table(True), tomlkit.table(True)
    for name, plugin in sorted(lock.plugin.items()):
        terms = plugin.as_table()
        plugins[name] = _table({key: value for key, value in terms.items() if key != "mcp"})
        if "mcp" in terms:
            plugins[name]["mcp"] = _table(terms["mcp"])
    for name, environment in sorted(lock.environment.items()):
        fields, packages = environment.as_table(), tomlkit.aot()
        for package in fields.pop("packages"):
            packages.append(_table(package))
        environments[name] = _table(fields).add(tomlkit.nl()).add("packages", packages)
    text = document.add("plugin", plugins).add("environment", environments).as_string()
    file.touch()  # so that it gets the usual permissions, and not those of a private file
    write_atomically(file, f"{text.rstrip()}\n".encode())


def _table(fields: dict[str, Any]) -> Any:
    table = tomlkit.table(False)
    for key, value in fields.items():
        table[key] = inline(value).multiline(True) if key == "wheels" else inline(value)
    return table
