"""Finds YAML that does not parse. It brings PyYAML, which mdvet itself does without."""

import yaml  # type: ignore[import-untyped]
from mdvet import Finding, lint, parse

from plughost import PluginAPI, PluginManifest

manifest = PluginManifest(
    name="yaml", version="1.0.0", description="Checks front matter and blocks of YAML."
)


def register(api: PluginAPI) -> None:
    @api.registry.implements(lint)
    def find(text: str) -> list[Finding]:
        return [
            finding
            for block in parse(text)
            if block.map and block.info.lower().split()[:1] in (["yaml"], ["yml"])
            if (finding := _fault(block.content, first_line=block.map[0] + 2))
        ]


def _fault(source: str, first_line: int) -> Finding | None:
    try:
        # Composing builds no objects, so another program's tags, such as !Ref, are no fault.
        list(yaml.compose_all(source, yaml.SafeLoader))
    except yaml.MarkedYAMLError as error:
        line, problem = first_line + error.problem_mark.line, error.problem
    except yaml.reader.ReaderError as error:
        line, problem = first_line + source.count("\n", 0, error.position), error.reason
    else:
        return None
    return Finding(line=line, message=f"Invalid YAML: {problem}.")
