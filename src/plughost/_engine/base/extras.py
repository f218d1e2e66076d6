import json
from collections.abc import Iterable
from importlib.util import find_spec

from plughost._engine.base.identity import PACKAGE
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
    origin = json.loads((own and own.read_text("direct_url.json")) or "{}")
    if "url" not in origin:
        return command_line(["pip", "install", f"/path/to/{PACKAGE}[{extra}]"])
    scheme = f"{origin['vcs_info']['vcs']}+" if "vcs_info" in origin else ""
    return command_line(["pip", "install", f"{PACKAGE}[{extra}] @ {scheme}{origin['url']}"])
