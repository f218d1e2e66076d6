"""The plugin `ledger`, which never changes: the stored samples were made with it."""

import shutil

from support.world import REPOSITORY

SAMPLES = REPOSITORY / "tests/formats"


def install_ledger(packages):
    """Put it in a folder of packages, as an installer would."""
    skipped = shutil.ignore_patterns("pyproject.toml", "__pycache__")
    shutil.copytree(SAMPLES / "ledger", packages, ignore=skipped, dirs_exist_ok=True)


def ledger_source(folder):
    """Its author's project folder."""
    skipped = shutil.ignore_patterns("*.dist-info", "__pycache__")
    return shutil.copytree(SAMPLES / "ledger", folder, ignore=skipped)
