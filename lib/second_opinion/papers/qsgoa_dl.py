"""QSGOA-DL: EfficientNet-B4 features and a multilayer extreme learning machine, tuned by QSGOA."""

from dataclasses import dataclass
from typing import Any

from imblearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from second_opinion.evaluation import Categorical, Integer, Real, SwarmSearchCV
from second_opinion.evaluation.space import Space
from second_opinion.features import Augment, Backbone
from second_opinion.models import MELM, MLP, FineTuned
from second_opinion.optimizers import QSGOA
from second_opinion.papers import Departure, Paper, Settings


@dataclass(frozen=True, kw_only=True)
class QsgoaDlSettings(Settings):
    """The defaults are those of the standard profile. The search chooses one value from each `_choices` field."""

    image_size: int = 224
    pretrained: bool = True
    fine_tune: bool = False
    augmentation_seed: int | None = None  # if fixed, every seed reuses the copies' cached features
    max_trial_epochs: int = 3
    epochs: int = 10  # of the final fit of the top layer, or of the whole network if fine_tune is True
    elm_depth: int = 2
    hidden_choices: tuple[int, ...] = (64, 192)
    population: int = 10
    trials: int = 40
    cv: float = 0.25  # one validation set, of this fraction

    @property
    def trial_epochs(self) -> int:
        """The epochs of a trial, which never exceed those of the final fit."""
        return min(self.epochs, self.max_trial_epochs)


PROFILES = {
    "standard": QsgoaDlSettings(),
    "demo": QsgoaDlSettings(image_size=32, pretrained=False, epochs=4, hidden_choices=(16,), population=2, trials=3),
    "paper": QsgoaDlSettings(image_size=512, fine_tune=True, population=20, trials=100),
}


def make_frozen_steps(backbone_name: str, settings: QsgoaDlSettings) -> list[tuple[str, Any]]:
    """Build the pipeline steps of a frozen backbone with one trained top layer."""
    return [
        ("backbone", Backbone(backbone_name, pretrained=settings.pretrained)),
        ("scale", StandardScaler()),
        ("top", MLP(epochs=settings.trial_epochs, batch_size=128, keep_epochs=True)),
    ]


def make_extractor_steps(settings: QsgoaDlSettings) -> list[tuple[str, Any]]:
    """Build the pipeline steps of EfficientNet-B4, frozen or fine-tuned."""
    if not settings.fine_tune:
        return make_frozen_steps("efficientnet_b4", settings)
    network = FineTuned(
        name="efficientnet_b4", pretrained=settings.pretrained, epochs=settings.trial_epochs, keep_epochs=True
    )
    return [("top", network)]


def make_pipeline(settings: QsgoaDlSettings) -> Pipeline:
    """Build the classifier. It is imbalanced-learn's Pipeline, which augments during `fit` only."""
    augment = Augment(copies=1, shift=0.05, random_state=settings.augmentation_seed)
    return Pipeline([("augment", augment), *make_extractor_steps(settings), ("melm", MELM(depth=settings.elm_depth))])


def make_top_space(settings: QsgoaDlSettings) -> Space:
    """Build the search space of the top layer on a frozen backbone."""
    return {
        "top__hidden": Categorical(list(settings.hidden_choices)),
        "top__learning_rate": Real(2e-4, 3e-3, log=True),
        "top__weight_decay": Real(0.01, 1, log=True),
    }


def make_space(settings: QsgoaDlSettings) -> Space:
    """Build the search space, over the feature extractor and the extreme learning machine."""
    extractor_space: Space
    if settings.fine_tune:
        extractor_space = {"top__learning_rate": Real(5e-5, 1e-3, log=True), "top__batch_size": Categorical([8, 16])}
    else:
        extractor_space = {
            "backbone__first_stage": Categorical([0, 2, 4]),
            "backbone__last_stage": Categorical([6, 7]),
            **make_top_space(settings),
        }
    return {
        **extractor_space,
        "melm__width": Integer(32, 256, log=True),
        "melm__last_width": Integer(64, 512, log=True),
        "melm__C": Real(0.01, 100, log=True),
    }


def make_search(pipeline: Pipeline, space: Space, settings: QsgoaDlSettings) -> SwarmSearchCV:
    """Build the search."""
    return SwarmSearchCV(pipeline, space, QSGOA(population=settings.population), settings.trials, cv=settings.cv)


def make_final_params(settings: QsgoaDlSettings) -> dict[str, Any]:
    """Return the pipeline parameters that the final fit overrides."""
    return {"top__epochs": settings.epochs}


# The notebook passes the values in braces to `report.departures`.
DEPARTURES = (
    Departure(
        paper="Cites its dataset as reference 25, which our copy lacks.",
        we="Use {samples_per_class:,} + {samples_per_class:,} radiographs of the COVID-19 Radiography dataset.",
        why="Its counts imply 3,224 of each.",
    ),
    Departure(
        paper="Resizes to 512 × 512.",
        we="Use {image_size} × {image_size}.",
        why="Our copy of the dataset has 256 pixels. The paper profile uses 512.",
    ),
    Departure(
        paper="Does not say how EfficientNet-B4 is trained.",
        we="Freeze it, pool its stages, and train a top layer.",
        why="Fine-tuning needs a GPU. The paper profile does it.",
        profiles=("demo", "standard"),
    ),
    Departure(
        paper="Does not say how EfficientNet-B4 is trained.",
        we="Fine-tune it.",
        why="That is the strongest reading.",
        profiles=("paper",),
    ),
    Departure(
        paper="Feeds EfficientNet-B4's features directly to the ELM.",
        we="Put that top layer, an MLP of ours, between them.",
        why="It gives the search training hyperparameters to tune. The MLP is already a trained classifier, so "
        "the ELM has less to add than in the paper.",
        profiles=("demo", "standard"),
    ),
    Departure(
        paper="Tunes EfficientNet-B4. Our copy does not list the hyperparameters.",
        we="Tune {hyperparameter_count}, which the table of the search lists.",
        why="They cover the extractor and the classifier.",
    ),
    Departure(
        paper="Gives no sizes for the augmentation.",
        we="Add one copy, turned by up to 10°, scaled by 10% and shifted by 5%.",
        why="These are usual values. Chests are not mirrored. Every seed has the same copies, so their features "
        "are computed once.",
    ),
    Departure(
        paper="Defines the seagulls' moves in equations that our copy lacks. Its prose gives no value for α or β.",
        we="Reconstruct them from the prose, with α = {optimizer.alpha:g} and β = {optimizer.beta:g}.",
        why="At β = 1 the spiral is so wide that most moves end on a bound.",
    ),
    Departure(
        paper="Defines its Q-bits in equations that our copy lacks. Its prose does not say how they move a seagull.",
        we="Let each observed bit decide whether one coordinate moves. This coordinate mask is ours.",
        why="Some coupling is needed for the bits to matter.",
    ),
    Departure(
        paper="Turns each Q-bit by a rotation gate, whose angle is not in our copy.",
        we="Scale it to the number of generations, which gives {rotation_degrees:.0f}° in this search.",
        why="The usual 1.8° is meant for far more generations, and would leave every Q-bit near a half.",
    ),
    Departure(
        paper="Our copy gives no epochs.",
        we="Give a trial {trial_epochs}, and a scored fit {final_epochs}.",
        why="Each trial trains a network.",
    ),
    Departure(
        paper="Defines its ELM in equations that our copy lacks. Its prose gives no depth or activation.",
        we="Use two tanh layers, each scaled to unit variance.",
        why="Unscaled layers saturate.",
    ),
    Departure(
        paper="Gives counts for all 6,448 images at every split.",
        we="Score the held-out radiographs.",
        why="Only those can test a model. We show the whole-dataset score too.",
    ),
    Departure(
        paper="Quotes its comparators.",
        we="Rerun frozen ResNet-50, without augmentation.",
        why="Quoted rows come from data that we do not have.",
    ),
)

PAPER = Paper(
    method="QSGOA-DL",
    title="Machine Learning with Quantum Seagull Optimization Model for COVID-19 Chest X-Ray Image Classification",
    citation="Ragab et al., J Healthc Eng 2022:6074538",
    doi="10.1155/2022/6074538",
    tables=2,
    figures=11,
    stand_in="our copy lacks the reference that names its dataset",
    missing_parts="its displayed equations, its references and the images of its figures",
    optimizer_caveat="Our QSGOA's coordinate mask and gate angle are our own, because our copy lacks the equations.",
    does="Classifies chest radiographs as COVID-19 or healthy, with a large pretrained neural network.",
    profiles=PROFILES,
    make_pipeline=make_pipeline,
    make_space=make_space,
    make_search=make_search,
    make_final_params=make_final_params,
    departures=DEPARTURES,
)
