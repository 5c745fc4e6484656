"""`Saved`: a fitted pipeline, with the schema that encodes new data as its training data was encoded."""

import datetime
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xxhash

from second_opinion.errors import UserError
from second_opinion.evaluation.steps import compute_class_scores
from second_opinion.own.pipeline_file import read_pipeline_file, write_pipeline_file
from second_opinion.readers.cell_text import normalize_values
from second_opinion.readers.cells import Layout, Table
from second_opinion.readers.dates import DateFormat
from second_opinion.readers.image_files import find_images
from second_opinion.readers.images import map_images, read_image
from second_opinion.readers.inputs import is_path, make_frame, read_frame, read_input_table, require_existing_path
from second_opinion.readers.pixel_scaling import RawImage, Rendering
from second_opinion.readers.pixels import resize_image
from second_opinion.readers.schema import DATE_ORDERS, DECIMAL_MARKS, Schema, parse_kinds
from second_opinion.readers.tables import find_column_indices
from second_opinion.runtime import progress

IMAGE_BATCH_SIZE = 2_000


def hash_samples(X: np.ndarray) -> np.ndarray:
    """Hash each sample's values, independently of their dtype."""
    rows = (np.nan_to_num(row.astype(np.float32), nan=np.inf) + np.float32(0) for row in X)  # -0.0 becomes 0.0
    return np.fromiter((xxhash.xxh3_64_intdigest(row.tobytes()) for row in rows), np.uint64, len(X))


def infer_array_rendering(images: np.ndarray) -> Rendering:
    """Return the rendering that `read` applied to an array of training images: its channels and its value range."""
    value_range = float(images.min()), float(images.max())
    ranges = None if images.dtype == np.uint8 else {_get_scale_name(images): value_range}
    return Rendering(colour=images.shape[3:] == (3,), ranges=ranges)


def _get_scale_name(images: np.ndarray) -> str:
    return "float" if images.dtype.kind == "f" else "integer"


@dataclass
class Saved:
    """A fitted pipeline, and the schema of its data.

    Attributes
    ----------
    pipeline : scikit-learn estimator
    classes : dict of str to str
        Each class's name, by its code in `pipeline.classes_`.
    inputs : list of str
        For a table, the pipeline's features, in order.
    size : int or None
        For images, their side in pixels.
    schema : Schema
        How files are parsed and encoded.
    training_hashes : ndarray or None
        A hash of each training sample, so that an audit never scores one as held-out. None in older files.
    """

    pipeline: Any
    classes: dict[str, str]
    inputs: list[str]
    size: int | None
    schema: Schema = field(default_factory=Schema)
    training_hashes: np.ndarray | None = field(default=None, repr=False, compare=False)
    _environment = None  # the `SavedEnvironment` that `load` sets; not a field, so it is not saved

    def save(self, path: Path | str) -> None:
        """Write the pipeline to a file, with the versions of the libraries that its pickle refers to.

        Parameters
        ----------
        path : Path or str
            An existing file is overwritten only if it is an unmodified saved pipeline.
        """
        write_pipeline_file(Path(path), replace(self))

    @staticmethod
    def load(path: Path | str) -> "Saved":
        """Load a file that this or an earlier release saved. It is a pickle, and can run code: load only your own.

        If a library's installed version differs from the one that saved the file, a message names both.

        Parameters
        ----------
        path : Path or str

        Returns
        -------
        Saved

        Raises
        ------
        UserError
            If the file is damaged or has a newer format, or if it needs other libraries. The message names them.
        """
        saved, format_number, environment = read_pipeline_file(Path(path))
        if format_number == 1:
            saved = _migrate_format_1(saved)
        if mismatches := environment.describe_mismatches():
            progress.log_progress(f"{path} may fail, or predict differently. {mismatches}")
        saved._environment = environment
        return saved

    def predict(
        self, data: Any, *, sheet: str | None = None, encoding: str | None = None, kinds: str | None = None
    ) -> pd.DataFrame:
        """Predict new data, encoded by the saved schema. A message names whatever is skipped or assumed.

        Parameters
        ----------
        data : Path, str, DataFrame or ndarray
            A table, an image file, or a directory of images. Columns are matched by name; those of an array of rows
            are named x0, x1 and so on. An array of images has the shape (n, height, width), or 1 or 3 channels last.
        sheet, encoding, kinds : str, optional
            As for `read`, where a file differs from the training file. `kinds` sets only decimal marks and date orders.

        Returns
        -------
        DataFrame
            For each row or image: `sample`, `predicted` and the scores. In memory, `sample` is the position from 0.
        """
        if is_path(data):
            data = require_existing_path(data)
        with warnings.catch_warnings(action="ignore"):  # a decoder's warnings can quote a patient's details
            if self.size:
                samples, scores, notes = self._predict_images(data, self.size)
            else:
                samples, scores, notes = self._predict_table(data, sheet, encoding, kinds)
        for note in notes:
            progress.log_progress(note)
        classes = np.array([self.classes[code] for code in self.pipeline.classes_], object)
        predictions = pd.DataFrame({"sample": samples, "predicted": classes[scores.argmax(axis=1)]})
        return predictions.join(pd.DataFrame(scores, columns=classes).add_prefix("score_"))

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        """Call `class_scores`. A pickle of another library version can load, and fail only here."""
        try:
            return compute_class_scores(self.pipeline, X)
        except (UserError, MemoryError):
            raise
        except Exception as error:
            environment = self._environment
            if environment and (environment.describe_mismatches() or isinstance(error, AttributeError | ImportError)):
                raise environment.make_error("predict", error) from None
            raise

    def _predict_images(self, data: Any, size: int) -> tuple[list[Any], np.ndarray, list[str]]:
        samples: list[Any]
        if isinstance(data, Path):
            image_paths, notes = find_images(data) if data.is_dir() else ([data], [])
            samples = list(map(str, image_paths))
            images = iter(map_images(lambda path: read_image(path, size, self.schema.rendering), image_paths))
        else:
            images = (resize_image(image, size) for image in _render_images(np.asarray(data), self.schema.rendering))
            samples, notes = list(range(len(data))), []
        scores = []
        while batch := list(islice(images, IMAGE_BATCH_SIZE)):
            scores.append(self._compute_scores(np.stack(batch)))
        return samples, np.concatenate(scores), notes

    def _predict_table(
        self, data: Any, sheet: str | None, encoding: str | None, kinds: str | None
    ) -> tuple[list[Any], np.ndarray, list[str]]:
        names = [column.name for column in self.schema.columns]
        if isinstance(data, Path):
            path, table, numeric_columns = data, read_input_table(data, names, sheet, encoding, self.schema.layout), []
        elif np.ndim(data) == 2:
            path = Path("the data")
            table, frame = read_frame(make_frame(data), path)
            numeric_columns = list(frame.select_dtypes("number"))
            self._reject_lost_categories(table, frame, path)
        else:
            raise UserError(f"data must be a path, a DataFrame or an array of rows; got the shape {np.shape(data)}.")
        X, notes = self.read_rows(table, path, kinds, numeric_columns)
        return list(table.cells.index), self._compute_scores(X), table.notes + notes

    def _reject_lost_categories(self, table: Table, frame: pd.DataFrame, path: Path) -> None:
        """Raise `UserError` where NaN may stand for the category "None", which `pd.read_csv` reads as missing."""
        for column in (column for column in self.schema.columns if "none" in column.categories):
            header = table.cells.columns[find_column_indices(path, table.cells, [column.name])[0]]
            if frame[header].isna().any() and not normalize_values(table.cells[header]).eq("none").any():
                raise UserError(
                    f"{column.name} has NaN, and one of its categories is a word that pandas reads as NaN. Pass the "
                    "file's path, read it with keep_default_na=False, or write a missing value as an empty string."
                )

    def read_rows(
        self, table: Table, path: Path, kinds: str | None = None, numeric_columns: Collection[str] = ()
    ) -> tuple[np.ndarray, list[str]]:
        """Encode a table's cells as the pipeline's inputs.

        Parameters
        ----------
        table : Table
        path : Path
            The table's name in messages.
        kinds : str, optional
            As for `predict`.
        numeric_columns : collection of str, optional
            The columns that were converted from a numeric dtype. They have a decimal point, whatever the schema's mark.

        Returns
        -------
        X : ndarray
        notes : list of str
            A sentence for each assumption.
        """
        names = [column.name for column in self.schema.columns]
        cells = table.cells.iloc[:, find_column_indices(path, table.cells, names)]
        table.check_columns(list(cells))
        table = replace(table, cells=cells.set_axis(names, axis=1))
        if cells.empty:
            raise UserError(f"{path} has a header and no rows.")
        overrides = parse_kinds(kinds, table.cells, path)
        if set(overrides.values()) - {*DECIMAL_MARKS, *DATE_ORDERS}:
            raise UserError(
                "A pipeline's columns keep their kinds, so kinds takes only "
                f"{', '.join([*DECIMAL_MARKS, *DATE_ORDERS])}; got {kinds=}."
            )
        overrides |= {
            name: "decimal-point" for name, header in zip(names, cells, strict=True) if header in numeric_columns
        }
        features, notes = self.schema.resolve_formats(table, path, overrides).encode(table.cells, path)
        return features[self.inputs].to_numpy(), notes


def _render_images(images: np.ndarray, rendering: Rendering | None) -> Iterator[np.ndarray]:
    """Convert an array of images to uint8, as their files would be. With `rendering=None`, channels are kept."""
    has_valid_shape = images.ndim >= 3 and images.shape[3:] in ((), (1,), (3,)) and images.size
    if not has_valid_shape or images.dtype.kind not in "buif" or not np.isfinite(images).all():
        raise UserError(
            "data must be a path, or a finite numeric array of shape (n, height, width), optionally with 1 or 3 "
            f"channels last; got the shape {images.shape} and the dtype {images.dtype}."
        )
    rendering = rendering or Rendering(colour=images.shape[3:] == (3,))
    scale = None if images.dtype == np.uint8 else _get_scale_name(images)
    if scale and scale not in (rendering.ranges or {}):
        raise UserError(
            f"data must have the dtype uint8, since the pipeline has no value range for {scale} images; "
            f"got {images.dtype}."
        )
    images = images[..., 0] if images.shape[3:] == (1,) else images
    return (RawImage(image, scale=scale).render(rendering) for image in images)


def _migrate_format_1(saved: Any) -> Saved:
    """Add a schema. Format 1 has no decimal marks or date orders, so they are inferred from each new file."""
    date_format = DateFormat(latest_year=datetime.date.today().year + 49)  # dateutil's pivot for two-digit years
    columns = tuple(replace(column, date=date_format) for column in saved.columns)
    layout = Layout(encoding="cp1252")  # its categories were decoded so, whatever the file's code page
    schema = Schema(layout, columns, Rendering(basic=True) if saved.size else None)
    return Saved(saved.pipeline, saved.classes, [column.name for column in columns], saved.size, schema)
