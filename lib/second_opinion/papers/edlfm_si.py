"""EDLFM-SI: fused MobileNetV2 and capsule features and a cascade-forward network, tuned by WSA."""

from dataclasses import dataclass, replace
from typing import Any

from imblearn.pipeline import Pipeline
from sklearn.pipeline import FeatureUnion
from sklearn.preprocessing import StandardScaler

from second_opinion.evaluation import Categorical, Real, SwarmSearchCV
from second_opinion.evaluation.space import Space
from second_opinion.features import Augment, Backbone, EntropySelector, MedianFilter, Resize
from second_opinion.models import CapsNet, CascadeForward, FineTuned
from second_opinion.optimizers import WSA
from second_opinion.papers import Departure, Paper, Settings


@dataclass(frozen=True, kw_only=True)
class EdlfmSiSettings(Settings):
    """The defaults are those of the standard profile. The search chooses one value from each `_choices` field."""

    image_size: int = 224
    pretrained: bool = True
    fine_tune: bool = False
    fine_tune_epochs: int = 12
    capsule_image_size: int = 32
    capsule_filters: int = 32
    capsule_kernel: int = 5
    capsule_maps: int = 4
    capsule_epochs: int = 6
    selected_features: int = 1186
    augmentation_seed: int | None = None  # if fixed, every seed reuses the copies' cached features
    max_trial_epochs: int = 5
    epochs: int = 15  # of the cascade-forward network, in the final fit
    routing_choices: tuple[int, ...] = (2, 3)
    capsule_learning_rate_choices: tuple[float, ...] = (0.001, 0.003)
    hidden_choices: tuple[int, ...] = (64, 256)
    dropout_choices: tuple[float, ...] = (0.1, 0.4)
    population: int = 8
    trials: int = 32
    cv: int = 2


FULL_SIZE_CAPSULES: dict[str, Any] = {
    "capsule_image_size": 41,  # gives the paper's 15 × 15 maps
    "capsule_filters": 256,
    "capsule_kernel": 13,
    "capsule_maps": 32,
}
PROFILES = {
    "standard": EdlfmSiSettings(),
    "demo": EdlfmSiSettings(
        image_size=32,
        pretrained=False,
        fine_tune_epochs=1,
        capsule_image_size=16,
        capsule_epochs=2,
        epochs=4,
        routing_choices=(3,),
        capsule_learning_rate_choices=(0.003,),
        hidden_choices=(16,),
        dropout_choices=(0.1,),
        population=2,
        trials=3,
        cv=2,
    ),
    "paper": EdlfmSiSettings(
        fine_tune=True,
        **FULL_SIZE_CAPSULES,
        capsule_epochs=30,
        max_trial_epochs=50,
        epochs=50,
        cv=3,
        population=20,
        trials=100,
    ),
}


def make_capsules(settings: EdlfmSiSettings) -> Pipeline:
    """Build the capsule network, after a resize to its input."""
    capsnet = CapsNet(
        filters=settings.capsule_filters,
        kernel=settings.capsule_kernel,
        capsule_maps=settings.capsule_maps,
        epochs=settings.capsule_epochs,
        keep_epochs=True,
    )
    return Pipeline([("shrink", Resize(settings.capsule_image_size)), ("capsnet", capsnet)])


def make_full_size_capsules(settings: EdlfmSiSettings, epochs: int) -> Pipeline:
    """Build the capsule network at the paper's size, whatever the profile."""
    return make_capsules(replace(settings, **FULL_SIZE_CAPSULES, capsule_epochs=epochs))


def make_fusion(settings: EdlfmSiSettings) -> FeatureUnion:
    """Build the union of the two feature extractors."""
    mobilenet = (
        FineTuned(name="mobilenetv2", pretrained=settings.pretrained, epochs=settings.fine_tune_epochs)
        if settings.fine_tune
        else Backbone("mobilenetv2", pretrained=settings.pretrained)
    )
    return FeatureUnion([("mobilenet", mobilenet), ("capsules", make_capsules(settings))])


def make_pipeline(settings: EdlfmSiSettings) -> Pipeline:
    """Build the classifier. It is imbalanced-learn's Pipeline, which augments during `fit` only."""
    cascade = CascadeForward(epochs=min(settings.epochs, settings.max_trial_epochs), batch_size=64, keep_epochs=True)
    return Pipeline(
        [
            ("median", MedianFilter()),
            ("augment", Augment(copies=2, flip=True, random_state=settings.augmentation_seed)),
            ("fusion", make_fusion(settings)),
            ("scale", StandardScaler()),
            ("select", EntropySelector(k=settings.selected_features)),
            ("cascade", cascade),
        ]
    )


def make_head_space(step_name: str, settings: EdlfmSiSettings) -> Space:
    """Build the search space of a pipeline step that is a network with one hidden layer."""
    return {
        f"{step_name}__hidden": Categorical(list(settings.hidden_choices)),
        f"{step_name}__dropout": Categorical(list(settings.dropout_choices)),
        f"{step_name}__learning_rate": Real(2e-4, 5e-3, log=True),
        f"{step_name}__weight_decay": Real(1e-3, 1, log=True),
    }


def make_space(settings: EdlfmSiSettings) -> Space:
    """Build the search space, over every trained network and the selection criterion."""
    mobilenet_space = {
        "fusion__mobilenet__learning_rate": Real(5e-5, 1e-3, log=True),
        "fusion__mobilenet__weight_decay": Real(1e-3, 1, log=True),
    }
    return {
        **(mobilenet_space if settings.fine_tune else {}),
        "fusion__capsules__capsnet__routings": Categorical(list(settings.routing_choices)),
        "fusion__capsules__capsnet__learning_rate": Categorical(list(settings.capsule_learning_rate_choices)),
        "select__criterion": Categorical(["shannon", "gain"]),
        **make_head_space("cascade", settings),
    }


def make_search(pipeline: Pipeline, space: Space, settings: EdlfmSiSettings) -> SwarmSearchCV:
    """Build the search."""
    return SwarmSearchCV(pipeline, space, WSA(population=settings.population), settings.trials, cv=settings.cv)


def make_final_params(settings: EdlfmSiSettings) -> dict[str, Any]:
    """Return the pipeline parameters that the final fit overrides."""
    return {"cascade__epochs": settings.epochs}


# The notebook passes the values in braces to `report.departures`.
DEPARTURES = (
    Departure(
        paper="Reports ten runs. Its text gives no split.",
        we="Draw {protocol.runs} random 80/20 splits, and score the held-out part.",
        why="Only held-out slices can test a model. We show the whole-dataset score too.",
    ),
    Departure(
        paper="Does not say what the search sees.",
        we="Reserve 40% of the slices for it.",
        why="No run is then scored on a slice that the search saw.",
    ),
    Departure(
        paper="Does not say how MobileNetV2 is trained.",
        we="Freeze it, and pool the mean and deviation of every stage.",
        why="Fine-tuning every fit needs a GPU. The paper profile does it.",
        profiles=("demo", "standard"),
    ),
    Departure(
        paper="Does not say how MobileNetV2 is trained.",
        we="Fine-tune it.",
        why="That is the strongest reading.",
        profiles=("paper",),
    ),
    Departure(
        paper="Has 256 filters of 13 × 13, and nine class capsules.",
        we="Use {capsnet.filters} of {capsnet.kernel} × {capsnet.kernel} on {capsule_image_size} pixels, and two "
        "class capsules.",
        why="There are two classes. The full filters are slow on a CPU, so the standard profile tries them once, on "
        "COVID-CT, and the paper profile always has them.",
    ),
    Departure(
        paper="Gives no size for the median filter or the augmentation.",
        we="Use 3 × 3, and two copies, turned by up to 10°, scaled by up to 10% and half mirrored.",
        why="These are usual values. Every seed has the same copies, so their features are computed once.",
    ),
    Departure(
        paper="Gives 1,186 as the length of the fused vector, in eq. 5.",
        we="Take that as the number of features that selection keeps.",
        why="It may instead be the length before selection. Its text gives no other number.",
    ),
    Departure(
        paper="Does not define its entropy score.",
        we="Let the search choose between a feature's entropy and its information gain.",
        why="Both readings are plausible.",
    ),
    Departure(
        paper="Tunes the fusion model. Its text does not list the hyperparameters.",
        we="Tune {hyperparameter_count}, in the capsule network, the selection and the classifier, and none in "
        "MobileNetV2.",
        why="A frozen MobileNetV2 has none. The paper profile tunes its learning rate and weight decay.",
        profiles=("demo", "standard"),
    ),
    Departure(
        paper="Tunes the fusion model. Its text does not list the hyperparameters.",
        we="Tune {hyperparameter_count}, in MobileNetV2, the capsule network, the selection and the classifier.",
        why="They cover every trained part.",
        profiles=("paper",),
    ),
    Departure(
        paper="Gives no epochs.",
        we="Give the classifier {trial_epochs} in a trial, and {final_epochs} in a scored fit.",
        why="The search has to fit on two cores.",
    ),
    Departure(
        paper="Uses the publishers' images.",
        we="Use the copy that the table of data names, in grey at {image_size} × {image_size}.",
        why="That is MobileNetV2's input.",
    ),
    Departure(
        paper="Quotes its comparators.",
        we="Rerun a tree on MobileNetV2's features, and a top layer on frozen ResNet-50, without augmentation.",
        why="Quoted rows come from other splits.",
    ),
)

PAPER = Paper(
    method="EDLFM-SI",
    title="Optimal Deep-Learning-Enabled Intelligent Decision Support System for SARS-CoV-2 Classification",
    citation="Dutta et al., J Healthc Eng 2022:4130674",
    doi="10.1155/2022/4130674",
    tables=4,
    figures=13,
    missing_parts="its references and the images of its figures",
    does="Classifies CT slices as COVID-19 or not, by joining what two neural networks see in each.",
    profiles=PROFILES,
    make_pipeline=make_pipeline,
    make_space=make_space,
    make_search=make_search,
    make_final_params=make_final_params,
    departures=DEPARTURES,
)
