from plughost._engine.discovery import sources
from plughost._engine.discovery.editables import editable_folders, mapped_modules
from plughost._engine.model.candidate import Verdict
from plughost._engine.runtimes.entry import Entry


def entry_for(verdict: Verdict, fingerprint: str | None) -> Entry:
    """The way to import a plugin that the gate has admitted."""
    candidate, pinned = verdict.candidate, verdict.pinned
    assert verdict.admitted
    assert candidate is not None
    return Entry(
        candidate.target,
        sources.own_package(candidate)[0],
        fingerprint,
        [str(folder) for folder in editable_folders(candidate)],
        {name: str(place) for name, place in mapped_modules(candidate).items()},
        [str(candidate.root / pth) for pth in candidate.pth_files if candidate.editable],
        str(pinned.root) if pinned else None,
        pinned.hashes if pinned else {},
    )
