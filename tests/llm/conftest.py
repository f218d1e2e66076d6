import pytest

from plughost import ExecutionContext, FunctionToolSource, Workbench
from support.console_model import UnreliableModelServer


@pytest.fixture
def server():
    with UnreliableModelServer() as server:
        yield server


@pytest.fixture
def source():
    source = FunctionToolSource()

    @source.tool(read_only=True)
    def add(a: int, b: int = 10) -> int:
        """Add two numbers."""
        return a + b

    @source.tool(read_only=True)
    def label(tags: list[str], sizes: dict[str, int], note: str = "") -> dict:
        """Return what was given."""
        return {"tags": tags, "sizes": sizes, "note": note}

    @source.tool(confirm=True)
    def send(to: str) -> str:
        """Send the report."""
        return f"sent to {to}"

    @source.tool(required_capabilities=["network_access"])
    def upload() -> None:
        """Upload the report."""

    @source.tool(read_only=True)
    def whoami(context: ExecutionContext) -> str:
        """Name the user."""
        return context.user_id

    return source


@pytest.fixture
def wb(source, world):
    with Workbench.open(sources=[source]) as wb:
        yield wb
