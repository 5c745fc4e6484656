"""A table gives the same arrays in any notation, and a row's score does not depend on the other rows."""

import csv

import numpy as np
import pandas as pd
import pytest

from own_files import train_and_reload_baseline
from second_opinion import own
from second_opinion.errors import UserError

ROW_COUNT = 60


def make_table(rng):
    return pd.DataFrame(
        {
            "age": rng.integers(18, 81, ROW_COUNT),
            "crp": rng.lognormal(2.3, 0.8, ROW_COUNT).round(1).clip(5),
            "cells": rng.integers(300, 14_000, ROW_COUNT),
            "excess": rng.normal(0, 3, ROW_COUNT).round(2),
            "born": pd.Timestamp("1931-01-01") + pd.to_timedelta(rng.integers(25_000, size=ROW_COUNT), "D"),
            "city": rng.choice(["León", "Mérida", "Tepic"], ROW_COUNT),
            "label": rng.permutation(["positive", "negative"] * (ROW_COUNT // 2)),
        }
    )


def format_table(table, rng):
    """Format the table as text, in a random notation."""
    decimal = rng.choice([".", ","])
    marks = str.maketrans({".": decimal, ",": rng.choice(["", " ", "'", "," if decimal == "." else "."])})
    unit, limit, band = rng.choice(["", " mg/L", "mg/l"]), rng.choice(["", "<", "≤ "]), rng.choice(["", "+"])
    date_format = rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%d %b %Y", "%Y/%m/%d 00:00"])
    return table.assign(
        age=[f"{value}{band if value == 80 else ''}" for value in table["age"]],
        crp=[f"{limit if value == 5 else ''}{value}".translate(marks) + unit for value in table["crp"]],
        cells=[f"{value:,}".translate(marks) for value in table["cells"]],
        excess=[str(value).translate(marks) for value in table["excess"]],
        born=table["born"].dt.strftime(str(date_format)),
        label=[rng.choice([value, value.upper(), f" {value}"]) for value in table["label"]],
    )


def make_writer(rng):
    """Return a function that writes any rows in one random file layout."""
    titles, is_workbook = [["Clinic export"], []][: rng.integers(3)], rng.random() < 0.2
    separator, quoting = rng.choice(list(",;\t|")), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]).item()
    encoding, line_terminator = rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]), rng.choice(["\n", "\r\n"])

    def write_table(table, stem):
        rows = [*titles, list(table), *table.to_numpy().tolist()]
        if is_workbook:
            with pd.ExcelWriter(stem.with_suffix(".xlsx")) as book:
                pd.DataFrame([["Read me"]]).to_excel(book, sheet_name="About", index=False, header=False)
                sheet = book.book.create_sheet("Data")
                for row in rows:
                    sheet.append(row)
            return stem.with_suffix(".xlsx")
        if encoding == "cp1252":
            rows = [[cell.replace("≤", "<=") for cell in row] for row in rows]
        with stem.with_suffix(".csv").open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=separator, quoting=quoting, lineterminator=line_terminator).writerows(rows)
        return stem.with_suffix(".csv")

    return write_table


@pytest.mark.parametrize("seed", range(30))
def test_any_notation_gives_the_same_arrays(tmp_path, seed):
    rng = np.random.default_rng(seed)
    table = make_table(rng)
    data = own.read(make_writer(rng)(format_table(table, rng), tmp_path / "people"))
    expected = table.drop(columns="label").assign(
        born=(table["born"] - pd.Timestamp("2020-01-01")).dt.days, city=pd.factorize(table["city"], sort=True)[0]
    )
    pd.testing.assert_frame_equal(data.table, expected.astype(np.float32))
    assert list(data.index["label"].map(data.classes.names)) == list(table["label"])


@pytest.mark.parametrize("seed", range(12))
def test_a_lone_column_with_thousands_separators_is_read_or_rejected(tmp_path, seed):
    rng = np.random.default_rng(seed)
    table, mark = make_table(rng)[["cells", "label"]], rng.choice([",", ".", " "])
    path = make_writer(rng)(
        table.assign(cells=[f"{value:,}".replace(",", mark) for value in table["cells"]]), tmp_path / "people"
    )
    if mark == " ":
        assert list(own.read(path).table["cells"]) == list(table["cells"])
    else:
        with pytest.raises(UserError, match=r"cells .* may be decimal, or may separate thousands"):
            own.read(path)


@pytest.mark.parametrize("seed", range(8))
def test_a_pipeline_scores_a_subset_of_rows_as_in_the_full_file(tmp_path, seed):
    rng = np.random.default_rng(100 + seed)
    table, write_table = format_table(make_table(rng), rng), make_writer(rng)
    path = write_table(table, tmp_path / "whole")
    pipeline = train_and_reload_baseline(own.read(path), tmp_path / "pipeline")
    all_scores = pipeline.predict(path)["score_" + pipeline.classes["class 2"]].to_numpy()
    assert len(set(all_scores)) == ROW_COUNT
    for size in (1, 1, 3, 20):
        rows = rng.choice(ROW_COUNT, size, replace=False)
        subset_predictions = pipeline.predict(write_table(table.iloc[rows].drop(columns="label"), tmp_path / "some"))
        assert subset_predictions.iloc[:, -1].to_numpy() == pytest.approx(all_scores[rows], abs=1e-6)
