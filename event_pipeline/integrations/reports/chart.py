"""A bar chart as table cells, which mail clients draw even when they block images."""

from dataclasses import dataclass

from event_pipeline.integrations.reports.figures import MAX_BARS, Figures, formatted, written


@dataclass(frozen=True)
class Bar:
    label: str
    value: str
    start: int  # in hundredths of the chart's width
    length: int
    is_negative: bool


def bars(figures: Figures, form: str | None) -> list[Bar]:
    """Every bar starts at zero, and a negative one runs to the left."""
    points = figures.points[:MAX_BARS]
    sizes = [float(value or 0) for _, value in points]
    low, high = min([0, *sizes]), max([0, *sizes])
    scale = 100 / ((high - low) or 1)
    zero, drawn = round(-low * scale), []
    for (label, value), size in zip(points, sizes, strict=True):
        length = max(1, round(abs(size) * scale)) if size else 0
        text = formatted("chart_format", form, value) if form else written(value)
        drawn.append(Bar(label, text, max(0, zero - length) if size < 0 else min(zero, 100 - length), length, size < 0))
    return drawn
