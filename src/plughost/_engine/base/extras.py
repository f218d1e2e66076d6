from collections.abc import Iterable
from importlib.util import find_spec

from plughost._engine.base.identity import PACKAGE
from plughost._engine.base.packages import direct_url
from plughost._engine.base.shell import command_line
from plughost.contract._errors import PluginError

_MODULES_BY_EXTRA = {
    "cluster": ("cryptography", "distributed"),
    "console": ("mcp", "prometheus_client", "pydantic_ai"),
    "envs": ("uv",),
    "mcp": ("mcp",),
    "reload": ("watchfiles",),
    "sandbox": ("landlockpy", "pyseccomp"),
    "semantic": ("huggingface_hub", "numpy", "onnxruntime", "tokenizers"),
}


def require_extra(extra: str, purpose: str, *, also: Iterable[str] = ()) -> None:
    """Raise a one-line error with the install command unless the extra is installed.

    `also` are modules of the extra that only this purpose needs.
    """
    if not all(find_spec(module) for module in (*_MODULES_BY_EXTRA[extra], *also)):
        raise PluginError(
            f"{purpose} needs the {extra!r} extra.",
            f"Install it: {_install_command(extra)}",
            code="missing_extra",
        )


def _install_command(extra: str) -> str:
    from importlib_metadata import distributions

    # The package is on no index, so its bare name could fetch a stranger's: name its origin.
    own = next(iter(distributions(name=PACKAGE)), None)
    url = own and direct_url(own)
    wanted = f"{PACKAGE}[{extra}] @ {url}" if url else f"/path/to/{PACKAGE}[{extra}]"
    return command_line(["pip", "install", wanted])
