"""The command line. It is read before anything is installed, so it uses no other package."""

import argparse
import re
from dataclasses import dataclass
from pathlib import Path

BENCHMARKS = Path(__file__).resolve().parents[1]
REPOSITORY = BENCHMARKS.parent
PAGE = REPOSITORY / "docs" / "performance.md"
CHART = REPOSITORY / "docs" / "images" / "performance.svg"
FIGURES_ON_PAGE = re.compile(r"(?<=<!-- figures -->).*?(?=<!-- /figures -->)", re.DOTALL)

GROUPS = {
    "handlers": "A `def` handler",
    "calls": "An async handler",
    "startup": "Start-up",
    "growth": "Growth",
    "isolation": "Workers",
    "streams": "Files and streams",
    "network": "Network by host",
    "servers": "MCP servers",
    "pins": "Pins of whole environments",
    "selection": "Selection quality",
    "search": "Search speed",
    "batches": "Batches",
    "memory": "A long-running manager",
    "console": "Web console",
}
SELECTION_SETS = ("toole", "bfcl")


@dataclass(frozen=True)
class Options:
    groups: tuple[str, ...]
    quick: bool
    selection: Path | None
    write: bool

    def size(self, full: int, *, quick: int) -> int:
        return quick if self.quick else full


def parse_options() -> Options:
    parser = argparse.ArgumentParser(description="Measure plughost beside its peers.")
    add = parser.add_argument
    add("--only", nargs="+", choices=GROUPS, metavar="NAME", help=f"of: {', '.join(GROUPS)}")
    add("--quick", action="store_true", help="small sizes, for checking the harness")
    add("--selection", type=_data_folder, metavar="FOLDER", help="the selection data")
    add("--write", action="store_true", help="update docs/performance.md and its chart")
    given = parser.parse_args()
    if given.write and (given.quick or given.only):
        parser.error("--write replaces the whole table, so it takes neither --quick nor --only")
    if given.write and not (PAGE.is_file() and FIGURES_ON_PAGE.search(PAGE.read_text("utf-8"))):
        parser.error(f"--write needs <!-- figures --> and then <!-- /figures --> in {PAGE}")
    groups = tuple(group for group in GROUPS if group in (given.only or GROUPS))
    return Options(groups, given.quick, given.selection, given.write)


def _data_folder(text: str) -> Path:
    folder = Path(text).expanduser().resolve()
    files = [f"{name}.{part}.jsonl" for name in SELECTION_SETS for part in ("tools", "queries")]
    if missing := [file for file in files if not (folder / file).is_file()]:
        raise argparse.ArgumentTypeError(f"{folder} lacks {', '.join(missing)}")
    return folder
