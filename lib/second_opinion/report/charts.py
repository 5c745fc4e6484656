"""Charts of a paper's experiments, beside its claims."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from second_opinion.audit.external_validation import compute_reliability
from second_opinion.datasets.sources import get_dataset_spec, get_title
from second_opinion.evaluation import Experiment
from second_opinion.papers.claims.arithmetic import INCONSISTENT
from second_opinion.papers.claims.loading import format_metric_name
from second_opinion.rendering import record_links
from second_opinion.rendering.charts import layout, plots, style, ticks
from second_opinion.rendering.charts.curves import draw_calibration_panels
from second_opinion.rendering.charts.deferred import defer_drawing
from second_opinion.rendering.charts.style import CLAIM_MARK, ESTIMATE_MARK, GREY, QUOTE_MARK, SMALL_FONT, Mark
from second_opinion.rendering.formatting import capitalize_first, format_claim, format_percent, format_percentage
from second_opinion.rendering.titles import format_title
from second_opinion.report.tables import strip_metric_qualifier
from second_opinion.stats import curves
from second_opinion.stats.confusion import compute_row_shares

_SHORT_LABEL_LENGTH = 8  # characters: with row labels up to this length, two panels fit across a phone
_MIN_BIN_SIZE = 10  # samples in a calibration bin
_TRAINING_MARK: Mark = {"color": style.AMBER, "ls": "--"}
_HELD_OUT_MARK: Mark = {"color": style.BLUE}
_TRIAL_MARK: Mark = {"marker": ".", "ls": "none", "color": GREY}
_RUNNING_BEST_MARK: Mark = {"color": style.BLUE, "drawstyle": "steps-post"}
_HANDOVER_MARK: Mark = {"color": style.AMBER, "ls": "--"}


@defer_drawing
def draw_claims(claims: pd.DataFrame, panel: str = "metric") -> Figure:
    """Draw `PaperReport.claims` beside their measurements: a row per subject, and a panel per value of `panel`."""
    claims = claims.assign(
        metric=[capitalize_first(format_metric_name(strip_metric_qualifier(name))) for name in claims["metric"]]
    )
    subjects, titles = list(claims["subject"].unique()), list(claims[panel].unique())
    # An inconsistent claim far below the rest would compress the axis, so it is written at the edge.
    lowest_consistent = claims[claims["verdict"] != INCONSISTENT][["claimed", "low"]].min(axis=None)
    is_off_scale = claims["claimed"] < lowest_consistent - 0.2
    max_columns = len(titles) if len(titles) <= 5 else 3
    figure, axes = layout.make_panels(len(titles), 0.27 * len(subjects) + 0.85, max_columns, sharex=True, sharey=True)
    for ax, title in zip(axes, titles, strict=True):
        for _, claim in claims[(claims[panel] == title) & is_off_scale].iterrows():
            text, y = f"← {format_claim(claim.claimed)}", subjects.index(claim["subject"])
            ax.text(0.03, y, text, size=SMALL_FONT, va="center", transform=ax.get_yaxis_transform())
        rows = claims[(claims[panel] == title) & ~is_off_scale]
        positions, is_quoted = rows["subject"].map(subjects.index), rows["model"] == ""
        plots.draw_horizontal_estimates(ax, positions, *(100 * rows[name] for name in ("measured", "low", "high")))
        for selected, mark in ((~is_quoted, CLAIM_MARK), (is_quoted, QUOTE_MARK)):
            plots.draw_points(ax, 100 * rows["claimed"][selected], positions[selected], mark)
        ax.set_title(capitalize_first(get_title(title)))
    axes[0].set_yticks(range(len(subjects)), [get_title(subject) for subject in subjects])
    axes[0].set_ylim(len(subjects) - 0.4, -0.6)
    ticks.set_percent_ticks(axes[0], "x", 4 if len(axes) > 2 else 6)
    if max(map(len, subjects)) <= _SHORT_LABEL_LENGTH and len(titles) > 2:
        figure.phone_column_count = 2
    figure.sources = record_links.list_claim_records(claims)
    figure.supxlabel(f"{claims['metric'].iloc[0] if claims['metric'].nunique() == 1 else 'Score'}, %", size=9.5)
    marks = {"The paper's claim": CLAIM_MARK, "Measured, with 95% interval": ESTIMATE_MARK | {"ls": "-"}}
    if (claims["model"] == "").any():
        marks["Quoted from another study"] = QUOTE_MARK
    if is_off_scale.any():
        off_scale_mark = {"marker": "<", "color": style.TEXT_COLOR, "ms": 4, "ls": "none"}
        marks["An inconsistent claim, off the scale"] = off_scale_mark
    layout.add_legend(figure, marks)
    claimed_range, measured_range = (
        f"from {format_percentage(claims[column].min())} to {format_percentage(claims[column].max())}"
        for column in ("claimed", "measured")
    )
    panel_names = ", ".join(map(get_title, titles))
    figure.set_label(f"Dot chart of {panel_names}. Claims run {claimed_range}, and our measurements {measured_range}.")
    return figure


@defer_drawing
def draw_confusion_matrices(
    matrices: dict[str, pd.DataFrame], claims: pd.DataFrame | None = None, max_columns: int = 4
) -> Figure:
    """Draw each title's `Experiment.confusion`, shaded by the share of the true class, in a grid.

    `claims` has the paper's counts, each with a title as its `subject`.
    """
    same_classes = len({tuple(matrix.index) for matrix in matrices.values()}) == 1
    row_height = min(2.7, 9.0 / min(max_columns, len(matrices)) + 0.45)
    figure, axes = layout.make_panels(len(matrices), row_height, max_columns, sharey=same_classes)
    figure.phone_column_count, figure.phone_row_height = 2, 2.2
    figure.sources = record_links.list_frame_records(matrices.values())
    for ax, (title, matrix) in zip(axes, matrices.items(), strict=True):
        plots.draw_heatmap(ax, compute_row_shares(matrix), matrix.map("{:,}".format), max_value=1, font_size=8.5)
        positions, class_names = np.arange(len(matrix)) + 0.5, [name.replace(" ", "\n") for name in matrix.index]
        x_labels = [name.replace("non-", "non-\n") for name in class_names]
        ax.set_xticks(positions, x_labels, size=SMALL_FONT, rotation=90 if len(matrix) > 2 else 0)
        ax.set_yticks(positions, class_names, size=SMALL_FONT)
        ax.set_title("\n".join(map(format_title, title.splitlines())), size=9)
        if claims is not None:
            rows = claims[claims["subject"] == title].itertuples()
            lines = (f"◇ {int(claim.printed):,} of {int(claim.out_of):,}" for claim in rows)
            ax.set_xlabel("\n".join(lines), color=style.VERMILION, size=SMALL_FONT)
    if any(ax.get_xlabel() for ax in axes):
        layout.add_legend(figure, {"The paper's count of correct predictions": CLAIM_MARK})
    figure.set_layout_engine("constrained", hspace=0.1)
    figure.supxlabel("Predicted class", size=9.5)
    figure.supylabel("True class", size=9.5)
    totals = (
        f"{', '.join(map(format_title, title.splitlines()))}, {np.trace(matrix):,} of {np.sum(matrix.values):,} correct"
        for title, matrix in matrices.items()
    )
    figure.set_label(f"Confusion matrices: {'; '.join(totals)}.")
    return figure


@defer_drawing
def draw_epochs(histories: dict[str, pd.DataFrame], measure: str, claimed: float | None = None) -> Figure:
    """Draw "accuracy" or "loss" from each title's `Experiment.epochs`, as the mean and the range over runs.

    `claimed` is the paper's accuracy, as a fraction.
    """
    is_accuracy = measure == "accuracy"
    figure, axes = layout.make_panels(len(histories), 2.9, sharey=is_accuracy)
    figure.sources = record_links.list_frame_records(histories.values())
    final_values = []
    for ax, (title, history) in zip(axes, histories.items(), strict=True):
        for split, mark in (("train", _TRAINING_MARK), ("test", _HELD_OUT_MARK)):
            curve = (100 if is_accuracy else 1) * curves.compute_learning_curve(history, f"{split}_{measure}")
            plots.draw_line(ax, curve.index, curve["mean"], mark | {"marker": "." if len(curve) < 4 else ""})
            ax.fill_between(curve.index, curve["min"], curve["max"], color=mark["color"], alpha=0.18, lw=0)
            final_values.append(f"{format_title(title)}, {split}: {curve['mean'].iloc[-1]:.3g}")
        last_epoch = int(history["epoch"].max())
        if claimed is not None:
            plots.draw_points(ax, last_epoch, 100 * claimed, CLAIM_MARK)
        ax.set(title=format_title(title), xlabel="Epoch", ylabel="Accuracy, %" if is_accuracy else "Loss")
        epochs = np.asarray(MaxNLocator(5, integer=True).tick_values(0, last_epoch))
        ax.set_xticks([*epochs[(epochs > 0) & (epochs < 0.88 * last_epoch)], last_epoch])
        if not is_accuracy:
            ax.set_ylim(0, 1.08 * ax.get_ylim()[1])
    if is_accuracy:
        ticks.set_percent_ticks(axes[0], "y", 6)
    marks = {"Training, during the epoch": _TRAINING_MARK, "Held out, after it": _HELD_OUT_MARK}
    if any(history["epoch"].duplicated().any() for history in histories.values()):
        marks["Range over the runs"] = {"color": GREY, "lw": 7, "alpha": 0.25}
    if claimed is not None:
        marks["The paper's claim"] = CLAIM_MARK
    layout.add_legend(figure, marks)
    figure.set_label(f"Line chart of {measure} by epoch. At the last epoch: {'; '.join(final_values)}.")
    return figure


@defer_drawing
def draw_curves(
    kind: str, experiments: dict[str, tuple[Experiment, str | None]], claims: pd.DataFrame | None = None
) -> Figure:
    """Draw every class's held-out "roc" or "precision-recall" curve, with `claims` for the positive class as a point.

    `experiments` has, by title, an experiment and the name of a run, or None for its main split.
    """
    is_roc = kind == "roc"
    figure, axes = layout.make_panels(len(experiments), 3.7, sharey=True)
    figure.sources = record_links.list_experiment_records(experiment for experiment, _ in experiments.values())
    areas = []
    for ax, (title, (experiment, run)) in zip(axes, experiments.items(), strict=True):
        for class_name, color, dash in zip(experiment.classes, style.SERIES_COLORS, style.SERIES_DASHES, strict=False):
            x, y, area = _get_class_curve(experiment, run, class_name, is_roc)
            plots.draw_line(ax, 100 * x, 100 * y, {"color": color, "ls": dash, "label": f"{class_name}:\n{area}"})
            areas.append(f"{format_title(title)}, {class_name}: {area}")
        prevalence = (experiment.predictions(run)["label"] == _get_positive_class(experiment)).mean()
        ax.plot([0, 100], [0, 100] if is_roc else [100 * prevalence] * 2, **style.DIAGONAL_MARK, label="Guessing")
        if claims is not None:
            claimed = 100 * claims.set_index("metric")["claimed"]
            if is_roc:
                x, y = 100 - claimed["specificity"], claimed["sensitivity"]
            else:
                x, y = claimed["sensitivity"], claimed["precision"]
            plots.draw_points(ax, x, y, CLAIM_MARK | {"label": "The paper's claim"})
        xlabel, ylabel = ("False positive rate, %", "Sensitivity, %") if is_roc else ("Sensitivity, %", "Precision, %")
        ax.set(title=format_title(title), xlabel=xlabel, ylabel=ylabel, xlim=(-3, 103), ylim=(-3, 103))
        location = "lower right" if is_roc else "lower left"
        ax.legend(
            loc=location, fontsize=SMALL_FONT, frameon=True, framealpha=0.8, edgecolor="none", scatteryoffsets=[0.5]
        )
    figure.set_label(f"{'ROC' if is_roc else 'Precision-recall'} curves. {'; '.join(areas)}.")
    return figure


def _get_positive_class(experiment: Experiment) -> str:
    return experiment.positive or get_dataset_spec(experiment.dataset).positive


def _get_class_curve(experiment: Experiment, run: str | None, class_name: str, is_roc: bool) -> tuple[Any, Any, str]:
    """Return the x and y of one class's curve as fractions, and a description of the area under it."""
    predictions = experiment.predictions(run)
    is_class, scores = predictions["label"] == class_name, predictions[f"score_{class_name}"]
    if not is_roc:
        curve, average_precision = curves.compute_precision_recall_curve(is_class, scores)
        return curve["sensitivity"], curve["precision"], f"average precision {format_percentage(average_precision)}"
    curve = curves.compute_roc_curve(is_class, scores)
    auc = experiment.score("auc" if class_name == _get_positive_class(experiment) else f"auc[{class_name}]", run)
    area = f"AUC {format_percentage(auc.value)} ({format_percent(auc.low)} to {format_percent(auc.high)})"
    return curve["false_positive_rate"], curve["sensitivity"], area


@defer_drawing
def draw_convergence(experiments: Sequence[Experiment], handover: tuple[int, str] | None = None) -> Figure:
    """Draw every trial's validation score, and the running best. `handover` is a trial to mark, and its label."""
    searches = {format_title(result.name): result.tuning.trials for result in experiments if result.tuning}
    figure, axes = layout.make_panels(len(searches), 2.7, max_columns=2)
    figure.sources = record_links.list_search_records(experiments)
    for ax, (title, trials) in zip(axes, searches.items(), strict=True):
        plots.draw_points(ax, trials["trial"], 100 * trials["score"], _TRIAL_MARK)
        plots.draw_line(ax, trials["trial"], 100 * curves.compute_running_best(trials["score"]), _RUNNING_BEST_MARK)
        if handover:
            ax.axvline(handover[0] + 0.5, **_HANDOVER_MARK)
        ax.set(title=title, xlabel="Trial", ylabel="Validation score, %")
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    marks = {"A trial": _TRIAL_MARK, "Best so far": _RUNNING_BEST_MARK}
    layout.add_legend(figure, marks | ({handover[1]: _HANDOVER_MARK} if handover else {}))
    peaks = (
        f"{title} peaks at {format_percentage(trials['score'].max())} in trial {trials['score'].idxmax() + 1}"
        for title, trials in searches.items()
    )
    figure.set_label(f"Validation score by trial: {'; '.join(peaks)}.")
    return figure


@defer_drawing
def draw_calibration(experiments: Sequence[Experiment]) -> Figure:
    """Draw the internal and external calibration of each result of `validate_externally`."""
    panels = []
    for experiment in experiments:
        internal, external = (
            compute_reliability(experiment.predictions(split=split), positive=_get_positive_class(experiment))
            for split in ("home", "test")
        )
        title = "\nto ".join(map(get_title, experiment.name.split("-to-")))
        panels.append((title, internal[internal["n"] >= _MIN_BIN_SIZE], external[external["n"] >= _MIN_BIN_SIZE]))
    figure = draw_calibration_panels(panels, get_dataset_spec(experiments[0].dataset).disease)
    figure.sources = record_links.list_experiment_records(experiments)
    figure.set_label(f"Reliability curves for {'; '.join(panel[0] for panel in panels)}.".replace("\n", " "))
    return figure
