"""Read a user's tables: the role of each column, the study's own split, and its patients."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.errors import UserError
from second_opinion.own.classes import are_diagnoses, has_class
from second_opinion.own.data import EXTERNAL_COLUMN, OwnData
from second_opinion.own.ingestion import image_data, patient_ids, train_test_split
from second_opinion.own.ingestion.patient_detection import MIN_PATIENT_COUNT, detect_by_fingerprint, detect_patients
from second_opinion.own.ingestion.read_options import ReadOptions
from second_opinion.own.ingestion.sample_index import assign_split, create_from_labels
from second_opinion.own.ingestion.table_sources import TableSource
from second_opinion.own.role_inference import NONE
from second_opinion.readers import image_lists
from second_opinion.readers.cell_text import normalize_values
from second_opinion.readers.cells import format_count
from second_opinion.readers.column_kinds import RUNNING_NUMBER_REASON, is_identifier_name, is_patient_id_name
from second_opinion.readers.columns import (
    CATEGORY,
    DROPPED,
    FILE,
    IDENTIFIER,
    LABEL,
    METADATA,
    NUMBER,
    PATIENT,
    SPLIT,
    Column,
)
from second_opinion.readers.headers import normalize_header
from second_opinion.readers.schema import Schema, infer_schema, parse_kinds
from second_opinion.readers.tables import find_column, find_column_indices, find_columns, format_column_names

LABEL_NAMES = ("label", "class", "target", "diagnosis", "outcome", "result", "resultado", "y")
# With this many numeric columns, a table whose image files are absent is read as a table of features.
MIN_MEASUREMENT_COLUMNS = 5


def read_tables(sources: list[TableSource], options: ReadOptions) -> OwnData:
    """Read a study's tables as one dataset. The schema is inferred from the first."""
    path, cells = sources[0].path, sources[0].table.cells
    if options.split_column:
        cells, split_column = train_test_split.apply_test_value(cells, options.split_column, path)
        sources[0].table.cells, options = cells, replace(options, split=split_column)
    label = _find_label_column(path, cells, options.label)
    forced, dropped = find_columns(path, cells, options.keep), find_columns(path, cells, options.drop)
    if is_identifier_name(label) and label not in forced and not are_diagnoses(cells[label].unique()):
        raise UserError(
            f"{path}: label names the column {label}, which is named like an identifier. Reports show class names, "
            "so it is not read. If it does hold the classes, name it with the parameter keep too."
        )
    keywords = parse_kinds(options.kinds, cells, path)
    role_columns = {name: Column(name, DROPPED, reason="you dropped it") for name in dropped}
    role_columns[label] = Column(label, LABEL, reason="it is the label")
    explicit_inputs = [*forced, *(name for name, keyword in keywords.items() if keyword != IDENTIFIER)]
    if cells.empty:
        raise UserError(f"{path} holds no labelled samples. At least two classes are required.")
    split = _find_split_column(path, cells, options, excluded=[*role_columns, *explicit_inputs])
    if split == label:
        raise UserError(f"{path}: {label} cannot be both the label and the split.")
    uses_split = options.split != NONE and all(source.role != "test" for source in sources)
    for source in sources:
        _align_columns(source, cells.columns, label)
        source.table.check_columns([name for name in source.table.cells if name not in dropped])
        has_label = has_class(source.table.cells[label], options.positive, allow_no_result=label in forced)
        _filter_rows(source, has_label, "whose label is empty, or says that there is no result")
    if split and uses_split:
        _filter_rows(sources[0], normalize_values(sources[0].table.cells[split]) != "", "on neither side of the split")

    cells = _concatenate_cells(sources)
    row_counts = [len(source.table.cells) for source in sources]
    roles = np.repeat([source.role for source in sources], row_counts)
    data = create_from_labels(path, cells[label], roles, options, from_cells=True)
    data.cells, data.notes = cells, [note for source in sources for note in source.table.notes]
    data.sources, data.label_column = sources, label
    if split:
        role_columns[split] = Column(split, SPLIT, reason="it holds a split")
    if split and uses_split:
        folds = train_test_split.read_split_column(sources[0].table.cells[split], path)
        assign_split(data, np.pad(folds, (0, sum(row_counts[1:]))), f"the column {split}")
    if patient := _find_patient_column(sources, cells, options.group, excluded=[label, split, *explicit_inputs]):
        if patient == label:
            raise UserError(f"{path}: {label} cannot be both the label and the group.")
        role_columns[patient] = Column(patient, PATIENT, reason="it names the patient")
        _assign_column_patients(data, cells[patient])

    remaining = [name for name in cells if name not in role_columns]
    if not options.has_inputs:
        _add_metadata(data, role_columns, "only the predictions are scored")
        return data
    if path_column := image_lists.find_path_column(sources[0].table.cells[remaining], path):
        files = [
            file
            for source in sources
            for file in image_lists.resolve_image_paths(source.table.cells[path_column], source.path)
        ]
        has_files = any(map(os.path.isfile, files))
        if has_files or _count_measurement_columns(cells[remaining]) < MIN_MEASUREMENT_COLUMNS:
            role_columns[path_column] = Column(path_column, FILE, reason="it lists the images")
            _add_metadata(data, role_columns, "only the images are inputs")
            _add_listed_images(data, path_column, files, has_files, options)
            return data
        keywords[path_column] = IDENTIFIER
    _add_features(data, role_columns, keywords, forced, options)
    return data


def _find_label_column(path: Path, cells: pd.DataFrame, label: str | None) -> str:
    if label:
        return find_column(path, cells, label)
    if len(candidates := [name for name in cells.columns if normalize_header(name) in LABEL_NAMES]) != 1:
        raise UserError(f"{path}: name the column of classes with the parameter label. {format_column_names(cells)}")
    return str(candidates[0])


def _find_split_column(path: Path, cells: pd.DataFrame, options: ReadOptions, excluded: list[str]) -> str | None:
    if options.split_column:
        return find_column(path, cells, options.split_column)
    try:
        return train_test_split.resolve_split_column(cells.drop(columns=excluded), path)
    except UserError:
        if options.split == NONE:  # the search only serves to exclude the column from the inputs
            return None
        raise


def _align_columns(source: TableSource, main_names: pd.Index, label: str) -> None:
    """Rename a table's columns to match the main table's, and drop those that the main table lacks."""
    table, by_key = source.table, {normalize_header(name): name for name in main_names}
    find_column(source.path, table.cells, label)
    renames = {name: by_key[normalize_header(name)] for name in table.cells if normalize_header(name) in by_key}
    if extra := [name for name in table.cells if name not in renames]:
        table.notes.append(f"Left out: {format_count(len(extra), 'column')} that only {source.path.name} has.")
    table.cells = table.cells[list(renames)].rename(columns=renames)
    table.column_errors = {renames.get(name, name): error for name, error in table.column_errors.items()}
    if source.frame is not None:
        source.frame = source.frame.rename(columns=renames)


def _filter_rows(source: TableSource, mask: pd.Series, dropped_description: str) -> None:
    """Keep the rows in `mask`, and add a note on the others."""
    if not mask.all():
        source.table.cells = source.table.cells[mask]
        rows = format_count((~mask).sum(), "row") + (f" of {source.path.name}" if source.role else "")
        source.table.notes.append(f"Left out: {rows} {dropped_description}. The first is row {mask.idxmin()}.")
    if source.role and source.table.cells.empty:
        raise UserError(f"{source.path} holds no labelled samples.")


def _concatenate_cells(sources: list[TableSource]) -> pd.DataFrame:
    """Concatenate the tables. A row of a test or external table is indexed by role and number, as in "test 12"."""
    if len(sources) == 1:
        return sources[0].table.cells
    frames = [
        source.table.cells.set_axis(f"{source.role} ".lstrip() + source.table.cells.index.astype(str))
        for source in sources
    ]
    return pd.concat(frames).fillna("")


def _find_patient_column(
    sources: list[TableSource], cells: pd.DataFrame, group: str | None, excluded: list[str | None]
) -> str | None:
    if group == NONE:
        return None
    if group:
        name = find_column(sources[0].path, cells, group)
        for source in sources:
            if source.role == "test":
                find_column(source.path, source.table.cells, name)
        return name
    for name in cells.columns:
        if is_patient_id_name(name) and name not in excluded and not train_test_split.is_resample_column(cells[name]):
            ids = patient_ids.normalize_ids(cells[name])
            # Two files that each number their rows from the start share ids, but no patients.
            is_row_number = len(sources) > 1 and all(
                _is_row_number(source.table.cells.get(name)) for source in sources[:2]
            )
            if ids.nunique() > 2 and ids[ids != ""].duplicated().any() and not is_row_number:
                return str(name)
    return None


def _is_row_number(text: pd.Series | None) -> bool:
    if text is None:
        return False
    numbers = pd.to_numeric(text, errors="coerce")
    return bool(numbers.is_unique and numbers.min() <= 1 and numbers.max() <= 1.1 * len(numbers))


def _assign_column_patients(data: OwnData, text: pd.Series) -> None:
    ids = patient_ids.normalize_ids(text)
    is_missing, is_external = ids == "", data.index[EXTERNAL_COLUMN].to_numpy()
    if (is_missing & is_external).any():  # an external set needs no patient ids
        ids = _assign_unique_ids(ids, is_missing & is_external)
    data.assign_patients(ids, f"the column {text.name}")
    if missing_count := (is_missing & ~is_external).sum():
        data.notes.append(
            f"No patient is named in {format_count(missing_count, 'row')}, which are kept together as if of one."
        )
    if ids.nunique() < text.nunique():
        data.notes.append(
            f"Ids in {text.name} that differ only in letter case, spacing or leading zeros are one patient."
        )


def _assign_unique_ids(ids: pd.Series, mask: pd.Series) -> pd.Series:
    """Give each row in `mask` an id that no other row has."""
    return ids.where(~mask, "\0" + ids.index.astype(str))


def _count_measurement_columns(cells: pd.DataFrame) -> int:
    numbers = cells.head(200).apply(lambda text: pd.to_numeric(text.str.replace(",", "."), errors="coerce"))
    return int((numbers.nunique() > 20).sum())


def _rank_values(text: pd.Series) -> np.ndarray:
    return np.asarray(pd.factorize(text.str.lower().str.zfill(20), sort=True)[0])


def _add_metadata(data: OwnData, role_columns: dict[str, Column], reason: str) -> None:
    """Treat every column without a role as metadata. `reason` says why it is not an input."""
    assert data.cells is not None
    columns = tuple(role_columns.get(name) or Column(name, METADATA, reason=reason) for name in data.cells)
    data.schema = Schema(data.sources[0].table.layout, columns)
    data.metadata_ranks = {name: _rank_values(data.cells[name]) for name in data.cells if name not in role_columns}


def _add_listed_images(
    data: OwnData, path_column: str, files: list[Path], has_files: bool, options: ReadOptions
) -> None:
    assert data.cells is not None
    data.image_names = data.cells[path_column].tolist()
    if not has_files:
        data.notes.append(f"No file that {path_column} lists is here, so the list is audited without its images.")
        data.files = files
        image_data.assign_image_patients(data, files, options, dicom_ids=[""] * len(files))
        return
    display_names = []
    for source in data.sources:
        image_lists.check_listed_files(source.table.cells[path_column], source.path)
        display_names += [f"{source.path}, row {row}: the file in {path_column}" for row in source.table.cells.index]
    image_data.add_images(data, files, options, display_names)


def _add_features(
    data: OwnData, role_columns: dict[str, Column], keywords: dict[str, str], forced: list[str], options: ReadOptions
) -> None:
    """Infer the schema from the main table, and encode every table by it."""
    assert data.cells is not None
    main, *others = data.sources
    data.schema = infer_schema(main.table, main.path, role_columns, keywords, forced)
    data.table, encoding_notes = data.schema.encode(main.table.cells, main.path)
    for source in others:
        table, path = source.table, source.path
        find_column_indices(path, table.cells, [column.name for column in data.columns if column.features])
        features, notes = data.schema.resolve_formats(table, path, keywords).encode(table.cells, path)
        data.table = pd.concat([data.table, features], ignore_index=True)
        encoding_notes += [f"In {path.name}, {note}" for note in notes]
    if not data.patient_source and options.group != NONE and len(data.table.columns):
        _infer_patients(data, excluded=[*forced, *keywords])
    if not len(data.table.columns):
        raise UserError(f"{data.path} has no column to learn from, after excluding identifiers and constant columns.")
    for column in data.columns:
        if column.kind == IDENTIFIER:
            data.metadata_ranks[column.name] = _rank_values(data.cells[column.name])
        if column.name in forced:
            data.forced_features += column.features
        if column.reason:
            data.notes.append(f"Left out: the column {column.name}, since {column.reason}.")
        data.notes += column.list_assumptions()
    data.notes += encoding_notes


def _infer_patients(data: OwnData, excluded: list[str]) -> None:
    """Assign patients from an identifier, from an integer column that is not `excluded`, or from equal values."""
    assert data.cells is not None and data.table is not None
    identifiers = [
        column.name for column in data.columns if column.kind == IDENTIFIER and column.reason != RUNNING_NUMBER_REASON
    ]
    candidates = list(identifiers)
    for column in data.columns:
        if column.kind in (NUMBER, CATEGORY) and column.name not in excluded:
            sample = data.table[column.name].iloc[:: len(data.table) // 5_000 + 1].dropna()
            if sample.nunique() >= MIN_PATIENT_COUNT and not (sample % 1).any():
                candidates.append(column.name)
    nominal, labels = [column.name for column in data.columns if column.is_nominal], data.index["label"]
    if candidates and (detected := detect_patients(data.cells[candidates], identifiers, data.table, nominal, labels)):
        name = detected.column
        description = f"a part of the column {name}" if detected.is_substring else f"the column {name}"
        patient_column = Column(name, PATIENT, reason="it tells patients apart")
        columns = tuple(patient_column if column.name == name else column for column in data.schema.columns)
        data.schema = replace(data.schema, columns=columns)
        data.table = data.table.drop(columns=name, errors="ignore")
        data.notes.append(f"Left out: the column {name}, since it tells patients apart.")
    elif detected := detect_by_fingerprint(data.table, nominal, labels):
        description = f"their equal values of {detected.column}"
    else:
        return
    data.assign_patients(_assign_unique_ids(detected.ids, detected.ids == ""), description, is_inferred=True)
