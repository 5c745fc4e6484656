"""The loader of Mexico's open data on SARS-CoV-2 tests, in the official layout or Kaggle's."""

from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.datasets.dataset import Dataset
from second_opinion.errors import UserError
from second_opinion.readers.cells import reject_cells
from second_opinion.readers.class_names import COVID, NON_COVID
from second_opinion.readers.dates import parse_dates
from second_opinion.readers.tables import TABLE_SUFFIXES, read_table

# These map a column name to the publisher's. INTUBADO, UCI and FECHA_DEF are outcomes that are unknown at
# test time, so they are never read. Neither is Kaggle's `id`, which is correlated with the label.
_YES_NO = {
    "female": "SEXO",
    "pneumonia": "NEUMONIA",
    "diabetes": "DIABETES",
    "asthma": "ASMA",
    "hypertension": "HIPERTENSION",
    "cardiovascular": "CARDIOVASCULAR",
    "obesity": "OBESIDAD",
    "kidney_disease": "RENAL_CRONICA",
    "tobacco": "TABAQUISMO",
    "copd": "EPOC",
    "immunosuppressed": "INMUSUPR",
    "other_condition": "OTRA_COM",
    "pregnant": "EMBARAZO",
    "known_contact": "OTRO_CASO",
    "outpatient": "TIPO_PACIENTE",
    "sentinel_unit": "ORIGEN",
    "mexican": "NACIONALIDAD",
    "indigenous_language": "HABLA_LENGUA_INDIG",
    "migrant": "MIGRANTE",
}
_CODES = {
    "health_sector": "SECTOR",
    "state_of_unit": "ENTIDAD_UM",
    "state_of_birth": "ENTIDAD_NAC",
    "state_of_residence": "ENTIDAD_RES",
    "municipality": "MUNICIPIO_RES",
}
_DATES = ["FECHA_INGRESO", "FECHA_SINTOMAS"]

TEN_COLUMNS = ("age", *list(_YES_NO)[:9])
CODED_COLUMNS = tuple(_CODES)
ALL_COLUMNS = ("age", *_YES_NO, "admission_day", "days_with_symptoms", *_CODES)


def load_mexico(directory: Path) -> Dataset:
    """Read the single data file in `directory`."""
    files = [
        file
        for file in sorted(directory.rglob("*"))
        if file.suffix.lower() in TABLE_SUFFIXES
        and not file.name.lower().startswith(("diccionario", "catalogos", "descriptores", "readme", ".", "~"))
    ]
    # An archive and its extracted file count as one table.
    if len({file.stem.removesuffix(".csv") for file in files}) != 1:
        file_names = ", ".join(file.name for file in files[:5]) or "none"
        raise UserError(f"{directory} must contain exactly one table of test results. Found: {file_names}.")
    return read_mexico(min(files, key=lambda file: file.suffix.lower() == ".zip"))


def read_mexico(path: Path) -> Dataset:
    """Read one file, without its pending results. `sample` is the record's number in the file."""
    text = read_table(path, ["RESULTADO", "EDAD", *_YES_NO.values(), *_CODES.values(), *_DATES])
    if text.empty:
        raise UserError(f"{path} has a header and no rows.")
    result = _parse_integers(text["RESULTADO"], path, allowed=[1, 2, 3])
    admitted, onset = (dates.dt.normalize() for _, dates in parse_dates(text[_DATES], path).items())
    yes_no_values = {1: 1.0, 2: 0.0, 97: np.nan, 98: np.nan, 99: np.nan, np.nan: np.nan}
    table = pd.DataFrame(
        {
            "age": _parse_integers(text["EDAD"], path),  # 97 to 99 are ages, not missing-value codes
            **{
                column: _parse_integers(text[name], path, list(yes_no_values)).map(yes_no_values)
                for column, name in _YES_NO.items()
            },
            "admission_day": (admitted - pd.Timestamp("2020-01-01")).dt.days,
            "days_with_symptoms": (admitted - onset).dt.days,
            **{column: _parse_integers(text[name], path) for column, name in _CODES.items()},
        }
    )
    table["municipality"] += 1000 * table["state_of_residence"]  # the numbers restart in each state
    labels = result.map({1: COVID, 2: NON_COVID}).to_numpy()
    index = pd.DataFrame({"sample": np.arange(1, len(text) + 1).astype(str), "label": labels, "group": ""})
    has_result = (result != 3).to_numpy()
    return Dataset(
        index[has_result].reset_index(drop=True),
        "publisher's files",
        table=table[has_result].astype(float).reset_index(drop=True),
    )


def _parse_integers(column: pd.Series, path: Path, allowed: list[float] | None = None) -> pd.Series:
    """Parse non-negative integers, with NaN for a missing value. Raise UserError for any other value."""
    codes, spellings = pd.factorize(column)
    values = pd.to_numeric(spellings.str.replace(r"[.,]0{1,2}$", "", regex=True), errors="coerce")
    is_missing = spellings.str.upper().isin(["", "NA", "N/A", "NAN", "NULL"])
    is_invalid = ~is_missing & ~((values >= 0) & (values % 1 == 0) & ~spellings.str.contains(r"[.,]\d{3}"))
    if allowed is not None:
        is_invalid |= ~values.isin(allowed)
    allowed_text = ", ".join(f"{value:g}" for value in allowed or [] if not np.isnan(value))
    reject_cells(
        path, column[is_invalid[codes]], f"and should be {f'one of {allowed_text}' if allowed else 'a whole number'}"
    )
    return pd.Series(values.to_numpy(float)[codes], column.index)
