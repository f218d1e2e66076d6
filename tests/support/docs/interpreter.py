"""The process that runs a page's Python blocks. Each is a line of JSON, answered by one line."""

import ast
import asyncio
import importlib
import json
import os
import site
import sys
import traceback
import types


def run(request, namespace, runner):
    os.chdir(request["folder"])
    os.environ.update(request["variables"])
    # A shell block may have installed something since the last Python block.
    site.addsitedir(site.getsitepackages()[0])
    importlib.invalidate_caches()
    source = "\n" * request["line"] + request["text"]
    code = compile(source, request["page"], "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if awaitable := eval(code, namespace):
        runner.run(awaitable)


def main():
    requests, answers = open(int(sys.argv[1])), open(int(sys.argv[2]), "w")  # noqa: SIM115
    sys.argv[:], sys.path[0] = [""], ""  # as at an interactive prompt
    sys.modules["interpreter"] = sys.modules["__main__"]
    page = sys.modules["__main__"] = types.ModuleType("__main__")
    with asyncio.Runner() as runner:
        for line in requests:
            failure = None
            try:
                run(json.loads(line), vars(page), runner)
            except BaseException:
                failure = traceback.format_exc()
            print(json.dumps(failure), file=answers, flush=True)


if __name__ == "__main__":
    main()
