"""The report's charts, as Vega-Lite drawn to SVG, so that a page needs no script and no network."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from typing import Any, NamedTuple

import vl_convert

from judge_pipeline.warehouse.store import Row, Store

Spec = dict[str, Any]
BLUE, GREY, RED, ORANGE = "#2457c5", "#7b8591", "#b3261e", "#d98a00"
WEEKS_SHOWN = 26
RECENT = f"week BETWEEN $week - {7 * (WEEKS_SHOWN - 1)} AND $week"
WEEK_AXIS = {
    "field": "week",
    "type": "ordinal",
    "title": None,
    "axis": {"labelAngle": 0, "labelOverlap": True, "labelExpr": "slice(datum.label, 5)"},
}
STYLE = {
    "font": "sans-serif",
    "view": {"stroke": None},
    "axis": {"gridColor": "#eceff3", "labelFontSize": 11, "titleFontWeight": "normal", "titleFontSize": 12},
    "legend": {"orient": "bottom", "title": None, "labelFontSize": 12, "labelLimit": 260},
    "header": {"labelFontSize": 13, "labelFontWeight": "bold", "title": None, "labelLimit": 440},
}


class Chart(NamedTuple):
    title: str
    caption: str
    svg: str


def _y(field: str, title: str, number_format: str = ".0%", zero: bool = False) -> Spec:
    return {
        "field": field,
        "type": "quantitative",
        "title": title,
        "scale": {"zero": zero},
        "axis": {"format": number_format},
    }


def _layer(mark: str | Spec, only: str | None = None, /, **encoding: Any) -> Spec:
    layer: Spec = {"mark": mark, "encoding": encoding}
    if only:
        layer["transform"] = [{"filter": only}]
    return layer


def _line(color: str) -> Spec:
    return {"type": "line", "point": {"color": color}, "color": color}


def _band(y: Spec, **more: Any) -> list[Spec]:
    """A band over the weeks, and a bar at each, so that a lone week shows its interval too."""
    span = {"x": WEEK_AXIS, "y": y | {"field": "ci_low"}, "y2": {"field": "ci_high"}, **more}
    return [
        _layer({"type": "area", "opacity": 0.14, "color": BLUE}, **span),
        _layer({"type": "rule", "opacity": 0.4, "color": BLUE}, **span),
    ]


def _rule(field: str, y: Spec) -> Spec:
    return _layer({"type": "rule", "color": RED, "strokeDash": [5, 4]}, y=y | {"field": field})


def _draw(rows: Sequence[Row], layers: list[Spec]) -> str:
    values = [{name: str(value) if isinstance(value, date) else value for name, value in row.items()} for row in rows]
    spec = {
        "data": {"values": values},
        "facet": {"field": "panel", "type": "nominal"},
        "columns": 2,
        "spec": {"width": 420, "height": 180, "layer": layers},
        "resolve": {"scale": {"y": "independent", "x": "independent", "xOffset": "independent"}},
        "config": STYLE,
    }
    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])


def _rates(title: str = "pass rate", number_format: str = ".0%") -> list[Spec]:
    y = _y("theta", title, number_format)
    raw = "the judge's raw rate"
    colors = {"domain": ["corrected, audited", "corrected, carried", raw], "range": [BLUE, ORANGE, GREY]}
    return [
        *_band(y),
        _layer(
            {"type": "line", "strokeDash": [4, 3], "point": True},
            x=WEEK_AXIS,
            y=y | {"field": "raw_rate"},
            color={"datum": raw},
        ),
        _layer({"type": "line", "color": BLUE}, x=WEEK_AXIS, y=y),
        _layer(
            {"type": "circle", "size": 60, "opacity": 1}, x=WEEK_AXIS, y=y, color={"field": "kind", "scale": colors}
        ),
    ]


def _accuracy() -> list[Spec]:
    y = _y("value", "rate")
    by_tier = {"x": WEEK_AXIS, "color": {"field": "name"}, "xOffset": {"field": "name"}}
    return [
        _layer({"type": "rule", "opacity": 0.5}, y=y | {"field": "ci_low"}, y2={"field": "ci_high"}, **by_tier),
        _layer({"type": "circle", "size": 45, "opacity": 1}, y=y, **by_tier),
    ]


def _delta() -> list[Spec]:
    y = _y("delta", "Δ, in points", "+.0f")
    return [
        *_band(y),
        _layer({"type": "rule", "color": GREY}, y={"datum": 0, "type": "quantitative"}),
        _rule("limit", y),
        _layer(_line(BLUE), x=WEEK_AXIS, y=y),
    ]


def _frontier() -> list[Spec]:
    x = {"field": "cost", "type": "quantitative", "title": "cost of 1,000 requests", "axis": {"format": "$.2f"}}
    y = _y("theta", "pass rate")
    kind = {"field": "kind", "scale": {"domain": ["what-if, by threshold", "baseline"], "range": [BLUE, ORANGE]}}
    return [
        _layer({"type": "rule", "opacity": 0.5}, x=x, y=y | {"field": "ci_low"}, y2={"field": "ci_high"}, color=kind),
        _layer({"type": "line", "color": BLUE}, "datum.on_frontier", x=x, y=y),
        _layer({"type": "circle", "size": 60, "opacity": 1}, x=x, y=y, color=kind),
        _layer(
            {"type": "text", "dy": -7, "fontSize": 10},
            "isValid(datum.threshold)",
            x=x,
            y=y | {"field": "ci_high"},
            text={"field": "threshold"},
        ),
    ]


def _agreement() -> list[Spec]:
    y = _y("value", "Krippendorff's alpha", ".1f")
    return [*_band(y), _rule("gate", y), _layer(_line(BLUE), x=WEEK_AXIS, y=y)]


def _drift() -> list[Spec]:
    y = _y("net", "net flips towards Pass", "d", zero=True)
    person = {"field": "annotator"}
    return [
        _layer({"type": "circle", "size": 70, "opacity": 1}, x=WEEK_AXIS, y=y, color=person, xOffset=person),
        _rule("above", y),
        _rule("below", y),
    ]


def _spend() -> list[Spec]:
    return [_layer("bar", x=WEEK_AXIS, y=_y("value", "", ",.3~f", zero=True), color={"field": "judge"})]


CHARTS: tuple[tuple[str, str, str, Callable[[], list[Spec]]], ...] = (
    (
        "Raw against corrected",
        "All served traffic. The band is the corrected rate's interval.",
        f"""SELECT week, criterion AS panel, raw_rate, theta, ci_low, ci_high, 'corrected, ' || basis AS kind
        FROM pass_rates WHERE level = 'all' AND {RECENT}""",
        _rates,
    ),
    (
        "Mean scores and win rates",
        "All traffic: the judge's own figure, and the corrected one with its interval.",
        f"""SELECT week, criterion || ': mean score' AS panel, raw_mean AS raw_rate, mean_score AS theta,
            ci_low, ci_high, 'corrected, audited' AS kind FROM mean_scores WHERE level = 'all' AND {RECENT}
        UNION ALL SELECT week, criterion || ': wins for A', raw_win_rate, win_rate, ci_low, ci_high,
            'corrected, audited' FROM win_rates WHERE model_a = 'all' AND {RECENT}""",
        lambda: _rates("", ".2f"),
    ),
    (
        "The judge's TPR and TNR by tier",
        "TPR is the share of true Passes that it passes, and TNR the share of true Fails that it catches.",
        " UNION ALL ".join(
            f"""SELECT week, criterion || ': {rate.upper()}' AS panel, name, {rate} AS value, {rate}_low AS ci_low,
            {rate}_high AS ci_high FROM judge_accuracy
            WHERE level = 'tier' AND basis = 'audited' AND {rate} IS NOT NULL AND week BETWEEN $week - 56 AND $week"""
            for rate in ("tpr", "tnr")
        ),
        _accuracy,
    ),
    (
        "Δ against the margin",
        "Evidence adds up week by week. A policy keeps quality once the whole band is above the dashed line.",
        f"""SELECT week, criterion || ': ' || candidate || ' against ' || baseline AS panel,
            100 * delta AS delta, 100 * ci_low AS ci_low, 100 * ci_high AS ci_high, -100 * margin AS "limit"
        FROM policy_comparisons WHERE delta IS NOT NULL AND (basis = 'audited' OR week = first_week) AND {RECENT}""",
        _delta,
    ),
    (
        "The cost and quality frontier",
        "What each threshold would have given. The line joins those that no other beats on both.",
        """WITH own AS (SELECT *, criterion || ': ' || policy AS panel FROM what_if_policies WHERE week = $week)
        SELECT panel, 'what-if, by threshold' AS kind, cost_per_1k_usd AS cost, theta, ci_low, ci_high, threshold,
            on_frontier FROM own WHERE cost_per_1k_usd IS NOT NULL
        UNION SELECT panel, 'baseline', baseline_cost_per_1k_usd, baseline_theta, baseline_theta_low,
            baseline_theta_high, NULL, false FROM own WHERE baseline_cost_per_1k_usd IS NOT NULL""",
        _frontier,
    ),
    (
        "Agreement between annotators",
        "The dashed line is the gate. Every corrected rate is only as good as these labels.",
        f"""SELECT week, criterion AS panel, value, ci_low, ci_high, $gate AS gate
        FROM annotator_agreement SEMI JOIN versions_in_force USING (week, criterion, rubric_version)
        WHERE (category, raters, statistic) = ('all', 'all', 'krippendorff_alpha') AND value IS NOT NULL
            AND {RECENT}""",
        _agreement,
    ),
    (
        "Annotator drift",
        "Each person's anchors against their own first labels. At or past a dashed line, they have drifted.",
        f"""SELECT week, criterion AS panel, annotator, fail_to_pass - pass_to_fail AS net, 3 AS above, -3 AS below
        FROM annotator_drift WHERE {RECENT}""",
        _drift,
    ),
    (
        "Spend on judges",
        "Calls with an unknown price are missing from the cost.",
        f"""SELECT week, panel, criterion || ': ' || model AS judge, value FROM (
            UNPIVOT (SELECT week, criterion, model, n_calls::DOUBLE AS "Calls", cost_usd AS "Cost in USD"
                FROM judge_spend)
            ON "Calls", "Cost in USD" INTO NAME panel VALUE value
        ) WHERE {RECENT}""",
        _spend,
    ),
)


def charts(warehouse: Store, week: date, kappa_gate: float) -> Iterator[Chart]:
    """Those that have something to show."""
    for title, caption, query, layers in CHARTS:
        with_gate = query.replace("$gate", f"{kappa_gate}::DOUBLE")
        rows = warehouse.rows(f"FROM ({with_gate}) ORDER BY ALL", week=week)
        if rows:
            yield Chart(title, caption, _draw(rows, layers()))
