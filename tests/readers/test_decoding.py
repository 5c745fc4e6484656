"""Image files decode to what a viewer displays, with their bit depth, transparency and colour."""

from importlib.resources import files

import cv2
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import pixels
from pydicom.dataset import Dataset

from own_files import write_dicom
from second_opinion.errors import UserError
from second_opinion.readers.decoding import decode_image
from second_opinion.readers.image_statistics import survey_images

GRADIENT = np.arange(256, dtype=np.uint8).reshape(8, 32)
GRADIENT_IMAGE, GRADIENT_UINT16 = Image.fromarray(GRADIENT), GRADIENT.astype(np.uint16)


def write_rotated(path):
    exif = Image.Exif()
    exif[274] = 6  # displayed rotated 90 degrees clockwise
    Image.fromarray(np.rot90(GRADIENT)).save(path, exif=exif, quality=100, lossless=True)


def write_with_palette(path):
    image = Image.fromarray(255 - GRADIENT)
    image.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
    image.save(path)


IMAGE_WRITERS = {
    "a.webp": lambda path: GRADIENT_IMAGE.save(path, lossless=True),
    "colour.bmp": lambda path: GRADIENT_IMAGE.convert("RGB").save(path),
    "deep.png": lambda path: Image.fromarray(257 * GRADIENT_UINT16).save(path),
    "deep.tif": lambda path: Image.fromarray(257 * GRADIENT_UINT16).save(path),
    "white-is-zero.tif": lambda path: Image.fromarray(65535 - 257 * GRADIENT_UINT16).save(path, tiffinfo={262: 0}),
    "float.tif": lambda path: Image.fromarray(GRADIENT / np.float32(255)).save(path),
    "palette.png": write_with_palette,
    "alpha.png": lambda path: Image.merge("LA", [Image.new("L", GRADIENT_IMAGE.size, 255), GRADIENT_IMAGE]).save(path),
    **{f"turned.{suffix}": write_rotated for suffix in ("jpg", "png", "webp", "tif")},
    "plain.dcm": lambda path: write_dicom(path, GRADIENT),
    "no-suffix": lambda path: write_dicom(path, 16 * GRADIENT_UINT16),
    "inverted.dcm": lambda path: write_dicom(path, 4080 - 16 * GRADIENT_UINT16, "MONOCHROME1"),
    "colour.dcm": lambda path: write_dicom(path, np.dstack([GRADIENT] * 3), "RGB"),
    "windowed.dcm": lambda path: write_dicom(
        path,
        np.where(GRADIENT_UINT16 == 255, 4000, GRADIENT_UINT16 + 500).astype(np.int16),
        RescaleSlope=2,
        RescaleIntercept=-1000,
        WindowCenter=[255.5, 40],
        WindowWidth=[511, 80],
    ),
}


@pytest.mark.parametrize("name", IMAGE_WRITERS)
def test_every_file_format_decodes_to_the_same_image(tmp_path, name):
    IMAGE_WRITERS[name](tmp_path / name)
    assert np.abs(decode_image(tmp_path / name).astype(int) - GRADIENT).max() <= ("jpg" in name)


RAMP = np.arange(256, dtype=np.uint8).reshape(16, 16)
RAMP_UINT16 = RAMP.astype(np.uint16)
HOUNSFIELD = 8 * RAMP.astype(np.int16) - 1000


def stack_channels(values):
    return np.dstack([values] * 3)


HIGH_DEPTH_WRITERS = {
    "10-bit.png": lambda path, values: Image.fromarray(4 * values).save(path),
    "12-bit.png": lambda path, values: Image.fromarray(16 * values).save(path),
    "int32.tif": lambda path, values: Image.fromarray(3 * values.astype(np.int32) - 100).save(path),
    "float.tif": lambda path, values: Image.fromarray(values / np.float32(9000)).save(path),
    "12-bit-colour.png": lambda path, values: cv2.imwrite(str(path), stack_channels(16 * values)),
    "12-bit-colour.tif": lambda path, values: cv2.imwrite(str(path), stack_channels(16 * values)),
    "12-bit-colour.dcm": lambda path, values: write_dicom(
        path, stack_channels(16 * values), "RGB", BitsStored=12, HighBit=11
    ),
    "12-bit.dcm": lambda path, values: write_dicom(path, 16 * values),
}


@pytest.mark.parametrize("name", HIGH_DEPTH_WRITERS)
def test_high_depth_images_share_the_dataset_range(tmp_path, name):
    paths = [tmp_path / name, tmp_path / f"dim-{name}"]
    for path, values in zip(paths, (RAMP_UINT16, RAMP_UINT16 // 2), strict=True):
        HIGH_DEPTH_WRITERS[name](path, values)
    assert np.array_equal(survey_images(paths, 16, 32).thumbnails, [RAMP, RAMP // 2])


def test_a_hot_pixel_does_not_set_the_range(tmp_path):
    values = np.tile(4 * RAMP_UINT16, (4, 4))
    values[0, 0] = 65535
    Image.fromarray(values).save(tmp_path / "a.png")
    assert len(np.unique(survey_images([tmp_path / "a.png"], 64, 32).thumbnails)) == 256


def test_a_dark_drawing_is_composited_over_white(tmp_path):
    lines = np.eye(16, dtype=np.uint8) * 255
    Image.fromarray(np.dstack([0 * lines] * 3 + [lines])).save(tmp_path / "a.png")
    assert np.array_equal(decode_image(tmp_path / "a.png"), 255 - lines)


def make_sequence(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return [dataset]


def decode_as_int(path):
    return decode_image(path).astype(int)


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_windowing_matches_pydicom(tmp_path, function):
    write_dicom(tmp_path / "a.dcm", RAMP_UINT16, WindowCenter=100, WindowWidth=20, VOILUTFunction=function)
    dataset = pydicom.dcmread(tmp_path / "a.dcm")
    assert (
        np.abs(decode_as_int(tmp_path / "a.dcm") - pixels.apply_voi_lut(dataset.pixel_array, dataset) / 257).max()
        <= 0.51
    )


def test_an_enhanced_frame_reads_like_a_plain_one(tmp_path):
    rescale, window = {"RescaleSlope": 2, "RescaleIntercept": -100}, {"WindowCenter": 40, "WindowWidth": 400}
    write_dicom(tmp_path / "plain.dcm", HOUNSFIELD, **rescale, **window)
    write_dicom(
        tmp_path / "enhanced.dcm",
        HOUNSFIELD,
        NumberOfFrames=1,
        SharedFunctionalGroupsSequence=make_sequence(PixelValueTransformationSequence=make_sequence(**rescale)),
        PerFrameFunctionalGroupsSequence=make_sequence(FrameVOILUTSequence=make_sequence(**window)),
    )
    expected = 255 * ((2.0 * HOUNSFIELD - 100 - 39.5) / 399 + 0.5).clip(0, 1)
    for name in ("plain.dcm", "enhanced.dcm"):
        assert np.abs(decode_as_int(tmp_path / name) - expected).max() <= 0.51


def test_padding_is_excluded_from_the_range(tmp_path):
    write_dicom(path := tmp_path / "a.dcm", np.pad(HOUNSFIELD, 2, constant_values=-30000))
    dataset = pydicom.dcmread(path)
    dataset.add_new("PixelPaddingValue", "SS", -30000)
    dataset.save_as(path)
    assert np.array_equal(decode_image(path), np.pad(RAMP, 2))
    assert np.array_equal(survey_images([path], 20, 32).thumbnails[0], np.pad(RAMP, 2))


@pytest.mark.parametrize("entries", [256, 4096])
@pytest.mark.parametrize("stored", ["<u2", "u1"])
def test_an_8_bit_lookup_table_is_applied(tmp_path, entries, stored):
    (table,), step = make_sequence(), entries // 256
    table.add_new("LUTDescriptor", "US", [entries, 0, 8])
    table.add_new("LUTData", "OW", (255 - np.arange(entries) // step).astype(stored).tobytes())
    write_dicom(tmp_path / "a.dcm", step * RAMP_UINT16, VOILUTSequence=[table])
    assert np.array_equal(decode_image(tmp_path / "a.dcm"), 255 - RAMP)


def test_empty_tags_and_a_missing_meta_header_are_accepted(tmp_path):
    write_dicom(
        tmp_path / "a.dcm", HOUNSFIELD, RescaleSlope=None, RescaleIntercept=-5, WindowCenter=None, WindowWidth=None
    )
    assert np.array_equal(decode_image(tmp_path / "a.dcm"), RAMP)
    for implicit in (True, False):
        Dataset(dict(pydicom.dcmread(tmp_path / "a.dcm").items())).save_as(tmp_path / "IM1", implicit_vr=implicit)
        assert b"DICM" not in (tmp_path / "IM1").read_bytes()
        assert np.array_equal(decode_image(tmp_path / "IM1"), RAMP)


def test_lossless_jpeg_is_decoded_or_the_error_names_the_extra():
    path = files("pydicom") / "data/test_files/SC_rgb_jpeg_gdcm.dcm"
    if pixels.get_decoder(pydicom.uid.JPEGLosslessSV1).is_available:
        assert np.array_equal(decode_image(path), decode_image(path.with_name("SC_rgb_rle.dcm")))
    else:
        with pytest.raises(UserError, match=r"JPEG Lossless.*extra, \[dicom\]"):
            decode_image(path)
