"""Finds links that lead nowhere. It opens none of the user's files, and so fits the sandbox."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

from mdvet import Finding, LinkTarget, lint, parse

from plughost import PluginAPI, PluginManifest

manifest = PluginManifest(
    name="links", version="1.0.0", description="Finds links to missing files and headings."
)

_ON_THE_WEB = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|/")


def register(api: PluginAPI) -> None:
    @api.registry.implements(lint, required_capabilities=["follow_links"])
    def find(text: str, path: str) -> list[Finding]:
        ignored = _ignored(api)
        return [
            Finding(line=line, message=f"Link to {unquote(link)}: {fault}")
            for line, link in _local_links(text)
            if not any(fnmatchcase(unquote(link), pattern) for pattern in ignored)
            and (fault := _fault(api, Path(path), link))
        ]

    @api.registry.tool(command="ignore-link", read_only=False)
    def links_ignore(pattern: str, undo: bool = False) -> list[str]:
        """Stop reporting the links that match a pattern, and list all the patterns.

        Args:
            pattern: A link as it is reported, in which * stands for any text.
            undo: Report them again.
        """
        patterns = sorted(_ignored(api) - {pattern} if undo else _ignored(api) | {pattern})
        (api.data_dir / "ignored.txt").write_text("\n".join(patterns), encoding="utf-8")
        return patterns


def _ignored(api: PluginAPI) -> set[str]:
    file = api.data_dir / "ignored.txt"
    return set(file.read_text(encoding="utf-8").splitlines()) if file.exists() else set()


def _local_links(text: str) -> Iterator[tuple[int, str]]:
    for block in parse(text):
        line = block.map[0] + 1 if block.map else 1
        for token in block.children or ():
            line += 1 if token.type in ("softbreak", "hardbreak") else token.content.count("\n")
            link = str(token.attrGet("href") or token.attrGet("src") or "")
            if link and not _ON_THE_WEB.match(link):
                yield line, link


def _fault(api: PluginAPI, document: Path, link: str) -> str | None:
    address, _, anchor = link.partition("#")
    file = unquote(address.partition("?")[0])
    reply = api.call("link_target", path=str(document.parent / file if file else document))
    if reply.error and reply.error.code in ("outside_folder", "bad_file"):
        return f"Not checked. {reply.error.message}"
    target = LinkTarget.model_validate(reply.unwrap())
    if not target.exists:
        return "There is no such file."
    # Browsers know "#" and "#top" by themselves.
    if target.anchors is not None and unquote(anchor).lower() not in ("", "top", *target.anchors):
        return "There is no such heading."
    return None
