"""Clinical tables are read correctly or rejected with the cause, and every excluded row and column is reported."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from own_files import train_and_reload_baseline
from second_opinion import own
from second_opinion.errors import UserError
from support import SHARED_DIRECTORY

ROW_COUNT = 120
RNG = np.random.default_rng(0)
AGE, CRP = RNG.integers(18, 95, ROW_COUNT), RNG.uniform(1, 40, ROW_COUNT).round(2)
COUNTS, FERRITIN = RNG.choice(range(3_500_000, 5_500_000), ROW_COUNT, replace=False), RNG.integers(200, 5000, ROW_COUNT)
BIRTH_DATES = pd.Series(pd.Timestamp("1922-01-01") + pd.to_timedelta(RNG.integers(68 * 365, size=ROW_COUNT), "D"))
VISIT_DATES = pd.Series(pd.Timestamp("2020-03-01") + pd.to_timedelta(RNG.integers(300, size=ROW_COUNT), "D"))
BASE = pd.DataFrame({"age": AGE, "label": ["positive", "negative", "negative"] * (ROW_COUNT // 3)})


def write_csv(tmp_path, table, name="people.csv", **options):
    table.to_csv(tmp_path / name, index=False, **options)
    return tmp_path / name


def convert_to_days(dates):
    return (dates - pd.Timestamp("2020-01-01")).dt.days


def convert_to_serial(dates):
    return convert_to_days(dates) + 43831


MEASUREMENTS = {
    "below a limit": ([value if value >= 5 else "<5" for value in CRP], np.maximum(CRP, 5), "limit"),
    "above a limit": ([value if value < 30 else "≥ 30" for value in CRP], np.minimum(CRP, 30), "limit"),
    "an open band": ([value if value < 80 else "80+" for value in AGE], np.minimum(AGE, 80), "limit"),
    "not done": ([value if value > 9 else "not done" for value in CRP], np.where(CRP > 9, CRP, np.nan), "gap"),
    "mostly another word": (
        [value if value > 30 else "ausstehend" for value in CRP],
        np.where(CRP > 30, CRP, np.nan),
        "gap",
    ),
    "a unit": ([f"{value} mg/L" for value in CRP], CRP, "unit"),
    "a unit with a power": ([f"{value} ×10⁹/L" for value in CRP], CRP, "unit"),
    "a unit and a decimal comma": ([f"{value}°C".replace(".", ",") for value in CRP], CRP, "unit"),
    "years": ([f"{value}{('y', ' years')[value % 2]}" for value in AGE], AGE, "unit"),
    "large counts": (COUNTS, COUNTS, ""),
    "large counts in groups": ([f"{value:,}".replace(",", " ") for value in COUNTS], COUNTS, ""),
    "counts per litre": (COUNTS * 10**6, COUNTS * 1e6, ""),
    "births with two-digit years": (BIRTH_DATES.dt.strftime("%d/%m/%y"), convert_to_days(BIRTH_DATES), "two digits"),
    "births with months' names": (BIRTH_DATES.dt.strftime("%d-%b-%y"), convert_to_days(BIRTH_DATES), "two digits"),
    "visits with two-digit years": (VISIT_DATES.dt.strftime("%m/%d/%y"), convert_to_days(VISIT_DATES), "two digits"),
    "a spreadsheet's days": (convert_to_serial(VISIT_DATES), convert_to_days(VISIT_DATES), "spreadsheet"),
    "dates with no marks": (VISIT_DATES.dt.strftime("%Y%m%d"), convert_to_days(VISIT_DATES), ""),
    "times": ([f"{value % 24}:30" for value in AGE], AGE % 24 + 0.5, ""),
}


@pytest.mark.parametrize("case", MEASUREMENTS)
def test_a_measurement_is_read_with_a_note_on_the_assumption(tmp_path, case):
    cells, expected, note = MEASUREMENTS[case]
    data = own.read(write_csv(tmp_path, BASE.assign(x=cells)))
    assert np.array_equal(data.table["x"], np.float32(expected), equal_nan=True)
    assert [note in actual_note for actual_note in data.notes] == [True] * bool(note)


def test_a_long_high_cardinality_column_is_read_completely(tmp_path):
    rng, row_count = np.random.default_rng(0), 30_000
    counts, crp = rng.permutation(row_count) + 150_000, rng.uniform(5, 400, row_count).round(5)
    counts[1], crp[[7, 11, 13]] = counts[2], (5, 5, np.nan)
    cells = pd.Series(crp).astype(str).where(crp != 5, "<5").where(crp > 0, "clotted")
    data = own.read(
        write_csv(tmp_path, pd.DataFrame({"count": counts, "crp": cells, "label": ["a", "b"] * (row_count // 2)}))
    )
    assert np.array_equal(data.table, np.float32(np.c_[counts, crp]), equal_nan=True)
    assert [note[:14] for note in data.notes] == ["crp has 1 row ", "crp has 2 rows"]


def test_a_blood_pressure_is_two_numbers(tmp_path):
    data = own.read(
        write_csv(tmp_path, BASE.assign(bp=[f"{value + 90}/{value // 2 + 50} mmHg" for value in AGE])), keep="bp"
    )
    assert data.table.to_numpy().tolist() == np.c_[AGE, AGE + 90, AGE // 2 + 50].tolist()
    assert data.forced_features == ["bp (before /)", "bp (after /)"]


def test_a_column_name_never_excludes_a_measurement(tmp_path):
    table = BASE.assign(
        dob=convert_to_serial(BIRTH_DATES),
        index=AGE % 7,
        sample=CRP,
        pid=CRP,
        nhs=9_434_760_001 + 7919 * np.arange(ROW_COUNT),
    )
    data = own.read(write_csv(tmp_path, table), group="none")
    assert list(data.table["dob"]) == list(convert_to_days(BIRTH_DATES))
    assert (list(data.table), list(data.metadata_ranks)) == (["age", "dob", "index", "sample", "pid"], ["nhs"])


@pytest.mark.parametrize("answers", [("<50", ">50"), ("1", "2", "2a", "2b"), ("neg", "1+", "2+"), ("18-39", "40-64")])
def test_low_cardinality_values_with_digits_stay_distinct(tmp_path, answers):
    data = own.read(write_csv(tmp_path, BASE.assign(x=np.resize(answers, ROW_COUNT))))
    assert data.table["x"].nunique() == len(answers)


DOT_GROUPED = [f"{value:,}".replace(",", ".") for value in FERRITIN]
AMBIGUOUS_COLUMNS = {
    "thousands": (DOT_GROUPED, "decimal, or may separate thousands", "decimal-comma", FERRITIN),
    "decimals": (DOT_GROUPED, "thousands", "decimal-point", np.where(FERRITIN < 1000, FERRITIN, FERRITIN / 1000)),
    "both marks": (["1.5", "2,5", "3,250"] * 40, "row 4: .* ambiguous", "decimal-comma", [1.5, 2.5, 3.25] * 40),
    "day first": (["01/02/2020", "03/01/2020"] * 60, "day or the month first", "day-first", [31, 2] * 60),
    "month first": (["01/02/2020", "03/01/2020"] * 60, "day or the month first", "month-first", [1, 60] * 60),
    "a rare unit": (["5 months", *AGE[1:]], "row 2: .* in that unit or in another", "number", [5, *AGE[1:]]),
}


@pytest.mark.parametrize("case", AMBIGUOUS_COLUMNS)
def test_an_ambiguous_column_is_rejected_unless_kinds_resolves_it(tmp_path, case):
    cells, message, kind, expected = AMBIGUOUS_COLUMNS[case]
    path = write_csv(tmp_path, BASE.assign(x=cells), sep=";")
    with pytest.raises(UserError, match=f'{message}.*"x={kind}"'):
        own.read(path)
    assert np.allclose(own.read(path, kinds=f"X = {kind}").table["x"], expected)


def test_the_thousands_separator_is_inferred_from_other_columns(tmp_path):
    path = write_csv(tmp_path, BASE.assign(crp=CRP, x=DOT_GROUPED), sep=";", decimal=",")
    assert list(own.read(path).table["x"]) == list(FERRITIN)
    with pytest.raises(UserError, match=r"x .* is ambiguous"):
        own.read(write_csv(tmp_path, BASE.assign(crp=CRP, x=DOT_GROUPED), sep=";"))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (
            [f"{value} mg/{'L' if index < 100 else 'dL'}" for index, value in enumerate(CRP)],
            "row 102: x .* another unit",
        ),
        ([f"crp {value}" for value in CRP], "as a measurement or as an identifier"),
        ([f"25/01/{year % 100:02}" for year in range(ROW_COUNT)], "19xx or 20xx"),
        (VISIT_DATES.dt.strftime("%y/%m/%d"), "year first or last"),
        (["13/01/2020", "01/13/2020"] * 60, "day or the month first"),
    ],
)
def test_an_inconsistent_column_is_rejected(tmp_path, cells, message):
    with pytest.raises(UserError, match=message):
        own.read(write_csv(tmp_path, BASE.assign(x=cells)))


def test_kinds_overrides_inference(tmp_path):
    path = write_csv(tmp_path, BASE.assign(**{"ward, bed": AGE % 5, "line": range(ROW_COUNT)}))
    data = own.read(path, kinds="ward, bed=category, line=number,age=identifier")
    assert [column.kind for column in data.columns] == ["identifier", "category", "number"]
    with pytest.raises(UserError, match="COLUMN=KIND"):
        own.read(path, kinds="age=integer")


def test_every_excluded_row_and_column_is_reported(tmp_path):
    table = BASE.assign(
        patient_id=[f"{index // 2:0{1 + 4 * (index % 2)}}" for index in range(ROW_COUNT)], site="a", bed=AGE, blank=""
    )
    table.loc[5:24, "label"], table.loc[30, "label"] = "Unknown", ""
    lines = table.to_csv(index=False).splitlines()
    (tmp_path / "people.csv").write_text("\n".join(["Export", *lines[:50], "", lines[0], *lines[50:]]))
    data = own.read(tmp_path / "people.csv", drop="bed")
    assert (len(data.index), data.index["group"].nunique(), data.schema.layout.header_row) == (99, 51, 2)
    for part in ("1 row above", "1 empty row", "1 repeat", "21 rows whose label", "leading zeros", "site", "blank"):
        assert sum(part in note for note in data.notes) == 1, part
    assert [column.name for column in data.schema.columns] == list(table)
    assert [column.name for column in data.schema.columns if not column.reason] == list(data.table) == ["age"]
    assert len(own.read(tmp_path / "people.csv", keep="label").classes.names) == 3


@pytest.mark.parametrize(
    ("encoding", "classes", "sexes"),
    [
        ("gbk", ("阳性", "阴性"), ("男", "女")),
        ("cp1251", ("болен", "здоров"), ("муж", "жен")),
        ("cp1252", ("fièvre", "guéri"), ("mère", "père")),
        ("utf-8", ("Not detected", "Detected"), ("♂", "♀")),
    ],
)
def test_an_encoding_is_detected_and_saved_with_the_pipeline(tmp_path, encoding, classes, sexes):
    table = BASE.assign(label=np.resize(classes, ROW_COUNT), sex=np.where(AGE % 2, *sexes))
    data = own.read(path := write_csv(tmp_path, table, encoding=encoding))
    assert set(data.classes.spellings.values()) == set(classes)
    assert data.classes.spellings.get(data.classes.positive) != "Not detected"
    pipeline = train_and_reload_baseline(data, tmp_path / "pipeline")
    for new_encoding in (encoding, "utf-8"):
        single_row_path = write_csv(tmp_path, table[["age", "sex"]][:1], "one.csv", encoding=new_encoding)
        assert pipeline.predict(single_row_path).iloc[0, -1] == pytest.approx(pipeline.predict(path).iloc[0, -1])


def test_an_explicit_encoding_is_used(tmp_path):
    path = write_csv(tmp_path, BASE.assign(label=["mąż", "żona"] * 60), encoding="cp1250")
    data = own.read(path, encoding="Windows-1250")
    assert set(data.classes.names.values()) == {"mąż", "żona"}
    assert len(train_and_reload_baseline(data, tmp_path / "pipeline").predict(path)) == ROW_COUNT
    for encoding, message in (("utf-8", "not in the encoding utf-8"), ("morse", "no encoding called")):
        with pytest.raises(UserError, match=message):
            own.read(path, encoding=encoding)


def test_an_unclosed_quote_is_reported_and_a_quoted_cell_may_span_lines(tmp_path):
    table = BASE.assign(note="ok", crp=CRP)
    lines = table.to_csv(index=False).splitlines()
    for closing_row in (21, 100):
        broken = [*lines[:20], lines[20].replace("ok", '"tired'), *lines[21:]]
        broken[closing_row] = broken[closing_row].replace("ok", "5'10\"")
        (tmp_path / "people.csv").write_text("\n".join(broken))
        with pytest.raises(UserError, match="row 21: a quotation mark"):
            own.read(tmp_path / "people.csv")
    table.loc[3, "note"] = 'cough, fever\nsays "better"'
    assert len(own.read(write_csv(tmp_path, table)).index) == ROW_COUNT


def write_workbook(tmp_path, **sheets):
    with pd.ExcelWriter(tmp_path / "people.xlsx") as book:
        for name, table in sheets.items():
            table.to_excel(book, sheet_name=name, index=False)
    return tmp_path / "people.xlsx"


def test_multiple_sheets_can_be_selected_or_concatenated(tmp_path):
    path = write_workbook(tmp_path, early=BASE[:45], late=BASE[45:][["label", "age"]].rename(columns=str.upper))
    with pytest.raises(UserError, match=r"sheets early, late\. Choose one with the parameter sheet"):
        own.read(path)
    both, late = own.read(path, sheet="early, late"), own.read(path, sheet="Late")
    assert list(both.table["age"]) == list(AGE)
    assert both.index["sample"].is_unique
    assert (len(late.index), late.schema.layout.sheets) == (75, ("late",))
    assert "1 other sheet (early)" in late.notes[0]
    assert len(train_and_reload_baseline(both, tmp_path / "pipeline").predict(path)) == ROW_COUNT
    with pytest.raises(UserError, match="no sheet named soon"):
        own.read(path, sheet="soon")


def test_a_codebook_sheet_is_skipped(tmp_path):
    codebook = pd.DataFrame({"variable": ["age", "crp"], "label": ["Age", "CRP"], "unit": "x", "type": "n"})
    data = own.read(write_workbook(tmp_path, codebook=codebook, data=BASE.assign(crp=CRP)))
    assert (len(data.index), data.schema.layout.sheets) == (ROW_COUNT, ("data",))


def test_merged_cells_fill_their_rows_and_a_formula_needs_a_cached_result(tmp_path):
    path = write_workbook(tmp_path, data=BASE.assign(patient=np.arange(ROW_COUNT) // 3, twice="=A2*2"))
    book = openpyxl.load_workbook(path)
    for row in range(2, ROW_COUNT, 3):
        book.active.merge_cells(f"C{row}:C{row + 2}")
    book.save(path)
    with pytest.raises(UserError, match="row 2: twice is a formula whose result was not saved"):
        own.read(path)
    assert list(own.read(path, drop="twice").index["group"].astype(int)) == list(np.arange(ROW_COUNT) // 3)


def test_parquet_structs_are_flattened_and_lists_are_excluded(tmp_path):
    BASE.assign(codes=[[1, 2]] * ROW_COUNT, labs=[{"crp": value} for value in CRP]).to_parquet(
        tmp_path / "people.parquet"
    )
    data = own.read(tmp_path / "people.parquet")
    assert np.allclose(data.table[["age", "labs.crp"]], np.c_[AGE, CRP])
    assert "the column codes" in data.notes[0]


def test_a_pipeline_reads_a_new_file_by_its_schema(tmp_path):
    table = BASE.assign(crp=CRP, cells=[f"{value:,}" for value in FERRITIN], seen=VISIT_DATES.dt.strftime("%d/%m/%Y"))
    pipeline = train_and_reload_baseline(own.read(write_csv(tmp_path, table)), tmp_path / "pipeline")

    def predict_row(sep=",", kinds=None, **cells):
        row = pd.DataFrame([{"age": 50, "crp": "2.5", "cells": "10655", "seen": "2020-02-01"} | cells])
        return pipeline.predict(write_csv(tmp_path, row, "new.csv", sep=sep), kinds=kinds).iloc[0, -1]

    assert (
        predict_row(cells="10,655")
        == predict_row(seen="01/02/2020")
        == predict_row(crp="2,5")
        == predict_row()
        != predict_row(cells="10.655")
    )
    assert predict_row(";", "cells=decimal-comma", cells="10.655") == predict_row()
    for cells in ({"crp": "2,5", "cells": "10,655"}, {"sep": ";", "cells": "10,655"}):
        with pytest.raises(UserError, match=r"cells .* is ambiguous"):
            predict_row(**cells)
    for cells, message in (({"seen": "02/13/2020"}, "with the day first"), ({"crp": "2 mg/dL"}, "another unit")):
        with pytest.raises(UserError, match=message):
            predict_row(**cells)


@pytest.mark.real_data
def test_a_limit_of_detection_changes_the_score_by_under_two_points():
    scores = []
    for name in ("below-limit.csv", "below-limit-plain.csv"):
        study = own.OwnStudy(own.read(SHARED_DIRECTORY / "field/tables" / name))
        scores.append(study.run_baselines()["gradient_boosting"].score("macro_sensitivity").value)
    assert scores[0] == pytest.approx(scores[1], abs=0.02)
    assert scores[0] > 0.8
