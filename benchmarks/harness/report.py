"""The figures as Markdown."""

import os
import platform
import re
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import psutil

from harness.figures import Figure
from harness.options import FIGURES_ON_PAGE

_PACKAGES = ("plughost", "pydantic", "zerda", "mcp", "fastmcp", "distributed")
_TIMES = "\N{MULTIPLICATION SIGN}"


def table(groups: Mapping[str, Sequence[Figure]]) -> str:
    rows = [["measure", "plughost", "reference", "ratio", "target", "result"], ["---"] * 6]
    for title, figures in groups.items():
        rows.append([f"**{title}**", *[""] * 5])
        rows.extend(map(_cells, figures))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def hardware() -> str:
    packages = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    return (
        f"Measured on {_processor()}, {os.cpu_count()} logical cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, "
        f"{platform.python_implementation()} {platform.python_version()}; {packages}."
    )


def replace_figures(page: Path, text: str) -> None:
    updated = FIGURES_ON_PAGE.sub(lambda _: f"\n\n{text}\n\n", page.read_text("utf-8"), count=1)
    page.write_text(updated, "utf-8")


def quantity(value: float, unit: str) -> str:
    """Three significant digits, or a whole number."""
    number = f"{value:,.0f}" if value >= 99.95 or isinstance(value, int) else f"{value:#.3g}"
    return _with_unit(number, unit)


def _with_unit(number: str, unit: str) -> str:
    return number + unit if unit in ("", "%", _TIMES) else f"{number} {unit}"


def _cells(figure: Figure) -> list[str]:
    reference = ratio = target = result = ""
    if figure.reference is not None:
        reference = f"{quantity(figure.reference, figure.unit)} ({figure.against})"
        ratio = quantity(figure.ours / figure.reference, _TIMES)
    if figure.target:
        target, result = _target(figure), "met" if figure.met else "**missed**"
    return [figure.measure, quantity(figure.ours, figure.unit), reference, ratio, target, result]


def _target(figure: Figure) -> str:
    target = figure.target
    if target.on == "ratio":
        return f"{target.sign} {target.bound:.3g}{_TIMES}"
    return _with_unit(f"{target.sign} {target.bound:,g}", figure.unit)


def _processor() -> str:
    # On Linux, `platform` knows only the architecture.
    details = Path("/proc/cpuinfo")
    model = details.exists() and re.search(r"model name\s*: (.+)", details.read_text())
    return model[1] if model else platform.processor() or platform.machine()
