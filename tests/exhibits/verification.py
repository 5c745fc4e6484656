"""Assigns a rule to each exhibit, and compares what the exhibit shows with what the rule recomputes."""

import re
from decimal import Decimal
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from exhibits import charts, check_results, count_tables, optimizers, score_tables
from exhibits.pages import NUMBER_PATTERN, Cell, parse_numbers
from exhibits.records import Links
from second_opinion.errors import UserError

ROUNDING_SLACK = 2e-4  # in percent: a record's floats have six significant digits
MARK_TOLERANCE = 0.05  # pixels
CURVE_TOLERANCE = 0.25  # pixels: Matplotlib omits vertices that lie this near a curve

# Each pattern is searched for in "BUILDER: CAPTION", and the first match applies.
CELL_RULES = {
    "tabulate_claims|notebook: The other reading": score_tables.recompute_claim,
    "tabulate_protocols": score_tables.recompute_protocol,
    "notebook: Accuracy in %": score_tables.recompute_whole_dataset,
    "show_headlines": score_tables.recompute_headline,
    "tabulate_splits": score_tables.recompute_split,
    "tabulate_seeds": score_tables.recompute_seed,
    "show_official_split": score_tables.recompute_official_split,
    "show_shortcuts|show_card: The shortcut": score_tables.recompute_shortcut,
    "notebook: .*the ceiling": score_tables.recompute_ceiling,
    "show_results": score_tables.recompute_patient_gap,
    "tabulate_comparators": score_tables.recompute_comparator,
    "tabulate_fine_tuning": score_tables.recompute_fine_tuning,
    "show_reference_model": score_tables.recompute_reference_model,
    "MethodReport.compare": score_tables.recompute_change,
    "show_external_validation": score_tables.recompute_external_validation,
    "tabulate_formulas": score_tables.recompute_formula,
    "tabulate_search": score_tables.recompute_search,
    "tabulate_readings": score_tables.recompute_reading,
    "tabulate_datasets": count_tables.recompute_cohort,
    "show_card: The facts": count_tables.recompute_dataset_fact,
    "tabulate_overlaps": count_tables.recompute_overlap,
    "notebook: .*Images per class": count_tables.recompute_class_size,
    "notebook: .*confusion matrix": count_tables.recompute_confusion_count,
    "tabulate_layers": count_tables.recompute_layer,
    "tabulate_verdict_counts": count_tables.recompute_verdict_count,
    "Overview.show_verdicts": count_tables.count_index_verdicts,
    "^check:|show_checklist": check_results.recompute_evidence,
    "make_comparison_table": optimizers.recompute_lead,
    "make_share_table": optimizers.recompute_share,
    "tabulate_win_rates": optimizers.recompute_win_rate,
    "tabulate_outcomes": optimizers.recompute_outcome_counts,
}
PANEL_RULES = {
    "draw_claims": charts.recompute_claims,
    "draw_protocols": charts.recompute_protocols,
    "draw_generalization": charts.recompute_generalization,
    "draw_confusion_matrices": charts.recompute_confusion_matrix,
    "draw_epochs": charts.recompute_epochs,
    "draw_curves": charts.recompute_curves,
    "draw_convergence": charts.recompute_convergence,
    "draw_calibration": charts.recompute_calibration,
    "draw_occlusion_maps": charts.recompute_occlusion_map,
    "draw_network|draw_side_by_side": charts.recompute_network,
    "draw_leads": optimizers.recompute_lead_chart,
    "draw_mean_ranks": optimizers.recompute_mean_ranks,
    "draw_benchmark_results": optimizers.recompute_benchmark,
}
CAPTION_RULES = {
    r"[\d,]+ errors in [\d,]+": count_tables.recompute_error_count,
    r"Of [^,]+, the [\d,]+ images with a duplicate in .+? are left out": count_tables.recompute_excluded_count,
}
# Exhibits, columns and rows whose numbers are settings, illustrations or a paper's own.
UNMEASURED_EXHIBITS = re.compile(
    r"^(stages|landscape|sketches|pictures|mistakes)\.|draw_(pipeline|flow_chart|gru_cell)|PaperReport.departures"
    r"|tabulate_(findings|optimizer_names)|^notebook: Table \d Settings"
)
UNMEASURED_COLUMNS = re.compile("Range|Sees|Source|Formula|Meaning|Claimed.*|.*, paper|Does the paper allow it.")
UNMEASURED_ROWS = re.compile("Self-Trans, quoted.*|Full title|Labelled and published by|Download|Licence")


class Comparison(NamedTuple):
    """The result for one printed number, point, interval or curve, or for a fault that prevents a comparison."""

    kind: str
    is_equal: bool
    description: str


def find_rule(rules, exhibit):
    if rule := next((rule for pattern, rule in rules.items() if re.search(pattern, str(exhibit))), None):
        return rule
    raise LookupError("no rule covers this exhibit")


def compare_numbers(text, expected, location):
    """Compare each number in `text` with its expected value, within the rounding of its last digit."""
    printed = NUMBER_PATTERN.findall(text)
    if len(printed) != len(expected):
        raise LookupError(f"{location}: shows {printed}; expected {expected}")
    for digits, number, value in zip(printed, parse_numbers(text), expected, strict=True):
        unit = 10.0 ** Decimal(re.sub("[−,]", "", digits)).as_tuple().exponent
        tolerance = unit / 2 + min(unit / 10, max(ROUNDING_SLACK, unit / 100))
        yield Comparison("numbers", abs(number - value) <= tolerance, f"{location}: shows {digits}; expected {value:g}")


def is_same_curve(drawn, expected):
    """Return whether each drawn vertex is an expected one, and each expected vertex lies on the drawn curve."""
    if KDTree(expected).query(drawn)[0].max() > CURVE_TOLERANCE:
        return False
    omitted = expected[KDTree(drawn).query(expected)[0] > CURVE_TOLERANCE] @ [1, 1j]
    vertices = drawn @ [1, 1j]
    offsets, segments = omitted[:, None] - vertices[:-1], np.diff(vertices) + 1e-12
    distances = abs(offsets - (offsets / segments).real.clip(0, 1) * segments).min(axis=1, initial=np.inf)
    return bool((distances <= CURVE_TOLERANCE).all())


def compare_panel(panel, drawing):
    """Compare a panel's text and marks with `drawing`. Curves correspond by order, and other marks by position."""
    yield from compare_numbers(drawing.text or panel.text, drawing.numbers, panel.title)
    for kind in sorted({*panel.marks, "points", "intervals", "lines", "bands"}):
        drawn, expected = panel.marks.get(kind, []), getattr(drawing, kind, ())
        if len(drawn) != len(expected):
            raise LookupError(f"{panel.title}: has {len(drawn)} {kind}; expected {len(expected)}")
        location = f"{panel.title}: unexpected {kind} at pixel"
        if kind in ("lines", "bands"):
            for curve, expected_curve in zip(drawn, expected, strict=True):
                if expected_curve is not charts.REFERENCE_LINE:
                    is_equal = is_same_curve(curve, panel.convert_to_pixels(expected_curve, drawing.scales))
                    yield Comparison(kind, is_equal, f"{location} {curve[0].tolist()}")
        elif drawn:
            drawn = np.reshape(drawn, (len(drawn), -1))
            expected = panel.convert_to_pixels(expected, drawing.scales).reshape(drawn.shape)
            distances = abs(drawn[:, None] - expected).max(axis=2)
            for mark, distance in zip(drawn, distances[linear_sum_assignment(distances)], strict=True):
                yield Comparison(kind, distance <= MARK_TOLERANCE, f"{location} {mark.tolist()}")


def is_measured(cell):
    is_excluded = UNMEASURED_COLUMNS.fullmatch(cell.column) or UNMEASURED_ROWS.fullmatch(cell.row)
    return not is_excluded and (cell.column == "Evidence" or bool(NUMBER_PATTERN.search(cell.text)))


def compare_contents(exhibit, links):
    for pattern, rule in CAPTION_RULES.items():
        for text in re.findall(pattern, exhibit.caption):
            yield from compare_numbers(text, rule(exhibit, links, Cell("", "", text)), "caption")
    if UNMEASURED_EXHIBITS.search(str(exhibit)):
        return
    for cell in filter(is_measured, exhibit.cells):
        expected = find_rule(CELL_RULES, exhibit)(exhibit, links, cell)
        yield from compare_numbers(cell.text, expected, f"{cell.row} | {cell.column}")
    for panel in exhibit.panels:
        yield from compare_panel(panel, find_rule(PANEL_RULES, exhibit)(exhibit, links, panel))


def compare_exhibit(exhibit):
    """Yield a `Comparison` for each measured number and mark, and a failed one for each superfluous link."""
    links = Links(exhibit.records)
    try:
        yield from compare_contents(exhibit, links)
    except (LookupError, ValueError, AssertionError, UserError) as error:
        yield Comparison("faults", False, repr(error))
        return
    for record in exhibit.records:
        if record not in links.used:
            yield Comparison("faults", False, f"{record.step} is linked, and holds none of the numbers")


def list_errors(exhibit):
    return [comparison.description for comparison in compare_exhibit(exhibit) if not comparison.is_equal]
