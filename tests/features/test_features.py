import json
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage, stats
from skimage.feature import graycomatrix, graycoprops
from skimage.filters import gabor_kernel
from sklearn.metrics import mutual_info_score

from second_opinion import paths
from second_opinion.datasets.generated import generate_dataset
from second_opinion.features import (
    GLCM,
    ACOSelector,
    AdaptiveGaussian,
    Augment,
    Backbone,
    DINOv2,
    EntropySelector,
    Flatten,
    Gabor,
    MedianFilter,
    Moments,
    Resize,
    backbones,
)
from second_opinion.features.weights import CHECKPOINTS
from second_opinion.storage import cache
from support import SHARED_DIRECTORY

IMAGES = generate_dataset("covid-ct").pixels[::40]


def test_moments_match_scipy():
    pixels = IMAGES[0].ravel().astype(float)
    expected = [pixels.mean(), pixels.var(), stats.skew(pixels), stats.kurtosis(pixels)]
    assert Moments().transform(IMAGES)[0] == pytest.approx(expected)


def test_glcm_matches_scikit_image_but_for_the_papers_homogeneity():
    actual_values = GLCM(distances=(1,)).transform(IMAGES)[0].reshape(4, 4)
    matrices = graycomatrix(IMAGES[0] // 8, [1], np.arange(4) * np.pi / 4, 32, symmetric=True, normed=True)
    for column, name in enumerate(["contrast", "correlation", "ASM"]):
        assert actual_values[:, column] == pytest.approx(graycoprops(matrices, name)[0], rel=1e-5)
    stripes = np.array([[[0, 24], [0, 24]]])  # neighbours in a row are three levels apart
    assert GLCM(distances=(1,)).transform(stripes)[0, 3] == pytest.approx(1 / (1 + 3))


def test_gabor_matches_scikit_image():
    actual_values = Gabor(frequencies=(0.2, 0.4), orientations=3).transform(IMAGES)[0]
    expected = []
    for frequency in (0.2, 0.4):
        for angle in np.arange(3) * np.pi / 3:
            response = np.abs(ndimage.convolve(IMAGES[0] / 255, gabor_kernel(frequency, angle, n_stds=6), mode="wrap"))
            expected += [response.mean(), response.std()]
    assert actual_values == pytest.approx(expected, rel=1e-3)


def test_median_filter_matches_scipy():
    assert np.array_equal(MedianFilter().transform(IMAGES)[0], ndimage.median_filter(IMAGES[0], 3, mode="nearest"))


def test_adaptive_gaussian_smooths_noise_and_spares_edges():
    step = np.where(np.arange(64) < 32, 60, 200) + np.random.default_rng(0).normal(0, 6, (64, 64))
    result = AdaptiveGaussian().transform(step.round()[None])[0].astype(float)
    assert result[:, :20].std() < 2.5
    assert (result[:, 32] - result[:, 31]).mean() > 125  # a fixed blur of that width leaves 37


def test_a_copy_depends_on_its_image_alone():
    labels = np.arange(len(IMAGES))
    X, y = Augment(copies=2, flip=True).fit_resample(IMAGES, labels)
    assert np.array_equal(X[: len(IMAGES)], IMAGES)
    assert len(np.unique(X, axis=0)) == 3 * len(IMAGES)
    assert np.array_equal(X[y == 4], Augment(copies=2, flip=True).fit_resample(IMAGES[4:5], [4])[0])


def test_entropy_scores_match_their_definitions():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    X = np.c_[rng.integers(4, size=400), 3 * y, np.zeros(400), 2 * y + rng.integers(2, size=400)]
    gain, shannon = (EntropySelector(2, criterion, bins=4).fit(X, y) for criterion in ("gain", "shannon"))
    assert gain.scores_ == pytest.approx([mutual_info_score(y, column.astype(int)) / np.log(2) for column in X.T])
    assert shannon.scores_[0] == pytest.approx(stats.entropy(np.bincount(X[:, 0].astype(int)), base=2))
    assert (list(gain.get_support(True)), list(shannon.get_support(True))) == ([1, 3], [0, 3])


def test_ants_find_planted_features():
    X = np.random.default_rng(0).normal(size=(300, 8))
    assert ACOSelector(evaluations=40).fit(X, X[:, 2] + X[:, 5] > 0).get_support()[[2, 5]].all()


def test_the_cache_is_used_and_follows_settings(monkeypatch):
    first = GLCM().transform(IMAGES)
    assert not np.allclose(first, GLCM(levels=8).transform(IMAGES))
    stored = cache.load_or_compute
    monkeypatch.setattr(
        cache, "load_or_compute", lambda *argument: stored(*argument[:-1], lambda missing: pytest.fail("computed"))
    )
    assert np.array_equal(GLCM().transform(IMAGES[::-1]), first[::-1])


def test_wrong_images_are_refused():
    for invalid_input in (IMAGES[0], IMAGES / 255, IMAGES.astype(int) + 200):
        with pytest.raises(ValueError, match=r"[Ii]mages"):
            MedianFilter().transform(invalid_input)


def test_backbone_features_do_not_depend_on_the_batch(monkeypatch, tmp_path):
    batch_features = Backbone(pretrained=False).transform(IMAGES)
    assert np.array_equal(Backbone(first_stage=7, pretrained=False).transform(IMAGES), batch_features[:, -2560:])
    monkeypatch.setenv("SECOND_OPINION_STORE", str(tmp_path / "other"))
    assert np.array_equal(Backbone(pretrained=False).transform(IMAGES[3:4]), batch_features[3:4])


def test_litert_gives_the_keras_models_features():
    from second_opinion.runtime.backend import build_with_seed

    cache.clear("backbone")
    images = Resize(96).transform(IMAGES)
    model = build_with_seed(lambda: backbones._BackboneStages("mobilenetv2", False).build_model((96, 96)), 0)
    expected = model.predict_on_batch(images.astype("f4"))
    assert Backbone(pretrained=False).transform(images) == pytest.approx(expected, rel=1e-3, abs=1e-4)
    assert list(paths.make_store_subdirectory("features").glob("LiteRT*"))


@pytest.mark.real_data
@pytest.mark.weights
@pytest.mark.parametrize(("name", "fold"), [("mobilenetv2", True), ("mobilenetv2", False), ("efficientnet_b4", True)])
def test_backbones_match_timm(name, fold):
    from second_opinion.features.architectures import apply_backbone
    from second_opinion.runtime.backend import keras

    expected = np.array(
        json.loads((SHARED_DIRECTORY / "reference/backbone_features.json").read_text())[
            CHECKPOINTS[name].repository.removeprefix("timm/")
        ]
    )
    row, column, c = np.mgrid[:224, :224, :3]
    image = 0.5 + 0.5 * np.sin(row / (7 + 3 * c)) * np.cos(column / (11 - 2 * c))
    inputs = keras.Input((224, 224, 3))
    maps = np.array(keras.Model(inputs, apply_backbone(name, inputs, True, fold)[-1])(image[None].astype("f4")))
    assert np.linalg.norm(maps[0].mean(axis=(0, 1)) - expected) < 1e-3 * np.linalg.norm(expected)


def test_colour_is_kept_by_the_steps_that_can_use_it():
    images = np.zeros((2, 8, 8, 3), np.uint8)
    images[0, ..., 0] = images[1, ..., 2] = 255
    assert Flatten().transform(Resize(1).transform(images)).tolist() == [[1, 0, 0], [0, 0, 1]]
    assert Augment().fit_resample(images, [0, 1])[0].shape == (4, 8, 8, 3)
    assert Moments().transform(images)[:, 0].tolist() == [76, 29]  # the luma of red and of blue


@pytest.mark.weights
@pytest.mark.parametrize("name", ["dinov2"])
def test_dinov2_gives_the_published_models_outputs(name):
    """The expected values are from Hugging Face's own implementation, for this generated image."""
    row, column = np.mgrid[:224, :224]
    image = np.stack([0.5 + 0.5 * np.sin(row / (7 + 3 * c)) * np.cos(column / (11 - 2 * c)) for c in range(3)], -1)
    expected = json.loads(Path(__file__).with_name("dinov2_outputs.json").read_bytes())
    actual = DINOv2().transform(np.round(255 * image)[None])[0]
    assert actual[:: expected["every"]] == pytest.approx(expected["features"], abs=2e-4)
    assert np.array_equal(DINOv2(blocks=(12,)).transform(np.round(255 * image)[None])[0], actual[-1152:])
