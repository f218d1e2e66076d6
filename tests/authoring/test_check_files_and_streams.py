import json
from collections.abc import Iterator
from typing import Annotated, Any

import pytest
from pydantic import Base64Bytes, BaseModel

from plughost import Application, File, PluginManifest, extension_point
from plughost.authoring._breaking import SavedPlugin, breaking_changes
from plughost.authoring._check import Report
from plughost.authoring._findings import review
from plughost.authoring._registered import Registered
from plughost.testing import assert_contract, open_plugin


class LookAlike(BaseModel):
    name: str
    media_type: str
    base64: str


class Scan(BaseModel):
    pages: list[bytes]


def plugin(takes=int, gives=int, **options):
    def scans_read(source):
        """Read a scan."""

    scans_read.__annotations__ = {"source": Annotated[takes, "The scan."], "return": gives}

    class Plugin:
        manifest = PluginManifest(name="scans", version="1", description="Scans.")

        def register(self, api):
            api.registry.tool(read_only=True, use_cases=["Read it"], **options)(scans_read)

    return Plugin


def registered(**signature):
    with open_plugin(plugin(**signature)) as host:
        return host._on_loop(lambda: Registered.by("scans", host._host))


def findings(**signature):
    manifest = {"description": "Scans.", "requires": []}
    return [str(one) for one in review(Application(), manifest, registered(**signature))]


@pytest.mark.parametrize("kind", [File, list[File], File | None, Base64Bytes])
def test_a_file_is_no_fault(kind):
    assert findings(takes=kind, gives=Iterator[kind]) == []


@pytest.mark.parametrize(
    ("signature", "said"),
    [
        ({"takes": bytes | None}, "takes bytes in 'source'"),
        ({"gives": bytes}, "returns bytes"),
        ({"gives": Iterator[bytes]}, "returns bytes"),
        ({"gives": Scan}, "returns bytes in 'pages[]'"),
    ],
)
def test_for_bytes_it_advises_a_file_and_still_passes(signature, said):
    assert findings(**signature) == [
        f"note: 'scans_read' {said}, which pass only as UTF-8 text. "
        "For any other content, use plughost.File."
    ]
    assert_contract(plugin(**signature))


def test_a_cache_on_a_generator_is_warned_of():
    assert_contract(plugin(gives=list[int], cache_ttl=60))
    assert_contract(plugin(gives=Iterator[int], retries=1))
    with pytest.raises(AssertionError, match=r"never cached\. Drop cache_ttl"):
        assert_contract(plugin(gives=Iterator[int], cache_ttl=60))


def test_a_generator_does_not_fit_a_point_that_returns_one_value():
    @extension_point
    def one() -> File: ...

    @extension_point
    def many() -> Iterator[File]: ...

    class Plugin:
        manifest = PluginManifest(name="scans", version="1", description="Scans.")

        def register(self, api):
            for point in (one, many):
                api.registry.implements(point)(lambda: (yield File(b"")))

    with pytest.raises(AssertionError, match="'scans:one' does not fit: it may be array") as raised:
        assert_contract(Plugin, app=Application(extension_points=[one, many]))
    assert "many" not in str(raised.value)


@pytest.mark.parametrize(
    ("side", "old", "new", "said"),
    [
        ("takes", File, File, None),
        ("takes", File, File | LookAlike, None),
        ("takes", bytes, bytes | File, None),
        ("takes", File, LookAlike, "'source' no longer takes a File"),
        ("takes", list[File], list[dict[str, str]], "'source.*' no longer takes a File"),
        ("takes", LookAlike, File, "'source' no longer takes an object"),
        ("takes", Any, File, "'source' no longer takes a value of any type"),
        ("gives", File | None, File, None),
        ("gives", Any, File, None),
        ("gives", File, LookAlike, "it may now hold an object"),
        ("gives", LookAlike, File, "it may now hold a File"),
        ("gives", Iterator[bytes], Iterator[File], "'*' may now hold a File"),
        ("gives", Iterator[File], Iterator[File], None),
        ("gives", list[File], Iterator[File], None),
        ("gives", Iterator[File], list[File], "no longer streams"),
        ("gives", File, Iterator[File], "it may now hold a list"),
    ],
)
def test_what_breaks_callers(side, old, new, said):
    saved = json.dumps(Report("scans", registered=registered(**{side: old})).to_dict())

    found = breaking_changes(SavedPlugin.model_validate_json(saved), registered(**{side: new}))

    assert [said in one.message for one in found] == ([True] if said else []), found
