import sys
from types import ModuleType

import pytest

from plughost import Application, FunctionToolSource, PluginError
from plughost.sdk._exports import export_of
from plughost.sdk._on_dask import _reference_to


def test_scaffolds_and_dask_workers_import_an_application_by_the_same_name(monkeypatch):
    app = Application("shop", sources=[FunctionToolSource("till")])

    def add_module(name, **names):
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
        vars(sys.modules[name]).update(names)

    add_module("__mp_main__", app=app)
    assert export_of(app) is None
    with pytest.raises(PluginError, match="cannot import it"):
        _reference_to(app)

    add_module("_shop", made=app)
    add_module("shop_script", used=app)
    assert _reference_to(app) == "_shop:made"

    add_module("shop", app=app, __all__=["app"])
    assert export_of(app) == ("shop", "app")
    assert _reference_to(app) == "shop:app"
