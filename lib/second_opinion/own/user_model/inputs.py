"""The input formats in which a user's model may expect its samples."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import cv2
import numpy as np
import pandas as pd

from second_opinion.errors import UserError
from second_opinion.own.data import THUMBNAIL_SIZE, OwnData
from second_opinion.own.saved import Saved
from second_opinion.own.user_model.adapters import EstimatorAdapter
from second_opinion.readers.cell_text import MISSING_TOKENS
from second_opinion.readers.cells import Table
from second_opinion.readers.columns import DROPPED, LABEL, NUMBER, PATIENT, SPLIT
from second_opinion.readers.decoding import decode_image
from second_opinion.readers.headers import deduplicate_names, normalize_header
from second_opinion.readers.image_statistics import convert_to_grey
from second_opinion.readers.images import map_images, read_images
from second_opinion.readers.inputs import read_with_pandas

# By the value of `preprocessing`: a description, and the offset and divisor of levels from 0 to 255, by RGB channel.
_IMAGE_SCALINGS: dict[str, tuple[str, Any, Any]] = {
    "0 to 1": ("levels from 0 to 1", 0, 255),
    "0 to 255": ("levels from 0 to 255", 0, 1),
    "-1 to 1": ("levels from -1 to 1", 127.5, 127.5),
    "imagenet": ("levels standardized as for ImageNet", (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    "caffe": ("levels less ImageNet's means", (123.68, 116.779, 103.939), 1),
}


@dataclass(frozen=True)
class InputFormat:
    """One input format. `name` is its value of `preprocessing`, and `load` takes sample indices."""

    name: str
    description: str
    load: Callable[[np.ndarray], Any]


def list_input_formats(adapter: EstimatorAdapter, data: OwnData) -> list[InputFormat]:
    """List the distinct formats that a model may expect, with the default first."""
    return _list_image_formats(adapter, data) if data.table is None else _list_table_formats(adapter, data)


def _list_table_formats(adapter: EstimatorAdapter, data: OwnData) -> list[InputFormat]:
    names = _select_columns(adapter, data)
    frames = {}
    if (frame := _read_pandas_columns(data, names)) is not None:
        in_memory = data.sources[0].frame is not None
        frames["pandas"] = "as they are in the DataFrame" if in_memory else "as pandas reads them", frame
    known_categories = adapter.list_known_categories()
    cleaned = _clean_columns(data, names, known_categories).set_axis(names if frame is None else frame.columns, axis=1)
    frames["cleaned"] = "with spaces stripped, numbers parsed, and words such as None kept", cleaned
    if known_categories and frame is not None:  # an encoder may silently ignore unknown categories
        shared = [name for name in frame if not pd.api.types.is_numeric_dtype(cleaned[name])]
        pandas_count, cleaned_count = (values[shared].isin(known_categories).sum().sum() for values in (frame, cleaned))
        if pandas_count != cleaned_count:
            del frames["pandas" if pandas_count < cleaned_count else "cleaned"]
    text_names = (frame := next(iter(frames.values()))[1]).select_dtypes(exclude=["number", "bool"]).columns
    frames["categories"] = "with text as categories", frame.astype(dict.fromkeys(text_names, "category"))

    formats: list[InputFormat] = []
    distinct_frames: list[pd.DataFrame] = []
    for name, (description, frame) in frames.items():
        if adapter.feature_names is not None:
            frame = frame.set_axis(list(adapter.feature_names), axis=1)
        frame = frame.astype(dict.fromkeys(adapter.list_category_columns(frame), "category"))
        if not any(map(frame.equals, distinct_frames)):
            distinct_frames.append(frame)
            formats.append(InputFormat(name, f"{len(names):,} columns {description}", frame.take))
    return formats


def _normalize_column_name(name: Any) -> str:
    """Normalize a pandas column name to the schema's form. pandas numbers unnamed columns from 0."""
    unnamed = re.fullmatch(r"unnamed: (\d+)", normalize_header(name))
    return f"unnamed {int(unnamed[1]) + 1}" if unnamed else normalize_header(name)


def _select_columns(adapter: EstimatorAdapter, data: OwnData) -> list[str]:
    columns, feature_count = data.schema.columns, adapter.input_shape[0]
    if adapter.feature_names is not None:
        by_name = {_normalize_column_name(column.name): column.name for column in columns}
        if missing := [name for name in adapter.feature_names if _normalize_column_name(name) not in by_name]:
            # The name of a one-hot column holds a value.
            encoded = [column.name for column in columns if missing[0].startswith(f"{column.name}_")]
            description = f"a one-hot column of {encoded[0]}" if encoded else f"the column {missing[0]}"
            raise UserError(
                f"The model takes {description}, and {data.path} has none of that name. If a step that was "
                "not saved with the model made it, save both as one pipeline, or give the model's predictions."
            )
        return [by_name[_normalize_column_name(name)] for name in adapter.feature_names]
    feature_count = feature_count and math.prod(size or 1 for size in adapter.input_shape)
    inputs = [column.name for column in columns if column.features]
    roles = (LABEL, SPLIT, DROPPED)
    others = [
        [column.name for column in columns if column.kind not in excluded] for excluded in ((*roles, PATIENT), roles)
    ]
    for names in (inputs, *others):
        if feature_count in (None, len(names)):
            return names
    raise UserError(
        f"The model takes {feature_count} unnamed columns, and the data has {len(inputs)}. Use drop for the others."
    )


def _read_pandas_columns(data: OwnData, names: list[str]) -> pd.DataFrame | None:
    """Read some columns as the model's author would have, or return None if pandas alone cannot read the files."""
    decimal = "," if any(column.number.decimal == "," for column in data.schema.columns) else "."
    parts: list[pd.DataFrame] = []
    for source in data.sources:
        try:
            if source.frame is None:
                frame = read_with_pandas(source.path, source.table, decimal)
            else:
                frame = source.frame.loc[source.table.cells.index]
            by_name = dict(zip(deduplicate_names(list(map(_normalize_column_name, frame))), frame, strict=True))
            part = frame[[by_name[_normalize_column_name(name)] for name in names]]
        except (KeyError, TypeError, ValueError):
            return None
        if len(part) != len(source.table.cells):
            return None
        parts.append(part.set_axis(parts[0].columns, axis=1) if parts else part)
    return pd.concat(parts, ignore_index=True)


def _clean_columns(data: OwnData, names: list[str], known_categories: list[Any]) -> pd.DataFrame:
    """Read some columns with whitespace stripped and numbers parsed. A known category, such as NA, is not missing."""
    assert data.cells is not None and data.table is not None
    formats, columns = {column.name: column.number for column in data.schema.columns if column.kind == NUMBER}, {}
    for name in names:
        text = data.cells[name].where(~data.cells[name].str.lower().isin(set(MISSING_TOKENS) - {"?"}))
        numbers = pd.to_numeric(text, errors="coerce")
        if text.notna().any() and text.dropna().isin(known_categories).all():  # codes such as 01 may be text
            columns[name] = text.mask(data.cells[name].isin(known_categories), data.cells[name]).array
        elif numbers.count() == text.count() and (name not in formats or formats[name].decimal != ","):
            columns[name] = numbers.to_numpy()
        elif name in formats:
            columns[name] = (
                data.table[name].to_numpy(str).astype(float)
            )  # converting through text keeps float32 0.1 as 0.1
        elif text.str.lower().isin(["true", "false"]).all():
            columns[name] = (text.str.lower() == "true").to_numpy()
        else:
            columns[name] = text.mask(data.cells[name].isin(known_categories), data.cells[name]).array
    return pd.DataFrame(columns)


def _list_image_formats(adapter: EstimatorAdapter, data: OwnData) -> list[InputFormat]:
    shape, array = adapter.input_shape, data.original_images
    if array is not None and array.dtype != np.uint8:
        return [InputFormat("as given", "the array as it was given", lambda rows: _reshape_images(array[rows], shape))]
    image_shape = _infer_image_shape(shape, data)

    @lru_cache(maxsize=1)  # each format is tried on the same rows
    def read_batch(rows: tuple[int, ...]) -> np.ndarray:
        if array is not None:
            return np.stack([_resize_to_input(array[row], image_shape) for row in rows])
        files = [(data.files or [])[row] for row in rows]
        return np.stack(
            list(
                map_images(lambda file: _resize_to_input(decode_image(file, data.schema.rendering), image_shape), files)
            )
        )

    def load_batch(name: str, is_bgr: bool, rows: np.ndarray) -> np.ndarray:
        _, offset, divisor = _IMAGE_SCALINGS[name]
        images = (read_batch(tuple(rows.tolist())) - np.float32(offset)) / np.float32(divisor)
        if shape[0] is None and len(shape) == 1 and array is not None:
            return images.reshape(len(rows), *array.shape[1:])
        return _reshape_images(images[..., ::-1] if is_bgr else images, shape)

    layers = getattr(adapter.model, "layers", ())
    rescales = any("Rescaling" in type(layer).__name__ for layer in layers)
    default_name = "0 to 255" if rescales or array is not None else "0 to 1"
    has_channels, is_colour = image_shape[2] == 3, data.thumbnails is not None and data.thumbnails.ndim == 4
    formats = []
    for name in sorted(_IMAGE_SCALINGS, key=lambda name: name != default_name):
        levels, offset, _ = _IMAGE_SCALINGS[name]
        if np.ndim(offset) and not has_channels:
            continue
        for is_bgr in (True,) if name == "caffe" else (False, True) if has_channels and is_colour else (False,):
            channels = (", in BGR order" if is_bgr else ", in RGB order") if has_channels else ""
            description = f"images of {image_shape[0]} × {image_shape[1]} pixels, with {levels}{channels}"
            flag = f"{name} bgr" if is_bgr and name != "caffe" else name
            formats.append(InputFormat(flag, description, partial(load_batch, name, is_bgr)))
    return formats


def _reshape_images(images: np.ndarray, shape: tuple[int | None, ...]) -> np.ndarray:
    if len(shape) == 1:
        return images.reshape(len(images), -1) if shape[0] or images.ndim == 4 else images
    return images.reshape(*images.shape[:3], *([-1] if len(shape) == 3 else []))


def _infer_image_shape(shape: tuple[int | None, ...], data: OwnData) -> tuple[int, int, int]:
    assert data.thumbnails is not None
    channels = 3 if data.thumbnails.ndim == 4 else 1
    original_shape = None if data.original_images is None else np.atleast_3d(data.original_images[0]).shape
    if len(shape) > 1:
        height, width = original_shape[:2] if original_shape else (224, 224)
        return shape[0] or height, shape[1] or width, [*shape, 1][2] or channels
    if original_shape and shape[0] in (None, math.prod(original_shape)):
        return original_shape[0], original_shape[1], original_shape[2]
    if shape[0] is None:
        return THUMBNAIL_SIZE, THUMBNAIL_SIZE, channels
    for channel_count in (channels, 4 - channels):
        if (side := math.isqrt(shape[0] // channel_count)) ** 2 * channel_count == shape[0]:
            return side, side, channel_count
    raise UserError(
        f"The model takes {shape[0]} numbers, which are not the pixels of a square image. Give its predictions instead."
    )


def _resize_to_input(image: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    image = cv2.resize(image, shape[1::-1], interpolation=cv2.INTER_LINEAR)
    return np.broadcast_to(np.atleast_3d(convert_to_grey(image) if shape[2] == 1 else image), shape)


def make_saved_format(saved: Saved, data: OwnData) -> InputFormat:
    """Read the samples by a saved pipeline's own schema."""
    description = "the samples as its own schema reads them"
    if (size := saved.size) and (files := data.files):
        rendering = saved.schema.rendering
        return InputFormat("", description, lambda rows: read_images([files[row] for row in rows], size, rendering))
    if saved.size or data.table is None or data.cells is None:
        raise UserError(
            f"The saved pipeline is for {'image files' if saved.size else 'a table'}, and this data is not."
        )
    X = saved.read_rows(Table(data.cells, data.schema.layout), data.path)[0]
    return InputFormat("", description, lambda rows: X[rows])
