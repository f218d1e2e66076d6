"""The registry, while plugins come and go."""

from hypothesis import given, settings
from hypothesis import strategies as st
from properties.shared import EXAMPLES, seeded

from support.projects import install_editable


def test_any_sequence_of_load_fail_reload_and_unload_leaves_the_registry_whole(world):
    hooks = "def startup(api): note('up ' + __name__)\ndef shutdown(api): note('down ' + __name__)"
    packages = {name: install_editable(world, name, "") for name in ("a", "b")}
    world.set("plugins.enabled", True)
    allowing = st.lists(st.sampled_from("ab"), unique=True)
    writing = st.tuples(st.sampled_from("ab"), st.sets(st.sampled_from("xyz")), st.booleans())

    @settings(seeded, max_examples=EXAMPLES // 4)
    @given(st.lists(allowing | writing, min_size=4, max_size=10))
    def check(steps):
        world.forget_imports()
        with world.open() as wb:
            for step in steps:
                if isinstance(step, list):
                    world.set("plugins.allow", step)
                else:
                    name, operations, fails = step
                    register = f"for n in {sorted(operations)}: tool(name=n)(lambda: {name!r})"
                    source = world.source(name, f"{register}\nassert {not fails}", top=hooks)
                    (packages[name] / "__init__.py").write_text(source)
                wb.reload()
                owners = {tool.name: tool.plugin for tool in wb.tools()}
                assert owners == {op: r.name for r in wb.plugins() for op in r.operations}
                assert owners == {name: wb.call(name).data for name in owners}
        for name in packages:
            journal = world.journal()
            assert journal.count(f"up {name}_plugin") == journal.count(f"down {name}_plugin")

    check()
