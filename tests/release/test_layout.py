"""The two conventions of the source that import-linter cannot check."""

import ast
import sys
from functools import cache
from pathlib import Path

import plughost

ROOT = Path(plughost.__file__).parent
FILES = {
    ".".join(file.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): file
    for file in ROOT.rglob("*.py")
}
SLOW_PARTS_OF_PYTHON = {"asyncio", "ctypes", "difflib", "hashlib", "logging", "subprocess"}
LARGE_PARTS = {"plughost._engine.runtimes.worker.launch", "plughost._engine.selection.text"}
# These run at each worker's start, before it is confined, and so import as little as they can.
BOOT = {f"plughost._engine.runtimes.worker.{name}" for name in ("boot", "guardian")}
THROUGH_THE_DOOR = {
    "Home": "loading.home",
    "HomeView": "loading.home_view",
    "Host": "assembly",
    "HostOptions": "assembly",
    "Policy": "calling.execution",
    "Stream": "calling.stream",
    "Sync": "updating.sync",
    "Upgrade": "updating.upgrade",
    "execute": "calling.execution",
    "load_objects": "loading.objects",
    "lock_plugins": "updating.locking",
    "prepare_upgrade": "updating.upgrade",
    "roll_back": "updating.rollback",
    "schema_of": "schema.publishing",
}


def targets(node):
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if not isinstance(node, ast.ImportFrom):
        return []
    if node.module == "plughost._engine.host":
        return [f"plughost._engine.{THROUGH_THE_DOOR[alias.name]}" for alias in node.names]
    modules = (f"{node.module}.{alias.name}" for alias in node.names)
    return [node.module, *filter(FILES.__contains__, modules)]


@cache
def imports_at_top(module):
    body = ast.parse(FILES[module].read_bytes()).body if module in FILES else []
    return {module.rpartition(".")[0], *(one for node in body for one in targets(node))} - {""}


def is_slow(module):
    package = module.partition(".")[0]
    is_library = package not in {"plughost", *sys.stdlib_module_names}
    return is_library or module in SLOW_PARTS_OF_PYTHON or module in LARGE_PARTS


@cache
def slow_imports(module):
    """The libraries, and slow parts of Python and of the host, that importing this module loads."""
    loaded, new = set(), {module}
    while new:
        loaded |= new
        new = {imported for one in new for imported in imports_at_top(one)} - loaded
    return set(filter(is_slow, loaded))


def test_a_function_imports_only_what_loads_a_library_that_its_module_does_not():
    needless = {
        f"{module}:{node.lineno}"
        for module, file in FILES.items()
        for function in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef) and module not in BOOT
        for node in ast.walk(function)
        if targets(node) and all(slow_imports(one) <= slow_imports(module) for one in targets(node))
    }
    assert sorted(needless) == []


def test_the_path_of_each_module_has_one_private_part():
    modules = [name for name, file in FILES.items() if not file.name.startswith("__")]
    assert len(modules) > 100
    assert [name for name in modules if name.count("._") != 1] == []
