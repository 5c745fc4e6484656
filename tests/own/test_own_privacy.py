"""Every cell except the label contains a marker, which must not appear in a report, message, log or the store."""

import base64
import re
import traceback

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from own_files import write_dicom
from second_opinion import audit_data, own
from second_opinion.errors import UserError

ROW_COUNT = 60
MARKER = re.compile(r"zqx|731973|19.?07.?1873", re.IGNORECASE)  # in words, in numbers and in dates
ROWS = np.arange(ROW_COUNT)
TABLE = pd.DataFrame(
    {
        "name": [f"Zqx{chr(97 + i % 26)}{chr(97 + i // 26)}" for i in ROWS],
        "patient": [f"zqx-{i // 2}" for i in ROWS],
        "count": [f"{i % 40 + 1}731973" for i in ROWS],
        "crp": [f"{'<' if i < 3 else ''}{i}.731973 zqx/L" if i % 9 else "zqx refused" for i in ROWS],
        "pressure": [f"{i + 1}731973/731973" for i in ROWS],
        "seen": [f"19/07/1873 {i % 24}:00" for i in ROWS],
        "ward": [f"zqx {'abc'[i % 3]}" for i in ROWS],
        "site": "zqx",
        "label": np.where(ROWS % 4 < 2, "ill", "well"),
    }
)
CSV_TEXT = TABLE.to_csv(index=False)


def make_csv_with_cell(column, value):
    return TABLE.assign(**{column: [*TABLE[column][:7], value, *TABLE[column][8:]]}).to_csv(index=False)


INVALID_INPUTS = {
    "no header": (TABLE.to_csv(index=False, header=False), {}),
    "no header, under a title": ("zqx clinic\n" + TABLE.to_csv(index=False, header=False), {"label": "ill"}),
    "no label": (CSV_TEXT.replace("label", "pcr"), {}),
    "names as the label": (CSV_TEXT, {"label": "name"}),
    "patients as the label": (CSV_TEXT, {"label": "patient"}),
    "a note as a label": (make_csv_with_cell("label", "see zqx"), {}),
    "no such class": (CSV_TEXT, {"positive": "x"}),
    "words among numbers": (make_csv_with_cell("count", "zqx 731973"), {}),
    "another unit": (make_csv_with_cell("crp", "731973 zqx/mL"), {}),
    "a rare unit": (make_csv_with_cell("count", "731973 zqx"), {}),
    "half a pair": (make_csv_with_cell("pressure", "731973"), {}),
    "no date": (make_csv_with_cell("seen", "19/07/1873 zqx"), {}),
    "the wrong order": (CSV_TEXT, {"kinds": "seen=month-first"}),
    "the wrong kind": (CSV_TEXT, {"kinds": "patient=time"}),
    "a measurement or not": (TABLE.assign(crp=[f"zqx {i}.731973" for i in ROWS]).to_csv(index=False), {}),
    "a stray quote": (CSV_TEXT.replace("zqx b", '"zqx b', 1), {}),
    "too many values": (CSV_TEXT + "zqx," * 10, {}),
    "far too many values": (CSV_TEXT + "zqx," * 20, {}),
    "the wrong encoding": (CSV_TEXT + "zqxé", {"encoding": "ascii"}),
    "transposed": (TABLE.T.to_csv(header=False), {}),
    "transposed, with a label named": (TABLE.drop(columns="label").T.to_csv(header=False), {"label": "pcr"}),
    "frequent names as the label": (pd.concat([TABLE[:8]] * 12).to_csv(index=False), {"label": "name"}),
    "frequent names under another title": (
        pd.concat([TABLE[:8]] * 12).rename(columns={"name": "who"}).to_csv(index=False),
        {"label": "who"},
    ),
    "names as the label, and no such class": (
        pd.concat([TABLE[:8]] * 12).rename(columns={"name": "who"}).to_csv(index=False),
        {"label": "who", "positive": "ill"},
    ),
    "one name as the label": (CSV_TEXT, {"label": "site"}),
    "no side": (CSV_TEXT, {"split": "name"}),
}


def read_logs_and_store(tmp_path, capfd, caplog):
    files = [*(tmp_path / "store").rglob("*"), tmp_path / "progress.txt"]
    contents = [file.read_bytes().decode("latin-1") for file in files if file.is_file()]
    tables = [pd.read_csv(file).to_csv() for file in files if file.name.endswith((".gz", ".xz"))]
    tables += [pd.read_parquet(file).to_csv() for file in files if file.suffix == ".parquet"]
    return "".join([*contents, *tables, *capfd.readouterr(), caplog.text])


def capture_error_traceback(path, **options):
    with pytest.raises(UserError) as error_info:
        own.OwnStudy(own.read(path, **options))
    return "".join(traceback.format_exception(error_info.value))


def test_every_cell_holds_the_marker():
    assert TABLE.drop(columns="label").map(MARKER.search).all(axis=None)


@pytest.mark.parametrize("case", INVALID_INPUTS)
def test_an_error_message_shows_no_value(tmp_path, capfd, caplog, case):
    text, options = INVALID_INPUTS[case]
    (tmp_path / "people.csv").write_text(text, "utf-8")
    assert not MARKER.search(
        capture_error_traceback(tmp_path / "people.csv", **options) + read_logs_and_store(tmp_path, capfd, caplog)
    )


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "zip"])
def test_a_damaged_file_shows_no_value(tmp_path, suffix):
    (tmp_path / f"people.{suffix}").write_text(CSV_TEXT)
    assert not MARKER.search(capture_error_traceback(tmp_path / f"people.{suffix}"))


@pytest.mark.parametrize(("patient_count", "image_count"), [(1, 3), (3, 2), (6, 10)])
def test_a_directory_that_is_one_level_too_deep_names_no_patient(tmp_path, patient_count, image_count):
    (tmp_path / "scans/healthy").mkdir(parents=True)
    for name in TABLE["name"][:patient_count]:
        (tmp_path / "scans/covid" / name).mkdir(parents=True)
        for index in range(image_count):
            Image.new("L", (4, 4), index).save(tmp_path / "scans/covid" / name / f"{index}.png")
    assert not MARKER.search(capture_error_traceback(tmp_path / "scans/covid"))


def test_invalid_listed_images_are_identified_by_row(tmp_path, capfd, caplog):
    names = TABLE["name"] + ".dcm"
    for name in names[:2]:
        write_dicom(tmp_path / name, np.zeros((4, 4), np.uint8), PatientID="zqx", PhotometricInterpretation="ZQX")
    for name in names[2:]:
        Image.new("L", (4, 4)).save(tmp_path / name, "PNG")
    TABLE.assign(name=names).to_csv(tmp_path / "list.csv", index=False)
    message = capture_error_traceback(tmp_path / "list.csv")
    assert "row 2: the file in name" in message
    assert not MARKER.search(message + read_logs_and_store(tmp_path, capfd, caplog))


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_report_shows_the_schema_and_no_value(tmp_path, capfd, caplog, suffix):
    path = tmp_path / f"people.{suffix}"
    (TABLE.to_csv if suffix == "csv" else TABLE.to_excel)(path, index=False)
    result = audit_data(path, save=tmp_path / "pipeline")
    result.save(tmp_path / "out")
    (tmp_path / "new.csv").write_text(make_csv_with_cell("ward", "zqx unseen"))
    predictions = own.Saved.load(tmp_path / "pipeline").predict(tmp_path / "new.csv")
    text = "".join(file.read_text("utf-8") for file in (tmp_path / "out").iterdir())
    for part in (
        "Its header is row 1",
        "pair",
        "day first",
        "with a unit",
        "no: it never varies",
        "2 rows with a limit",
    ):
        assert part in text
    downloads = [base64.b64decode(encoded).decode() for encoded in re.findall(r'csv;base64,([^"]*)', text)]
    text = re.sub(r'base64,[^"]*', "", text)
    logs = read_logs_and_store(tmp_path, capfd, caplog)
    assert "ward has 1 row with an unknown category" in logs
    outputs = [
        text,
        *downloads,
        logs,
        predictions.to_csv(),
        repr([result, result.checks, own.read(path), own.read(path).schema]),
    ]
    assert not MARKER.search(re.sub(r"0\.\d+", "", "".join(outputs)))  # a score may hold any digits
