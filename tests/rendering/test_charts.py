"""Charts draw the values that they are given."""

from types import SimpleNamespace

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
import seaborn as sns
from matplotlib.collections import LineCollection, PathCollection, QuadMesh
from matplotlib.colors import to_hex
from matplotlib.markers import MarkerStyle
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from chart_examples import CONFUSION, GENERALIZATION_PANEL, OCCLUSION_MAP, make_claims
from second_opinion.evaluation.benchmarks import rank_tests
from second_opinion.papers.claims.validation_steps import OUTSIDE
from second_opinion.rendering import record_links
from second_opinion.rendering.charts import benchmark, curves, occlusion, svg_export
from second_opinion.rendering.charts.deferred import defer_drawing
from second_opinion.report import charts, diagrams, generalization, swarms
from second_opinion.stats.metrics import Estimate


def list_collections(ax, collection_type):
    return [collection for collection in ax.collections if isinstance(collection, collection_type)]


def get_points(ax):
    return np.concatenate([collection.get_offsets().data for collection in list_collections(ax, PathCollection)])


def get_intervals(ax):
    return np.concatenate([collection.get_segments() for collection in list_collections(ax, LineCollection)])


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-9)


def test_claims_estimates_and_intervals_equal_the_input():
    for ax in charts.draw_claims(make_claims(0.9755, 0.6965)).axes:
        assert_close(get_points(ax), [[69.65, 0], [97.55, 0]])
        assert_close(get_intervals(ax), [[[68.65, 0], [70.05, 0]]])


def test_a_claim_is_a_hollow_vermilion_diamond_and_the_users_style_is_unchanged():
    original_style = dict(mpl.rcParams.find_all("^(axes|font)"))
    estimate, claim = list_collections(charts.draw_claims(make_claims(0.9, 0.8)).axes[0], PathCollection)
    palette = sns.color_palette("colorblind").as_hex()
    assert (to_hex(estimate.get_facecolor()[0]), to_hex(claim.get_edgecolor()[0])) == (palette[0], palette[3])
    assert not len(claim.get_facecolor())
    assert dict(mpl.rcParams.find_all("^(axes|font)")) == original_style


def test_curves_keep_the_order_and_the_repeated_x_values_of_the_input():
    roc = pd.DataFrame({"false_positive_rate": [0, 0, 0.5, 0.5, 1], "sensitivity": [0, 0.4, 0.4, 1, 1]})
    reliability = pd.DataFrame({"predicted": [0.9, 0.1, 0.5], "observed": [0.7, 0.2, 0.6]})
    for ax, expected in zip(curves.draw_roc_and_calibration(roc, reliability).axes, (roc, reliability), strict=True):
        assert_close(ax.lines[-1].get_xydata(), 100 * expected)
        assert not ax.collections, "no confidence band"


def test_heat_maps_equal_the_input():
    (ax,) = charts.draw_confusion_matrices({"run": CONFUSION}).axes
    assert_close(list_collections(ax, QuadMesh)[0].get_array(), [[0.75, 0.25], [0.1, 0.9]])
    assert [text.get_text() for text in ax.texts] == ["1,500", "500", "1", "9"]
    assert ax.yaxis_inverted()
    (ax,) = occlusion.draw_occlusion_maps({"All classes": OCCLUSION_MAP}).axes
    assert_close(list_collections(ax, QuadMesh)[0].get_array(), OCCLUSION_MAP)
    assert_close([float(text.get_text()) for text in ax.texts], (100 * OCCLUSION_MAP.ravel()).round(1))


def test_learning_curves_show_the_mean_and_the_range_over_runs():
    history = pd.DataFrame({"epoch": [1, 2, 1, 2], "train_loss": [4, 2, 2, 1], "test_loss": [5, 4, 7, 4]})
    first_ax, second_ax = charts.draw_epochs({"a": history, "b": history}, "loss").axes
    assert_close([line.get_xydata() for line in first_ax.lines], [[[1, 3], [2, 1.5]], [[1, 6], [2, 4]]])
    training_band, _ = second_ax.collections
    assert set(map(tuple, training_band.get_paths()[0].vertices)) == {(1, 2), (1, 4), (2, 1), (2, 2)}


def test_convergence_skips_a_failed_trial(monkeypatch):
    monkeypatch.setattr(record_links, "list_search_records", lambda experiments: set())
    trials = pd.DataFrame({"trial": [1, 2, 3, 4], "score": [0.6, np.nan, 0.8, 0.7]})
    (ax,) = charts.draw_convergence([SimpleNamespace(name="run", tuning=SimpleNamespace(trials=trials))]).axes
    assert_close(get_points(ax), [[1, 60], [3, 80], [4, 70]])
    assert_close(ax.lines[0].get_xydata(), [[1, 60], [2, 60], [3, 80], [4, 80]])


def test_curves_use_the_experiments_positive_class(monkeypatch):
    monkeypatch.setattr(record_links, "list_experiment_records", lambda experiments: set())
    scores = np.array([0.9, 0.6, 0.3, 0.1])
    predictions = pd.DataFrame({"label": ["ill", "well", "well", "well"], "score_ill": scores, "score_well": -scores})
    experiment = SimpleNamespace(classes=["ill", "well"], positive="ill", predictions=lambda run: predictions)
    experiment.score = lambda metric, run: {"auc": Estimate(1, 0.5, 1, 4), "auc[well]": Estimate(1, 0.4, 1, 4)}[metric]
    (ax,) = charts.draw_curves("roc", {"run": (experiment, None)}).axes
    assert_close(ax.lines[0].get_xydata(), [[0, 0], [0, 100], [100, 100]])
    assert ax.lines[0].get_label() == "ill:\nAUC 100.0% (50.0 to 100.0)"
    (ax,) = charts.draw_curves("precision-recall", {"run": (experiment, None)}).axes
    assert_close(ax.lines[-1].get_ydata(), [25, 25])


def test_benchmark_results_show_the_median_and_the_middle_80_percent():
    runs = pd.DataFrame({"problem": "p", "optimizer": np.repeat(["WSA", "RandomSearch"], 11), "best": range(1, 23)})
    (ax,) = benchmark.draw_benchmark_results(rank_tests.summarize_runs(runs)).axes
    assert_close(get_points(ax), [[6, 0], [17, 1]])
    assert_close(get_intervals(ax)[..., 0], [[2, 10], [13, 21]])
    assert 0 < ax.get_xlim()[0] < 2 < 21 < ax.get_xlim()[1]


def test_leads_equal_the_input():
    differences = pd.DataFrame({"optimizer": ["WSA", "best_possible"], "difference": [0.002, 0.01]}).assign(
        paper="A", against="RandomSearch", budget=30, low=-0.001, high=0.005
    )
    (ax,) = swarms.draw_leads(differences).axes
    assert_close(get_points(ax)[:, 1], [0.2])
    assert_close(get_intervals(ax)[..., 1], [[-0.1, 0.5]])
    assert_close(ax.lines[0].get_ydata(), [1])


@pytest.mark.parametrize(
    ("claimed", "measured"), [(0.9755, 0.6965), (0.999, 0.99), (1, 0.35), (0.9018, 0.85), (0.2, -0.1)]
)
def test_ticks_enclose_the_claim_and_stop_at_100(claimed, measured):
    history = pd.DataFrame({"epoch": range(1, 17), "train_accuracy": abs(measured), "test_accuracy": abs(measured)})
    claims_ax = charts.draw_claims(make_claims(claimed, measured)).axes[-1]
    epochs_ax = charts.draw_epochs({"run": history}, "accuracy", claimed).axes[0]
    for ticks in (claims_ax.get_xticks(), epochs_ax.get_yticks()):
        assert ticks[0] <= 100 * claimed <= ticks[-1] <= 100
    assert claims_ax.get_xticks()[0] <= 100 * (measured - 0.01)
    assert epochs_ax.get_xticks()[-1] == 16


def test_the_generalization_chart_has_every_score_the_chance_level_and_a_legend_entry_per_marker():
    figure = generalization.draw_generalization([GENERALIZATION_PANEL])
    (legend,), (ax,) = figure.legends, figure.axes
    assert_close(get_points(ax)[:, 1], [98.83, 98, 90, 51, 90, 60, 97])
    assert_close(get_intervals(ax)[..., 1], [[97, 99], [86, 94], [48, 54]])
    markers = [MarkerStyle(handle.get_marker()) for handle in legend.legend_handles if handle.get_marker() != "None"]
    for marker, collection in zip(markers, list_collections(ax, PathCollection), strict=True):
        assert_close(collection.get_paths()[0].vertices, marker.get_path().transformed(marker.get_transform()).vertices)
    assert "Guessing" in [text.get_text() for text in legend.get_texts()]
    (chance_line,) = (line for line in ax.lines if line.get_linestyle() == "--")
    assert_close(chance_line.get_ydata()[[0, -1]], [100 / 3, 50])


def test_stacked_panels_each_show_the_label_of_their_shared_axis():
    desktop, phone = svg_export.export_responsive_svgs(generalization.draw_generalization([GENERALIZATION_PANEL] * 2))
    assert [image.svg.count("Held-out accuracy") for image in (desktop, phone)] == [1, 2]


def test_the_generalization_caption_names_the_given_disease():
    panels = [{"steps": {OUTSIDE: (0.6, 0.5, 0.7)}, "controls": {"thumbnail": 0.5}}]
    caption = generalization.describe_generalization_chart(panels, "breast cancer")
    assert "breast cancer or not" in caption
    assert "COVID" not in caption
    assert "lung" not in caption


def test_the_pipeline_diagram_omits_disabled_steps():
    features = FeatureUnion([("scaled", StandardScaler()), ("unused", "drop")])
    pipeline = Pipeline([("filter", "passthrough"), ("features", features), ("svm", SVC())])
    cohort = SimpleNamespace(size=8)
    experiment = SimpleNamespace(tuning=None, cohort=cohort, dataset="scans", estimator=pipeline, classes=["a", "b"])
    figure = diagrams.draw_pipeline(experiment)
    assert figure.get_label().endswith("scans; StandardScaler; Concatenate; SVC; Predicted class.")
    assert not figure.sources


def test_a_figure_is_drawn_once_at_its_first_use():
    calls = []

    @defer_drawing
    def draw_figure(width):
        calls.append(width)
        return mpl.figure.Figure(figsize=(width, 1))

    figure = draw_figure(2)
    assert calls == []
    assert (figure.get_figwidth(), figure.axes, calls) == (2, [], [2])


def test_an_error_in_a_deferred_figure_is_raised_at_its_first_use():
    with pytest.raises(AttributeError, match="'NoneType' object has no attribute 'assign'"):
        charts.draw_claims(None).get_label()
