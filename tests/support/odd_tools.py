"""Tools with valid schemas that pydantic would never write, for `plain_servers.serve_too`."""

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
MARKUP = '<img src=x onerror=alert(1)> [/bold] :smile: """ \\N \x1b[31m\x00 \r end'
NODE = {"$ref": "#/$defs/node"}


def _taking(name, properties, required=(), **more):
    schema = {"type": "object", "properties": properties, "required": list(required), **more}
    return {"name": name, "description": f"Takes {name}.", "inputSchema": schema}


def _choice(keyword):
    options = [{"properties": {key: WHOLE}, "required": [key]} for key in "ab"]
    return {"name": keyword, "inputSchema": {"type": "object", keyword: options}}


TOOLS = [
    _taking("untyped", {"a": {"description": "Anything."}, "b": {}, "c": True, "never": False}),
    _taking("type_lists", {"a": {"type": ["integer", "null"]}, "b": {"type": ["string", "null"]}}),
    _taking("nullable", {"a": {"type": ["object", "null"], "properties": {"n": WHOLE}}}),
    _taking("wrapped", {"a": {"allOf": [TEXT], "description": "In allOf."}}, ["a"]),
    *map(_choice, ["anyOf", "oneOf", "allOf"]),
    _taking("either", {"a": TEXT, "b": TEXT}, anyOf=[{"required": ["a"]}, {"required": ["b"]}]),
    _taking("fixed", {"a": {"const": "1"}, "b": {"enum": ["1", 2, None, [3]]}, "c": {"enum": []}}),
    _taking(
        "tree",
        {"a": NODE},
        **{"$defs": {"node": {"properties": {"kids": {"type": "array", "items": NODE}}}}},
    ),
    _taking("itself", {"a": {"$ref": "#"}}),
    _taking("tuples", {"a": {"type": "array", "items": [TEXT, WHOLE]}, "b": {"type": "array"}}),
    _taking("names", dict.fromkeys(["a.b", "a-b", "a b", "class", "self", "", "__proto__"], WHOLE)),
    _taking("keywords", dict.fromkeys(["type", "properties", "$ref", "required", "x-file"], TEXT)),
    _taking("unlisted", {"a": TEXT}, ["a", "b"]),
    _taking("open", {"a": TEXT}, additionalProperties=WHOLE),
    _taking("patterned", {}, patternProperties={"^n": WHOLE}, additionalProperties=False),
    _taking("defaults", {"a": WHOLE | {"default": "x"}, "b": TEXT | {"default": "#/$defs/b"}}),
    _taking("closed", {"a": TEXT, "n": {"type": "number"}}, ["a"], additionalProperties=False),
    {"name": "with-hyphen", "description": ""},
    {"name": "huge", "description": "word " * 20_000},
    _taking("markup", {"a": TEXT | {"description": MARKUP, "title": MARKUP}})
    | {"description": MARKUP},
    {"name": "gives_list", "outputSchema": {"type": "array", "items": WHOLE}},
    {"name": "gives_anything", "outputSchema": {}},
    {"name": "gives_loose", "outputSchema": {"type": "object", "required": ["a"], "default": None}},
    {"name": "gives_nothing", "outputSchema": {"properties": {"a": {"enum": []}, "b": False}}},
]


def named(name):
    return next(tool for tool in TOOLS if tool["name"] == name)
