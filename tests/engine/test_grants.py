import pytest

from plughost import Application, ExecutionContext, FunctionToolSource, PluginManager
from support.class_plugins import plugin
from support.modes import in_every_mode

USERS = [None, ExecutionContext(user_id="a"), ExecutionContext(user_id="b")]


@in_every_mode
@pytest.mark.parametrize("capability", ["document_read", "llm_call", "vector_store"])
async def test_a_grant_after_a_revocation_holds_only_in_its_scope(world, isolation, capability):
    """The three were held by default, from the application and from the user."""
    register = f"tool('peek', required_capabilities=[{capability!r}])(lambda: 1)"
    world.plugin("reader", register, isolation=isolation, grant=["vector_store"])
    async with PluginManager(app=Application(grant=["llm_call"])) as manager:

        async def allowed():
            return [(await manager.workbench.invoke("peek", context=user)).ok for user in USERS]

        assert await allowed() == [True, True, True]
        manager.revoke_permission("reader", capability)
        manager.security.grant("reader", capability, user_id="a")
        assert await allowed() == [False, True, False]
        await manager.workbench.reload()
        assert await allowed() == [False, True, False]
        manager.grant_permission("reader", capability)
        assert await allowed() == [True, True, True]


@in_every_mode
async def test_removing_the_users_grant_leaves_the_applications(world, isolation):
    both = ["llm_call", "vector_store"]
    world.plugin("installed", isolation=isolation, grant=both)
    for name in ("source", "probe"):
        world.set(f"plugin.{name}.grant", both)
    source = FunctionToolSource("source", grant=["llm_call"])
    async with PluginManager(app=Application(sources=[source])) as manager:
        await manager.register(plugin(permissions=["llm_call"]))
        manager.grant_permission("installed", "llm_call")
        for users, held in ((both, set(both)), ([], {"llm_call"})):
            for name in ("installed", "source", "probe"):
                world.set(f"plugin.{name}.grant", users)
            await manager.workbench.reload()
            for name in ("installed", "source", "probe"):
                assert {one for one in both if manager.security.check(name, one)} == held
                assert manager.security.get_grants(name) == held
