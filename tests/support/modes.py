import sys

import pytest

from support.systems import needs_sandbox

ISOLATED = ["process", pytest.param("sandbox", marks=needs_sandbox)]
STRICTEST = "sandbox" if sys.platform == "linux" else "process"
MODES = ["none", *ISOLATED]

in_every_mode = pytest.mark.parametrize("isolation", MODES)
in_each_worker = pytest.mark.parametrize("isolation", ISOLATED)
