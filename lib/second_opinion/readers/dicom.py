"""Read a DICOM image with pydicom."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from second_opinion.readers.pixel_scaling import RawImage

DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
_NON_IMAGE_MODALITIES = ("SR", "PR", "KO", "DOC", "REG", "SEG", "RTSTRUCT", "RTPLAN", "RTDOSE", "ECG")
_FIRST_TAG = re.compile(rb"[\x02\x08]\x00[\x00-\x20]\x00")  # of a file with no preamble


class UnreadableImageError(Exception):
    """A file cannot be decoded. The message quotes none of its content."""


def is_dicom(path: Path) -> bool:
    """Return whether a file is DICOM, by its suffix or its first bytes."""
    if path.suffix.lower() in DICOM_SUFFIXES:
        return True
    with path.open("rb") as file:
        prefix = file.read(132)
    return prefix[128:] == b"DICM" or bool(_FIRST_TAG.match(prefix))


def read_tags(path: Path) -> Any:
    """Read a `pydicom.Dataset` without its pixel data."""
    import pydicom

    return pydicom.dcmread(path, stop_before_pixels=True, force=True)


def is_document(path: Path) -> bool:
    """Return whether a DICOM file is a report, plan or contour set. False if corrupt, so that decoding reports it."""
    try:
        dataset = read_tags(path)
        sop_class = dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID")
        is_other_class = bool(sop_class) and "Storage" in sop_class.name and "Image" not in sop_class.name
        return dataset.get("Modality") in _NON_IMAGE_MODALITIES or (is_other_class and "Rows" not in dataset)
    except Exception:  # the parser raises many types
        return False


def read_raw_image(path: Path, basic: bool = False) -> RawImage:
    """Read a single-frame file, and apply its modality and VOI transforms. `basic` is as in `Rendering`."""
    import pydicom
    from pydicom import pixels

    dataset = pydicom.dcmread(path, force=True)
    stored, photometric = _decode_pixels(dataset), dataset.PhotometricInterpretation
    if photometric == "PALETTE COLOR":
        stored = pixels.apply_color_lut(stored, dataset)[..., :3]
    if stored.ndim == 3:
        bit_count = 8 * stored.itemsize if basic or photometric == "PALETTE COLOR" else dataset.BitsStored
        return RawImage(stored.astype(np.float32), (0, 2**bit_count - 1), "DICOM colour" if bit_count > 8 else None)
    inverted = photometric == "MONOCHROME1"
    if basic:
        for name in ("VOILUTFunction", "PixelPaddingValue"):
            dataset.pop(name, None)
    else:
        _copy_functional_group_tags(dataset)
        inverted = inverted or dataset.get("PresentationLUTShape") == "INVERSE"
    _fill_empty_tags(dataset)
    _widen_lookup_tables(dataset)
    values = pixels.apply_modality_lut(stored, dataset)
    if dataset.get("VOILUTSequence"):
        entry_count, first_value, bit_count = dataset.VOILUTSequence[0].LUTDescriptor
        if not basic:  # pydicom would index an 8-bit table with 8 bits, and so wrap past its 256th entry
            dataset.VOILUTSequence[0].LUTDescriptor = [entry_count, first_value, 16]
        return RawImage(pixels.apply_voi(values.astype(int), dataset), (0, 2**bit_count - 1), inverted=inverted)
    if "WindowWidth" in dataset:
        with np.errstate(over="ignore"):
            black, white = pixels.apply_windowing(np.array([-np.inf, np.inf]), dataset)
            return RawImage(pixels.apply_windowing(values, dataset), (black, white), inverted=inverted)
    if values.dtype == np.uint8:
        return RawImage(values, inverted=inverted)
    image = RawImage(values, scale="DICOM", inverted=inverted, padding=_find_padding(stored, dataset))
    image.display_range = image.unpadded_values.min(), image.unpadded_values.max()
    return image


def _decode_pixels(dataset: Any) -> np.ndarray:
    from pydicom import pixels, uid

    if not dataset.file_meta.get("TransferSyntaxUID"):
        implicit, little_endian = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    syntax = dataset.file_meta.TransferSyntaxUID
    if not pixels.get_decoder(syntax).is_available:
        raise UnreadableImageError(f"it is compressed as {syntax.name}. Install this package with its extra, [dicom]")
    return np.asarray(dataset.pixel_array)


def _copy_functional_group_tags(dataset: Any) -> None:
    """Copy an enhanced file's rescale and window from its functional groups, which pydicom ignores."""
    for sequence_name in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for group in dataset.get(sequence_name) or ():
            for name in ("PixelValueTransformationSequence", "FrameVOILUTSequence"):
                if group.get(name):
                    dataset.update(group.get(name)[0])


def _fill_empty_tags(dataset: Any) -> None:
    """Remove or fill empty tags, since pydicom assumes that a tag that is present has a value."""
    if dataset.get("RescaleSlope") or dataset.get("RescaleIntercept"):
        dataset.RescaleSlope, dataset.RescaleIntercept = (
            dataset.get("RescaleSlope") or 1,
            dataset.get("RescaleIntercept") or 0,
        )
    else:
        dataset.pop("RescaleSlope", None)
    if not dataset.get("VOILUTFunction"):
        dataset.pop("VOILUTFunction", None)
    centre, width = (np.ravel(dataset.get(name))[0] for name in ("WindowCenter", "WindowWidth"))
    if centre in (None, "") or not width:
        dataset.pop("WindowWidth", None)
    elif width < 1 and dataset.get("VOILUTFunction", "LINEAR") == "LINEAR":
        dataset.VOILUTFunction = "LINEAR_EXACT"


def _widen_lookup_tables(dataset: Any) -> None:
    """Convert one-byte lookup table entries to the two bytes that pydicom assumes."""
    for name in ("ModalityLUTSequence", "VOILUTSequence"):
        for table in dataset.get(name) or ():
            if isinstance(table.LUTData, bytes) and len(table.LUTData) < 2 * (table.LUTDescriptor[0] or 2**16):
                table.LUTData = np.frombuffer(table.LUTData, np.uint8).astype("<u2").tobytes()


def _find_padding(stored: np.ndarray, dataset: Any) -> np.ndarray | None:
    if not isinstance(value := dataset.get("PixelPaddingValue"), int):
        return None
    limit = dataset.get("PixelPaddingRangeLimit")
    # Signed values are often written as unsigned ones.
    bounds = np.array([value, limit if isinstance(limit, int) else value]).astype(stored.dtype)
    return np.asarray((stored >= bounds.min()) & (stored <= bounds.max()))
