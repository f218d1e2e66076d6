"""The test of the pages is worth only as much as its power to fail."""

from importlib.metadata import distributions

import pytest

from support.docs.blocks import PageError
from support.docs.reader import follow


@pytest.fixture
def follow_page(tmp_path):
    def follow_page(*blocks):
        page = tmp_path / "page.md"
        page.write_text("".join(f"```{fence}\n{text}\n```\n\n" for fence, text in blocks))
        follow(page, tmp_path)

    return follow_page


@pytest.mark.parametrize(
    ("fence", "text", "reason"),
    [
        ("bash", "true", "'bash' is unknown"),
        ("", "true", "'' is unknown"),
        ("toml", "a = ", "not valid toml"),
        ("sh", "false\ntrue", "exited with 1, not 0"),
        ("sh", "make no_such_target", "exited with 2"),
        ("sh fails", "true", "exited with 0, not 1"),
        ("sh server", "true", "did not stay up"),
        ("python", "import asyncio\nawait asyncio.sleep(0)\n1 / 0", "ZeroDivisionError"),
        ("python", "import os; os._exit(0)", "Python died"),
    ],
)
def test_a_bad_block_fails_its_page(follow_page, fence, text, reason):
    with pytest.raises(PageError, match=rf"(?s)page\.md:1: .*{reason}"):
        follow_page((fence, text))


def test_blocks_build_on_each_other_and_installs_stay_with_the_page(follow_page, tmp_path):
    follow_page(
        ("python", "import os, pathlib\nword = 'first'"),
        ("sh", "plughost plugins new sample\ncd sample\npip install -e .\nexport WORD=second"),
        ('text title="words/third.txt"', "third"),
        ("sh server", "cat"),
        (
            "python",
            "import plughost_sample\n"
            "third = pathlib.Path('words/third.txt').read_text()\n"
            "pathlib.Path('all.txt').write_text(f\"{word} {os.environ['WORD']} {third}\")",
        ),
    )

    assert (tmp_path / "work/sample/all.txt").read_text() == "first second third\n"
    assert not list(distributions(name="plughost-sample"))


def test_the_repository_installs_offline_with_all_its_files(follow_page, tmp_path):
    follow_page(
        ("sh", "pip install --no-compile '/path/to/plughost[mcp]'\nplughost plugins new sample"),
        ("python", "import plughost, sys\nassert plughost.__file__.startswith(sys.prefix)"),
    )

    assert (tmp_path / "work/sample/pyproject.toml").is_file()
