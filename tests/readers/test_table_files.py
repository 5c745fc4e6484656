"""A table gives the same result in any file format, or an error that names the cause."""

import csv
import zipfile

import numpy as np
import pandas as pd
import pytest

from own_files import make_patient_table
from second_opinion import own
from second_opinion.errors import UserError
from second_opinion.readers import cells
from support import SHARED_DIRECTORY

TABLE = make_patient_table(n=60)


def write_and_read(tmp_path, content, name="people.csv", **options):
    content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return own.read(tmp_path / name, **options)


def test_a_table_gives_the_expected_kinds_and_values(tmp_path):
    data = write_and_read(tmp_path, TABLE)
    kinds = {"record_id": "identifier", "city": "category", "seen": "date"}
    assert {column.name: column.kind for column in data.columns} == kinds | dict.fromkeys(
        ["age", "marker", "weight"], "number"
    )
    assert list(data.table) == ["age", "marker", "weight", "city", "seen"]
    assert np.allclose(data.table["weight"], TABLE["weight"], equal_nan=True)
    assert list(data.table["city"]) == list(TABLE["city"].map({"León": 0, "Mérida": 1, "Tepic": 2}))
    assert list(data.table["seen"]) == list(TABLE["seen"].dt.day_of_year - 1)
    assert (data.index["group"].nunique(), data.patient_source) == (15, "the column patient")
    assert list(data.index["label"].map(data.classes.spellings)) == list(TABLE["label"])
    assert not write_and_read(tmp_path, TABLE, group="none").patient_source


def format_csv(table=TABLE, **options):
    return table.to_csv(index=False, **options)


def mix_case(column):
    return column.where(column.index % 3 > 0, " " + column.str.upper())


CSV_VARIANTS = {
    "semicolons and decimal commas": lambda: format_csv(sep=";", decimal=","),
    "quoted decimal commas": lambda: format_csv(decimal=","),
    "thousands": lambda: format_csv(TABLE.assign(weight=TABLE["weight"].map("{:,}".format, na_action="ignore"))),
    "tabs, quoted": lambda: format_csv(sep="\t", quoting=csv.QUOTE_ALL),
    "byte-order mark": lambda: format_csv(lineterminator="\r\n").encode("utf-8-sig"),
    "windows": lambda: format_csv(lineterminator="\r\n").encode("cp1252"),
    "utf-16": lambda: format_csv(sep="\t").encode("utf-16"),
    "two separators at each end": lambda: format_csv().replace("\n", ",,\n").replace(",,\n", "\n", 1),
    "R's write.table": lambda: TABLE.to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC),
    "R's write.table, with tabs": lambda: TABLE.to_csv(sep="\t", index_label=False),
    "a trailing period": lambda: format_csv().replace("Tepic", "Tepic.", 1).replace("Positive", "Positive.", 1),
    "title and empty rows": lambda: "Label\nExported 1 May, 2020\n\n" + format_csv().replace("\n", "\n\n") + ",,,\n",
    "mixed case": lambda: format_csv(
        TABLE.assign(**{column: mix_case(TABLE[column]) for column in ("label", "city", "patient")})
    ),
    "day first": lambda: format_csv(date_format="%d/%m/%Y"),
    "month names": lambda: format_csv(date_format="%b %d, %Y"),
    "negatives in brackets": lambda: format_csv(
        TABLE.assign(marker=[f"({-value})" if value < 0 else value for value in TABLE["marker"]])
    ),
    "missing-value tokens": lambda: format_csv(na_rep="N/A"),
    "an index column": lambda: TABLE.to_csv(),
    "a total": lambda: format_csv() + "Total,,3000,,,,,\n",
}


def serialize_data(data):
    return data.table.to_json(), data.index[["label", "group"]].to_json(), data.classes.names


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_a_csv_variant_reads_like_the_standard_file(tmp_path, variant):
    assert serialize_data(write_and_read(tmp_path, CSV_VARIANTS[variant]())) == serialize_data(
        write_and_read(tmp_path, TABLE)
    )


def test_every_format_gives_the_same_data(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("inside/a.csv", format_csv())
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="About")
        TABLE.to_excel(book, sheet_name="Data", index=False, startrow=2)
    TABLE.astype({"city": "category"}).to_parquet(tmp_path / "a.parquet")
    for suffix in ("zip", "xlsx", "parquet"):
        assert serialize_data(own.read(tmp_path / f"a.{suffix}")) == serialize_data(write_and_read(tmp_path, TABLE)), (
            suffix
        )


@pytest.mark.parametrize(
    ("names", "positive"),
    [
        (("COVID", "non-COVID"), "COVID"),
        (("Negative", "Positive"), "Positive"),
        (("1", "0"), "1"),
        (("b", "a"), None),
        (("2", "1"), None),
        (("normal", "abnormal"), "abnormal"),
    ],
)
def test_the_positive_class_is_inferred_only_from_names(tmp_path, names, positive):
    classes = write_and_read(tmp_path, TABLE.assign(label=np.where(TABLE.index < 40, *names))).classes
    assert classes.spellings.get(classes.positive) == positive


def test_identifiers_are_detected_by_name_or_by_values(tmp_path):
    extra = {"who": [f"p{index}x" for index in range(60)], "line": range(60), "patientName": ["a", "b", "c"] * 20}
    table = TABLE.assign(**extra, patient_age=TABLE["age"], platelets=150_000 + 997 * np.arange(60))
    assert set(write_and_read(tmp_path, table, group="patient").metadata_ranks) == {"record_id", *extra}
    assert list(write_and_read(tmp_path, table, keep="line", drop="age, city").table)[:4] == [
        "marker",
        "weight",
        "seen",
        "line",
    ]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE, {"label": "outcome"}, "no column named outcome. Its columns are record_id, patient"),
        (TABLE, {"group": "family"}, "no column named family"),
        (TABLE, {"positive": "maybe"}, "no class 'maybe'"),
        (TABLE.rename(columns={"label": "pcr"}), {}, "the parameter label"),
        (TABLE.assign(Label=1), {}, "more than one column named label"),
        (TABLE.assign(label="yes"), {}, "only one class"),
        (TABLE[:0], {}, "no labelled samples"),
        (TABLE[:12], {}, "too few samples"),
        (TABLE, {"label": "marker"}, "classes in marker"),
        (TABLE.assign(patient=TABLE["label"] + (TABLE.index % 2).astype(str)), {}, "too few patients to split: 2"),
        (TABLE.assign(age=[*TABLE["age"][:-1], "about 3"]), {}, "row 61: age has a value of the form 'aaaaa 9'"),
        (TABLE.assign(marker=1, weight=["1,200", "950"] * 30), {}, "weight .* is ambiguous"),
        (TABLE.assign(seen=["01/02/2020", "03/04/2020"] * 30), {}, "day or the month first"),
        (TABLE[["record_id", "label"]], {}, "no column to learn from"),
        (format_csv() + '"never closed', {}, "row 62: a quotation mark"),
        (b"\x00\x01\xff", {}, "it is not text"),
    ],
)
def test_an_invalid_table_raises_an_error_with_the_cause(tmp_path, table, options, message):
    with pytest.raises(UserError, match=f"people.csv.*{message}"):
        own.OwnStudy(write_and_read(tmp_path, table, **options))


@pytest.mark.parametrize("suffix", ["csv", "zip", "xlsx", "parquet"])
@pytest.mark.parametrize(("limit", "value"), [("rows", 59), ("columns", 7), ("cells", 400)])
def test_a_table_above_a_size_limit_is_rejected(tmp_path, monkeypatch, suffix, limit, value):
    path = tmp_path / f"big.csv.{suffix}"
    {"xlsx": TABLE.to_excel, "parquet": TABLE.to_parquet}.get(suffix, TABLE.to_csv)(path, index=False)
    monkeypatch.setitem(cells.LIMITS, limit, value)
    with pytest.raises(UserError, match=f"big.*past the limit of {value} {limit}"):
        own.read(path)


@pytest.mark.parametrize("suffix", ["zip", "xlsx", "parquet"])
def test_a_file_with_the_wrong_suffix_is_rejected(tmp_path, suffix):
    with pytest.raises(UserError, match=f"people.{suffix} cannot be read"):
        write_and_read(tmp_path, TABLE, f"people.{suffix}")


@pytest.mark.real_data
def test_the_official_mexico_file_loads():
    data = own.read(SHARED_DIRECTORY / "data/mexico/datos_abiertos_20200527.zip", label="RESULTADO")
    assert data.index["label"].map(data.classes.names).value_counts()[["1", "2"]].tolist() == [78_023, 133_269]
    assert {column.kind for column in data.columns if column.name in ("FECHA_INGRESO", "FECHA_DEF")} == {"date"}
