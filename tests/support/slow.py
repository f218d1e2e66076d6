"""Which tests are marked `slow`. `make test` leaves them out, and `.ci/run` runs them."""

import re

from support.modes import STRICTEST
from support.world import REPOSITORY


def _files(patterns):
    return {file for pattern in patterns.split() for file in REPOSITORY.glob(f"tests/{pattern}")}


# In these, most tests start a browser, an installer, a type checker or several processes.
_SLOW_FILES = _files("""
    authoring/test_check.py authoring/test_new*.py authoring/test_stubs_files_and_streams.py
    cli/test_advice.py cli/test_crash_dumps.py cli/test_operation_commands.py
    cli/test_rough_ends.py cli/test_shells.py
    console/test_console_browser.py console/test_console_command.py console/test_console_files.py
    console/test_console_forms.py console/test_console_points.py console/test_console_recovery.py
    console/test_console_reports.py console/test_console_servers.py
    docs/test_harness.py docs/test_pages.py
    engine/test_batch_crashes.py engine/test_batching.py engine/test_dask.py
    engine/test_editables.py engine/test_pools.py engine/test_remote_servers.py
    engine/test_server_faults.py engine/test_server_pins.py engine/test_warm_starts.py
    examples/test_ifc_review.py examples/test_images_plugin.py examples/test_mdvet.py
    mcp/test_mcp_replicas.py mcp/test_mcp_stdio.py
    release/test_the_suite.py
    sandbox/test_corpus.py sandbox/test_hints.py sandbox/test_hosts.py
    static_types/*.py
    surfaces/test_mcp_servers.py
    updating/test_indexes.py updating/test_lock_and_sync.py updating/test_rollback.py
    updating/test_upgrade.py
""")
# These repeat many tests in each kind of worker. Only the runs in this process are quick.
_SLOW_IN_A_WORKER = _files("""
    engine/test_nested_calls.py engine/test_streams.py surfaces/test_same_everywhere.py
""")


def is_slow(test):
    variant = set(re.findall(r"\w+", test.name.partition("[")[2]))
    # A sandbox is a worker too, so its run of a test covers most of the plain worker's.
    repeats_the_sandbox = "process" in variant and STRICTEST == "sandbox"
    is_for_an_older_kernel = any(re.fullmatch(r"abi\d", word) for word in variant)
    in_a_worker = test.path in _SLOW_IN_A_WORKER and bool(variant & {"process", "sandbox"})
    return test.path in _SLOW_FILES or repeats_the_sandbox or is_for_an_older_kernel or in_a_worker
