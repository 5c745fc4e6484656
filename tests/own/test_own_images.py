"""A user's image directories and lists give the expected samples, patients and split, or an error with the cause."""

import shutil

import numpy as np
import pandas as pd
import pydicom
import pytest
from PIL import Image
from pydicom.dataset import Dataset

from own_files import train_and_reload_baseline, write_dicom, write_scans
from second_opinion import audit_data, own
from second_opinion.errors import UserError
from second_opinion.own.inspection import find_duplicates
from second_opinion.readers import image_files

GRADIENT = np.arange(256, dtype=np.uint8).reshape(8, 32)
GRADIENT_IMAGE, GRADIENT_UINT16 = Image.fromarray(GRADIENT), GRADIENT.astype(np.uint16)


@pytest.fixture
def directory(tmp_path):
    return write_scans(tmp_path / "scans", n=40)


def test_hidden_files_and_masks_are_not_samples(directory):
    clean = own.read(directory)
    for name in ("COVID/masks/a.png", "COVID/.cache/a.png", ".hidden/a.png", "COVID/HIDDEN-1/._a.png", "logo.png"):
        (directory / name).parent.mkdir(exist_ok=True)
        GRADIENT_IMAGE.save(directory / name)
    (directory / "COVID/Thumbs.db").write_text("")
    (directory / "COVID/loop").symlink_to(directory)
    assert own.read(directory).fingerprint == clean.fingerprint
    assert (len(clean.index), clean.index["group"].nunique()) == (40, 10)
    assert clean.classes.spellings[clean.classes.positive] == "COVID"


def test_a_table_of_paths_reads_like_its_directories(directory):
    clean = own.read(directory)
    rows = [("\\".join(file.parts[-4:]), *file.parts[-3:-1]) for file in clean.files]
    table = pd.DataFrame(rows, columns=["File", "Class", "Subject"])
    table.to_csv(directory.parent / "list.csv", index=False)
    listed = own.read(directory.parent / "list.csv")
    assert np.array_equal(listed.thumbnails, clean.thumbnails)
    assert listed.index[["label", "group"]].equals(clean.index[["label", "group"]])
    clean.files[3].unlink()
    with pytest.raises(UserError, match=r"list\.csv, row 5: File .* no such file"):
        own.read(directory.parent / "list.csv")


def test_a_patient_in_both_split_directories_is_detected(directory, tmp_path):
    shutil.move(directory, tmp_path / "all/train")
    for level, subdirectory in enumerate(("COVID/HIDDEN-1", "non-COVID/new")):
        (tmp_path / "all/Test" / subdirectory).mkdir(parents=True)
        Image.new("L", (8, 8), level).save(tmp_path / "all/Test" / subdirectory / "a.png")
    overlap = audit_data(tmp_path / "all").checks["PatientOverlap"]
    assert (overlap.status, sorted(overlap.flagged["crosses"])) == ("found", [False, True])


def test_dicom_tags_give_the_patient_ids(tmp_path):
    for index in range(30):
        write_dicom(tmp_path / "scans" / "ab"[index % 2] / "images" / f"IM{index}", GRADIENT, PatientID=str(index % 10))
    assert own.read(tmp_path / "scans").index["group"].nunique() == 10


def write_truncated(path, save):
    save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])


NOISE = np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)
CORRUPTIONS = {
    **{
        f"cut.{suffix} cannot be read": lambda patient_directory, suffix=suffix: write_truncated(
            patient_directory / f"cut.{suffix}", Image.fromarray(NOISE).save
        )
        for suffix in ("png", "jpg", "webp", "tif")
    },
    "cut.dcm cannot be read": lambda patient_directory: write_truncated(
        patient_directory / "cut.dcm", lambda path: write_dicom(path, NOISE)
    ),
    "empty.png cannot be read": lambda patient_directory: (patient_directory / "empty.png").touch(),
    "stack.dcm.*several frames": lambda patient_directory: write_dicom(
        patient_directory / "stack.dcm", np.stack([NOISE] * 2)
    ),
    "huge.png is past the limit": lambda patient_directory: Image.new("1", (9000, 9000)).save(
        patient_directory / "huge.png"
    ),
    "vast.png is past the limit": lambda patient_directory: Image.new("1", (14000, 14000)).save(
        patient_directory / "vast.png"
    ),
    "loose.png is not inside a patient": lambda patient_directory: GRADIENT_IMAGE.save(
        patient_directory.parent / "loose.png"
    ),
    "only one class": lambda patient_directory: shutil.rmtree(patient_directory.parent),
    "too few patients to split: 4 in class 'COVID'": shutil.rmtree,
}


@pytest.mark.parametrize("message", CORRUPTIONS)
def test_an_invalid_directory_raises_an_error_with_the_cause(directory, message):
    CORRUPTIONS[message](directory / "COVID/HIDDEN-1")
    with pytest.raises(UserError, match=f"scans.*{message}"):
        own.OwnStudy(own.read(directory))


def test_too_many_images_are_rejected(directory, monkeypatch):
    monkeypatch.setattr(image_files, "MAX_IMAGE_COUNT", 39)
    with pytest.raises(UserError, match="scans is past the limit of 39 images"):
        own.read(directory)


RAMP = np.arange(256, dtype=np.uint8).reshape(16, 16)


def stack_channels(values):
    return np.dstack([values] * 3)


def write_images(root, name, transform=lambda index, noise: noise, image_count=40):
    rng = np.random.default_rng(0)
    for index in range(image_count):
        path = root / "scans" / name(index, "ab"[index % 2])
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(transform(index, rng.integers(60, 180, (16, 16), dtype=np.uint8))).save(path)
    return root / "scans"


def make_flat_path(index, label):
    return f"{label}/{index}.png"


def test_colour_is_kept_in_the_baselines_and_a_saved_pipeline(tmp_path):
    def apply_tint(index, noise):  # two tints of one brightness
        return (stack_channels(noise) + np.array([20, -10, 0]) * (-1) ** index).astype(np.uint8)

    data = own.read(path := write_images(tmp_path, make_flat_path, apply_tint))
    assert data.thumbnails.shape == (40, 64, 64, 3)
    assert not len(find_duplicates(data)[0].pairs)
    predicted = train_and_reload_baseline(data, tmp_path / "pipeline").predict(path)["predicted"]
    assert list(predicted) == ["a"] * 20 + ["b"] * 20
    assert own.read(
        write_images(tmp_path, make_flat_path, lambda index, noise: stack_channels(noise))
    ).thumbnails.shape == (40, 64, 64)


def test_duplicate_detection_and_a_saved_pipeline_use_the_dataset_range(tmp_path):
    path = write_images(tmp_path, make_flat_path, lambda index, noise: noise.astype(np.uint16) * (2 + index % 2))
    Image.fromarray(np.asarray(Image.open(path / "a/0.png")) + 9).save(path / "a/copy.png")
    data = own.read(path)
    assert find_duplicates(data)[0].pairs.tolist() == [[0, 20]]
    pipeline = train_and_reload_baseline(data, tmp_path / "pipeline")
    assert pipeline.predict(path / "a/0.png").iloc[0, -1] == pytest.approx(pipeline.predict(path).iloc[0, -1])


@pytest.mark.parametrize(
    ("name", "patient_count"),
    [
        (lambda index, label: f"{label}/person{index // 4}_scan_{index}.png", 10),
        (lambda index, label: f"{label}/{index}_Patient-{index // 4:0{1 + index % 3}}.png", 10),
        (lambda index, label: f"{label}/IM-{index // 4:04}-{index:04}.png", 10),
        (lambda index, label: f"{label}/person{index}_scan_1.png", 1),
        (lambda index, label: f"{label}/2020_05_{index}.png", 1),
        (lambda index, label: f"{label}/covid-19 ({index}).png", 1),
    ],
)
def test_patients_are_found_in_file_names(tmp_path, name, patient_count):
    path = write_images(tmp_path, name)
    assert own.read(path).index["group"].nunique() == patient_count
    assert not own.read(path, group="none").patient_source


@pytest.mark.parametrize(
    ("patient", "patient_count"), [(lambda index: str(index // 4), 10), (lambda index: "anonymous", 40)]
)
def test_a_dicom_patient_id_merges_study_directories(tmp_path, patient, patient_count):
    for index in range(40):
        write_dicom(tmp_path / "scans" / "ab"[index % 2] / f"study {index}" / "1.dcm", RAMP, PatientID=patient(index))
    assert own.read(tmp_path / "scans").index["group"].nunique() == patient_count


@pytest.mark.parametrize(
    "layouts",
    [
        ("train_data/{}", "test_data/{}"),
        ("Training/{}", "Testing/{}"),
        ("seg_train/{}", "seg_test/{}"),
        ("download/TrainSet/{}", "download/test images/{}"),
        ("{}/train2017", "{}/test2017"),
        ("{}_train", "{}_test"),
    ],
)
def test_split_directories_are_not_classes(tmp_path, layouts):
    data = own.read(write_images(tmp_path, lambda index, label: f"{layouts[index >= 30].format(label)}/{index}.png"))
    assert (sorted(data.classes.names.values()), data.patient_source) == (["a", "b"], "")
    assert sorted(data.index["given"]) == [-1] * 30 + [0] * 10


def test_a_class_name_may_contain_the_word_test(tmp_path):
    data = own.read(write_images(tmp_path, lambda index, label: f"{label} test/{index}.png"))
    assert sorted(data.classes.names.values()) == ["a test", "b test"]


def test_masks_and_documents_are_skipped_and_counted(tmp_path):
    path = write_images(tmp_path, make_flat_path)
    for name in ("0_mask.png", "0_mask_1.png", "2-seg.png"):
        shutil.copy(path / "a/0.png", path / "a" / name)
    report = Dataset()
    report.SOPClassUID, report.SOPInstanceUID = pydicom.uid.BasicTextSRStorage, "1.2"
    report.save_as(path / "b/report.dcm", implicit_vr=True, enforce_file_format=True)
    (path / "b/volume.nii.gz").write_text("")
    data = own.read(path)
    assert len(data.index) == 40
    assert "1 DICOM document, 1 NIfTI file, 3 segmentation masks" in data.notes[0]


def test_all_invalid_files_are_listed_in_one_error(tmp_path):
    path = write_images(tmp_path, make_flat_path)
    pipeline = train_and_reload_baseline(own.read(path), tmp_path / "pipeline")
    (path / "a/empty.png").touch()
    (path / "a/text.dcm").write_text("no image")
    (path / "b/cut.png").write_bytes((path / "a/0.png").read_bytes()[:150])
    for read in (own.read, pipeline.predict):
        with pytest.raises(UserError, match=r"(?s)3 images.*empty\.png.*text\.dcm.*cut\.png"):
            read(path)


def test_an_unsupported_format_is_named(tmp_path):
    (tmp_path / "scans/a").mkdir(parents=True)
    (tmp_path / "scans/a/1.nii.gz").write_text("")
    with pytest.raises(UserError, match="holds NIfTI files"):
        own.read(tmp_path / "scans")
