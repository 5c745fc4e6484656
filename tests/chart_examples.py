"""Small inputs for charts. As a script, it prints the hash of each kind of figure's SVG."""

import hashlib

import numpy as np
import pandas as pd

from second_opinion.evaluation.benchmarks import traces
from second_opinion.optimizers import GWO
from second_opinion.papers.claims.validation_steps import OUTSIDE, REBUILT, UNSEEN
from second_opinion.rendering.charts import occlusion, svg_export
from second_opinion.report import charts, generalization, landscape, stages

CONFUSION = pd.DataFrame([[1500, 500], [1, 9]], ["benign", "malignant"], ["benign", "malignant"])
OCCLUSION_MAP = np.arange(9).reshape(3, 3) / 36
GENERALIZATION_PANEL = {
    "title": "CT",
    "claimed": 0.9883,
    "guess": 1 / 3,
    "steps": {REBUILT: (0.98, 0.97, 0.99), UNSEEN: (0.9, 0.86, 0.94), OUTSIDE: (0.51, 0.48, 0.54)},
    "controls": {"border_only": 0.9, "thumbnail": 0.97},
    "grouped_controls": {"border_only": 0.6},
}


def make_claims(claimed, measured):
    row = {"subject": "A network with a long name", "model": "m", "experiment": "e", "dataset": "covid-ct"}
    row |= {"claimed": claimed, "measured": measured, "low": measured - 0.01, "high": measured + 0.004}
    return pd.DataFrame([row | {"metric": metric, "verdict": "not reached"} for metric in ("accuracy", "f1", "mcc")])


def draw_stages():
    """Draw subfigures with the heights of edlfm_si's stages, for which the layout solver's rounding error varies."""
    image, vector = np.arange(64, dtype=np.uint8).reshape(8, 8), np.arange(5.0)
    outputs = [
        image,
        image,
        image,
        image / 64,
        image,
        image / 64,
        vector,
        vector,
        vector,
        pd.Series([0.4, 0.6], ["a", "b"]),
    ]
    return stages.draw_stages([("Stage", output) for output in outputs])


def draw_examples():
    return {
        "claims": charts.draw_claims(make_claims(0.9755, 0.6965)),
        "confusion": charts.draw_confusion_matrices(dict.fromkeys("abc", CONFUSION), max_columns=2),
        "occlusion": occlusion.draw_occlusion_maps(dict.fromkeys("ab", OCCLUSION_MAP)),
        "generalization": generalization.draw_generalization([GENERALIZATION_PANEL] * 2),
        "stages": draw_stages(),
        "search": landscape.draw_search_trace(traces.trace_search(GWO(5), np.hypot, 20, seed=0), 5),
    }


if __name__ == "__main__":
    for name, figure in draw_examples().items():
        for svg_image in svg_export.export_responsive_svgs(figure):
            print(name, svg_image.width, hashlib.sha256(svg_image.svg.encode()).hexdigest())
