"""SHMDNN: a small convolutional network with sigmoid and z-score layers, tuned by an adaptive grey wolf optimizer."""

from dataclasses import dataclass
from typing import Any

from sklearn.pipeline import Pipeline

from second_opinion.evaluation import Integer, Real, SwarmSearchCV
from second_opinion.evaluation.space import Space
from second_opinion.features import AdaptiveGaussian, Resize
from second_opinion.models import PatchVote, SigmoidNet
from second_opinion.optimizers import AGWO
from second_opinion.papers import Departure, Paper, Settings


@dataclass(frozen=True, kw_only=True)
class ShmdnnSettings(Settings):
    """The defaults are those of the standard profile."""

    image_size: int = 224
    patch_voting: bool = False  # False resizes the whole image to one patch
    filters: tuple[int, int, int] = (32, 64, 64)
    pad_all: bool = False  # False pads only the third convolution, which gives the paper's 1 × 1 maps
    max_trial_epochs: int = 8
    epochs: int = 32  # of the final fit
    population: int = 6
    trials: int = 30
    cv: float = 0.25  # one validation set of this fraction, or a number of folds

    @property
    def trial_epochs(self) -> int:
        """The epochs of a trial, which never exceed those of the final fit."""
        return min(self.epochs, self.max_trial_epochs)


PROFILES = {
    "standard": ShmdnnSettings(),
    "demo": ShmdnnSettings(image_size=64, filters=(8, 8, 8), max_trial_epochs=4, epochs=8, population=3, trials=3),
    "paper": ShmdnnSettings(max_trial_epochs=100, epochs=100, population=20, trials=200, cv=5),
}


def add_preprocessing(model: Any) -> Pipeline:
    """Put the adaptive filter, and a resize to 16 × 16 pixels, before a model."""
    return Pipeline([("filter", AdaptiveGaussian()), ("shrink", Resize(16)), ("model", model)])


def make_pipeline(settings: ShmdnnSettings) -> Pipeline:
    """Build the classifier. A trial takes the same number of training steps with and without patch voting."""
    network = SigmoidNet(
        filters=settings.filters, pad_all=settings.pad_all, epochs=settings.trial_epochs, balanced=True
    )
    if not settings.patch_voting:
        return add_preprocessing(network)
    network.set_params(epochs=1)
    voting = PatchVote(network, size=16, stride=32, per_image=settings.trial_epochs, calibrated=True)
    return add_preprocessing(voting).set_params(shrink="passthrough")


def make_space(settings: ShmdnnSettings) -> Space:
    """Build the search space, over the hyperparameters of SGD."""
    prefix = "model__estimator" if settings.patch_voting else "model"
    return {
        f"{prefix}__learning_rate": Real(1e-3, 0.1, log=True),
        f"{prefix}__batch_size": Integer(16, 128, log=True),
        f"{prefix}__momentum": Real(0.5, 0.95),
        f"{prefix}__weight_decay": Real(1e-5, 0.03, log=True),
    }


def make_search(pipeline: Pipeline, space: Space, settings: ShmdnnSettings) -> SwarmSearchCV:
    """Build the search, which maximises balanced accuracy."""
    optimizer = AGWO(population=settings.population)
    return SwarmSearchCV(pipeline, space, optimizer, settings.trials, cv=settings.cv, scoring="balanced_accuracy")


def make_final_params(settings: ShmdnnSettings) -> dict[str, Any]:
    """Return the pipeline parameters that the final fit overrides."""
    if settings.patch_voting:
        return {"model__per_image": settings.epochs, "model__estimator__epochs": 4}
    return {"model__epochs": settings.epochs, "model__keep_epochs": True}


# The notebook passes the values in braces to `report.departures`.
DEPARTURES = (
    Departure(
        paper="Mixes five collections, and cites them in references that our copy lacks.",
        we="Use one CT and one X-ray dataset, with Table 4's counts.",
        why="We could not recover the mix.",
    ),
    Departure(
        paper="Has a pneumonia class.",
        we="Use other lung infections for CT, and viral pneumonia for X-ray.",
        why="Those are the nearest classes.",
    ),
    Departure(
        paper="Takes 16 × 16 patches. Our copy does not say how they are made.",
        we="Build the whole image reduced, and voting patches of the {image_size}-pixel image, {voting.stride} "
        "pixels apart.",
        why="Validation chooses between them, with as many training steps for each, which may be too few for voting. "
        "It also showed that votes need dividing by each class's usual share.",
    ),
    Departure(
        paper="Defines its adaptive filter in eq. 1, which our copy lacks.",
        we="Let sigma fall from 1.5 as the local variance rises.",
        why="That smooths noise and spares edges.",
    ),
    Departure(
        paper="Has three 5 × 5 convolutions that end in 1 × 1 maps. Our copy gives no padding or widths.",
        we="Pad only the third, and use {filters} filters.",
        why="That gives sides of 16, 12, 6, 2 and 1. Only the centre of the third kernel then meets a value, so we "
        "omit the rest. Wider layers validated no better.",
    ),
    Departure(
        paper="Gives its training in Algorithm 1, which our copy lacks. Its prose has no input scaling or dropout.",
        we="Subtract the mean training image, and drop {dropout} before the last layer.",
        why="The network overfits, and MATLAB centres by default.",
    ),
    Departure(
        paper="Trains on unequal classes, and tests on equal ones.",
        we="Weight the classes equally.",
        why="That suits its test set.",
    ),
    Departure(
        paper="Our copy gives no epochs or search ranges.",
        we="Give a trial {trial_epochs} and a scored fit {final_epochs}, with a rate that falls along a cosine.",
        why="By 24 epochs it classifies every training image correctly, and 64 validated no better.",
    ),
    Departure(
        paper="Defines AGWO and its random support fitness in Algorithm 2 and equations, which our copy lacks.",
        we="Use our own adaptation, in which better wolves take shorter steps.",
        why="Otherwise it is plain GWO. Its results may not hold for the paper's AGWO.",
    ),
    Departure(
        paper="Says that AGWO also reduces the dimensionality of the data.",
        we="Have not built that: AGWO tunes only the four hyperparameters that the paper lists.",
        why="Our copy does not describe that step.",
    ),
    Departure(
        paper="Cites its comparators in references that our copy lacks.",
        we="Build small ones, and tune them alike.",
        why="An untuned comparator would favour the method.",
    ),
)

PAPER = Paper(
    method="SHMDNN",
    title="Covid-19 classification using sigmoid based hyper-parameter modified DNN for CT scans and chest X-rays",
    citation="Anilkumar, Srividya and Sowjanya, Multimed Tools Appl, 2022",
    doi="10.1007/s11042-022-13783-2",
    tables=8,
    figures=10,
    stand_in="we could not recover its mix of datasets from our copy",
    missing_parts="its displayed equations, Algorithms 1 and 2, its references and the images of its figures",
    optimizer_caveat="Our AGWO is our own adaptation of GWO, because our copy lacks the paper's algorithm.",
    does="Classifies CT slices and radiographs as COVID-19, other infection or healthy, with a small neural network.",
    profiles=PROFILES,
    make_pipeline=make_pipeline,
    make_space=make_space,
    make_search=make_search,
    make_final_params=make_final_params,
    departures=DEPARTURES,
)
