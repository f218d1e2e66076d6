"""The per-call comparison as a bar chart."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import matplotlib.figure

from harness.figures import Figure
from harness.report import quantity

_OURS, _OTHERS = "#2563eb", "#9ca3af"


def draw(figures: Sequence[Figure], file: Path) -> None:
    charted = [figure for figure in figures if figure.bar]
    ours = {figure.bar: figure.ours for figure in charted}
    times = ours | {figure.against: figure.reference for figure in charted}
    labels = sorted(times, key=times.get, reverse=True)

    chart = matplotlib.figure.Figure(figsize=(8, 1.1 + 0.36 * len(labels)), layout="constrained")
    axes = chart.subplots()
    colours = [_OURS if label in ours else _OTHERS for label in labels]
    bars = axes.barh(labels, [times[label] for label in labels], height=0.65, color=colours)
    axes.bar_label(bars, [quantity(times[label], "µs") for label in labels], padding=4)
    axes.set_title("One call of an async add(a, b, label)", loc="left", fontweight="bold")
    axes.set_xlabel("microseconds a call (shorter is better)")
    axes.margins(x=0.12)
    axes.tick_params(left=False)
    axes.spines[["top", "right", "left"]].set_visible(False)

    file.parent.mkdir(parents=True, exist_ok=True)
    # With a fixed salt and no date, the file changes only when the figures do.
    with matplotlib.rc_context({"svg.hashsalt": "performance"}):
        chart.savefig(file, metadata={"Date": None})
