"""Release 1.0, and what has been recorded since, from git's history."""

import subprocess

import pytest

from support.world import REPOSITORY

RELEASE_1_0 = "351d2b2d9dd71743a2baf8a3ad20d3167b052e44"


def git(*arguments):
    command = ["git", "-C", REPOSITORY, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def require_release():
    try:
        git("rev-parse", "--verify", "--quiet", f"{RELEASE_1_0}^{{commit}}")
    except subprocess.CalledProcessError:
        pytest.exit(
            f"Release 1.0 is commit {RELEASE_1_0[:7]}, which is not in this clone. "
            "Run `git fetch --unshallow`, or clone with the whole history.",
            returncode=1,
        )


def export_release(folder):
    folder.mkdir()
    archive = folder.with_suffix(".tar")
    git("archive", "--output", archive, RELEASE_1_0)
    subprocess.run(["tar", "--extract", "--file", archive, "--directory", folder], check=True)
    return folder


def later_commits(path):
    """Return the commits after release 1.0 that changed `path`."""
    return git("rev-list", "--full-history", f"{RELEASE_1_0}..HEAD", "--", path).split()
