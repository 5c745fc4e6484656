"""The shortcut baselines, and the metadata of the source files."""

import numpy as np
import pytest
from PIL import Image

from second_opinion.audit import controls
from second_opinion.audit.originals import describe_original_files
from second_opinion.datasets import Cohort, load
from second_opinion.errors import UserError
from support import SHARED_DIRECTORY, make_samples


def test_the_border_is_independent_of_interior_pixels():
    images = np.zeros((2, 224, 224), np.uint8)
    images[1, 21:-21, 21:-21] = 255
    assert not controls.BorderPixels().transform(images).any()
    assert np.argwhere(controls.InteriorMask().transform(images + 1)[0] == 0)[[0, -1]].tolist() == [
        [22, 22],
        [201, 201],
    ]


def test_the_accuracy_ceiling_matches_a_worked_value():
    rows = [[0, 1], [0, 1], [0, 1], [0, np.nan], [0, np.nan], [5, 5]]
    assert controls.compute_accuracy_ceiling(make_samples(rows, list("aababa"))).details == {
        "ceiling": 4 / 6,
        "distinct": 3,
        "rows": 6,
    }


def test_metadata_comes_from_the_files_or_from_originals_csv(tmp_path):
    dataset_directory = tmp_path / "a/sarscov2-ct"
    for name in ("COVID/1", "non-COVID/2"):
        for directory, suffix in ((dataset_directory, "webp"), (tmp_path / "b/sarscov2-ct", "jpg")):
            (directory / name).parent.mkdir(parents=True)
            Image.new("RGB", (9, 7)).save(directory / f"{name}.{suffix}", "WEBP" if suffix == "webp" else "PNG")
    assert describe_original_files(load("sarscov2-ct", tmp_path / "b")).iloc[0].tolist()[:4] == [9, 7, "RGB", "PNG"]
    reduced, view = load("sarscov2-ct", tmp_path / "a"), controls.MetadataView(Cohort("sarscov2-ct", size=8))
    with pytest.raises(UserError, match=r"no originals\.csv"):
        describe_original_files(reduced)
    identities = set()
    for width in (500, 600):
        lines = [
            "file;Width;height;mode;format;sha256",
            "non-COVID/2.webp;30;20;L;JPEG;b",
            f"COVID/1.webp;{width};400;L;PNG;a",
        ]
        (dataset_directory / "originals.csv").write_text("\n".join(lines))
        assert describe_original_files(reduced)["width"].tolist() == [width, 30]
        identities.add(view.hash_extra_inputs(reduced))
    assert len(identities) == 2


@pytest.mark.real_data
def test_413_slices_have_known_patients():
    sarscov2, multiclass = (load(name, SHARED_DIRECTORY / "data") for name in ("sarscov2-ct", "multiclass-ct"))
    assert describe_original_files(sarscov2)["sha256"].isin(describe_original_files(multiclass)["sha256"]).sum() == 413
