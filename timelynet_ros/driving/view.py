"""Showing the network what its own camera would have seen, given any other camera's images."""

import math
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from timelynet_ros.driving.images import MAX_SIDE_PX, can_shrink, decode
from timelynet_ros.geometry import Array
from timelynet_ros.sensors import Camera, Lens

_LEAST_COVERED = 0.98  # A sliver at the edge is filled from its neighbours.
_LEAST_DETAIL = 0.5  # The camera's pixels for each of the network's, along one axis.
_SAME_PX = 0.25
_COEFFICIENTS = {"plumb_bob": 14, "rational_polynomial": 14, "equidistant": 4, "fisheye": 4}


def read_lens(info: Any, rectified: bool = False) -> Lens | None:
    """The lens in a `CameraInfo`, or None if the camera is not calibrated.

    Set `rectified` where the images have been undistorted already, as on `image_rect`.
    """
    k, p, d = (info.k, info.p, info.d) if hasattr(info, "k") else (info.K, info.P, info.D)  # ROS 1
    fx, fy, cx, cy = (p[0], p[5], p[2], p[6]) if rectified else (k[0], k[4], k[2], k[5])
    distortion = () if rectified else tuple(map(float, d))
    roi, across, down = info.roi, max(info.binning_x, 1), max(info.binning_y, 1)
    width, height = (roi.width or info.width) // across, (roi.height or info.height) // down
    if not (
        np.isfinite([fx, fy, cx, cy, *distortion]).all()
        and min(fx, fy) > 0
        and 2 <= min(width, height) <= max(width, height) <= MAX_SIDE_PX
    ):
        return None
    lens = Lens(
        width=width * across,
        height=height * down,
        fx=fx,
        fy=fy,
        cx=cx - roi.x_offset,
        cy=cy - roi.y_offset,
        distortion_model="plumb_bob" if rectified else info.distortion_model or "plumb_bob",
        distortion=distortion if any(distortion) else (),
    )
    return _resized(lens, width, height)


def pinhole(camera: Camera) -> Lens:
    """The lens of an ideal camera, as CARLA's bridge and the embedded simulator describe it."""
    width, height, focal = camera.width, camera.height, camera.focal_px
    return Lens(width=width, height=height, fx=focal, fy=focal, cx=width / 2, cy=height / 2)


class View:
    """Undistorts, crops and shrinks a camera's images to the bundle's `camera`.

    `mismatch` says why the result is not what that camera would see, and is None when it is.
    It is judged again whenever the size of the images changes. With a mismatch there is still
    a picture, which is good for timing only.
    """

    def __init__(self, camera: Camera, lens: Lens | None) -> None:
        self._camera, self._lens = camera, lens
        self.mismatch: str | None = None
        self._shrink = 1
        self._shrunk_shape: tuple[int, ...] = ()
        source = lens or camera
        self._prepare(source.width, source.height)

    def read(self, message: Any) -> Array:
        """What the network is to see of an `Image` or a `CompressedImage`."""
        if not can_shrink(message):
            return self.fit(decode(message))
        image = decode(message, self._shrink)
        if image.shape != self._shrunk_shape:
            height, width = decode(message).shape[:2]
            self._prepare(width, height)
            self._shrink = math.gcd(8, width, height, 2**self._warp.halvings if self._warp else 1)
            image = decode(message, self._shrink)
            self._shrunk_shape = image.shape
        return self.fit(image)

    def fit(self, image: Array) -> Array:
        """`image` itself if the camera is the bundle's, and a new array otherwise."""
        height, width = image.shape[:2]
        if (width, height) != self._size:
            self._prepare(width, height)
        return self._warp(image) if self._warp else image

    def _prepare(self, width: int, height: int) -> None:
        self._size, camera = (width, height), self._camera
        lens, self.mismatch = _usable(self._lens, width, height)
        lens = lens or _assumed(camera, width, height)
        x, y, seen = _sources(camera, lens)
        if not self.mismatch:
            self.mismatch = _shortfall(camera, lens, float(seen.mean()))
        columns, rows = np.arange(camera.width), np.arange(camera.height)[:, None]
        same_size = self._size == (camera.width, camera.height)
        same = same_size and max(np.abs(x - columns).max(), np.abs(y - rows).max()) < _SAME_PX
        self._warp = None if same else _Warp(x, y, seen, width, height)


def first_mismatch(views: Mapping[str, View]) -> str:
    """An empty string if every view matches. Where there are several, it names the camera."""
    for name, view in views.items():
        if view.mismatch:
            return f"{name}: {view.mismatch}" if len(views) > 1 else view.mismatch
    return ""


class _Warp:
    """Takes each pixel from its place (`x`, `y`) in a larger picture, without aliasing."""

    def __init__(self, x: Array, y: Array, seen: Array, width: int, height: int) -> None:
        self._border = cv2.BORDER_REPLICATE
        if seen.mean() < _LEAST_COVERED:
            self._border = cv2.BORDER_CONSTANT
        steps = np.maximum(np.gradient(x, axis=1), np.gradient(y, axis=0))[seen]
        step = float(np.clip(steps.max(initial=1.0), 1.0, min(width, height) / 2))
        # Halving is OpenCV's fastest way to average. A small blur makes up the rest.
        self.halvings = int(math.log2(step * 1.01))
        scale = 2**self.halvings
        self._sigma = 0.4 * math.sqrt(max((step / scale) ** 2 - 1, 0.0))
        self._columns, self._rows = _span(x[seen], width, scale), _span(y[seen], height, scale)
        x, y = (
            (np.clip(place, -1, side) - span.start + 0.5) / scale - 0.5
            for place, side, span in ((x, width, self._columns), (y, height, self._rows))
        )
        if self._border == cv2.BORDER_CONSTANT:
            x[~seen] = -2.0
        self._map, self._fractions = cv2.convertMaps(
            x.astype(np.float32), y.astype(np.float32), cv2.CV_16SC2
        )

    def __call__(self, image: Array) -> Array:
        image = image[self._rows, self._columns]
        for _ in range(self.halvings):
            image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        if self._sigma > 0.25:
            image = cv2.GaussianBlur(image, (3, 3), self._sigma)
        return cv2.remap(
            image, self._map, self._fractions, cv2.INTER_LINEAR, borderMode=self._border
        )


def _span(places: Array, side: int, scale: int) -> slice:
    """The part of one axis that is needed, in whole blocks of `scale` pixels."""
    low, high = (places.min(), places.max()) if places.size else (0, 0)
    first, last = max(int(low / scale) - 2, 0), min(int(high / scale) + 3, side // scale)
    return slice(first * scale, last * scale)


def _usable(lens: Lens | None, width: int, height: int) -> tuple[Lens | None, str | None]:
    """The lens for images of this size, or why there is none."""
    if lens is None:
        return None, "The camera has no calibration. Publish its CameraInfo, with K filled in."
    if len(lens.distortion) > _COEFFICIENTS.get(lens.distortion_model, 0):
        return None, (
            f"The distortion model {lens.distortion_model!r} with {len(lens.distortion)} "
            "coefficients is unknown. Calibrate as plumb_bob, rational_polynomial or equidistant."
        )
    if not math.isclose(lens.width * height, lens.height * width, rel_tol=0.01):
        return None, (
            f"The camera sends {width}×{height} pixels, but was calibrated at "
            f"{lens.width}×{lens.height}. Calibrate it in the mode that you use."
        )
    return _resized(lens, width, height), None


def _assumed(camera: Camera, width: int, height: int) -> Lens:
    """A lens with which the bundle's view is the largest that the picture holds."""
    focal = camera.focal_px * min(width / camera.width, height / camera.height)
    return Lens(width=width, height=height, fx=focal, fy=focal, cx=width / 2, cy=height / 2)


def _resized(lens: Lens, width: int, height: int) -> Lens:
    if (width, height) == (lens.width, lens.height):
        return lens
    across, down, (cx, cy) = width / lens.width, height / lens.height, _centre(lens)
    focal = {"fx": lens.fx * across, "fy": lens.fy * down}
    centre = {"cx": (cx + 0.5) * across - 0.5, "cy": (cy + 0.5) * down - 0.5}
    return lens.model_copy(update={"width": width, "height": height, **focal, **centre})


def _centre(lens: Lens) -> tuple[float, float]:
    """Calibration counts from the first pixel's middle, and simulators from its corner."""
    simulated = (lens.cx, lens.cy) == (lens.width / 2, lens.height / 2)
    return lens.cx - 0.5 * simulated, lens.cy - 0.5 * simulated


def _sources(camera: Camera, lens: Lens) -> tuple[Array, Array, Array]:
    """Where each of the camera's pixels lies in the lens's picture, and whether it is inside."""
    fisheye = _COEFFICIENTS.get(lens.distortion_model) == 4
    distortion = np.zeros(4 if fisheye else 14)
    distortion[: len(lens.distortion)] = lens.distortion
    make_maps = cv2.fisheye.initUndistortRectifyMap if fisheye else cv2.initUndistortRectifyMap
    size, wanted = (camera.width, camera.height), _matrix(pinhole(camera))
    maps = make_maps(_matrix(lens), distortion, np.eye(3), wanted, size, cv2.CV_32FC1)
    x, y = (np.clip(np.nan_to_num(places, nan=-1e6), -1e6, 1e6) for places in maps)

    # Far from the centre a polynomial turns back, and would show part of the picture again.
    rows, columns = np.indices(x.shape)
    radius = np.hypot(columns - wanted[0, 2], rows - wanted[1, 2])
    folded = (np.gradient(x, axis=1) <= 0) | (np.gradient(y, axis=0) <= 0)
    inside = (x > -1) & (x < lens.width) & (y > -1) & (y < lens.height)
    return x, y, inside & (radius < radius[folded].min(initial=math.inf))


def _matrix(lens: Lens) -> Array:
    cx, cy = _centre(lens)
    return np.array([[lens.fx, 0.0, cx], [0.0, lens.fy, cy], [0.0, 0.0, 1.0]])


def _shortfall(camera: Camera, lens: Lens, covered: float) -> str | None:
    if covered < _LEAST_COVERED:
        tall_deg = math.degrees(2 * math.atan(camera.height / 2 / camera.focal_px))
        return (
            f"The camera sees {covered:.0%} of the model's view, which is {camera.fov_deg:.0f}° "
            f"by {tall_deg:.0f}°. Use a wider lens, or train a model on this camera's recordings."
        )
    if (detail := min(lens.fx, lens.fy) / camera.focal_px) < _LEAST_DETAIL:
        return (
            f"The camera has {detail:.0%} of the model's resolution. "
            "Use larger images, or a smaller model."
        )
    return None
