"""What a plugin of mdvet imports."""

from mdvet.application import app
from mdvet.markdown import parse
from mdvet.points import Finding, fix, lint
from mdvet.services import LinkTarget

__all__ = ["Finding", "LinkTarget", "app", "fix", "lint", "parse"]
