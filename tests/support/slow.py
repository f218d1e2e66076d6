"""Which tests are marked `slow`. `make test` leaves them out, and `.ci/run` runs them."""

import re

from support.world import REPOSITORY

# In these, most tests start a browser, an installer, a type checker or several processes.
_PATTERNS = """
    authoring/test_new*.py
    cli/test_advice.py cli/test_crash_dumps.py cli/test_operation_commands.py
    cli/test_rough_ends.py cli/test_shells.py
    console/test_console_browser.py console/test_console_command.py console/test_console_files.py
    console/test_console_forms.py console/test_console_points.py console/test_console_recovery.py
    console/test_console_reports.py console/test_console_servers.py
    docs/test_harness.py docs/test_pages.py
    engine/test_batch_crashes.py engine/test_dask.py engine/test_editables.py engine/test_pools.py
    engine/test_remote_servers.py engine/test_server_faults.py engine/test_server_pins.py
    examples/test_ifc_review.py examples/test_images_plugin.py examples/test_mdvet.py
    mcp/test_mcp_replicas.py
    sandbox/test_corpus.py sandbox/test_hosts.py
    static_types/*.py
    updating/test_indexes.py updating/test_lock_and_sync.py updating/test_upgrade.py
"""
_FILES = {file for pattern in _PATTERNS.split() for file in REPOSITORY.glob(f"tests/{pattern}")}
_OLDER_KERNEL = re.compile(r"\babi\d\b")


def is_slow(test):
    if test.name.endswith("[README.md]"):
        return False
    return test.path in _FILES or bool(_OLDER_KERNEL.search(test.name))
