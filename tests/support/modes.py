import sys

import pytest

_for_linux = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is for Linux")

ISOLATED = ["process", pytest.param("sandbox", marks=_for_linux)]
MODES = ["none", *ISOLATED]

in_every_mode = pytest.mark.parametrize("isolation", MODES)
in_each_worker = pytest.mark.parametrize("isolation", ISOLATED)
