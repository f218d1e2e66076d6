"""What OpenAI and Anthropic refuse, written apart from the code that it judges.

Each reader checks a request, and returns its tools' schemas by name and its newest tool results.
"""

import base64
import io
import json
import re

import jsonschema
from PIL import Image

NOT_IN_STRICT_MODE = {
    *("allOf", "oneOf", "not", "if", "then", "else", "dependentRequired", "dependentSchemas"),
    *("patternProperties", "propertyNames", "minProperties", "maxProperties"),
    *("uniqueItems", "contains", "prefixItems", "minLength", "maxLength", "default"),
    *("contentEncoding", "x-file"),
}
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
STRICT_FORMATS = "date-time time date duration email hostname ipv4 ipv6 uuid"


class Invalid(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Invalid(message)


def read_chat(body):
    require(body.get("tools") != [], "'tools' is an empty array")
    for tool in body.get("tools", ()):
        require(tool.keys() == {"type", "function"}, "a tool needs 'type' and 'function'")
    tools = _openai_tools([tool["function"] for tool in body.get("tools", ())])
    waiting, results = [], []
    for message in body["messages"]:
        if message["role"] == "tool":
            require(message.get("tool_call_id") in waiting, "a tool message answers no call")
            waiting.remove(message["tool_call_id"])
            results.append(_text(message.get("content")))
        else:
            require(not waiting, f"no tool message answers {waiting}")
            waiting, results = [call["id"] for call in message.get("tool_calls") or ()], []
    require(not waiting, f"no tool message answers {waiting}")
    return tools, results


def read_responses(body):
    tools = _openai_tools(body.get("tools", ()))
    for image in _opened_images(body):
        require(image.format != "GIF" or not image.is_animated, "a GIF is animated")
    waiting, results = [], []
    for item in [] if isinstance(body["input"], str) else body["input"]:
        if item.get("type") == "function_call_output":
            if item.get("call_id") in waiting:
                waiting.remove(item["call_id"])
            else:
                require(body.get("previous_response_id"), "an output answers no call")
            results.append(_text(item.get("output"), but="input_image"))
            continue
        require(item.get("role") != "tool", "'tool' is no role here")
        results = []
        if item.get("type") == "function_call":
            waiting.append(item["call_id"])
    require(not waiting, f"no output answers {waiting}")
    return tools, results


def read_anthropic(body):
    require("max_tokens" in body, "'max_tokens' is required")
    _check_anthropic_images(body)
    tools = {}
    for tool in body.get("tools", ()):
        require(re.fullmatch(r"[\w-]{1,128}", tool.get("name", ""), re.A), "a bad tool name")
        require(tool["name"] not in tools, "tool names must be unique")
        tools[tool["name"]] = schema = _object_schema(tool.get("input_schema"))
        for key in schema.get("properties", ()):
            require(re.fullmatch(r"[\w.-]{1,64}", key, re.A), f"a bad property key {key!r}")
    waiting, results = [], []
    for message in body["messages"]:
        require(message["role"] in ("user", "assistant"), "an unexpected role")
        require(message["content"], "a message is empty")
        blocks = message["content"] if isinstance(message["content"], list) else []
        answers = [block for block in blocks if block["type"] == "tool_result"]
        require(blocks[: len(answers)] == answers, "tool results must come first")
        answered = sorted(block["tool_use_id"] for block in answers)
        require(answered == sorted(waiting), f"the next message must answer exactly {waiting}")
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        results = [
            _text(block.get("content", ""), but=None if block.get("is_error") else "image")
            for block in answers
        ]
    require(not waiting, f"nothing answers {waiting}")
    return tools, results


def images_in(value):
    """The media type and the content of each image in a request."""
    match value:
        case {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}:
            return [(kind, base64.b64decode(data, validate=True))]
        case {"image_url": str(url) | {"url": url}}:
            kind, _, data = url.removeprefix("data:").partition(";base64,")
            return [(kind, base64.b64decode(data, validate=True))]
        case dict():
            return images_in(list(value.values()))
        case list():
            return [image for member in value for image in images_in(member)]
    return []


def _opened_images(body):
    opened = []
    for kind, data in images_in(body):
        require(kind in IMAGE_TYPES, f"{kind} is not supported")
        try:
            image = Image.open(io.BytesIO(data))
            image.load()
        except OSError:
            raise Invalid("could not process an image") from None
        require(image.get_format_mimetype() == kind, "an image does not match its media type")
        opened.append(image)
    return opened


def _check_anthropic_images(body):
    require(len(json.dumps(body)) <= 32_000_000, "the request is too large")
    require(all(len(data) * 4 / 3 <= 5 * 2**20 for _, data in images_in(body)), "over 5 MB")
    images = _opened_images(body)
    require(len(images) <= 100, "too many images")
    most = 2000 if len(images) > 20 else 8000
    require(all(max(image.size) <= most for image in images), f"a side is over {most} pixels")


def _openai_tools(functions):
    require(len(functions) <= 128, "'tools' is longer than 128")
    tools = {}
    for function in functions:
        require(re.fullmatch(r"[\w-]{1,64}", function.get("name", ""), re.A), "a bad tool name")
        tools[function["name"]] = root = _object_schema(function.get("parameters"))
        require("properties" in root, "object schema missing properties")
        nodes = list(_nodes(root))
        for node, _ in nodes:
            require(node.get("type") != "array" or "items" in node, "array schema missing items")
            for pattern in (node.get("pattern", ""), *node.get("patternProperties", ())):
                require(not re.search(r"\(\?<?[=!]", pattern), "lookaround is not supported")
        if function.get("strict"):
            _check_strict(nodes)
    return tools


def _check_strict(nodes):
    for node, depth in nodes:
        require(not node.keys() & NOT_IN_STRICT_MODE, f"a keyword is not permitted in {node}")
        require(node.keys() & {"type", "anyOf", "$ref"}, "a schema must have a 'type' key")
        require("$ref" not in node or len(node) == 1, "$ref cannot have other keywords")
        require(node.get("format", "date") in STRICT_FORMATS.split(), "not a valid format")
        for literal in map(str, (*node.get("enum", ()), node.get("const"))):
            require(not set(literal) & set('"\n'), f"{literal!r} is not allowed as a literal")
        if node.get("type") == "object":
            require(depth <= 10, "more than 10 levels of nesting")
            require(node.get("additionalProperties") is False, "additionalProperties must be false")
            everything = sorted(node.get("required", ())) == sorted(node.get("properties", ()))
            require(everything, "'required' must include every key in properties")
    require(sum(len(node.get("properties", ())) for node, _ in nodes) <= 5000, "too many keys")
    require(sum(len(node.get("enum", ())) for node, _ in nodes) <= 1000, "too many enum values")


def _object_schema(schema):
    require(isinstance(schema, dict) and schema.get("type") == "object", "the root is no object")
    require(not schema.keys() & {"anyOf", "oneOf", "allOf"}, "a choice at the top level")
    try:
        jsonschema.Draft202012Validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise Invalid(error.message) from None
    return schema


def _nodes(node, depth=1):
    if isinstance(node, dict):
        yield node, depth
        for member in node.get("properties", {}).values():
            yield from _nodes(member, depth + 1)
        for other in (node.get("items"), *node.get("anyOf", ()), *node.get("$defs", {}).values()):
            yield from _nodes(other, depth)


def _text(content, but=None):
    """`but` is the type of the other parts that it may have."""
    if isinstance(content, list):
        parts = [part for part in content if part.get("type", "text") != but]
        require(all("text" in part for part in parts), "this tool result may hold only text")
        return "".join(part["text"] for part in parts)
    require(isinstance(content, str), "a tool result must be text")
    return content
