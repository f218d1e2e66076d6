"""A faulty workflow is refused whole, before any step runs."""

import pytest

from plughost.workflows import WorkflowError, check_workflow, run_workflow

GOOD_STEP = '[steps.first]\ncall = "storeys"\n'


def problems_of(wb, path):
    with pytest.raises(WorkflowError) as refusal:
        run_workflow(wb, path)
    assert refusal.value.code == "invalid_workflow"
    assert not any(plugin["calls"] for plugin in wb.health().values())
    return refusal.value.problems


@pytest.mark.parametrize(
    ("step", "problem"),
    [
        ('call = "ehco"', "no operation named 'ehco'. Did you mean 'echo'?"),
        ('call = "demolish"', "'demolish' is not read-only"),
        ("", "steps.second.call is missing"),
        ("call = 3", "steps.second.call must be a valid string"),
        ('call = "echo"\nexpcet = []', "expcet is not a known key. Did you mean 'expect'?"),
        ('call = "echo"\nexpect = { that = "data", mesage = "" }', "Did you mean 'message'?"),
        ('call = "echo"\nexpect = [3]', "steps.second.expect[0] must be a table"),
        ('call = "echo"\ntimeout = 0', "timeout must be greater than 0"),
        ('call = "echo"\ntimeout = inf', "timeout must be a finite number"),
        ('call = "echo"\nargs = { valeu = 1 }', "no such argument. Did you mean 'value'?"),
        ('call = "echo"\nargs_from = { valeu = "steps.first" }', "Did you mean 'value'?"),
        ('call = "echo"\nargs = { value = nan }', "no nan or inf"),
        (f'call = "echo"\nargs.value{".a" * 300} = 1', "within the limits"),
        ('call = "total"', "'total' requires 'numbers'"),
        ('call = "echo"\nargs.value = 1\nargs_from.value = "steps.first"', "in args too"),
        ('call = "echo"\nneeds = "frist"', "no step named 'frist'. Did you mean 'first'?"),
        ('call = "echo"\nneeds = "second"', "cannot wait for itself"),
        ('call = "echo"\nargs_from.value = "data"', "begins with steps.NAME"),
        ('call = "echo"\nshow = "steps.frist"', "Did you mean 'first'?"),
    ],
)
def test_a_faulty_step_is_named_with_its_cure(wb, workflow, step, problem):
    [found] = problems_of(wb, workflow(f"{GOOD_STEP}[steps.second]\n{step}"))
    assert "steps.second" in found
    assert problem in found


@pytest.mark.parametrize(
    ("expression", "problem"),
    [
        ("", "incomplete"),
        ("data.storeys[", "incomplete"),
        ("data.since == 1", "at character 15. A literal is written as"),
        ("__import__('os')", "no function __import__()"),
        ("lenght(data.storeys)", "Did you mean 'length'?"),
        ("length(data, data)", "must be 1, not 2"),
        ("not_null()", "must be 1 or more, not 0"),
        ("data.storeys[?name == false]", "Write false in backticks"),
        ("storeys", "begins with data or steps.NAME, not with just storeys"),
        ("steps.*", "not with just steps"),
        ("keys(@)", "not with just @"),
        ("!data.owner", "Write !(a.b)"),
        ("!(data.storys)", "data has no 'storys'. Did you mean 'storeys'?"),
        ("data.storeys[?hieght > `3`]", "data.storeys[] has no 'hieght'. Did you mean 'height'?"),
        ("data | owner.nmae", "data.owner has no 'nmae'"),
        ("data.storeys.name", "It is not an object"),
        ("steps.first.sinse", "steps.first has no 'sinse'"),
        pytest.param("(" * 5000 + "data" + ")" * 5000, "nested too deeply", id="deep"),
    ],
)
def test_a_faulty_expression_is_found_without_running_it(wb, expression, problem):
    steps = {"first": {"call": "storeys"}, "second": {"call": "storeys", "expect": expression}}
    [found] = problems_of(wb, {"version": 1, "steps": steps})
    assert found.startswith("steps.second.expect[0]: ")
    assert problem in found


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("data.extras.anything", None),
        ("data.owner.name", None),
        ("data.storeys[-1].name", "First"),
        ("data.storeys[:1].name", ["Ground"]),
        ("data.storeys[?height > `3`].name | [0]", "Ground"),
        ("data.storeys[].{label: name} | [0].label", "Ground"),
        ("max_by(data.storeys, &height).name", "Ground"),
        ("{s: data.storeys}.s[0].height", 4),
        ("data.*[] | length(@)", 3),
        ("steps.{n: first.storeys[1].height}", {"n": 3}),
        ("steps | first | storeys[*].height", [4, 3]),
    ],
)
def test_a_sound_expression_is_not_mistaken_for_a_fault(wb, expression, value):
    steps = {"second": {"call": "storeys", "show": expression}, "first": {"call": "storeys"}}
    report = run_workflow(wb, {"version": 1, "steps": steps})
    assert report.ok
    assert report.steps["second"].shown == value


def test_all_problems_are_reported_at_once(wb, workflow):
    path = workflow("""
        [steps.a]
        call = "demolish"
        needs = "b"
        [steps.b]
        call = "echo"
        args_from.value = "steps.c"
        [steps.c]
        call = "nothing_like_it"
        expect = "data == steps.a"
    """)
    side_effects, unknown, cycle = problems_of(wb, path)
    assert "not read-only" in side_effects
    assert "no operation named 'nothing_like_it'" in unknown
    assert "a -> b -> c -> a" in cycle


def test_a_hyphen_in_a_step_name_gets_advice_on_quoting(wb):
    steps = {"top-floor": {"call": "echo"}, "b": {"call": "echo", "show": "steps.top-floor"}}
    [found] = problems_of(wb, {"version": 1, "steps": steps})
    assert 'steps."top-floor"' in found


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"", "Begin it with: version = 1"),
        (b"version = true", "Begin it with: version = 1"),
        (b"version = 2\nnovelty = 1", "version = 2, and this release reads 1"),
        (b"version = 1\n[steps]", "at least one step"),
        (b"version = 1\n[[steps]]\ncall = 'echo'", "[steps.NAME]"),
        (b"version = 1\n[step.a]\ncall = 'echo'", "Did you mean 'steps'?"),
        (b"version = 1\n[steps.'a b']\ncall = 'echo'", "'a b' must match"),
        (b"version = 1\nconcurrency = 0\nsteps.a.call = 'echo'", "concurrency must be greater"),
        (b"version = 1\n[steps.a]\n[steps.a]", "not valid TOML"),
        ("version = 1\nname = 'é'".encode("latin-1"), "not UTF-8 (line 2)"),
        pytest.param(b"a = " + b"[" * 5000, "nested too deeply", id="deep"),
        pytest.param(b"#" * (1024 * 1024 + 1), "larger than 1048576 bytes", id="large"),
        pytest.param(
            b"version = 1\n" + b"".join(b"steps.s%d.call = 'echo'\n" % n for n in range(1001)),
            "1001 steps, and the limit is 1000",
            id="many",
        ),
    ],
)
def test_a_faulty_file_is_refused(wb, tmp_path, content, problem):
    (tmp_path / "checks.toml").write_bytes(content)
    assert problem in " ".join(problems_of(wb, tmp_path / "checks.toml"))


@pytest.mark.parametrize("name", ["absent.toml", "."])
def test_a_path_that_is_no_file_is_refused(wb, name):
    [found] = problems_of(wb, name)
    assert "cannot be read" in found


def test_checking_alone_runs_nothing(wb, workflow):
    assert check_workflow(wb, workflow(GOOD_STEP)) == ["first"]
    assert wb.health()["functions"]["calls"] == 0
