"""`audit_data`, which validates its parameters, reads a study and audits it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from second_opinion.audit.checks import CHECKS, Check
from second_opinion.errors import UserError
from second_opinion.own.audit import Audit
from second_opinion.own.audit_result import DataAudit
from second_opinion.own.case import StudyCase
from second_opinion.own.example import read_example
from second_opinion.own.ingestion.read_options import ReadOptions
from second_opinion.own.pipeline_file import verify_destination
from second_opinion.own.predictions import PredictionOptions, PredictionTable, UserPredictions
from second_opinion.own.reading import read
from second_opinion.own.role_inference import NONE
from second_opinion.own.study import OwnStudy, suppress_warnings
from second_opinion.own.user_model import UNSEEN, UserModel
from second_opinion.readers.inputs import is_path
from second_opinion.runtime.run_config import RunConfig


def audit_data(
    data: Any = None,
    label: Any = None,
    group: Any = None,
    split: Any = None,
    *,
    test: Any = None,
    external: Any = None,
    predictions: Any = None,
    model: Any = None,
    method: str | None = None,
    positive: Any = None,
    predicted: str | None = None,
    score: str | None = None,
    score_for: Any = None,
    class_order: str | Sequence[Any] | None = None,
    preprocessing: str | None = None,
    keep: str | Sequence[str] | None = None,
    drop: str | Sequence[str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    kinds: str | None = None,
    prevalence: float | str = 0.05,
    samples: int | None = None,
    trials: int | None = None,
    epochs: int | None = None,
    save: Path | str | None = None,
    identifiers: bool = False,
    images: bool = False,
    checks: Sequence[Check] = (),
    profile: str = "standard",
    seed: int = 0,
    config: RunConfig | None = None,
) -> DataAudit:
    """Audit a study for leakage and shortcuts.

    The headline is the score of `predictions`, `model` or `method`. With none of them it is that of a fast baseline.

    Parameters
    ----------
    data : Path, str, DataFrame or ndarray, optional
        A directory of images, a table, or a list of files. Predictions can be audited without it.
    label, group, split : str or array-like, optional
        The columns that hold the class, the patient and the user's split. By default they are inferred.
        For data in memory they may be arrays. "none" as `group` or `split` says that there is none.
        "COLUMN=VALUE" as `split` names the test rows, and "unseen" says that `model` was trained on none of the data.
    test, external : optional
        The user's test set, and an external one, in the same form as `data`. For arrays, each is `(X, y)`.
    predictions : Path, str or DataFrame, optional
        The user's predictions: a table with the true classes, and predicted classes or scores.
    model : estimator, booster, Keras model, Path or str, optional
        The user's model. Loading a saved model runs its code, so name only one that you trust.
    method : str, optional
        The name of a paper, whose method is tuned and scored on the data.
    positive, keep, drop, sheet, encoding, kinds : optional
        As for `own.read`.
    predicted, score : str, optional
        The columns of `predictions` that hold the predicted class and the score, or "none". `score` may name one
        for each class, separated by commas. By default they are inferred, and verified against the values.
    score_for : optional
        The class that a single score is for, or "predicted" if it is the confidence in the predicted class.
    class_order : str or list, optional
        The classes in the order of the model's outputs, or of the scores or codes in `predictions`.
    preprocessing : str, optional
        The form of the model's inputs, such as "-1 to 1" or "0 to 1 bgr". By default its training rows show it.
    prevalence : float or str, default=0.05
        The prevalence of the positive class in the target population, as a fraction or as in "5%".
    samples, trials, epochs : int, optional
        For `method`: the maximum number of training samples, and the numbers of trials and epochs.
    save : Path or str, optional
        A file for the fitted pipeline of the method or the baseline.
    identifiers, images : bool, default=False
        Whether the report may name files, and show images.
    checks : sequence of Check, optional
        Each replaces the default check of its class, or is added if there is none.
    profile : {"standard", "demo", "paper"}, default="standard"
        The size of `method`. With no data, the demo audits a generated example.
    seed : int, default=0
        Seeds the folds and the models.
    config : RunConfig, optional
        The command's flags. By default they are read once from the environment.

    Returns
    -------
    DataAudit

    Raises
    ------
    UserError
        If the data or a parameter cannot be used, or if two interpretations remain that give different scores.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(200, 4))
    >>> result = audit_data(np.r_[X, X[:5]], label=np.r_[X[:, 0], X[:5, 0]] + np.resize(X[:, 1], 205) > 0)
    >>> [finding["kind"] for finding in result.findings]
    ['duplicates']
    """
    headline_sources = {"predictions": predictions, "model": model, "method": method}
    if len(passed := [name for name, value in headline_sources.items() if value is not None]) > 1:
        raise UserError(f"Give only one of predictions, model and method; got {' and '.join(passed)}.")
    if save and (predictions is not None or model is not None):
        raise UserError(f"save is for a pipeline that the audit trains, so it cannot be combined with {passed[0]}.")
    if external is not None and predictions is not None:
        raise UserError("external needs a model to score it; got predictions. Audit its predictions in a separate run.")
    is_unseen = isinstance(split, str) and split == UNSEEN
    _refuse_unused("method", method, samples=samples, trials=trials, epochs=epochs)
    _refuse_unused("predictions", predictions, predicted=predicted, score=score, score_for=score_for)
    _refuse_unused("model", model, preprocessing=preprocessing, split=split if is_unseen else None)
    _refuse_unused("model or predictions", predictions if model is None else model, class_order=class_order)
    if save:
        verify_destination(Path(save))
    prevalence_fraction = _parse_prevalence(prevalence)

    submission: UserPredictions | UserModel | None = None
    table = None
    if predictions is not None:
        label_column, split_column = (name if isinstance(name, str) else None for name in (label, split))
        score_for = None if score_for is None else str(score_for)
        options = PredictionOptions(label_column, split_column, predicted, score, score_for, class_order)
        table = PredictionTable(predictions, options, *((sheet, encoding) if data is None else ()))
        if data is not None and table.split_column:
            split = None
    if data is not None:
        read_options = {"test": test, "external": external, "sheet": sheet, "encoding": encoding, "kinds": kinds}
        dataset = read(data, label, group, positive, keep, drop, split=NONE if is_unseen else split, **read_options)
    elif table is None or test is not None:
        dataset = read_example(profile)
    else:
        positive = None if positive is None else str(positive)
        dataset, submission = table.read_as_data(ReadOptions(None, group, split, positive, keep, drop))
    if table and submission is None:
        submission = table.match_to_data(dataset)
    elif model is not None:
        with suppress_warnings():
            submission = UserModel(model, dataset, is_unseen, class_order, preprocessing)

    if invalid_checks := [check for check in checks if not isinstance(check, Check)]:
        raise UserError(f"checks must hold instances of Check, such as Shift(); got {invalid_checks[0]!r}.")
    all_checks = list({check.name: check for check in (*CHECKS, *checks)}.values())
    study = OwnStudy(dataset, profile, seed, all_checks, config)
    if method is not None:
        study.choose_method(method, samples, trials=trials, epochs=epochs)
    audit = Audit(StudyCase(study, submission, identifiers), all_checks)
    if save:
        if audit.headline is None:
            raise UserError("save needs a trained pipeline, and a list of files without its images trains none.")
        study.save(audit.headline, save)
    sources = data, test, external, predictions, model, save
    input_paths = [Path(str(source)).expanduser().absolute() for source in sources if is_path(source)]
    return DataAudit(audit, prevalence_fraction, images, input_paths)


def _refuse_unused(required_name: str, required: Any, **parameters: Any) -> None:
    """Refuse parameters that would be ignored, since the one that they qualify is not given."""
    for name, value in parameters.items():
        if value is not None and required is None:
            raise UserError(f"{name} needs the parameter {required_name}; got {name}={value!r} without it.")


def _parse_prevalence(prevalence: float | str) -> float:
    text = str(prevalence).strip().replace(",", ".")
    with suppress(ValueError):
        if 0 < (fraction := float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)) < 1:
            return fraction
    raise UserError(f"prevalence must lie between 0 and 1, or be a percentage such as 5%; got {prevalence=}.")
