"""The report's charts, as Vega-Lite drawn to SVG, so that a page needs no script and no network."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from itertools import islice
from typing import Any, NamedTuple

from judge_pipeline.warehouse.store import Row, Store

Spec = dict[str, Any]
BLUE, GREY, RED, ORANGE = "#2457c5", "#7b8591", "#b3261e", "#d98a00"
WEEKS_SHOWN = 26
# A panel fits a phone at its own size, so that its text is never shrunk. Wider pages put panels side by side.
PANEL_WIDTH, PANEL_HEIGHT = 325, 170
MOST_TIERS = 6
# Thirty criteria and twenty policies would make 570 panels of one chart, which nobody reads.
MOST_PANELS = 12
RECENT = f"week BETWEEN $week - {7 * (WEEKS_SHOWN - 1)} AND $week"
WEEK_AXIS = {
    "field": "week",
    "type": "ordinal",
    "title": None,
    "axis": {"labelAngle": 0, "labelOverlap": True, "labelSeparation": 8, "labelExpr": "slice(datum.label, 5)"},
}
STYLE = {
    "font": "sans-serif",
    "view": {"stroke": None},
    "axis": {"gridColor": "#eceff3", "labelFontSize": 12, "titleFontWeight": "normal", "titleFontSize": 12},
    "legend": {"orient": "bottom", "title": None, "labelFontSize": 12, "labelLimit": 125, "columns": 2},
}


class Chart(NamedTuple):
    title: str
    caption: str
    # The drawing of each panel, by its heading.
    panels: dict[str, str]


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
    # The library holds a JavaScript engine, which commands that draw nothing should not load.
    import vl_convert

    values = [{name: str(value) if isinstance(value, date) else value for name, value in row.items()} for row in rows]
    spec = {
        "data": {"values": values},
        "width": PANEL_WIDTH,
        "height": PANEL_HEIGHT,
        "autosize": {"type": "fit-x", "contains": "padding"},
        "layer": layers,
        "config": STYLE,
    }
    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])


def _rates(title: str = "pass rate", number_format: str = ".0%") -> list[Spec]:
    y = _y("theta", title, number_format)
    raw = "the judge alone"
    colors = {"domain": ["corrected", "provisional", raw], "range": [BLUE, ORANGE, GREY]}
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
    tier = {"field": "name"}
    by_tier = {"x": WEEK_AXIS, "xOffset": tier}
    return [
        _layer({"type": "rule", "color": GREY}, y=y | {"field": "ci_low"}, y2={"field": "ci_high"}, **by_tier),
        # Shapes tell the tiers apart where a printer has no colours.
        _layer({"type": "point", "filled": True, "size": 45, "opacity": 1}, y=y, color=tier, shape=tier, **by_tier),
    ]


def _delta() -> list[Spec]:
    y = _y("delta", "difference, in points", "+.0f")
    return [
        *_band(y),
        _layer({"type": "rule", "color": GREY}, y={"datum": 0, "type": "quantitative"}),
        _rule("limit", y),
        _layer(_line(BLUE), x=WEEK_AXIS, y=y),
    ]


def _frontier() -> list[Spec]:
    x = {"field": "cost", "type": "quantitative", "title": "cost of 1,000 requests", "axis": {"format": "$.2f"}}
    y = _y("delta", "against the baseline, in points", "+.0f")
    kind = {"field": "kind", "scale": {"domain": ["by threshold", "baseline"], "range": [BLUE, ORANGE]}}
    return [
        _layer({"type": "rule", "opacity": 0.5}, x=x, y=y | {"field": "ci_low"}, y2={"field": "ci_high"}, color=kind),
        _layer({"type": "line", "color": BLUE}, "datum.on_frontier", x=x, y=y),
        _layer({"type": "circle", "size": 60, "opacity": 1}, x=x, y=y, color=kind),
        _layer(
            {"type": "text", "dy": -7, "fontSize": 12},
            "isValid(datum.threshold)",
            x=x,
            y=y | {"field": "ci_high"},
            text={"field": "threshold"},
        ),
    ]


def _mode_share() -> list[Spec]:
    y = _y("value", "share of traffic", ".1~%", zero=True)
    return [*_band(y), _layer(_line(BLUE), x=WEEK_AXIS, y=y)]


def _agreement() -> list[Spec]:
    y = _y("value", "agreement", ".1f")
    return [*_band(y), _rule("gate", y), _layer(_line(BLUE), x=WEEK_AXIS, y=y)]


def _drift() -> list[Spec]:
    y = _y("net", "more lenient on, net", "d", zero=True)
    person = {"field": "annotator"}
    return [
        _layer(
            {"type": "point", "filled": True, "size": 70, "opacity": 1},
            x=WEEK_AXIS,
            y=y,
            color=person,
            shape=person,
            xOffset=person,
        ),
        _rule("above", y),
        _rule("below", y),
    ]


def _spend() -> list[Spec]:
    judge = {"field": "judge", "legend": {"columns": 1, "labelLimit": 250}}
    return [_layer("bar", x=WEEK_AXIS, y=_y("value", "", ",.3~f", zero=True), color=judge)]


CHARTS: tuple[tuple[str, str, str, Callable[[], list[Spec]]], ...] = (
    (
        "Raw against corrected",
        "All served traffic. The band is the corrected rate's range. A provisional week has no labels of its own.",
        f"""SELECT week, criterion AS panel, raw_rate, theta, ci_low, ci_high,
            IF(basis = 'audited', 'corrected', 'provisional') AS kind
        FROM pass_rates WHERE level = 'all' AND {RECENT}""",
        _rates,
    ),
    (
        "Mean scores and win rates",
        "All traffic: the judge's own figure, and the corrected one with its interval.",
        f"""SELECT week, criterion || ': mean score' AS panel, raw_mean AS raw_rate, mean_score AS theta,
            ci_low, ci_high, 'corrected' AS kind FROM mean_scores WHERE level = 'all' AND {RECENT}
        UNION ALL SELECT week, criterion || ': wins for A', raw_win_rate, win_rate, ci_low, ci_high,
            'corrected' FROM win_rates WHERE model_a = 'all' AND {RECENT}""",
        lambda: _rates("", ".2f"),
    ),
    (
        "How often the judge is right, by tier",
        f"Against people's labels, for the {MOST_TIERS} busiest tiers at most.",
        " UNION ALL ".join(
            f"""SELECT week, criterion || ': {words}' AS panel, name, {rate} AS value, {rate}_low AS ci_low,
            {rate}_high AS ci_high FROM judge_accuracy
            WHERE level = 'tier' AND basis = 'audited' AND {rate} IS NOT NULL AND week BETWEEN $week - 56 AND $week
                AND name IN (SELECT name FROM pass_rates WHERE level = 'tier' AND week = $week
                    GROUP BY name ORDER BY max(n_traces) DESC, name LIMIT {MOST_TIERS})"""
            for rate, words in (("tpr", "good answers that it passes"), ("tnr", "bad answers that it catches"))
        ),
        _accuracy,
    ),
    (
        "Each policy against its baseline",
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
        SELECT panel, 'by threshold' AS kind, cost_per_1k_usd AS cost, 100 * delta AS delta,
            100 * delta_low AS ci_low, 100 * delta_high AS ci_high, threshold, on_frontier
        FROM own WHERE cost_per_1k_usd IS NOT NULL AND delta IS NOT NULL
        UNION SELECT panel, 'baseline', baseline_cost_per_1k_usd, 0, 0, 0, NULL, false
        FROM own WHERE baseline_cost_per_1k_usd IS NOT NULL""",
        _frontier,
    ),
    (
        "Failure modes",
        "Each mode's corrected share of the traffic.",
        f"""SELECT week, criterion || ': ' || mode AS panel, theta AS value, ci_low, ci_high
        FROM failure_mode_rates WHERE mode IS NOT NULL AND theta IS NOT NULL AND {RECENT}""",
        _mode_share,
    ),
    (
        "Agreement between annotators",
        "0 is chance and 1 is always (Krippendorff's alpha). The dashed line is what is asked.",
        f"""SELECT week, criterion AS panel, value, ci_low, ci_high, $gate AS gate
        FROM annotator_agreement SEMI JOIN versions_in_force USING (week, criterion, rubric_version)
        WHERE (category, raters, statistic) = ('all', 'all', 'krippendorff_alpha') AND value IS NOT NULL
            AND {RECENT}""",
        _agreement,
    ),
    (
        "Annotator drift",
        "People label some old answers again. At or past a dashed line, their standard has moved.",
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


# Every week has a page, and drawing is slow. The latest page has the history of the other charts.
OF_EVERY_WEEK = ("Raw against corrected", "Mean scores and win rates", "Each policy against its baseline")


def charts(warehouse: Store, week: date, kappa_gate: float, is_latest: bool) -> Iterator[Chart]:
    """Those that have something to show."""
    for title, caption, query, layers in CHARTS:
        if not is_latest and title not in OF_EVERY_WEEK:
            continue
        with_gate = query.replace("$gate", f"{kappa_gate}::DOUBLE")
        panels = defaultdict(list)
        for row in warehouse.rows(f"FROM ({with_gate}) ORDER BY panel, COLUMNS(*)", week=week):
            panels[row["panel"]].append(row)
        if len(panels) > MOST_PANELS:
            caption += f" These are the first {MOST_PANELS} of {len(panels)}. The warehouse has the figures of all."
        if panels:
            shown = islice(panels.items(), MOST_PANELS)
            yield Chart(title, caption, {panel: _draw(rows, layers()) for panel, rows in shown})
