import tempfile
from contextlib import nullcontext
from pathlib import Path

import pytest
from filelock import FileLock

from support.docs.blocks import read_blocks
from support.docs.reader import follow
from support.world import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]


@pytest.mark.timeout(900)
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(REPOSITORY).as_posix())
def test_every_block_of_the_page_runs(page, tmp_path):
    # Pages name fixed ports, so those with a server take turns.
    serves = any(block.kind == "sh server" for block in read_blocks(page))
    turn = FileLock(Path(tempfile.gettempdir(), "plughost-docs.lock")) if serves else nullcontext()
    with turn:
        follow(page, tmp_path)
