"""A data row is never detected as the header, so its values never appear in a list of columns."""

import numpy as np
import pandas as pd
import pytest

from second_opinion import own
from second_opinion.errors import UserError


def make_table(seed, label="label"):
    rng, row_count = np.random.default_rng(seed), 60
    columns = {
        "name": [f"PRIVATE-{i}" for i in range(row_count)],
        "surname": ["PRIVATE" + "".join(rng.choice(list("abcdefgh"), 6)) for _ in range(row_count)],
        "age": rng.integers(20, 90, row_count),
        "crp": rng.uniform(1, 40, row_count).round(1),
        "note": rng.choice(["diagnosis", "result", "other"], row_count),
    }
    selected = [name for name in columns if name == "surname" or rng.random() < 0.6]
    table = pd.DataFrame(columns)[selected].assign(smoker=rng.choice(["Y", "N"], row_count))
    return table.assign(**{label: rng.permutation(["positive", "negative"] * (row_count // 2))})


def write_table(table, directory, seed, **options):
    if seed % 4 == 3:
        table.to_excel(directory / "people.xlsx", **options)
        return directory / "people.xlsx"
    sep, decimal = [(",", "."), (";", ","), ("\t", ".")][seed % 4]
    table.to_csv(directory / "people.csv", sep=sep, decimal=decimal, **options)
    return directory / "people.csv"


@pytest.mark.parametrize("seed", range(24))
def test_a_value_equal_to_a_label_name_does_not_make_its_row_the_header(tmp_path, seed):
    data = own.read(write_table(make_table(seed), tmp_path, seed, index=seed % 3 == 0))
    assert len(data.index) == 60
    assert sorted(data.classes.names.values()) == ["negative", "positive"]

    with pytest.raises(UserError, match=r"name the column of classes.*smoker, PCR result") as raised:
        own.read(write_table(make_table(seed, "PCR result"), tmp_path, seed, index=seed % 3 == 0))
    assert "PRIVATE" not in str(raised.value)


@pytest.mark.parametrize("label", [None, "positive"])
@pytest.mark.parametrize("seed", range(24))
def test_a_table_without_a_header_is_rejected_without_showing_a_value(tmp_path, seed, label):
    with pytest.raises(UserError, match="seems to have no header") as raised:
        own.read(write_table(make_table(seed), tmp_path, seed, index=False, header=False), label)
    assert "PRIVATE" not in str(raised.value)


def test_numbered_columns_and_a_column_named_like_its_values_are_a_header(tmp_path):
    numbered = pd.DataFrame(np.random.default_rng(0).random((60, 8))).assign(label=["a", "b"] * 30)
    assert list(own.read(write_table(numbered, tmp_path, 0, index=False)).table) == list("01234567")
    name_in_values = make_table(0).assign(smoker=["smoker", "never"] * 30)
    assert "smoker" in own.read(write_table(name_in_values, tmp_path, 0, index=False)).table
    named_for_a_class = make_table(0, "positive")
    assert len(own.read(write_table(named_for_a_class, tmp_path, 0, index=False), "positive").index) == 60


@pytest.mark.parametrize("header", [True, False])
def test_an_irregular_first_row_is_not_the_header(tmp_path, header):
    rows = ["PRIVATE,refused,not done,haemolysed,7,pos", *(f"p{i},{i},{i}.5,{i},{i},neg" for i in range(40))]
    (tmp_path / "people.csv").write_text("\n".join([",age,crp,ldh,days,pcr"] * header + rows))
    with pytest.raises(UserError, match="Its columns are unnamed 1, age" if header else "no header") as raised:
        own.read(tmp_path / "people.csv")
    assert "PRIVATE" not in str(raised.value)
