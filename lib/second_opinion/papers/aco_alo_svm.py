"""ACO-ALO-SVM: texture features, an LSTM and an SVM, tuned by ant lion and ant colony optimization."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from second_opinion.evaluation import Real, SwarmSearchCV
from second_opinion.evaluation.space import Space
from second_opinion.features import GLCM, ACOSelector, EqualizeHistogram, Gabor, Moments
from second_opinion.models import LSTM
from second_opinion.optimizers import ACOALO
from second_opinion.papers import Departure, Paper, Settings


@dataclass(frozen=True, kw_only=True)
class AcoAloSvmSettings(Settings):
    """The defaults are those of the standard profile."""

    image_size: int = 256
    lstm_units: int = 100
    lstm_steps: int = 1  # the length of the sequence that the features are cut into
    epochs: int = 1000  # of the LSTM; with one step, it is the reading that validates best
    other_lstm_steps: int = 5  # for the other readings in `list_readings`
    other_epochs: int = 100
    selection_evaluations: int = 200  # the feature subsets that the ants try
    kernel: str = "rbf"
    population: int = 10
    trials: int = 200
    cv: int = 5


PROFILES = {
    "standard": AcoAloSvmSettings(),
    "demo": AcoAloSvmSettings(
        image_size=64,
        epochs=10,
        other_lstm_steps=2,
        other_epochs=20,
        selection_evaluations=20,
        population=3,
        trials=12,
        cv=2,
    ),
}


def make_texture_features() -> FeatureUnion:
    """Build the union of the three texture descriptors."""
    return FeatureUnion([("moments", Moments()), ("gabor", Gabor()), ("glcm", GLCM())])


def make_pipeline(settings: AcoAloSvmSettings) -> Pipeline:
    """Build the classifier. The LSTM acts as a transformer, whose output is its hidden state."""
    lstm = LSTM(
        units=settings.lstm_units,
        steps=settings.lstm_steps,
        epochs=settings.epochs,
        dropout=0.1,
        batch_size=200,
        learning_rate=0.01,
    )
    return Pipeline(
        [
            ("equalise", EqualizeHistogram()),
            ("texture", make_texture_features()),
            ("scale", StandardScaler()),
            ("select", ACOSelector(evaluations=settings.selection_evaluations)),
            ("lstm", lstm),
            ("svm", SVC(kernel=settings.kernel)),
        ]
    )


def make_space(settings: AcoAloSvmSettings) -> Space:
    """Build the search space, which is the same in every profile."""
    return {"svm__C": Real(0.01, 10, log=True), "svm__gamma": Real(0.01, 10, log=True)}


def make_search(pipeline: Pipeline, space: Space, settings: AcoAloSvmSettings) -> SwarmSearchCV:
    """Build the search, with the constants of the paper's Table 2."""
    optimizer = ACOALO(population=settings.population, rho=0.7, beta=0.8, phi=0.3, tau0=0.2)
    return SwarmSearchCV(pipeline, space, optimizer, settings.trials, cv=settings.cv)


def make_final_params(settings: AcoAloSvmSettings) -> dict[str, Any]:
    """Return the pipeline parameters that the final fit overrides."""
    return {"lstm__keep_epochs": True}


def list_readings(settings: AcoAloSvmSettings) -> list[AcoAloSvmSettings]:
    """List the settings of each combination of sequence length and epochs, starting with `settings` itself."""
    pairs = product((settings.lstm_steps, settings.other_lstm_steps), (settings.epochs, settings.other_epochs))
    return [replace(settings, lstm_steps=steps, epochs=epochs) for steps, epochs in dict.fromkeys(pairs)]


# The notebook passes the values in braces to `report.departures`.
DEPARTURES = (
    Departure(
        paper="Uses the scans of Song et al.",
        we="Use {samples_per_class} + {samples_per_class} slices of a public dataset.",
        why="We could not find those scans.",
    ),
    Departure(
        paper="Splits 50/50 in Table 2, and 80/20 in the text.",
        we="Run both, and judge by 80/20.",
        why="The text gives its results for 80/20.",
    ),
    Departure(
        paper="Eq. 9-11 have negative exponents.",
        we="Use the usual moments.",
        why="We take them for misprints.",
    ),
    Departure(
        paper="Gives no Gabor bank or co-occurrence offsets.",
        we="Use 4 frequencies × 6 angles, and 3 distances × 4 directions at 32 grey levels.",
        why="These are usual values.",
    ),
    Departure(
        paper="Cuts its LSTM where recurrence begins, and adds a regression layer. Its text does not say how "
        "features become a sequence.",
        we="Feed them as one step, and also as a sequence of {recurrent_steps}, and pass on the hidden state. "
        "Validation chose {lstm.steps}.",
        why="One step has no recurrence, and acts as a gated dense layer. Both readings are plausible.",
    ),
    Departure(
        paper="Credits a feature selection, in its abstract and section 6.3. Its text describes none.",
        we="Let an ant colony try {selector.evaluations} subsets of the texture features, before the LSTM. It scores "
        "each by a ridge classifier, cross-validated on the training slices.",
        why="That is ACO's usual role. Training the LSTM for every subset would take too long.",
    ),
    Departure(
        paper="Gives no learning rate or dropout.",
        we="Use Adam at {lstm.learning_rate}, and drop {dropout} of the inputs.",
        why="Chosen within the 80/20 split's training slices, some of which the 50/50 split tests on.",
    ),
    Departure(
        paper="Trains for 100 epochs in Table 2, and 1,000 in the text.",
        we="Train for both. Validation chose {lstm.epochs:,}.",
        why="That serves the paper best.",
    ),
    Departure(
        paper="Bounds C and gamma by 0.01 and 10.",
        we="Search that range on a log scale.",
        why="Useful values of gamma lie near the bottom.",
    ),
    Departure(
        paper="Updates the pheromone by eq. 17. Our copy lacks Figure 5, which may show a further update.",
        we="Also reinforce the best point, at the rate ρ.",
        why="Eq. 17 alone never moves the pheromone from its start.",
    ),
    Departure(
        paper="Its text does not say how ants choose real numbers, or what β does.",
        we="Cut each range into {optimizer.levels} cells, and raise eq. 16's share to β.",
        why="Pheromone needs discrete choices.",
    ),
    Departure(
        paper="Chooses antlions by roulette.",
        we="Weight the wheel by rank.",
        why="Weights of 1 / fitness fail at zero and below.",
    ),
)

PAPER = Paper(
    method="ACO-ALO-SVM",
    title="A Hybrid Method Based on LSTM and Optimized SVM for Diagnosis of Novel Coronavirus (COVID-19)",
    citation="Challab and Mardukhi, 2021",
    doi="10.18280/ts.380416",
    tables=3,
    figures=11,
    stand_in="we could not find its scans",
    missing_parts="the images of its figures, including the flow charts of its method",
    does="Classifies CT slices as COVID-19 or not, from measures of their texture.",
    profiles=PROFILES,
    make_pipeline=make_pipeline,
    make_space=make_space,
    make_search=make_search,
    make_final_params=make_final_params,
    departures=DEPARTURES,
)
