"""The look that all figures share, and their way into a page. Nothing here uses pyplot."""

import base64
import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib import ticker
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from grownets._util.errors import check_choice
from grownets._util.files import PathLike, write_atomically
from grownets._util.phrases import SIGNATURE
from grownets.models.text import printable
from grownets.reports.page import number

# Okabe and Ito's palette, which most colour-blind readers can tell apart, and three more.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#6a3d9a", "#8c564b", "#999933"),
)
POSITIVE, NEGATIVE = COLOURS[:2]
INK = "#1c1e21"
GREY = "#6b7280"
FAINT = "#e5e7eb"

_STYLE: dict[str, Any] = {
    "text.parse_math": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 8.5,
    "text.color": INK,
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "lines.linewidth": 1.4,
    "legend.frameon": False,
    "savefig.dpi": 160,
    # The browser sets the text, so it can be in any script.
    "svg.fonttype": "none",
    "svg.hashsalt": "grownets",
}
# For each file ending, the metadata that names the maker, and leaves out the date.
FIGURE_ENDINGS: dict[str, dict[str, str | None]] = {
    ".png": {"Software": SIGNATURE},
    ".svg": {"Creator": SIGNATURE, "Date": None},
    ".pdf": {"Creator": SIGNATURE, "CreationDate": None},
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# At this scale, the text of a figure is about as large as the small print of a page.
_PIXELS_PER_INCH = 108

# matplotlib's settings belong to the whole process.
_settings_lock = threading.RLock()


@contextmanager
def canvas(width: float, height: float, lays_out: bool = True) -> Iterator[Figure]:
    """A figure of that many inches. Draw it and call `inline` inside the block.

    There, `$x$` is plain text, and the caller's own matplotlib settings have no effect.
    Without `lays_out`, the caller places the axes, and saving is spared a trial drawing.
    """
    with _settings_lock, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield Figure((width, height), layout="constrained" if lays_out else None)


def inline(figure: Figure, description: str) -> Markup:
    """An <img> that holds the figure as SVG. Give crowded artists `rasterized=True`."""
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    content = base64.b64encode(_NOT_XML.sub("\ufffd", text.getvalue()).encode()).decode()
    width, height = (round(inches * _PIXELS_PER_INCH) for inches in figure.get_size_inches())
    tag = Markup('<img alt="{}" width="{}" height="{}" src="data:image/svg+xml;base64,{}">')
    return tag.format(description, width, height, content)


def check_figure_path(path: PathLike) -> None:
    check_choice("figure ending", Path(path).suffix.lower(), FIGURE_ENDINGS)


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write a file whose path has passed `check_figure_path`. Call it inside `canvas`."""
    ending = Path(path).suffix.lower()
    content = io.BytesIO()
    figure.savefig(content, format=ending[1:], metadata=FIGURE_ENDINGS[ending])
    write_atomically(path, content.getvalue())


def label(text: object, width: int = 28) -> str:
    """A user's text on one line, with its middle cut out if it would crowd a figure."""
    line = printable(text)
    tail = width // 3
    return line if len(line) <= width else f"{line[: width - tail - 1]}…{line[-tail:]}"


def plain_log_ticks(axis: Axis) -> None:
    """Call after setting a log scale, whose own labels are mathtext and would print as source."""
    low, high = sorted(axis.get_view_interval())
    steps = (1,) if high > 300 * low else (1, 2, 5) if high > 4 * low else range(1, 10)
    axis.set_major_locator(ticker.LogLocator(subs=tuple(steps), numticks=12))
    axis.set_major_formatter(lambda value, _: number(value, ",g"))
    axis.set_minor_formatter(ticker.NullFormatter())
