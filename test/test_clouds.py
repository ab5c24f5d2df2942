"""Reading a PointCloud2 in any layout."""

from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from timelynet_ros.driving.clouds import FLOAT32, FLOAT64, read_cloud
from timelynet_ros.errors import InputError

POINTS = np.random.default_rng(0).uniform(-50, 50, (24, 3)).astype(np.float32)


def packed(points, order="xyz", wide=False, big=False, gap=0, height=1, padding=0):
    size, width = 8 if wide else 4, len(points) // height
    step, fields = gap + 3 * (size + gap), []
    cells = np.full((len(points), step), 255, np.uint8)
    for place, axis in enumerate(order):
        offset = gap + place * (size + gap)
        values = points[:, ["xyz".index(axis)]].astype(f"{'>' if big else '<'}f{size}")
        cells[:, offset : offset + size] = values.view(np.uint8)
        kind = FLOAT64 if wide else FLOAT32
        fields.append(SimpleNamespace(name=axis, offset=offset, datatype=kind))
    rows = np.pad(cells.reshape(height, -1), ((0, 0), (0, padding)))
    shape = {"height": height, "width": width, "point_step": step, "row_step": rows.shape[1]}
    return SimpleNamespace(**shape, fields=fields, is_bigendian=big, data=rows.tobytes())


@given(
    st.permutations("xyz"),
    st.booleans(),
    st.booleans(),
    st.integers(0, 5),
    st.sampled_from([1, 2, 6]),
    st.integers(0, 7),
)
def test_any_layout_gives_the_same_points(order, wide, big, gap, height, padding):
    found = read_cloud(packed(POINTS, order, wide, big, gap, height, padding))
    assert found.dtype == np.float32
    assert np.array_equal(found.T, POINTS)


@pytest.mark.filterwarnings("error")
def test_rays_that_did_not_return_are_left_out():
    lost = [[np.nan, 1, 1], [1, 1, -np.inf], [0, 0, 0], [1e300, 0, 0], [1e30, 0, 0]]
    assert np.array_equal(read_cloud(packed(np.vstack([lost, POINTS]), wide=True)).T, POINTS)
    with pytest.raises(InputError, match="no finite return"):
        read_cloud(packed(np.array(lost), wide=True))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"width": 0}, "empty"),
        ({"data": bytes(100)}, "100 bytes"),
        ({"row_step": 8}, "does not match"),
        ({"point_step": 0}, "does not match"),
        ({"point_step": 8}, "no field z"),
        ({"fields": [SimpleNamespace(name="x", offset=0, datatype=3)]}, "no field x of float32"),
    ],
)
def test_a_malformed_cloud_is_one_message(changes, words):
    with pytest.raises(InputError, match=words):
        read_cloud(SimpleNamespace(**vars(packed(POINTS, height=2)) | changes))


@given(
    st.dictionaries(
        st.sampled_from(["width", "height", "point_step", "row_step"]),
        st.one_of(st.integers(0, 300), st.just(2**32 - 1)),
    )
)
def test_no_header_reads_beyond_the_data(changes):
    with suppress(InputError):
        assert np.isfinite(read_cloud(SimpleNamespace(**vars(packed(POINTS)) | changes))).all()
