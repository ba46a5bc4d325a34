"""Matplotlib figures as images inside a page."""

import base64
import io
import re
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib as mpl
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
MUTED = "#66707a"

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a column named "$ paid, $ owed" is not a formula
    "text.usetex": False,
    "svg.fonttype": "none",  # the browser draws the text, so every script has its glyphs
    "svg.hashsalt": "wardflow",
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.prop_cycle": f"cycler(color={COLORS})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.titlesize": 10,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e9ec",
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "lines.linewidth": 1.4,
}
_FORBIDDEN_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_UNLABELLED = re.compile(r"_child\d+")


def chart(
    draw: Callable[[Figure], object], description: str, *, width: float = 9, height: float = 3.4
) -> Markup:
    """An <img> of what `draw` puts on an empty figure. Sizes are in inches."""
    svg = io.StringIO()
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from font")
        figure = Figure(figsize=(width, height), layout="constrained")
        draw(figure)
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    encoded = base64.b64encode(_FORBIDDEN_IN_XML.sub(" ", svg.getvalue()).encode()).decode()
    return Markup('<img class="chart" alt="{}" src="data:image/svg+xml;base64,{}">').format(
        description, encoded
    )


def series_style(position: int) -> dict[str, Any]:
    """A colour and a marker, so that series stay apart in a black-and-white print."""
    return {
        "color": COLORS[position % len(COLORS)],
        "marker": MARKERS[(position + position // len(COLORS)) % len(MARKERS)],
    }


def legend_below(figure: Figure, axes: Axes) -> None:
    """One legend for the whole figure, from the labelled lines of `axes`."""
    # Matplotlib would hide a user's name that begins with an underscore, along with its own.
    lines = [line for line in axes.get_lines() if not _UNLABELLED.fullmatch(str(line.get_label()))]
    labels = [str(line.get_label()) for line in lines]
    figure.legend(lines, labels, loc="outside lower center", ncols=min(len(lines), 4) or 1)
