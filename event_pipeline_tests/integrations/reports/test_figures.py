from decimal import Decimal

from event_pipeline.integrations.reports.chart import bars
from event_pipeline.integrations.reports.figures import Figures, figures_of, shown
from event_pipeline.integrations.reports.settings import Report


def test_bars_are_to_scale_from_zero():
    drawn = bars(Figures("a", {}, [("up", 30), ("down", Decimal(-10)), ("flat", 0), ("gap", None)]), "{:.1f}")
    assert [(bar.start, bar.length, bar.value) for bar in drawn] == [
        (25, 75, "30.0"),
        (0, 25, "-10.0"),
        (25, 0, "0.0"),
        (25, 0, "–"),
    ]


def test_float_noise_and_ties_are_not_new_figures():
    def digest(total, *labels):
        return Figures("a", {"total": total}, [(label, 1) for label in labels]).digest

    assert digest(0.1 + 0.2, "x", "y") == digest(0.3, "y", "x") != digest(0.31, "x", "y")
    assert digest(0.1 + 0.2 - 0.3) == digest(0.0)
    assert digest(123456789.01) != digest(123456789.02)


def test_upper_case_names_numbered_regions_and_missing_values():
    report = Report(title="T", tables="a.b", figures="-", recipients={}, show={"Mean": "{mean:+.2f} kg"})
    rows = [{"REGION": 7, "MEAN": float("nan")}, {"REGION": 8, "MEAN": 2}]
    assert [shown(report, figures_of(report, each, rows, [])) for each in "78"] == [{"Mean": "–"}, {"Mean": "+2.00 kg"}]
    assert figures_of(report, "9", rows, []) is None
