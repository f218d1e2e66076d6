"""An MkDocs hook that makes search work when the site is opened from disk.

A browser lets a `file:` page load scripts, but not fetch JSON or start a worker from a file. So
this writes the search index and the worker as scripts. The theme's own `offline` plugin would
load a script from a CDN for the worker.
"""

import json
from pathlib import Path

_SHIM_PATH = "search/worker_from_disk.js"
_SHIM = """\
if (location.protocol === "file:") {
  window.Worker = class extends Worker {
    constructor() { super(URL.createObjectURL(new Blob([%s]))); }
  };
}
"""


def on_config(config):
    config.extra["polyfills"] = [_SHIM_PATH]


def on_post_build(config):
    site = Path(config.site_dir)
    index = (site / "search/search_index.json").read_text(encoding="utf-8")
    (site / "search/search_index.js").write_text(f"var __index = {index}", encoding="utf-8")
    [worker] = site.glob("assets/javascripts/workers/search.*.min.js")
    source = json.dumps(worker.read_text(encoding="utf-8"))
    (site / _SHIM_PATH).write_text(_SHIM % source, encoding="utf-8")
