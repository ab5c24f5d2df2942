import re
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from bag_makers import NANO_CAMERA, camera_info, image, message, picture
from hypothesis import given, settings
from hypothesis import strategies as st

from timelynet_ros.driving.images import decode
from timelynet_ros.driving.view import View, pinhole, read_lens
from timelynet_ros.errors import InputError
from timelynet_ros.recordings.bags import types
from timelynet_ros.sensors import Camera, Lens

WIDE = Lens(width=640, height=400, fx=250, fy=245, cx=325.3, cy=190.7)
BARREL = WIDE.model_copy(update={"distortion": (-0.2, 0.04, 0.001, -0.002, 0.0)})
FISHEYE = WIDE.model_copy(update={"distortion_model": "equidistant", "distortion": (0.05, 0, 0, 0)})


def raw(encoding, rows, width, height=None, big_endian=False):
    rows = np.ascontiguousarray(rows)
    return SimpleNamespace(
        encoding=encoding,
        width=width,
        height=height or len(rows),
        step=rows[0].nbytes,
        is_bigendian=big_endian,
        data=rows.tobytes(),
    )


def info(lens, encoding="cdr", **fields):
    return message(types.typestore(encoding), types.CAMERA_INFO, **camera_info(lens) | fields)


def photograph(lens):
    """A pattern that is fixed in the world, through this lens."""
    pixels = np.indices((lens.width, lens.height), np.float64).T.reshape(-1, 1, 2)
    matrix = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])
    rays = (cv2.fisheye if lens.distortion_model == "equidistant" else cv2).undistortPoints(
        pixels, matrix, np.array(lens.distortion or (0.0,) * 4)
    )
    right, down = rays.reshape(lens.height, lens.width, 2).transpose(2, 0, 1)
    waves = np.dstack([np.sin(12 * right), np.sin(12 * down), np.cos(5 * (right + down))])
    return np.round(127 + 120 * waves).astype(np.uint8)


@pytest.mark.parametrize("encoding", ["bgr8", "rgb8", "bgra8", "rgba8", "png"])
@pytest.mark.parametrize("padding", [0, 5])
def test_lossless_encodings_give_the_same_pixels(encoding, padding):
    kind, fields = image(picture(0), encoding, padding)
    decoded = decode(message(types.typestore("cdr"), kind, **fields))
    assert np.array_equal(decoded[..., :3], picture(0))


def test_the_bundles_own_camera_is_not_copied():
    kind, fields = image(picture(0), "bgra8", padding=8)
    sent = message(types.typestore("cdr"), kind, **fields)
    view = View(NANO_CAMERA, read_lens(info(pinhole(NANO_CAMERA))))
    assert np.shares_memory(view.read(sent), sent.data)
    assert view.mismatch is None


@pytest.mark.parametrize("order", ["<", ">"])
def test_sixteen_bits_are_read_in_their_byte_order(order):
    deep = (picture(0)[..., ::-1].astype(np.uint16) * 256 + 7).astype(f"{order}u2")
    assert np.array_equal(decode(raw("rgb16", deep, 224, big_endian=order == ">")), picture(0))
    mono = decode(raw("mono16", deep[..., 0], 224, big_endian=order == ">"))
    assert np.array_equal(mono, picture(0)[..., [2, 2, 2]])


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_a_bayer_mosaic_gives_its_colours_raw_or_compressed(pattern):
    levels = {"b": 20, "g": 120, "r": 220}
    mosaic = np.tile(np.array([levels[c] for c in pattern], np.uint8).reshape(2, 2), (4, 4))
    packed = SimpleNamespace(
        format=f"bayer_{pattern}8; png compressed ", data=cv2.imencode(".png", mosaic)[1]
    )
    for sent in (raw(f"bayer_{pattern}8", mosaic, 8), packed):
        assert decode(sent)[4, 4].tolist() == [20, 120, 220]


@pytest.mark.parametrize(
    ("encoding", "order"),
    [
        *[("yuv422", "uyvy"), ("uyvy", "uyvy"), ("yuv422_yuy2", "yuyv"), ("yuyv", "yuyv")],
        *[("nv12", "uv"), ("nv21", "vu")],
    ],
)
def test_red_stays_red_in_yuv(encoding, order):
    red = {"y": 81, "u": 90, "v": 240}
    rows = np.tile(np.array([red[letter] for letter in order], np.uint8), (4, 2))
    if encoding.startswith("nv"):
        rows = np.vstack([np.full((4, 4), red["y"], np.uint8), rows[:2]])
    assert np.abs(decode(raw(encoding, rows, 4, 4)) - np.array([0, 0, 255])).max() <= 2


@given(
    st.sampled_from(["bgr8", "rgba16", "mono8", "nv12", "uyvy", "bayer_rggb8", "32FC1", ""]),
    *[st.integers(0, 9)] * 3,
    st.integers(-1, 1),
)
def test_any_raw_image_is_decoded_or_refused(encoding, width, height, pixel_bytes, surplus):
    step = width * pixel_bytes
    size = max(step * (height * 3 // 2 if encoding == "nv12" else height) + surplus, 0)
    sent = SimpleNamespace(
        encoding=encoding, width=width, height=height, step=step, is_bigendian=0, data=bytes(size)
    )
    try:
        shape = decode(sent).shape
    except InputError:
        return
    assert (shape, surplus) == ((height, width, 3), 0)


@pytest.mark.parametrize("data", [b"", b"\0\0\0\1 not a picture"])
def test_video_and_damaged_pictures_are_refused(data):
    with pytest.raises(InputError, match="JPEG or PNG"):
        decode(SimpleNamespace(format="h264", data=data))


@pytest.mark.parametrize("lens", [WIDE, BARREL, FISHEYE])
def test_any_lens_gives_the_picture_of_the_bundles_camera(lens):
    ideal = pinhole(NANO_CAMERA).model_copy(update={"cx": 111.5, "cy": 31.5})
    view = View(NANO_CAMERA, read_lens(info(lens)))
    error = np.abs(view.fit(photograph(lens)).astype(int) - photograph(ideal))
    assert view.mismatch is None
    assert error.mean() < 1.5  # A shift of a quarter pixel would make it 2.


def test_binning_and_resizing_keep_the_view():
    full = photograph(BARREL)
    half = cv2.resize(full, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    wanted = View(NANO_CAMERA, BARREL).fit(full).astype(int)
    for lens in (BARREL, read_lens(info(BARREL, binning_x=2, binning_y=2))):
        view = View(NANO_CAMERA, lens)
        assert np.abs(view.fit(half) - wanted).mean() < 1
        assert view.mismatch is None


def test_a_jpeg_that_is_decoded_small_gives_the_same_view_at_every_size():
    view, wanted = View(NANO_CAMERA, BARREL), View(NANO_CAMERA, BARREL).fit(photograph(BARREL))
    for size in ((1920, 1200), (1920, 1200), (320, 200), (1000, 625), (640, 400)):
        data = cv2.imencode(".jpg", cv2.resize(photograph(BARREL), size))[1]
        seen = view.read(SimpleNamespace(format="jpeg", data=data))
        assert np.abs(seen.astype(int) - wanted).mean() < 3
        assert view.mismatch is None


def test_camera_info_is_read_from_ros_1_with_a_region_or_rectified():
    assert read_lens(info(BARREL, "ros1")) == BARREL
    assert read_lens(info(BARREL), rectified=True) == WIDE
    region = read_lens(info(WIDE, roi={"y_offset": 100, "width": 640, "height": 200}))
    assert (region.height, region.cy) == (200, pytest.approx(90.7))
    assert read_lens(info(WIDE, k=np.zeros(9))) is None
    assert read_lens(info(WIDE, d=[np.nan])) is None


@settings(max_examples=15)
@given(st.integers(460, 2000))
def test_the_finest_stripes_shrink_to_grey(width):
    stripes = np.zeros((width // 3, width, 3), np.uint8)
    stripes[:, ::2] = 255
    view = View(NANO_CAMERA, pinhole(Camera(width=width, height=width // 3)))
    assert np.abs(view.fit(stripes) - 127.5).max() < 3


@pytest.mark.parametrize(
    ("change", "size", "cause"),
    [
        (None, (640, 400), "no calibration"),
        ({"fx": 500, "fy": 500}, (640, 400), "sees 5.% of the model's view"),
        ({"distortion": (-0.5,)}, (640, 400), "of the model's view"),
        ({"distortion_model": "double_sphere", "distortion": (0.1,)}, (640, 400), "double_sphere"),
        ({}, (640, 480), "calibrated at 640×400"),
        ({}, (80, 50), "resolution"),
        ({"cx": 1e30}, (640, 400), "sees 0%"),
    ],
)
def test_a_view_that_cannot_be_matched_says_why_and_still_gives_a_picture(change, size, cause):
    view = View(NANO_CAMERA, None if change is None else WIDE.model_copy(update=change))
    assert view.fit(picture(0, *size)).shape == (64, 224, 3)
    assert re.search(cause, view.mismatch)
