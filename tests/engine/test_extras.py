import json

import pytest

from plughost import PluginError
from plughost._engine.base import extras

GIT = {"vcs": "git", "commit_id": "0" * 40, "requested_revision": "v1.1"}


@pytest.mark.parametrize(
    ("origin", "wanted"),
    [
        (None, "/path/to/plughost[reload]"),
        (
            {"url": "file:///src/plughost", "dir_info": {}},
            "plughost[reload] @ file:///src/plughost",
        ),
        (
            {"url": "https://git.example/plughost", "vcs_info": GIT},
            "plughost[reload] @ git+https://git.example/plughost@v1.1",
        ),
    ],
)
def test_a_missing_extra_is_to_be_installed_from_where_the_host_came(
    world, monkeypatch, origin, wanted
):
    info = world.site / "plughost-1.1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: plughost\nVersion: 1.1.0\n")
    if origin:
        (info / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.setattr(extras, "find_spec", lambda module: None)

    with pytest.raises(PluginError, match="Reloading needs the 'reload' extra") as raised:
        extras.require_extra("reload", "Reloading")
    assert raised.value.hint[:-1].endswith(wanted)
