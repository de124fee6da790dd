"""The look that all figures share, and their export."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import pandas as pd
import vl_convert

from selfreport.report.labels import axis_title

# Okabe and Ito's colours, which colour-blind readers can tell apart. Shapes repeat them for print.
COLOURS = ["#222222", "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#888888"]
_SHAPES = ["square", "circle", "triangle-up", "diamond", "cross", "triangle-down", "triangle-right", "triangle-left"]
_STYLE: dict[str, Any] = {
    # Text is laid out in Liberation Sans, whose widths these share. The padding is for a viewer that has none of them.
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "padding": {"left": 45, "top": 5, "right": 15, "bottom": 5},
    "view": {"stroke": "#dddddd"},
    "axis": {"labelFontSize": 12, "titleFontSize": 12, "titleFontWeight": "normal", "gridColor": "#eeeeee"},
    "axisY": {"labelLimit": 320},
    "header": {"labelFontSize": 13, "labelFontWeight": "bold"},
    "legend": {"orient": "top", "labelFontSize": 12, "title": None, "labelLimit": 260},
}
_NOT_IN_SVG = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


Order = Sequence[str] | Mapping[str, str]
"""Every series that there may be, and optionally what to call each."""


def in_words(rows: pd.DataFrame, series: str, order: Order) -> tuple[pd.DataFrame, list[str]]:
    if isinstance(order, Mapping):
        return rows.assign(**{series: [order.get(one, one) for one in rows[series]]}), list(order.values())
    return rows, list(order)


def series_encoding(field: str, order: Sequence[str], present: pd.Series) -> dict[str, Any]:
    """Each series keeps its colour and shape, whichever others a figure shows."""
    shown = [index for index, name in enumerate(order) if name in set(present)]
    domain = [order[index] for index in shown]

    def scale(values: list[str]) -> alt.Scale:
        return alt.Scale(domain=domain, range=[values[index % len(values)] for index in shown])

    legend = (alt.Legend(columns=3) if sum(map(len, domain)) > 90 else alt.Undefined) if any(domain) else None
    return {
        "color": alt.Color(f"{field}:N", scale=scale(COLOURS), title=None, legend=legend),
        "shape": alt.Shape(f"{field}:N", scale=scale(_SHAPES), title=None, legend=legend),
    }


def dot_plot(
    rows: pd.DataFrame,
    *,
    category: str,
    series: str,
    series_order: Order,
    panels: str | None = None,
    domain: tuple[float, float] | None = (0, 1),
    line: float | None = 0.5,
) -> Any:
    """Values with their intervals. Categories and panels appear in the order of the rows."""
    axis = axis_title(rows)
    rows = rows[list(dict.fromkeys([category, series, "value", "low", "high", *([panels] if panels else [])]))]
    rows, series_order = in_words(rows, series, series_order)
    encoding = series_encoding(series, series_order, rows[series])
    scale = alt.Scale(domain=list(domain)) if domain else alt.Scale(zero=line == 0)
    y = alt.Y(f"{category}:N", sort=list(rows[category].unique()), title=None).axis(grid=True, tickBand="extent")
    base = alt.Chart().encode(y=y, yOffset=alt.YOffset(f"{series}:N", sort=list(series_order)))
    layers = [
        base.mark_rule(strokeWidth=1.5).encode(
            x=alt.X("low:Q", scale=scale, title=axis), x2="high:Q", color=encoding["color"]
        ),
        base.mark_point(filled=True, size=55, opacity=1).encode(
            x=alt.X("value:Q", scale=scale, title=axis), **encoding
        ),
    ]
    if line is not None:
        layers.insert(0, alt.Chart().mark_rule(strokeDash=[4, 4], color="#999999").encode(x=alt.datum(line)))
    height = rows[category].nunique() * (11 * rows[series].nunique() + 12)
    return _in_panels(layers, rows, panels, height)


def line_plot(
    rows: pd.DataFrame, *, x: alt.X, y: alt.Y, series: str, series_order: Order, panels: str | None = None
) -> Any:
    """`value` against x, with `low` and `high` as intervals where the rows have them."""
    rows, series_order = in_words(rows, series, series_order)
    encoding = series_encoding(series, series_order, rows[series])
    base = alt.Chart().encode(x=x, color=encoding["color"])
    layers = [
        base.mark_line(strokeWidth=1.5).encode(y=y),
        base.mark_point(filled=True, size=30, opacity=1).encode(y=y, shape=encoding["shape"]),
    ]
    if "low" in rows:
        low = y.copy()
        low.shorthand = "low:Q"
        layers.append(base.mark_rule(opacity=0.6).encode(y=low, y2="high:Q"))
    return _in_panels(layers, rows, panels, 220)


def _in_panels(layers: Sequence[Any], rows: pd.DataFrame, panels: str | None, height: int) -> Any:
    if rows.empty:  # It would have no size, and could not be drawn.
        return alt.Chart(pd.DataFrame({"text": ["No valid answers."]})).mark_text(fontSize=13).encode(text="text:N")
    chart = alt.layer(*layers, data=rows).properties(width=620, height=height)
    if not panels:
        return chart
    names = list(rows[panels].unique())
    columns = 2 if len(names) == 4 else max(1, min(3, len(names)))
    return chart.properties(width=720 // columns - 20).facet(
        alt.Facet(f"{panels}:N", sort=names, title=None), columns=columns
    )


def _drawable(part: Any) -> Any:
    """With the characters that SVG forbids spelt out. On one of them, the library aborts the whole process."""
    if isinstance(part, dict):
        return {_drawable(name): _drawable(value) for name, value in part.items()}
    if isinstance(part, list):
        return list(map(_drawable, part))
    return _NOT_IN_SVG.sub(lambda found: f"[U+{ord(found[0]):04X}]", part) if isinstance(part, str) else part


def styled(chart: Any) -> Any:
    """With the look that it has in a report."""
    return chart.configure(**_STYLE)


def render(chart: Any) -> tuple[str, bytes]:
    """SVG and PDF. Static, so the page needs no script to draw, and no figure can fetch anything."""
    with alt.data_transformers.disable_max_rows():
        specification = chart.to_dict(validate=False)
    own = {name: one for name, one in specification["config"].items() if name != "view"}
    merged = {name: _STYLE.get(name, {}) | one for name, one in own.items() if isinstance(one, dict)}
    specification["config"] = _STYLE | own | merged
    svg = vl_convert.vegalite_to_svg(_drawable(specification), allowed_base_urls=[])
    return svg, vl_convert.svg_to_pdf(svg)
