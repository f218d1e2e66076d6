from collections.abc import Iterable


def is_within(path: str, roots: Iterable[str]) -> bool:
    """Whether it is one of the `roots` or lies below one. All must be real paths."""
    return any(f"{path}/".startswith(f"{root}/") for root in roots)
