"""EGSO-HDLM: a three-branch CNN-GRU on table rows, tuned by gravitational search with a chaotic map."""

from dataclasses import dataclass
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, TargetEncoder

from second_opinion.evaluation import Categorical, Real, SwarmSearchCV
from second_opinion.evaluation.space import Space
from second_opinion.models import CNNGRU
from second_opinion.optimizers import EGSO
from second_opinion.papers import Departure, Paper, Settings


@dataclass(frozen=True, kw_only=True)
class EgsoHdlmSettings(Settings):
    """The defaults are those of the standard profile. The search chooses one value from each `_choices` field."""

    dropout: float = 0.5
    batch_size: int = 5
    trial_epochs: int = 2
    epochs: int = 50  # of the final fit
    filter_choices: tuple[int, ...] = (8, 16)
    unit_choices: tuple[int, ...] = (8, 16, 32)
    population: int = 6
    trials: int = 30
    cv: int = 2


PROFILES = {
    "standard": EgsoHdlmSettings(),
    "demo": EgsoHdlmSettings(trial_epochs=2, epochs=8, filter_choices=(8,), unit_choices=(8,), population=2, trials=3),
    "paper": EgsoHdlmSettings(trial_epochs=50, population=20, trials=200, cv=5),
}


def add_preprocessing(model: Any, settings: EgsoHdlmSettings) -> Pipeline:
    """Put imputation, target encoding of the coded columns, and scaling before a model."""
    encoder = ColumnTransformer(
        [("places", TargetEncoder(cv=StratifiedKFold()), list(settings.coded_columns))], remainder="passthrough"
    )
    return Pipeline([("fill", SimpleImputer()), ("encode", encoder), ("scale", MinMaxScaler()), ("model", model)])


def make_pipeline(settings: EgsoHdlmSettings) -> Pipeline:
    """Build the classifier, with the epochs of a trial."""
    network = CNNGRU(dropout=settings.dropout, batch_size=settings.batch_size, epochs=settings.trial_epochs)
    return add_preprocessing(network, settings)


def make_training_space() -> Space:
    """Build the part of the search space that applies to any network."""
    return {"model__learning_rate": Real(5e-4, 1e-2, log=True), "model__weight_decay": Real(1e-3, 0.3, log=True)}


def make_space(settings: EgsoHdlmSettings) -> Space:
    """Build the search space."""
    return {
        "model__filters": Categorical(list(settings.filter_choices)),
        "model__units": Categorical(list(settings.unit_choices)),
        **make_training_space(),
    }


def make_search(pipeline: Pipeline, space: Space, settings: EgsoHdlmSettings) -> SwarmSearchCV:
    """Build the search, which maximises the AUC."""
    optimizer = EGSO(population=settings.population)
    return SwarmSearchCV(pipeline, space, optimizer, settings.trials, cv=settings.cv, scoring="roc_auc")


def make_final_params(settings: EgsoHdlmSettings) -> dict[str, Any]:
    """Return the pipeline parameters that the final fit overrides."""
    return {"model__epochs": settings.epochs, "model__keep_epochs": True}


# The notebook passes the values in braces to `report.departures`.
DEPARTURES = (
    Departure(
        paper="Cites its Kaggle dataset as reference 24, which our copy lacks.",
        we="Use Mexico's file of 27 May 2020.",
        why="The study it compares with used Mexico's data.",
    ),
    Departure(
        paper="Its text names no columns. The cited dataset may define them.",
        we="Run two sets, and judge by the one that validates better.",
        why="That serves the paper best.",
    ),
    Departure(
        paper="Does not say how it drew its 10,000 people.",
        we="Draw them at random, and shuffle.",
        why="The file is sorted by result.",
    ),
    Departure(
        paper="Only scales the data.",
        we="Also fill gaps with the mean, and encode places by their rate.",
        why="Codes have no order. Encoding helped on validation data.",
    ),
    Departure(
        paper="Does not say how a row becomes a sequence.",
        we="Give each column a learned vector of 8 numbers.",
        why="Without it a convolution cannot tell columns apart, and validation accuracy fell.",
    ),
    Departure(
        paper="Its text gives no layer sizes or list of tuned hyperparameters.",
        we="Use widths 2, 3 and 5, and tune four hyperparameters by AUC.",
        why="AUC is steadier than accuracy on small folds.",
    ),
    Departure(
        paper="Trains for 50 epochs.",
        we="Give a trial {network.epochs}, and the final fits {final_epochs}.",
        why="The search has to fit on two cores.",
    ),
    Departure(
        paper="Names no training algorithm.",
        we="Use Adam, with a learning rate that falls along a cosine.",
        why="It steadies batches of 5.",
    ),
    Departure(
        paper="Eq. 5 gives the reset gate the update gate's weights.",
        we="Use the standard GRU.",
        why="We take it for a misprint.",
    ),
    Departure(
        paper="Starts gravity at a random value.",
        we="Start it at half the diagonal of the search space.",
        why="A small draw would freeze the swarm.",
    ),
    Departure(
        paper="Quotes its comparators from another study, whose reference our copy lacks.",
        we="Train the MLP and the LSTM for {comparator_epochs} epochs, in batches of 32.",
        why="Their searches have to fit on two cores.",
    ),
    Departure(
        paper="Quotes an ACO model, which that study may define.",
        we="Select features by ant colony, before logistic regression.",
        why="That is ACO's usual role in classification.",
    ),
)

PAPER = Paper(
    method="EGSO-HDLM",
    title="Enhanced Gravitational Search Optimization with Hybrid Deep Learning Model for COVID-19 Diagnosis on "
    "Epidemiology Data",
    citation="Ragab et al., Healthcare 10(7):1339, 2022",
    doi="10.3390/healthcare10071339",
    tables=3,
    figures=14,
    stand_in="we had to guess its dataset",
    missing_parts="its references and the images of its figures",
    does="Predicts the result of a COVID-19 test from a patient's record, with three neural networks joined.",
    profiles=PROFILES,
    make_pipeline=make_pipeline,
    make_space=make_space,
    make_search=make_search,
    make_final_params=make_final_params,
    departures=DEPARTURES,
)
