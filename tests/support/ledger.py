"""The plugin `ledger`, which never changes: the stored samples were made with it."""

import shutil
import zipfile

from support.world import REPOSITORY

SAMPLES = REPOSITORY / "tests/formats"


def install_ledger(packages):
    """Put it in a folder of packages, as an installer would."""
    skipped = shutil.ignore_patterns("pyproject.toml", "__pycache__")
    shutil.copytree(SAMPLES / "ledger", packages, ignore=skipped, dirs_exist_ok=True)


def ledger_wheel(folder):
    """The same bytes on every machine, since a lock holds their hash."""
    source, wheel = SAMPLES / "ledger", folder / "ledger-1.0.0-py3-none-any.whl"
    names = [line.partition(",")[0] for line in next(source.glob("*/RECORD")).read_text().split()]
    with zipfile.ZipFile(wheel, "w") as archive:
        for entry in map(zipfile.ZipInfo, names):
            entry.create_system = 3
            archive.writestr(entry, (source / entry.filename).read_bytes())
    return wheel


def ledger_source(folder):
    """Its author's project folder."""
    skipped = shutil.ignore_patterns("*.dist-info", "__pycache__")
    return shutil.copytree(SAMPLES / "ledger", folder, ignore=skipped)
