"""Planted copies are found, and images that are merely similar are not."""

import doctest

import cv2
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from second_opinion.audit.copies import SIDE, find_copies, finder, keypoints
from second_opinion.readers.pixels import resize_image
from support import SHARED_DIRECTORY

SOURCE_SIDE = 192  # generated images are altered at this size, and then downscaled


def make_texture(rng, cells):
    return cv2.resize(rng.normal(size=(cells, cells)), (SOURCE_SIDE, SOURCE_SIDE), interpolation=cv2.INTER_CUBIC)


def to_uint8(pixels):
    return pixels.clip(0, 255).astype(np.uint8)


def make_picture(rng):
    return to_uint8(120 + 35 * make_texture(rng, 6) + 15 * make_texture(rng, 20) + 8 * make_texture(rng, 60))


def make_masked_picture(rng):
    return make_picture(rng) * cv2.circle(np.zeros((SOURCE_SIDE, SOURCE_SIDE), np.uint8), (96, 96), 75, 1, -1)


def make_drawing(rng):
    corners = rng.integers(20, SOURCE_SIDE - 20, (14, 2), dtype=np.int32)
    return cv2.polylines(np.full((SOURCE_SIDE, SOURCE_SIDE), 255, np.uint8), [corners], False, 0, 2, cv2.LINE_AA)


def make_smooth_image(rng):
    return to_uint8(120 + 30 * make_texture(rng, 4))


def add_lettering(image):
    for row, text in ((22, "PORTABLE AP"), (182, "L  SUPINE 120")):
        cv2.putText(image, text, (8, row), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 2)
    return image


def warp_image(image, angle=0.0, zoom=1.0, shear=0.0, shift=(0, 0), fill=cv2.BORDER_CONSTANT):
    affine = cv2.getRotationMatrix2D((SOURCE_SIDE / 2, SOURCE_SIDE / 2), angle, zoom)
    affine += [[0, shear, shift[0] - shear * SOURCE_SIDE / 2], [0, 0, shift[1]]]
    return cv2.warpAffine(image, affine, (SOURCE_SIDE, SOURCE_SIDE), borderMode=fill)


def recompress_jpeg(image, quality=50):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_GRAYSCALE)


ALTERATIONS = {
    "exact": np.copy,
    "JPEG": recompress_jpeg,
    "rescale": lambda image: resize_image(image, 80),
    "brightness": lambda image: to_uint8(1.3 * image),
    "gamma": lambda image: to_uint8(255 * (image / 255) ** 0.6),
    "mirror": np.fliplr,
    "quarter turn": np.rot90,
    "tilt": lambda image: warp_image(image, angle=17),
    "shear": lambda image: warp_image(image, shear=0.2, fill=cv2.BORDER_REPLICATE),
    "shift": lambda image: warp_image(image, shift=(20, -13), fill=cv2.BORDER_REFLECT),
    "zoom": lambda image: warp_image(image, zoom=1.3),
    "crop": lambda image: image[10:150, 30:],
    "all at once": lambda image: recompress_jpeg(to_uint8(0.8 * warp_image(image[::-1], -12, 1.15, 0.1, (9, 12))), 70),
}


def find_resized_copies(images, **options):
    return find_copies([resize_image(image, SIDE) for image in images], **options)


def find_pairs(images, **options):
    return find_resized_copies(images, **options)[["i", "j"]].to_numpy().tolist()


def find_components(images):
    table = find_resized_copies(images)
    graph = sparse.coo_array((np.ones(len(table)), (table["i"], table["j"])), (len(images),) * 2)
    return sparse.csgraph.connected_components(graph)[1]


def plant_copies(make_image, seed=0):
    rng = np.random.default_rng(seed)
    images = [make_image(rng) for _ in range(20)]
    return images + [alter(image) for alter, image in zip(ALTERATIONS.values(), images, strict=False)]


@pytest.mark.parametrize("make_image", [make_picture, make_masked_picture, make_drawing])
def test_each_kind_of_copy_is_found_and_nothing_else(make_image):
    assert find_pairs(plant_copies(make_image)) == [[i, 20 + i] for i in range(len(ALTERATIONS))]


def test_the_result_is_the_same_for_any_number_of_threads():
    table = find_resized_copies(plant_copies(make_picture, seed=1))
    pd.testing.assert_frame_equal(
        table, find_resized_copies(plant_copies(make_picture, seed=1), jobs=3), check_exact=True
    )
    assert table["exact"].tolist() == [kind == "exact" for kind in ALTERATIONS]
    assert table["similarity"].between(0.9, 1).all()


def test_copies_are_found_without_keypoints():
    rng = np.random.default_rng(0)
    images = [make_smooth_image(rng) for _ in range(20)]
    images += [
        recompress_jpeg(images[0], 80),
        resize_image(images[1], 64),
        images[2] + 9,
        np.rot90(images[3]),
        images[4][::-1],
    ]
    assert find_pairs(images, min_matches=1_000) == [[i, 20 + i] for i in range(5)]


def test_a_small_image_is_found_when_recompressed():
    rng = np.random.default_rng(0)
    images = [resize_image(to_uint8(120 + 35 * make_texture(rng, 6) + 5 * make_texture(rng, 20)), 64) for _ in range(6)]
    assert find_pairs([*images, recompress_jpeg(images[2], 40)]) == [[2, 6]]


def test_small_images_of_noise_match_only_their_copies():
    rng, (y, x) = np.random.default_rng(0), np.mgrid[-1:1:48j, -1:1:48j]
    images = [to_uint8(rng.normal(110, 20, (48, 48)) + 50 * np.exp(-12 * (x**2 + y**2))) for _ in range(40)]
    images += [
        recompress_jpeg(cv2.resize(images[4], (96, 96), interpolation=cv2.INTER_NEAREST), 80),
        images[9][:, ::-1],
    ]
    assert find_pairs(images) == [[4, 40], [9, 41]]


def test_flat_images_are_copies_only_if_they_are_equal():
    table = find_resized_copies([np.full((SIDE, SIDE), level, np.uint8) for level in (0, 90, 255, 90, 91, 0, 0)])
    assert table.to_numpy().tolist() == [[0, 5, 1, True], [0, 6, 1, True], [1, 3, 1, True]]


@pytest.mark.parametrize("make_image", [make_picture, make_smooth_image])
def test_shared_lettering_does_not_make_copies(make_image):
    rng = np.random.default_rng(0)
    images = [add_lettering(make_image(rng)) for _ in range(8)]
    assert find_pairs([*images, recompress_jpeg(images[5], 80)]) == [[5, 8]]


def test_slices_that_share_an_outline_and_most_of_their_detail_are_not_copies():
    rng = np.random.default_rng(0)
    body, layers = 120 + 70 * np.sign(make_texture(rng, 5)), [make_texture(rng, 50) for _ in range(12)]
    slices = [to_uint8(body + 8 * sum(layers[i : i + 4])) for i in range(8)]
    assert find_pairs(slices) == []
    assert [0, 1] in find_pairs(slices, min_similarity=0.5, margin=1)


def test_a_pair_needs_a_margin_over_its_near_misses():
    rng = np.random.default_rng(0)
    body, noise_fields = 120 + 25 * make_texture(rng, 50), [make_texture(rng, 50) for _ in range(3)]
    images = [to_uint8(body + strength * array) for strength, array in zip((5, 5, 9), noise_fields, strict=True)]
    assert find_pairs(images, margin=1) == [[0, 1]]
    assert find_pairs(images) == []


def test_images_on_one_template_are_not_copies():
    rng = np.random.default_rng(0)
    images = (rng.integers(200, size=(64, 64)) + rng.normal(20, 4, (30, 64, 64))).astype(np.uint8)
    images[7] = images[3] + 9
    assert find_pairs(images) == [[3, 7]]


def test_many_copies_are_connected_though_each_has_closer_ones():
    rng = np.random.default_rng(0)
    source, others = make_picture(rng), [make_picture(rng) for _ in range(5)]
    views = source, warp_image(source, angle=20), warp_image(source[:, ::-1], zoom=1.2)
    copies = [recompress_jpeg(view, quality) for view in views for quality in range(60, 96, 3)]
    assert find_components(others + copies).tolist() == [0, 1, 2, 3, 4] + [5] * len(copies)


def test_a_mirror_image_has_the_reordered_descriptors():
    image = resize_image(make_picture(np.random.default_rng(0)), SIDE)
    original, mirrored = (keypoints.detect_keypoints(array, 100).descriptors / 255 for array in (image, image[:, ::-1]))
    assert (
        np.median((keypoints.mirror_descriptors(original) @ mirrored.T).max(axis=1))
        > 0.99
        > (original @ mirrored.T).max()
    )


@pytest.mark.parametrize("count", [0, 1])
def test_too_few_images_give_an_empty_table(count):
    table = find_copies(np.zeros((count, SIDE, SIDE), np.uint8))
    assert table.empty
    assert table.dtypes.to_dict() == {"i": int, "j": int, "similarity": float, "exact": bool}


@pytest.mark.parametrize("image", [np.zeros((64, 64), np.uint8), np.zeros((SIDE, SIDE))])
def test_an_invalid_shape_or_dtype_is_rejected(image):
    with pytest.raises(ValueError, match="must each have dtype uint8"):
        find_copies([image])


def test_the_example_runs():
    assert doctest.testmod(finder) == (0, 2)


def read_grey_images(files):
    return [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files]


@pytest.mark.real_data
def test_augmented_brain_scans_are_grouped_from_their_pixels():
    files = np.random.default_rng(0).permutation(
        sorted((SHARED_DIRECTORY / "field/real/brain-augmented").glob("*/*.jpg"))
    )
    sources = pd.Series([file.name.removeprefix("aug_").split("_0_")[0] for file in files])
    pictures = sources.replace({"9 no": "10 no", "38 no": "8 no", "N3": "8 no"})  # published under several names
    assert sources.nunique() == 40
    assert find_components(read_grey_images(files)).tolist() == pd.factorize(pictures)[0].tolist()


@pytest.mark.real_data
def test_neighbouring_slices_are_not_copies():
    directory = (
        SHARED_DIRECTORY / "data/multiclass-ct/New_Data_CoV2/Covid/Patient (76)"
    )  # its slices are unusually close
    slices = read_grey_images(sorted(directory.glob("*.webp")))
    assert len(find_pairs(slices, min_similarity=0.5, margin=1)) > 10
    assert find_pairs([*slices, np.fliplr(slices[3])]) == [[3, 30], [18, 19]]  # files 26 and 27 show one slice twice
