import json
from dataclasses import astuple
from datetime import UTC, datetime

import pytest
from jsonschema import Draft7Validator

from plughost import (
    CostTier,
    ExecutionContext,
    PermissionType,
    PluginConfig,
    PluginError,
    PluginMetadata,
    PluginPermissionError,
    PluginPriority,
    PluginStatus,
    PluginTimeoutError,
    PluginValidationError,
    SchemaProperty,
)
from support.class_plugins import field, metadata

GLAZE = metadata(
    "glaze",
    "Mixes a glaze.",
    use_cases=["match a colour"],
    cost_tier=CostTier.CHEAP,
    permissions=[PermissionType.FILE_READ],
    input_schema=[
        field("colour", enum=["red", "blue"], screen=False),
        field("coats", "integer", required=False, default=2),
    ],
    output_schema=[field("oxides", "array", items={"type": "string"})],
)
PARAMETERS = {
    "type": "object",
    "properties": {
        "colour": {"type": "string", "description": "The colour.", "enum": ["red", "blue"]},
        "coats": {"type": "integer", "description": "The coats.", "default": 2},
    },
    "required": ["colour"],
}


def test_four_texts_are_enough_for_metadata():
    before = datetime.now(UTC)
    made = PluginMetadata("kiln", "0.1.0", "potters", "Fires pots.")

    *defaults, created, updated = astuple(made)[4:]
    assert defaults == [[], [], [], "free", 0.0, [], [], [], [], [], "1.0.0", "999.0.0", "", "MIT"]
    assert before <= created == updated


@pytest.mark.parametrize("name", ["name", "version", "author", "description"])
def test_a_blank_text_is_refused(name):
    texts = {"name": "kiln", "version": "1.0.0", "author": "a", "description": "d"}
    with pytest.raises(ValueError, match=name):
        PluginMetadata(**texts | {name: " "})


@pytest.mark.parametrize("version", ["1.0", "v1.0.0", "1.0.0rc1", "1.0.0\n"])
def test_a_version_has_three_numbers(version):
    with pytest.raises(ValueError, match="must look like"):
        metadata(version=version)


def test_compatibility_compares_numbers_and_includes_both_ends():
    ranged = metadata(min_system_version="1.9.0", max_system_version="1.11.0")
    versions = ["1.8.9", "1.9.0", "1.10.0", "1.11.0", "1.11.1"]
    assert list(filter(ranged.is_compatible_with, versions)) == versions[1:4]


def test_descriptors_come_in_both_providers_shapes():
    said = {
        "name": "glaze",
        "description": "Mixes a glaze. Use it to: match a colour. Cost: cheap.",
    }
    function = said | {"parameters": PARAMETERS}

    assert GLAZE.to_tool_descriptor() == {"type": "function", "function": function}
    assert GLAZE.to_anthropic_tool() == said | {"input_schema": PARAMETERS}
    Draft7Validator.check_schema(PARAMETERS)


def test_metadata_survives_json_with_its_schemas():
    restored = PluginMetadata.from_dict(json.loads(json.dumps(GLAZE.to_dict())))
    assert restored == GLAZE
    assert restored.cost_tier is CostTier.CHEAP


def test_a_property_gives_its_json_schema():
    inner = {"x": {"type": "number"}}
    point = SchemaProperty("at", "object", "Where.", False, properties=inner)
    assert point.to_json_schema() == {
        "type": "object",
        "description": "Where.",
        "properties": inner,
    }
    assert field("hot", "boolean", default=False).to_json_schema()["default"] is False


def test_a_property_of_an_unknown_type_is_refused():
    with pytest.raises(ValueError, match="Use one of string, integer"):
        field("count", "int")


def test_the_defaults_of_config_and_context():
    assert astuple(PluginConfig()) == (True, 30.0, 3, False, 300, {})
    assert astuple(ExecutionContext())[:9] == ("", "", "", {}, None, None, None, "", 2048)


@pytest.mark.parametrize("bad", [{"timeout": 0}, {"timeout": float("nan")}, {"max_retries": -1}])
def test_config_refuses_impossible_numbers(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        PluginConfig(**bad)


def test_printing_a_config_leaves_out_its_custom_values():
    assert "hunter2" not in repr(PluginConfig(custom={"key": "hunter2"}))


def test_the_enums_and_the_exceptions():
    for kind, count in [(PluginStatus, 7), (CostTier, 4), (PermissionType, 10)]:
        assert [member.value for member in kind] == [member.name.lower() for member in kind]
        assert len(kind) == count
    assert list(PluginPriority) == [1000, 100, 50, 10, 1]
    for kind in (PluginTimeoutError, PluginValidationError, PluginPermissionError):
        assert isinstance(kind("no"), PluginError)
