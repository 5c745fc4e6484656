"""Check whether the properties of the image files predict the label."""

from second_opinion.audit.checks.base import NOT_CHECKED, Result
from second_opinion.audit.checks.case import IMAGES, LIST, Case
from second_opinion.audit.checks.shortcut import Shortcut
from second_opinion.evaluation import Experiment


class Metadata(Shortcut):
    """Scores a model whose only input is each image file's size, colour mode and format.

    Parameters
    ----------
    z_threshold, min_effect_size, max_detection_limit : float
        The thresholds of `Shortcut`.
    """

    kind = "metadata"
    title = "Image size and format"
    data_kinds = (IMAGES, LIST)
    baseline_names = ("metadata_only",)
    input_description = "each image's width, height, colour mode and file format"
    missing_input_remedy = "Supply the image files."
    remedy = (
        "The classes were collected, cropped or saved differently. Resizing them alike would hide that and leave "
        "its traces, so draw every class from the same sources."
    )

    def run(self, case: Case) -> Result:
        """Test the baseline, unless the file properties are constant and so can show no difference in source."""
        baselines = case.run_shortcut_baseline(*self.baseline_names)
        if baselines and all(map(has_constant_scores, baselines)):
            evidence = (
                "The images' width, height, colour mode and file format do not vary enough for a model to use them. "
                "If the files were resized or converted, the originals may still differ by class."
            )
            return self.result(NOT_CHECKED, evidence, "Supply the original files, if these are converted copies.")
        return super().run(case)


def has_constant_scores(baseline: Experiment) -> bool:
    """Return whether each fit gives all its test samples the same scores. A record holds no inputs to compare."""
    predictions = baseline.predictions()
    score_counts = predictions.filter(regex="^score_").groupby(predictions["run"]).nunique()
    return bool((score_counts <= 1).all(axis=None))
