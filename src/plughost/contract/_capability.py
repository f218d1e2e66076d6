from collections.abc import Iterable
from enum import StrEnum


class Capability(StrEnum):
    """A capability is a permission that an operation requires and the user grants.

    Any other string is a custom capability.
    """

    DOCUMENT_READ = "document_read"
    """Read the open document. This is the only capability that is granted by default."""
    DOCUMENT_WRITE = "document_write"
    """Change the open document."""
    FILE_READ = "file_read"
    """Read files."""
    FILE_WRITE = "file_write"
    """Create, change or delete files."""
    NETWORK_ACCESS = "network_access"
    """Use the network."""
    SYSTEM_CALL = "system_call"
    """Run other programs."""
    DATABASE_ACCESS = "database_access"
    """Use a database."""
    USER_DATA_ACCESS = "user_data_access"
    """Use the user's personal data."""
    LLM_CALL = "llm_call"
    """Call a language model."""
    VECTOR_STORE = "vector_store"
    """Use a vector store."""

    MODEL_READ = DOCUMENT_READ
    """This is another name for `DOCUMENT_READ`."""


PermissionType = Capability
"""`PermissionType` is another name for `Capability`."""

GRANTED_BY_DEFAULT = frozenset({Capability.DOCUMENT_READ.value})
CALL_PREFIX = "call:"
"""The capability `call:NAME` lets a plugin call the operations of the plugin `NAME`."""
_READING = frozenset({Capability.DOCUMENT_READ.value, Capability.FILE_READ.value})


def only_reads(capabilities: Iterable[str]) -> bool:
    """Return whether there are capabilities, and none of them allows a side effect."""
    declared = set(capabilities)
    return bool(declared) and declared <= _READING
