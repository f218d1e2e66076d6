"""An application with extension points, whose plugins a test writes."""

from pydantic import BaseModel, computed_field

from plughost import Application, extension_point

# What a plugin's own source needs, since a worker cannot import this module.
FINDING = """
    from pydantic import BaseModel
    class Finding(BaseModel):
        line: int
        message: str
"""


class Finding(BaseModel):
    line: int
    message: str

    @computed_field
    def label(self) -> str:
        return f"{self.line}: {self.message}"


@extension_point(read_only=True)
def lint(text: str, path: str = "-") -> list[Finding]:
    """Report what is wrong with a text."""
    raise NotImplementedError


@extension_point
def fix(text: str, width: int = 80) -> str:
    raise NotImplementedError


@extension_point(required_capabilities=["network_access"], timeout=5)
def publish(findings: list[Finding]) -> str | None:
    raise NotImplementedError


def application(**options):
    """Under plughost's own name, so that a `World` and its commands serve it."""
    return Application(extension_points=[lint, fix, publish], **options)
