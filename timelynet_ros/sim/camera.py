"""Drawing what a camera sees: the warped ground, then walls from far to near, then rain."""

import math

import cv2
import numpy as np

from timelynet_ros.geometry import Array, Pose, direction
from timelynet_ros.sensors import Camera
from timelynet_ros.sim.boxes import Boxes
from timelynet_ros.sim.scenery import PIXELS_PER_M, Scenery
from timelynet_ros.sim.weather import Lighting

_DRAWN_WIDTH_PX = 640  # Narrower cameras are supersampled to about this, or far lines flicker.
_NEAR_M = 0.5
_FAR_M = 110.0
_RAIN_STREAKS = 120


class Renderer:
    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        scale = max(1, round(_DRAWN_WIDTH_PX / camera.width))
        self._canvas = np.empty((camera.height * scale, camera.width * scale, 3), np.uint8)
        self._focal = camera.focal_px * scale
        self._centre = (np.array(self._canvas.shape[1::-1]) - 1) / 2
        self._horizon = len(self._canvas) // 2 + 1
        self._rng = np.random.default_rng(0)
        self._shading: tuple[Lighting, Array, Array] | None = None

    def render(self, car: Pose, scenery: Scenery, lighting: Lighting, boxes: Boxes) -> Array:
        """Return a BGR image."""
        camera = self._camera
        eye = car.moved(camera.x_m, camera.y_m, math.radians(camera.yaw_deg))
        corner = self._canvas.shape[1], self._horizon
        cv2.rectangle(self._canvas, (0, 0), corner, lighting.sky.tolist(), -1)
        self._draw_ground(eye, scenery, lighting)
        self._draw_walls(eye, boxes, lighting)
        self._draw_rain(lighting)
        return cv2.resize(self._canvas, (camera.width, camera.height), interpolation=cv2.INTER_AREA)

    def _draw_ground(self, eye: Pose, scenery: Scenery, lighting: Lighting) -> None:
        (cx, cy), height_m = self._centre, self._camera.z_m
        below = self._horizon - cy
        pixel_to_body = np.array(
            [[0, 0, self._focal * height_m], [-height_m, 0, cx * height_m], [0, 1, below]]
        )
        (cos, sin), (x, y) = direction(eye.yaw), np.subtract(eye[:2], scenery.origin)
        body_to_ground = np.array([[cos, -sin, x], [sin, cos, y], [0, 0, 1 / PIXELS_PER_M]])
        ground = self._canvas[self._horizon :]
        size = ground.shape[1], len(ground)
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        values = cv2.warpPerspective(
            scenery.ground, body_to_ground @ pixel_to_body, size, flags=flags
        )
        if self._shading is None or self._shading[0] is not lighting:
            distance_m = self._focal * height_m / (below + np.arange(len(ground)))
            haze = lighting.haze(distance_m)
            gain, veil = (
                cv2.repeat(rows.astype(np.uint8)[:, None], 1, size[0])
                for rows in (255 * (1 - haze) * lighting.gain(distance_m), haze * lighting.sky)
            )
            self._shading = lighting, gain, veil
        colours = cv2.applyColorMap(values, lighting.palette)
        cv2.add(cv2.multiply(colours, self._shading[1], scale=1 / 255), self._shading[2], ground)

    def _draw_walls(self, eye: Pose, boxes: Boxes, lighting: Lighting) -> None:
        centres = eye.to_body(boxes.centres)
        distance = np.hypot(*centres.T)
        seen = np.flatnonzero((centres[:, 0] > -10) & (distance < _FAR_M))
        seen = seen[np.argsort(-distance[seen], kind="stable")]
        start = eye.to_body(boxes.corners[seen])
        end = np.roll(start, -1, axis=1)
        facing = start[..., 0] * end[..., 1] < start[..., 1] * end[..., 0]
        rank, side = np.nonzero(facing & (np.maximum(start[..., 0], end[..., 0]) > _NEAR_M))
        box, start, end = seen[rank], start[rank, side], end[rank, side]

        along = (end - start) / np.linalg.norm(end - start, axis=1, keepdims=True)
        sun = Pose(0.0, 0.0, eye.yaw).to_body(lighting.sun)
        light = lighting.gain(distance[box]) * (0.85 + 0.2 * (along @ sun))[:, None]
        lit = boxes.colours[box] * np.where(boxes.glows[box, None], 1.0, light)
        colours = lit + lighting.haze(distance[box]) * (lighting.sky - lit)

        start, end = _clip_near(start, end), _clip_near(end, start)
        feet = np.stack([start, end, end, start], axis=1)
        up = boxes.heights[box][:, [0, 0, 1, 1]] - self._camera.z_m
        pixels = self._centre - self._focal * np.stack([feet[..., 1], up], axis=-1) / feet[..., :1]
        for quad, colour in zip(np.rint(pixels).astype(np.int32), colours.tolist(), strict=True):
            cv2.fillConvexPoly(self._canvas, quad, colour)

    def _draw_rain(self, lighting: Lighting) -> None:
        if count := round(lighting.rain * _RAIN_STREAKS):
            tops = self._rng.random((count, 1, 2)) * self._canvas.shape[1::-1]
            streaks = tops + np.array([(0, 0), (0.004, 0.03)]) * self._focal
            colour = (200 * lighting.tint).tolist()
            cv2.polylines(self._canvas, list(streaks.astype(np.int32)), False, colour)


def _clip_near(points: Array, others: Array) -> Array:
    """Slide each point that is behind the near plane along its wall, up to that plane."""
    behind = np.maximum(_NEAR_M - points[:, 0], 0.0)
    share = behind / np.maximum(others[:, 0] - points[:, 0], 1e-9)
    return points + share[:, None] * (others - points)
