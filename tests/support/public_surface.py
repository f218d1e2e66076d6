"""What programs may rely on, as a mapping from each subject to its traits.

A subject is a path, such as `plughost.Workbench > invoke > (timeout)`. Each trait is something
that a caller may count on, but for REQUIRED, which is something that a caller must do.
"""

REQUIRED = "required"
STEP = " > "
_TRAITS = " :: "


def breaking_changes(recorded, current):
    changes = []
    for subject in sorted(recorded.keys() | current.keys()):
        before, now = recorded.get(subject), current.get(subject)
        owner = subject.rpartition(STEP)[0]
        if now is None:
            if owner in current or owner not in recorded:  # else the owner's removal says it
                changes.append(f"{subject} was removed")
            continue
        if lost := (before or set()) - now - {REQUIRED}:
            changes.append(f"{subject} is no longer: {', '.join(sorted(lost))}")
        was_optional = owner in recorded if before is None else REQUIRED not in before
        if REQUIRED in now and was_optional:
            changes.append(f"{subject} is now required")
    return changes


def read_surface(file):
    return parse_surface(file.read_text(encoding="utf-8"))


def parse_surface(text):
    lines = (line.partition(_TRAITS) for line in text.splitlines())
    return {subject: set(filter(None, traits.split(", "))) for subject, _, traits in lines}


def write_surface(file, surface):
    lines = (
        subject + (_TRAITS + ", ".join(sorted(traits)) if traits else "")
        for subject, traits in sorted(surface.items())
    )
    file.write_text("\n".join(lines) + "\n", encoding="utf-8")


def within(earlier, current):
    """Return the document `current` without the keys that were added since `earlier`."""
    if isinstance(earlier, dict) and isinstance(current, dict):
        return {key: within(earlier[key], current[key]) for key in earlier if key in current}
    if isinstance(earlier, list) and isinstance(current, list) and len(earlier) == len(current):
        return list(map(within, earlier, current))
    return current
