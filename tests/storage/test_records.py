"""When a record is reused. `test_keys.py` tests what a key covers."""

import json
import shutil
from copy import deepcopy

import numpy as np
import pytest
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from second_opinion import paths
from second_opinion.cli import publishing
from second_opinion.datasets import COVID, NON_COVID, Cohort, locate
from second_opinion.datasets.generated import generate_dataset
from second_opinion.errors import UserError
from second_opinion.evaluation import Published, Study
from second_opinion.evaluation.recorder import COMPUTED, PUBLISHED, STORED
from second_opinion.evaluation.seeding import seed_estimator
from second_opinion.features import Flatten
from second_opinion.models import ELM
from second_opinion.runtime import libraries
from second_opinion.runtime.run_config import RunConfig
from second_opinion.storage.keys import hash_json, make_recipe, source
from second_opinion.storage.records import Record

COHORT = Cohort("mexico", columns=("age", "pneumonia"))


def test_a_recipe_has_no_local_path_or_memory_address():
    recipe = make_recipe(model=make_pipeline(LogisticRegression(C=2)), protocol=Published())
    assert str(paths.ROOT) not in json.dumps(recipe)
    assert "0x" not in json.dumps(recipe)
    assert hash_json(recipe) != hash_json(
        make_recipe(model=make_pipeline(LogisticRegression(C=3)), protocol=Published())
    )


def run_experiment(C=1.0, seed=0, config=None):
    study = Study("toy", seed=seed, config=config)
    result = study.run("people", LogisticRegression(C=C), COHORT, Published(seed=seed))
    return result, study.steps["people/published.toy"].origin


@pytest.fixture
def local_datasets(tmp_path, monkeypatch):
    """The local datasets by name, which a test can modify or remove. One experiment is already published."""
    datasets = {"mexico": deepcopy(generate_dataset("mexico"))}

    def load(name, data_dir):
        if name not in datasets:
            raise UserError("no data here")
        return datasets[name]

    monkeypatch.setattr(locate, "is_local", lambda name, data_dir: name in datasets)
    monkeypatch.setattr(locate, "load", load)
    monkeypatch.setattr(paths, "PUBLISHED", tmp_path / "published")
    monkeypatch.setattr(paths, "PINS", tmp_path / "no pins")
    config = RunConfig(event_log_path=str(tmp_path / "first"))
    assert run_experiment(config=config)[1] == COMPUTED
    publishing.publish_records("toy", config.event_log.read("step", "reading"))
    shutil.rmtree(paths.make_store_subdirectory("records"))
    return datasets


def test_a_current_record_is_used_without_data_and_an_outdated_one_is_not(local_datasets):
    local_datasets.clear()
    result, origin = run_experiment()
    assert (origin, result.accuracy.n) == (PUBLISHED, 200)
    with pytest.raises(UserError, match=r"estimator\.C was not set and is now 2.0\.\nno data here"):
        run_experiment(C=2.0)


def test_a_new_setting_is_computed_once(local_datasets):
    assert [run_experiment(seed=1)[1], run_experiment(seed=1)[1], run_experiment()[1]] == [COMPUTED, STORED, PUBLISHED]


def test_changed_data_is_recomputed(local_datasets, tmp_path):
    data = local_datasets["mexico"]
    local_datasets["mexico"] = type(data)(data.index, data.copy, data.table + 1)
    assert run_experiment()[1] == COMPUTED
    assert "the data in samples differs" in (tmp_path / "progress.txt").read_text()
    local_datasets.clear()
    assert run_experiment()[1] == PUBLISHED


def test_recompute_ignores_records_and_logs_the_drift(local_datasets, tmp_path):
    config = RunConfig(recompute=True, event_log_path=str(tmp_path / "events"))
    assert run_experiment(config=config)[1] == COMPUTED
    (drift,) = config.event_log.read("drift")
    assert (drift["kind"], drift["shared"], drift["changed"]) == ("drift", 200, 0)


def test_a_damaged_record_is_named(local_datasets):
    directory = paths.PUBLISHED / "toy/people/published.toy"
    (directory / "predictions.csv.gz").write_bytes((directory / "predictions.csv.gz").read_bytes()[:-9])
    with pytest.raises(UserError, match=r"published\.toy is damaged"):
        Record.open(directory)


def test_a_local_record_needs_the_installed_versions_and_a_published_one_the_pinned(
    local_datasets, monkeypatch, tmp_path
):
    assert [run_experiment(seed=1)[1], run_experiment(seed=1)[1]] == [COMPUTED, STORED]
    installed = libraries.get_installed_versions()
    monkeypatch.setattr(libraries, "get_installed_versions", lambda: installed | {"scikit-learn": "99"})
    assert [run_experiment(seed=1)[1], run_experiment()[1]] == [COMPUTED, PUBLISHED]
    monkeypatch.setattr(paths, "PINS", tmp_path / "pins.txt")
    paths.PINS.write_text("scikit-learn==99\n")
    assert run_experiment()[1] == COMPUTED
    assert "which is not the pinned version" in (tmp_path / "progress.txt").read_text()


def test_a_change_outside_a_cohort_retrains_nothing(local_datasets):
    local_datasets["mexico"].table.loc[0, "tobacco"] = 7
    assert run_experiment()[1] == PUBLISHED
    local_datasets["mexico"].table.loc[0, "age"] += 1
    assert run_experiment()[1] == COMPUTED


def test_one_pixel_retrains_just_what_depends_on_it(tmp_path):
    data = generate_dataset("sarscov2-ct")
    for index in [*range(10), *range(230, 240)]:
        directory = tmp_path / "data/sarscov2-ct" / ("COVID" if index < 10 else "non-COVID")
        directory.mkdir(parents=True, exist_ok=True)
        Image.fromarray(data.pixels[index]).save(directory / f"{index}.png")
    whole, subset = (Cohort("sarscov2-ct", per_class, size=64) for per_class in (None, {COVID: 5, NON_COVID: 5}))
    study, model = Study("toy"), make_pipeline(Flatten(), LogisticRegression())

    def collect_origins():
        for name, cohort in {"whole": whole, "some": subset}.items():
            study.run(name, model, cohort, Published())
        return [step.origin for step in study.steps.values()]

    assert [collect_origins(), collect_origins()] == [[COMPUTED] * 2, [STORED] * 2]
    loaded = locate.load("sarscov2-ct")
    file = loaded.files[min(set(range(20)) - set(subset.select_rows(loaded)))]
    pixels = np.array(Image.open(file))
    pixels[5, 5] ^= 1
    Image.fromarray(pixels).save(file)
    assert collect_origins() == [COMPUTED, STORED]


def test_a_users_own_random_state_is_kept():
    model = make_pipeline(PCA(random_state=0), ExtraTreesClassifier())
    assert [step.random_state for step in seed_estimator(model, 3)] == [0, 3]
    assert [seed_estimator(ELM(random_state=state), 3).random_state for state in (0, None)] == [0, 3]


def test_code_edited_after_import_is_not_recorded(monkeypatch):
    monkeypatch.setattr(source, "_IMPORT_TIME_NS", 0)
    with pytest.raises(UserError, match=r"\.py was edited after"):
        Study("toy", "demo").run("late", LogisticRegression(), COHORT, Published())
