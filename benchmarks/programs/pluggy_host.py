"""An application on pluggy, which loads its plugins through the gate or without it."""

import sys

import pluggy

GROUP = "bench.hooks"

manager = pluggy.PluginManager("bench")
if sys.argv[1] == "gated":
    from plughost import Application

    for name, plugin in Application(object_groups=[GROUP]).load_objects(GROUP).items():
        manager.register(plugin, name)
else:
    manager.load_setuptools_entrypoints(GROUP)
print(sum(manager.hook.answer()))
