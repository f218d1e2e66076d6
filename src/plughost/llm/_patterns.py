"""Which regular expressions every reader of a schema can compile.

pydantic's are Rust's or Python's. MCP clients compile them as JavaScript's, with the `u` flag.
OpenAI compiles them as Python's, and refuses lookaround too.
"""

import re

_ESCAPE = r"\\ (?: [dDsSwWbBfnrtv^$\\.*+?()\[\]{}|/] | x[0-9A-Fa-f]{2} | u[0-9A-Fa-f]{4} )"
_COMMON_SYNTAX = re.compile(
    rf"""(?:
        {_ESCAPE}
        # In a class, Rust reads a doubled sign or another bracket as an operation on sets.
      | \[ \^?+ (?: {_ESCAPE} | \\- | (?! && | -- | ~~ | \|\| ) [^\\\[\]] )++ \]
      | \( (?: \?: )?+ (?! \? )
      | (?: [*+?] | \{{ [0-9]+ (?: ,[0-9]* )? \}} ) (?! \+ )
      | [^\\\[\]{{}}(*+?]
    )*+""",
    re.VERBOSE,
)


def is_portable(pattern: object) -> bool:
    if not isinstance(pattern, str) or not _COMMON_SYNTAX.fullmatch(pattern):
        return False
    try:
        re.compile(pattern)
    except (re.error, OverflowError):
        return False
    return True
