import json
import sys

import pytest

from plughost import ExecutionContext, PluginConfig, PluginManager
from support.world import REPOSITORY

EXAMPLE = REPOSITORY / "examples" / "rag"
REQUEST = "does hot reload keep the old version after a syntax error?"
PAGE = """\
# Glazes
Celadon is NOT a matte glaze. Grès takes it well.

```sh
# a comment, and no heading
```

## Kilns
Fire it near cone ten.
"""
GUIDES = {
    "index.md": "# Overview\nThe guides cover each version, and what to do after an error.",
    "plugins/index.md": (
        "# Loading\nA file with a syntax error is skipped.\n"
        "## Hot reload\nAfter a syntax error, the old version keeps running.\n"
        "## Removing\nDelete the old file."
    ),
    "upgrades/index.md": "# Rolling back\nAn upgrade keeps the old version on disk.",
}


def ask(world, *arguments, answer=""):
    return world.run([sys.executable, EXAMPLE / "ask.py", *arguments], input=answer)


@pytest.fixture
async def manager(tmp_path):
    (tmp_path / "page.md").write_text(PAGE, encoding="utf-8-sig", newline="\r\n")
    config = PluginConfig(custom={"docs": tmp_path})
    async with PluginManager([EXAMPLE / "plugins"], default_config=config) as manager:
        yield manager


def test_the_pipeline_finds_the_right_section_and_saves_it_once_confirmed(world):
    for name, text in GUIDES.items():
        page = world.cwd / "guides" / name
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(text)

    result = ask(world, REQUEST, "--docs", "guides", answer="y\n")
    assert result.exit_code == 0, result.text
    assert result.stdout.splitlines()[0].endswith("  plugins/index.md: Hot reload")

    note = json.loads((world.cwd / "notes.jsonl").read_text())
    scores = [passage["score"] for passage in note["passages"]]
    assert (note["request"], len(scores)) == (REQUEST, 3)
    assert 1 >= scores[0] >= scores[1] >= scores[2] > 0


def test_by_default_it_searches_this_projects_manual(world):
    # The request is the page's own opening, so the right answer survives any rewording.
    source = "how-to/class-plugins.md"
    title, opening, *_ = (REPOSITORY / "docs" / source).read_text(encoding="utf-8").split("\n\n")

    result = ask(world, opening, "--yes")
    assert result.exit_code == 0, result.text
    assert result.stdout.splitlines()[0].endswith(f"  {source}: {title.removeprefix('# ')}")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([REQUEST], "not confirmed"),
        (["xqzzy", "--yes"], "No section has"),
        ([REQUEST, "--yes", "--docs", "absent"], "no .md pages in absent"),
    ],
)
def test_otherwise_nothing_is_saved(world, arguments, said):
    result = ask(world, *arguments, answer="n\n")
    assert (result.exit_code, list(world.cwd.iterdir())) == (1, [])
    assert said in result.text
    assert "Traceback" not in result.text


@pytest.mark.parametrize(
    ("request_text", "headings"),
    [
        ("gres", {"Glazes"}),
        ("comment", {"Glazes"}),
        ("NOT", {"Glazes"}),
        ("cone NOT fire", {"Glazes", "Kilns"}),
        ("heading:ten", {"Glazes", "Kilns"}),
        ("NEAR(", {"Kilns"}),
        ('"cone', {"Kilns"}),
        ("cel*", set()),
        ("'; DROP TABLE sections; --", set()),
        ("? \0 _", set()),
        ("", set()),
    ],
)
async def test_a_request_is_searched_for_as_text(manager, request_text, headings):
    found = await manager.execute("search_docs", {"query": request_text})
    assert {passage["heading"] for passage in found} == headings


async def test_the_reranker_prefers_words_that_are_close_together(manager):
    apart = {"heading": "Apart", "content": "cone " + "clay " * 40 + "ten", "score": 1.0}
    together = {"heading": "Together", "content": "cone ten", "score": 0.8}
    context = ExecutionContext(query="cone ten")
    ranked = await manager.execute("rerank", {"items": [apart, together]}, context)
    assert [(one["heading"], one["score"]) for one in ranked] == [
        ("Together", 0.9),
        ("Apart", 0.75),
    ]
