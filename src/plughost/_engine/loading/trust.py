"""Changes to what the user trusts: allowing, pinning, granting and denying."""

from collections.abc import Collection, Sequence
from typing import Any

from plughost._engine.base.identity import Folders, Identity
from plughost._engine.base.packages import normalized
from plughost._engine.base.toml_keys import Key
from plughost._engine.base.wording import listed, sentences
from plughost._engine.discovery.gate import by_name, installed, meant_name
from plughost._engine.discovery.pins import pin as pin_files
from plughost._engine.model.candidate import Candidate
from plughost._engine.settings.editing import Draft, editing
from plughost.contract._errors import PluginError

ENABLED = ("plugins", "enabled")
ALLOW = ("plugins", "allow")
DENY = ("plugins", "deny")


def allow(
    identity: Identity,
    folders: Folders,
    name: str,
    *,
    distribution: str | None = None,
    pin: bool = False,
    grant: Sequence[str] = (),
    isolation: str | None = None,
) -> Candidate:
    """Allow an installed plugin and record its distribution. Earlier grants and pins stay."""
    with editing(folders.settings_file) as draft:
        recorded = draft.get(("plugin", name, "distribution"))
        candidate = _choose(identity, folders, name, distribution, recorded)
        if draft.get(ENABLED) is None:
            draft.set(ENABLED, True)
        _add(draft, ALLOW, [name])
        _remove(draft, DENY, name)
        if recorded is None or not candidate.is_from(recorded):
            draft.set(("plugin", name, "distribution"), candidate.distribution)
        if pin:
            draft.set(("plugin", name, "digest"), pin_files(candidate, folders.pins))
        if isolation:
            draft.set(("plugin", name, "isolation"), isolation)
        _add(draft, ("plugin", name, "grant"), [str(capability) for capability in grant])
    return candidate


def deny(folders: Folders, name: str) -> None:
    with editing(folders.settings_file) as draft:
        _remove(draft, ALLOW, name)
        _add(draft, DENY, [name])


def set_setting(identity: Identity, folders: Folders, key: Key, value: Any) -> None:
    """Set one key. A name that this allows has its distribution recorded, as `allow` does."""
    with editing(folders.settings_file) as draft:
        draft.set(key, value)
        allowed = draft.get(ALLOW)
        if key != ALLOW[: len(key)] or not isinstance(allowed, list):
            return
        for name, offers in by_name(installed(identity, folders)).items():
            record = ("plugin", name, "distribution")
            # An existing record stays: writing the list again must not bless an impostor.
            if name in allowed and len(offers) == 1 and draft.get(record) is None:
                draft.set(record, offers[0].distribution)


def _choose(
    identity: Identity, folders: Folders, name: str, named: str | None, recorded: str | None
) -> Candidate:
    candidates = installed(identity, folders)
    offers = by_name(candidates).get(name)
    if not offers:
        meant = meant_name(name, candidates)
        raise PluginError(
            f"No installed package has a plugin named {name!r}.",
            sentences(
                meant and f"Did you mean {meant!r}?",
                f"To see what is installed, run: {identity.command('plugins', 'list')}",
            ),
        )
    wanted = named or recorded
    chosen = [offer for offer in offers if wanted is None or offer.is_from(wanted)]
    if len({normalized(offer.distribution) for offer in chosen}) == 1:
        return chosen[0]
    example = offers[0].distribution if len(offers) == 1 else "DISTRIBUTION"
    choose = identity.command("plugins", "allow", name, "--distribution", example)
    raise PluginError(
        f"{name!r} is offered by {listed(repr(offer.distribution) for offer in offers)}"
        + (f", not by {wanted!r}." if wanted else "."),
        f"Name the one you trust: {choose}",
    )


def _add(draft: Draft, key: Key, items: Collection[str]) -> None:
    present = draft.get(key, [])
    if new := [item for item in dict.fromkeys(items) if item not in present]:
        draft.set(key, [*present, *new])


def _remove(draft: Draft, key: Key, item: str) -> None:
    if item in (present := draft.get(key, [])):
        draft.set(key, [other for other in present if other != item])
