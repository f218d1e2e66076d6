"""Operations with `command=`, and `call OP --help`."""

import json
import sys

import pytest

from support.modes import in_every_mode

TOP = "from typing import Annotated, Literal\nfrom pydantic import Field"
LOAD = '''
@tool("store_load", command="load", read_only=True)
def load(
    ref: Annotated[str, Field(description="What to load.")],
    max_rows: int = 10,
    mode: Literal["fast", "safe"] = "safe",
    strict: bool = True,
    tags: list[str] = [],
    sizes: list[int] | None = None,
    where: dict[str, int] | None = None,
) -> dict:
    """Load a model.

    It stays in the store.
    """
    return dict(locals())
'''
DEFAULTS = {
    "max_rows": 10,
    "mode": "safe",
    "strict": True,
    "tags": [],
    "sizes": None,
    "where": None,
}
WIDE = {"COLUMNS": "200"}
HOSTILE = "[/x] [bold]b[/bold] :smile: \\[a] \x1b[2J $(id) `id` \"'\\"


def simple(name, command, parameters=""):
    body = f"def run({parameters}): return dict(locals())"
    return f"@tool({name!r}, command={command!r})\n{body}\n"


def catalog(world):
    world.cli("tools", "list")
    world.forget_imports()


def completions(world, line, shell="bash"):
    variables = {
        "_PLUGHOST_COMPLETE": f"complete_{shell}",
        "COMP_WORDS": f"plughost {line}",
        "COMP_CWORD": str(line.count(" ") + 1),
        "_TYPER_COMPLETE_ARGS": f"plughost {line}",
    }
    result = world.cli(env=variables)
    assert result.stderr == ""
    return result.stdout.split() if shell == "bash" else result.stdout


@pytest.fixture
def store(world):
    world.plugin("store", LOAD, top=TOP)
    catalog(world)


@in_every_mode
def test_a_command_works_at_once_and_is_listed_afterwards(world, isolation):
    world.plugin("store", LOAD, top=TOP + "\nos.write(1, b'chatter')", isolation=isolation)

    first = world.cli("load", "--ref", "007")

    assert (first.exit_code, first.json) == (0, {"ref": "007", **DEFAULTS})
    assert "Load a model." in world.cli("--help").stdout


def test_options_are_read_by_the_schema(world, store):
    words = "--ref=true --max-rows 3 --no-strict --tags 1 --tags b --sizes 1 --sizes 2 --mode fast"

    assert world.cli("load", *words.split(), "--where", '{"a": 1}').json == {
        "ref": "true",
        "max_rows": 3,
        "mode": "fast",
        "strict": False,
        "tags": ["1", "b"],
        "sizes": [1, 2],
        "where": {"a": 1},
    }


def test_only_the_options_that_were_typed_override_args(world, store):
    given = {"ref": "a", "max_rows": 1, "strict": False, "tags": ["t"]}

    result = world.cli("load", "--args", "-", "--max-rows", "2", input=json.dumps(given))

    assert result.json == DEFAULTS | given | {"max_rows": 2}


@pytest.mark.parametrize(
    ("options", "pairs"),
    [([], []), (["--ref", "a", "--mode", "x"], ["ref=a", "mode=x"]), (["--where={"], ["where={"])],
)
def test_it_fails_as_call_does(world, store, options, pairs):
    own, call = (
        world.cli("load", *options, "--json"),
        world.cli("call", "store_load", *pairs, "--json"),
    )

    assert (own.exit_code, own.json["error"]) == (1, call.json["error"])


def test_it_needs_confirmation_and_opens_a_document(world):
    world.plugin("bin", "tool('bin_empty', command='empty', confirm=True)(lambda: 'emptied')")

    assert world.cli("empty", "--json").json["error"]["code"] == "needs_confirmation"
    assert world.cli("empty", "-y").stdout == "emptied\n"
    assert "no such file" in world.cli("empty", "-y", "--open", "gone.ifc").stderr
    assert world.cli("empty", "--nothing").exit_code == 2


def test_help_and_completion_import_no_plugin(world):
    world.plugin("store", LOAD, top=TOP, manifest="eager=True")
    catalog(world)

    listed = world.cli("--help")
    page = world.cli("load", "--help", env=WIDE).stdout
    call = world.cli("call", "store_load", "--help", env=WIDE).stdout

    assert "Load a model." in listed.stdout
    assert ("not listed" in listed.stdout, listed.stderr) == (False, "")
    for text in ("stays in the store", "What to load. [required]", "fast, safe", "[default: 10]"):
        assert text in page
        assert text in call
    assert all(option in page for option in ("--max-rows", "--no-strict", "--open"))
    assert all(pair in call for pair in ("max_rows=INTEGER", "tags=JSON", "call store_load"))
    assert completions(world, "lo") == ["load"]
    assert completions(world, "load --m") == ["--max-rows", "--mode"]
    assert completions(world, "load --mode f") == ["fast"]
    assert completions(world, "call st") == ["store_load"]
    assert world.cli("lod").exit_code == 2
    assert world.journal() == []


def test_the_help_says_what_the_catalog_lacks_and_how_to_mend_it(world):
    world.plugin("store", LOAD, top=TOP)

    line = world.cli("--help").stdout.strip().splitlines()[-1]

    assert "store" in line
    assert completions(world, "load --r") == completions(world, "call st") == []
    assert world.journal() == []
    world.cli(*line.partition("run: plughost ")[2].split())
    assert "Load a model." in world.cli("--help").stdout


def test_the_help_of_call_loads_only_for_an_operation_that_it_does_not_know(world, store):
    world.plugin("late", simple("late_run", None, "speed: float"))

    assert "The operation to call." in world.cli("call", "--help").stdout
    assert "ref=TEXT" in world.cli("call", "--help", "store_load").stdout
    assert world.journal() == []
    assert "speed=NUMBER" in world.cli("call", "late_run", "--help").stdout
    assert world.journal() == ["import late"]
    assert "Did you mean 'late_run'?" in world.cli("call", "late_rum", "--help").stderr


def test_an_unknown_command_points_to_what_was_meant(world, store):
    assert "'plughost plugins doctor'" in world.cli("doctor").stderr
    assert "'plughost call store_load'" in world.cli("store_load", env=WIDE).stderr
    assert "Did you mean 'load'?" in world.cli("lod").stderr


def test_a_plugin_that_fails_is_named_only_if_the_command_is_not_found(world):
    world.plugin("broken", "raise ValueError('no database')")
    world.plugin("store", LOAD, top=TOP)

    assert world.cli("load", "--ref", "a").stderr == ""
    unknown = world.cli("save")
    assert (unknown.exit_code, "no database" in unknown.stderr) == (2, True)


def test_a_thread_from_the_search_does_not_keep_the_program_alive(world):
    top = "import threading\nthreading.Thread(target=time.sleep, args=[600], daemon=False).start()"
    world.plugin("stuck", simple("stuck_run", "go", "n: int"), top=top)

    assert world.cli("go").exit_code == 1


def test_a_denied_plugin_has_no_command(world, store):
    world.cli("plugins", "deny", "store")

    assert "Load a model." not in world.cli("--help").stdout
    assert (world.cli("load", "--ref", "a").exit_code, world.journal()) == (2, [])


def test_broken_settings_leave_the_help_working(world, store):
    world.settings_file.write_text("[plugins")

    listed = world.cli("--help")

    assert (listed.exit_code, "cannot be listed" in listed.stdout) == (0, True)
    assert world.cli("call", "store_load", "--help").exit_code == 0
    assert "settings.toml" in world.cli("load").stderr
    assert completions(world, "lo") == []


def test_the_hosts_command_wins_with_a_warning_where_it_matters(world):
    world.plugin("rival", simple("rival_audit", "audit") + simple("rival_plugins", "plugins"))
    catalog(world)
    advice = "run: plughost call rival_audit"

    audit = world.cli("audit", "--json")

    assert ("entries" in audit.json, advice in audit.stderr) == (True, True)
    assert advice in world.cli("--help").stderr
    assert advice in world.cli("plugins", "doctor").stderr
    assert "call rival_plugins" in world.cli("plugins", "--ref", "a").stderr
    assert "plughost call rival_audit" in world.cli("tools", "show", "rival_audit").stdout
    for unrelated in ("plugins list", "settings list", "call rival_audit"):
        assert world.cli(*unrelated.split()).stderr == ""


def test_a_command_that_needs_more_words_warns_of_a_clash_only_after_wrong_usage(world):
    world.plugin("rival", simple("rival_tools", "tools") + simple("rival_run", "run"))
    catalog(world)

    assert world.cli("tools", "list").stderr == ""
    assert "call rival_tools" in world.cli("tools").stderr
    assert "call rival_run" in world.cli("run").stderr


def test_the_hosts_option_wins_with_a_warning(world):
    parameters = "json: str = '', help: str = '', cache: bool = True, no_cache: int = 0, from_=0"
    world.plugin("rival", simple("rival_run", "go", parameters))

    result = world.cli("go", "--json", "--no-cache", "--from", "1", "--args", '{"json": "a"}')

    assert result.json["data"] == {
        "json": "a",
        "help": "",
        "cache": False,
        "no_cache": 0,
        "from_": 1,
    }
    for shown in (result, world.cli("go", "--help"), world.cli("plugins", "doctor")):
        for key in ("json", "help", "no_cache"):
            assert f"plughost call rival_run {key}=VALUE" in shown.stderr


def test_tools_show_gives_the_command(world, store):
    lines = world.cli("tools", "show", "store_load").stdout.splitlines()

    assert ["command", "plughost", "load"] in [line.split() for line in lines]


@pytest.fixture
def hostile(world):
    register = f"""
    text = {HOSTILE!r}
    @tool("odd_run", command="odd", description=text + "\\n\\n" + text)
    def run(mode: Annotated[Literal[text, "calm"], Field(description=text)] = text): ...
    """
    world.plugin("odd", register, top=TOP)
    catalog(world)


@pytest.mark.parametrize("rich", ["1", "0"])
def test_a_plugins_text_stays_text_in_the_help(world, hostile, rich):
    for words, times in (([], 1), (["odd"], 5), (["call", "odd_run"], 5)):
        page = world.cli(*words, "--help", env={"COLUMNS": "400", "TYPER_USE_RICH": rich})

        assert (page.exit_code, "\x1b" in page.text) == (0, False)
        assert page.stdout.count("[bold]b[/bold]") == times
        if rich == "1":  # the plain page is wrapped
            assert page.stdout.count(HOSTILE.replace("\x1b", "\\x1b")) == times


def test_completion_gives_a_shell_nothing_to_expand(world, hostile):
    assert completions(world, "odd --mode ") == ["calm"]
    for line in ("od", "odd --mo"):
        described = completions(world, line, "zsh").partition('":"')[2].rpartition('"')[0]
        assert "id id" in described
        assert not set(described) & set("$`\\\"'[]():\x1b")


def test_an_odd_schema_breaks_no_help(world):
    keys = ["", "-", "a b", "x/y", "a=b", "$(id)", "\x1b[2J\n", "[/x]", "a_b", "a-b", "größe"]
    members = [
        True,
        None,
        {"type": [[]]},
        {"$ref": 1},
        {"anyOf": 1},
        {"enum": 1},
        {"description": 1},
    ]
    members += [{"type": "array", "prefixItems": 1}, {"$ref": "#/$defs/gone"}]
    properties = {key: {"type": "string"} for key in keys}
    properties |= {f"m{number}": member for number, member in enumerate(members)}
    register = f"""
    tool("odd_run", command="odd")(lambda **given: given)
    schema = api.registry._staged()[0].input_schema
    schema.update(properties={properties!r}, required=1)
    """
    world.plugin("odd", register, isolation="process")
    catalog(world)

    for words in ([], ["odd"], ["call", "odd_run"]):
        page = world.cli(*words, "--help")
        assert (page.exit_code, "\x1b" in page.text) == (0, False), page.text
    options = set(completions(world, "odd --")) - {f"--m{n}" for n in range(len(members))}
    shared = {"--args", "--open", "--save", "--stream", "--yes", "--json", "--help"}
    assert options == {"--a-b", "--größe", *shared}
    for number in range(len(members)):
        assert "Traceback" not in world.cli("odd", f"--m{number}", "1").text


APPLICATION = """
import typer
from plughost import Application, FunctionToolSource
from plughost.cli import build, main

own, services = FunctionToolSource("own"), FunctionToolSource("services")
own.tool("own_greet", command="greet", description="Say *hello* [now].")(lambda who: f"hi {who}")
services.tool("secret", required_capabilities=[])(lambda: 1)
app = Application("acme", sources=[own], services=[services])

def hello():
    print("own hello")
"""


@pytest.fixture
def acme(world, monkeypatch):
    monkeypatch.setenv("ACME_HOME", str(world.root / "acme"))
    source = world.source("press", simple("press_print", "print") + simple("press_hello", "hello"))
    world.install("press", source, group="acme.plugins")

    def program(code):
        script = world.root / "acme.py"
        script.write_text(APPLICATION + code)
        world.run([sys.executable, str(script), "plugins", "allow", "press"])
        return lambda *words: world.run([sys.executable, str(script), *words])

    return program


def test_main_has_the_commands_of_plugins_and_of_the_applications_sources(world, acme):
    run = acme("main(app)")

    assert run("greet", "--who", "you").stdout == "hi you\n"
    assert "no operation 'secret'" in run("call", "secret", "--help").stderr
    assert run("print").json == {}


def test_an_application_adds_its_commands_and_callback(acme):
    run = acme("""
cli = build(app)
cli.rich_markup_mode = "markdown"
mine = typer.Typer()
mine.command()(hello)
cli.add_typer(mine)

@cli.callback()
def options(loud: bool = False):
    if loud:
        print("LOUD")

cli()
""")

    assert run("--loud", "print").stdout == "LOUD\n{}\n"
    hello = run("hello")
    assert (hello.stdout, "acme call press_hello" in hello.stderr) == ("own hello\n", True)
    assert "Say *hello* [now]." in run("--help").stdout


def test_a_program_that_mounts_the_commands_is_told_to_use_call(acme):
    run = acme("cli = typer.Typer()\ncli.add_typer(build(app))\ncli.command()(hello)\ncli()")

    assert "acme call press_print" in run("plugins", "doctor").stderr
    assert "who=VALUE" in run("call", "own_greet", "--help").stdout
    assert run("hello").stdout == "own hello\n"


def test_a_mount_with_a_name_has_the_commands(acme):
    run = acme("cli = typer.Typer()\ncli.add_typer(build(app), name='ext')\ncli()")

    assert run("ext", "greet", "--who", "you").stdout == "hi you\n"
