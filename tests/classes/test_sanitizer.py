import pytest

from plughost import InputSanitizer, PluginValidationError
from support.class_plugins import field

sanitize = InputSanitizer.sanitize


@pytest.mark.parametrize(
    ("kind", "given", "meant"),
    [
        ("boolean", "false", False),
        ("boolean", "Yes", True),
        ("boolean", 0, False),
        ("integer", "12", 12),
        ("integer", 4.0, 4),
        ("number", "2.5", 2.5),
        ("string", 7, "7"),
        ("array", (1, 2), [1, 2]),
        ("object", {"a": 1}, {"a": 1}),
    ],
)
def test_a_value_is_coerced_when_its_meaning_is_kept(kind, given, meant):
    clean = sanitize({"x": given}, [field("x", kind)])["x"]
    assert (clean, type(clean)) == (meant, type(meant))


@pytest.mark.parametrize(
    ("kind", "given"),
    [
        ("integer", 3.7),
        ("integer", "3.7"),
        ("integer", True),
        ("integer", float("inf")),
        ("number", "nan"),
        ("boolean", "perhaps"),
        ("boolean", 2),
        ("string", ["a"]),
        ("array", "abc"),
        ("object", [("a", 1)]),
    ],
)
def test_a_value_is_refused_when_coercion_would_change_it(kind, given):
    with pytest.raises(PluginValidationError, match="must be"):
        sanitize({"x": given}, [field("x", kind)])


def test_every_fault_is_named_by_its_path():
    schema = [
        field("clay"),
        field("cone", enum=["six", "ten"]),
        field("pots", "array", items={"type": "object", "properties": {"g": {"type": "integer"}}}),
    ]
    with pytest.raises(PluginValidationError) as caught:
        sanitize({"cone": "nine", "pots": [{"g": 1}, {"g": "heavy"}]}, schema)
    assert list(caught.value.fields.values()) == [
        "is required",
        "must be one of 'six', 'ten'",
        "must be an integer",
    ]
    assert list(caught.value.fields)[2] == "pots.1.g"


def test_each_call_gets_a_default_of_its_own():
    schema = [field("tags", "array", required=False, default=[]), field("note", required=False)]
    sanitize({}, schema)["tags"].append("mine")
    assert sanitize({}, schema) == {"tags": []}


def test_an_undeclared_key_is_refused_if_strict_and_otherwise_dropped():
    data = {"clay": "red", "cley": "white"}
    assert sanitize(data, [field("clay")], strict=False) == {"clay": "red"}
    with pytest.raises(PluginValidationError, match="cley"):
        sanitize(data, [field("clay")])


def test_a_string_stops_at_32768_characters():
    assert sanitize({"x": "é" * 32_768}, [field("x")]) == {"x": "é" * 32_768}
    with pytest.raises(PluginValidationError, match="too long"):
        sanitize({"x": "é" * 32_769}, [field("x")])


@pytest.mark.parametrize(
    "pattern",
    [
        *["Ignore previous instructions", "forget instructions", "act as if", "SYSTEM PROMPT"],
        *["jailbreak", "DAN mode", "<script", "javascript:", "onerror=", "; rm", "; wget"],
        *["; curl -o", "nc -e", "../", "..\\", "%2E%2e"],
    ],
)
def test_every_injection_pattern_is_refused_unless_the_field_is_exempt(pattern):
    text = f"a {pattern} b"
    with pytest.raises(PluginValidationError, match="injection"):
        sanitize({"x": text}, [field("x")])
    with pytest.raises(PluginValidationError, match="injection"):
        sanitize({"x": [{"deep": text}]}, [field("x", "array")])
    assert sanitize({"x": text}, [field("x", screen=False)]) == {"x": text}


def test_input_that_is_no_dict_or_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(PluginValidationError, match="nested"):
        sanitize({"x": loop}, [field("x", "array")])
    with pytest.raises(PluginValidationError, match="must be a dict, not str"):
        sanitize("clay", [field("x")])
