"""The charts in reports, which pygal draws as SVG."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Literal, NamedTuple

import numpy as np
import pygal
from numpy.typing import ArrayLike, NDArray
from pygal.style import Style

# After Okabe and Ito's hues, which colour-blind readers can tell apart.
BLUE, RED, GREEN, GREY = "#0072b2", "#d5380b", "#009e73", "#59636e"
COLOURS = (BLUE, "#e69f00", GREEN, "#cc79a7", "#56b4e9", RED, GREY, "#b8a900", "#000000")
NARROW_PX, _WIDE_PX = 352, 1104  # A phone's screen or a third of the page, and the whole page.

_COLUMN_PX = 2  # Of the points in a column this wide, the lowest and the highest are drawn.
_X_TICK_PX, _Y_TICK_PX = 70, 28  # The least room for a tick.
_FONT = "system-ui, sans-serif"
_LABEL_PX, _LETTER_SHARE = 12, 0.6  # pygal takes a letter to be that share of its size wide.
_LABELS_SHARE = 0.58  # Of the chart's width. Longer labels are set smaller.
_CSS = f"""
path, rect {{ fill: none }} text {{ fill: {GREY}; text-anchor: middle }}
.y text {{ text-anchor: end; white-space: pre }} .guides .line {{ stroke: #e3e7ec }}
.series path {{ stroke-linejoin: round }}
"""
_LINE = "stroke: {colour}; stroke-width: {size}"
_MARKS = {
    "line": f"{_LINE}; stroke-linecap: round",
    "steps": f"{_LINE}; stroke-linecap: round",
    "dashes": f"{_LINE}; stroke-dasharray: 5 4",
    "bars": _LINE,
    "area": "fill: {colour}",
    "band": "fill: {colour}",
    # pygal's own dots take several elements each. A marker on a path takes none.
    "dots": "marker: url(#marker{index})",
    "rings": "marker: url(#marker{index})",
}

_Points = NDArray[np.float64]  # One row for each (x, y).


class Series(NamedTuple):
    """A point that is not finite leaves a gap. A band's `y` is a pair: its lows and its highs."""

    label: str  # For the key, which leaves out a series that has none.
    x: ArrayLike
    y: ArrayLike
    mark: Literal["line", "steps", "dashes", "bars", "area", "band", "dots", "rings"] = "line"
    colour: str = BLUE
    size: float = 1.5  # A line's width or a dot's radius, in pixels.


class Axis(NamedTuple):
    """It spans the data and `include`, unless `limits` fix it. `ticks` default to round numbers."""

    label: str = ""
    include: Sequence[float] = ()
    limits: tuple[float, float] | None = None
    ticks: Mapping[float, str] | None = None


class Chart(NamedTuple):
    """The page sets `y.label` and the key as HTML, so that long names wrap."""

    x: Axis
    y: Axis
    series: Sequence[Series]
    wide: bool = False  # It takes the page's width, and is drawn a second time for phones.
    height_px: int = 230

    @property
    def description(self) -> str:
        labels = ", ".join(series.label for series in self.series if series.label)
        return ". ".join(
            filter(None, (self.y.label, self.x.label and f"By {self.x.label}", labels))
        )

    def svg(self, wide: bool = False) -> bytes:
        width_px = _WIDE_PX if wide else NARROW_PX
        lines = [_points(series) for series in self.series]
        every = np.vstack(lines)
        x_limits, x_ticks = _scale(self.x, every[:, 0], width_px / _X_TICK_PX)
        y_limits, y_ticks = _scale(self.y, every[:, 1], (self.height_px - 50) / _Y_TICK_PX)
        letters = max(map(len, y_ticks.values()), default=0) or 1
        size = min(_LABEL_PX, int(_LABELS_SHARE * width_px / (_LETTER_SHARE * letters)))
        chart = pygal.XY(
            width=width_px,
            height=self.height_px,
            margin=8,
            spacing=6,
            style=Style(
                font_family=_FONT,
                label_font_size=size,
                major_label_font_size=size,
                title_font_size=13,
            ),
            css=["inline:" + _CSS + "".join(map(_rule, count(), self.series))],
            js=[],
            defs=list(map(_marker, count(), self.series)),
            no_data_text="",
            show_legend=False,
            show_dots=False,
            allow_interruptions=True,
            truncate_label=-1,
            strict=True,  # The values need no converting.
            x_title=self.x.label,
            xrange=x_limits,
            range=y_limits,
            x_labels=[{"value": value, "label": text} for value, text in x_ticks.items()],
            # Labels of one length line up the charts that stand above each other.
            y_labels=[{"value": value, "label": f"{text:>4}"} for value, text in y_ticks.items()],
            show_x_labels=bool(x_ticks),
            show_y_labels=bool(y_ticks),
        )
        column = (x_limits[1] - x_limits[0]) * _COLUMN_PX / width_px
        for series, points in zip(self.series, lines, strict=True):
            kept = _drawable(points if series.mark == "area" else _thin(points, column))
            chart.add("", kept)
        svg = re.sub(rb"<script.*?</script>", b"", chart.render(), flags=re.DOTALL)
        return re.sub(rb"(?<=\.\d)\d{5}(?=[ \"])", b"", svg)  # A tenth of a pixel is enough.


def segments(starts: ArrayLike, ends: ArrayLike) -> _Points:
    """One coordinate of separate strokes, such as bars, for a single `Series`."""
    columns = np.broadcast_arrays(np.asarray(starts, float), np.asarray(ends, float), np.nan)
    return np.column_stack(columns).ravel()


def _rule(index: int, series: Series) -> str:
    style = _MARKS[series.mark].format(index=index, colour=series.colour, size=series.size)
    return f".serie-{index} path {{ {style} }}"


def _marker(index: int, series: Series) -> str:
    fill = series.colour if series.mark == "dots" else "none"
    circle = f'<circle r="{series.size}" stroke="{series.colour}" fill="{fill}"/>'
    return f'<marker id="marker{index}" overflow="visible">{circle}</marker>'


def _points(series: Series) -> _Points:
    x, y = np.asarray(series.x, float), np.asarray(series.y, float)
    if series.mark == "steps" and len(x) > 1:
        x, y = x.repeat(2)[1:], y.repeat(2)[:-1]
    elif series.mark == "band":
        x, y = np.concatenate([x, x[::-1]]), np.concatenate([y[0], y[1][::-1]])
    points = np.column_stack([x, y])
    points[~np.isfinite(points).all(axis=1)] = np.nan
    return points


def _thin(points: _Points, column: float) -> _Points:
    """Keep the extremes of each stay in a column, so that a long run is small and hides no peak."""
    stays = np.cumsum(np.diff(points[:, 0] // column, prepend=np.nan) != 0)
    by_height = np.lexsort((points[:, 1], stays))
    lowest = np.flatnonzero(np.diff(stays, prepend=0))
    return points[np.union1d(by_height[lowest], by_height[lowest - 1])]


def _drawable(points: _Points) -> list[tuple[float, float] | None]:
    """pygal takes None for a gap, and draws no path through a lone point unless it comes twice."""
    gaps = np.pad(np.isnan(points[:, 0]), 1, constant_values=True)
    repeated = points.repeat(1 + (gaps[:-2] & gaps[2:]), axis=0)
    return [None if math.isnan(x) else (x, y) for x, y in repeated.tolist()]


def _scale(
    axis: Axis, values: _Points, room: float
) -> tuple[tuple[float, float], dict[float, str]]:
    """The axis's limits and ticks. pygal's own ticks would count in 4s and 8s."""
    shown = np.concatenate([values[~np.isnan(values)], axis.include])
    low, high = axis.limits or ((float(shown.min()), float(shown.max())) if len(shown) else (0, 1))
    if math.isclose(low, high):
        low, high = low - abs(low) / 10, high + (abs(high) / 10 or 1)
    if axis.ticks is not None:
        return (low, high), {
            value: text for value, text in axis.ticks.items() if low <= value <= high
        }
    least = (high - low) / max(room, 3)
    decade = 10.0 ** math.floor(math.log10(least))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= least)
    multiples = range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)
    return (low, high), {n * step: _number(n * step) for n in multiples}


def _number(value: float) -> str:
    return f"{value:.10g}" if abs(value) < 1e6 else re.sub(r"\.?0*e", "e", f"{value:.9e}")
