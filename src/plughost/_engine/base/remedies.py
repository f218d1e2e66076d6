"""Exceptions that come of how the host runs a plugin, and what their own text does not say."""

from collections.abc import Iterator

_SHARED_OBJECT = (
    "The import, the hooks, open_session and each call of a sync handler may all run on different "
    "threads."
)
_SQLITE = (
    f"{_SHARED_OBJECT} Open the connection inside the handler; or share one that was made with "
    "check_same_thread=False, and hold a threading.Lock while using it."
)
_OWN_THREAD = (
    f"{_SHARED_OBJECT} Make the object inside the handler; or make and use it only through one "
    "ThreadPoolExecutor(max_workers=1)."
)
_SIGNAL = (
    "Only the main thread may do that, and handlers run on others. Do it, or import the library "
    "that does, at the top of the plugin's module. For a time limit, use the operation's timeout."
)
_NO_LOOP = "Sync code runs on a thread that has no event loop. Use asyncio.run(), or make it async."

_NEEDS_MAIN_THREAD = {
    "only works in main thread": _SIGNAL,
    "There is no current event loop in thread": _NO_LOOP,
}
_REMEDIES = {
    "SQLite objects created in a thread": _SQLITE,
    "can only be used in that same thread": _OWN_THREAD,  # Django
    "switch to a different thread": _OWN_THREAD,  # greenlet, and so Playwright
    "main thread is not in main loop": _OWN_THREAD,  # tkinter
    **_NEEDS_MAIN_THREAD,
}
AUTHORS_FAULT = "This is a fault in the plugin: report it to its author, or try another version."


def advice_on_loading(error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError):
        return (
            f"Install the package that provides {error.name!r}, or reinstall the plugin. A private "
            "environment holds only the dependencies that the plugin declares."
        )
    return remedy_for(error) or AUTHORS_FAULT


def remedy_for(error: BaseException) -> str | None:
    return _first_match(error, _REMEDIES)


def needs_main_thread(error: BaseException) -> bool:
    return _first_match(error, _NEEDS_MAIN_THREAD) is not None


def causes(error: BaseException) -> Iterator[BaseException]:
    """`error`, and all that led to it."""
    pending, seen = [error], set()
    while pending:
        if id(current := pending.pop()) not in seen:
            seen.add(id(current))
            yield current
            pending += filter(None, [current.__cause__ or current.__context__])
            pending += current.exceptions if isinstance(current, BaseExceptionGroup) else ()


def _first_match(error: BaseException, remedies: dict[str, str]) -> str | None:
    texts = [text for cause in causes(error) for text in cause.args[:1] if type(text) is str]
    return next((cure for sign, cure in remedies.items() for text in texts if sign in text), None)
