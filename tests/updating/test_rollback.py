from support.modes import in_each_worker
from support.releases import current, environments, ok, release, running, start_with, state


def install(world, version):
    release(world, version)
    world._home.install(f"app-dist=={version}", False)


def rollback(world):
    return world.cli("plugins", "rollback", "app")


def test_it_restores_the_environment_and_the_pin_offline_and_can_be_undone(world, index):
    start_with(world)
    settings = world.settings_file.read_bytes()
    release(world, "2.0")
    ok(world.cli("plugins", "upgrade", "app", "-y"))
    index.requests.clear()

    assert ok(rollback(world)).stdout == "Rolled app-dist back from 2.0 to 1.0.\n"
    assert (running(world)[0], world.settings_file.read_bytes()) == ("1.0", settings)
    [shown] = world.cli("plugins", "show", "app", "--json").json["plugins"]
    assert shown["previous_version"] == "2.0"
    ok(rollback(world))
    assert (running(world)[0], index.requests) == ("2.0", [])


def test_installs_over_a_pin_keep_the_pinned_version_and_do_not_pile_up(world):
    start_with(world)
    for version in ("2.0", "3.0", "4.0"):
        install(world, version)

    assert "no longer matches its pin" in world.cli("plugins", "list").stdout
    assert len(environments(world)) == 2
    for kind in ("envs/notes", "pins/stamps"):
        assert sorted(one.stem for one in (world.home / kind).iterdir()) == [
            one.name for one in environments(world)
        ]
    ok(rollback(world))
    assert running(world)[0] == "1.0"


def test_installing_the_same_version_again_does_not_cost_the_way_back(world):
    start_with(world, pin=False)
    install(world, "2.0")
    install(world, "2.0")

    ok(rollback(world))

    assert running(world)[0] == "1.0"


def test_a_pin_that_came_later_is_not_dropped(world):
    start_with(world, pin=False)
    install(world, "2.0")
    world.allow("app", pin=True)

    assert "pinned as it is now" in ok(rollback(world)).stdout
    assert running(world)[0] == "1.0"
    assert world._home.settings().plugin("app").digest


def test_an_earlier_environment_that_was_edited_is_not_trusted(world):
    start_with(world)
    old = current(world)
    release(world, "2.0")
    ok(world.cli("plugins", "upgrade", "app", "-y"))
    (old / "shared_lib.py").write_text("V = 'edited'")

    assert "shared_lib.py was edited" in rollback(world).stderr
    assert "no longer matches its pin" in world.cli("plugins", "list").stdout


def test_with_no_earlier_version_it_changes_nothing(world):
    start_with(world)
    before = state(world)

    assert "No earlier version of app-dist has been kept." in rollback(world).stderr
    assert state(world) == before


@in_each_worker
def test_no_environment_is_removed_under_a_running_host(world, isolation):
    start_with(world, "tool(name='ping')(lambda: 1)", pin=False, settings={"isolation": isolation})
    first = current(world)
    with world.open() as wb:
        wb.call("ping").unwrap()
        install(world, "2.0")
        install(world, "3.0")
        ok(world.cli("plugins", "uninstall", "app"))

        assert wb.call("app_versions").data == ["1.0", "1.0"]  # it imports its dependency only now
        assert environments(world) == [first]

    install(world, "4.0")
    assert environments(world) == [current(world)]


def test_a_host_that_has_not_yet_started_the_plugin_takes_the_current_version(world):
    start_with(world, pin=False)
    running(world)
    with world.open() as wb:
        install(world, "2.0")
        install(world, "3.0")

        assert wb.call("app_versions").data[0] == "3.0"
