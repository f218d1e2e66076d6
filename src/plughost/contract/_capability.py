from collections.abc import Iterable
from enum import StrEnum


class Capability(StrEnum):
    """Something an operation needs the user's consent for. Any other string is a custom one."""

    DOCUMENT_READ = "document_read"
    DOCUMENT_WRITE = "document_write"
    FILE_READ = "file_read"
    FILE_WRITE = "file_write"
    NETWORK_ACCESS = "network_access"
    SYSTEM_CALL = "system_call"
    DATABASE_ACCESS = "database_access"
    USER_DATA_ACCESS = "user_data_access"
    LLM_CALL = "llm_call"
    VECTOR_STORE = "vector_store"

    MODEL_READ = DOCUMENT_READ


PermissionType = Capability

GRANTED_BY_DEFAULT = frozenset({Capability.DOCUMENT_READ.value})
CALL_PREFIX = "call:"
"""With a plugin's name after it, the capability to call that plugin's operations."""
_READING = frozenset({Capability.DOCUMENT_READ.value, Capability.FILE_READ.value})


def only_reads(capabilities: Iterable[str]) -> bool:
    """Whether these capabilities show that an operation has no side effects. None shows nothing."""
    declared = set(capabilities)
    return bool(declared) and declared <= _READING
