"""Untuned baseline models. The first gives the headline if the user supplies no predictions, model or method."""

from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

from second_opinion.datasets import Cohort, View
from second_opinion.features import Flatten, Resize
from second_opinion.features.bins import QuantileBins
from second_opinion.features.gradients import Gradients


def make_baselines(cohort: Cohort | View) -> dict[str, Any]:
    """Return the baselines for a cohort of images or table rows, by name. Each weights the classes equally."""
    linear = [StandardScaler(), LogisticRegression(class_weight="balanced")]
    if cohort.size:
        kernel = [Nystroem(n_components=1_000), LogisticRegression(C=30, class_weight="balanced", max_iter=300)]
        models = {
            "kernel_classifier": make_pipeline(Gradients(), StandardScaler(), *kernel),
            "logistic_regression": make_pipeline(Resize(16), Flatten(), *linear),
        }
    else:
        coded_indices = [index for index, name in enumerate(cohort.columns or ()) if name in cohort.coded]
        encoder = ColumnTransformer([("codes", TargetEncoder(cv=KFold()), coded_indices)], remainder="passthrough")
        imputer = SimpleImputer(keep_empty_features=True, add_indicator=True)
        preprocessing = [encoder, imputer] if coded_indices else [imputer]
        trees = HistGradientBoostingClassifier(
            learning_rate=0.15, max_iter=50, max_depth=4, min_samples_leaf=5, class_weight="balanced"
        )
        models = {
            "gradient_boosting": make_pipeline(*preprocessing, QuantileBins(), trees),
            "logistic_regression": make_pipeline(*preprocessing, *linear),
        }
    return models | {"majority_class": DummyClassifier()}
