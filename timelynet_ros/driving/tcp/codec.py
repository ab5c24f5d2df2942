"""Between the product's terms and the numbers that TCP's network reads and writes."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike

from timelynet_ros.driving.route import Guidance
from timelynet_ros.driving.vehicle import Command
from timelynet_ros.geometry import Array

WAYPOINT_STEP_S = 0.5
SPEED_SCALE_MPS = 12.0
STATE_SIZE = 9

_LARGEST_STEP = 2.2
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_LEVELS = [
    ((np.arange(256) / 255 - mean) / std).astype(np.float32)
    for mean, std in zip(_MEAN, _STD, strict=True)
]


def swap_axes(points: ArrayLike) -> Array:
    """From ahead and left to TCP's right and backward. The same map leads back."""
    return -np.asarray(points)[..., ::-1]


def encode_image(image: Array, out: Array) -> None:
    """Write a BGR or BGRA picture into `out` as normalised RGB planes, resized to fit."""
    _, height, width = out.shape
    # Bilinear steps of about a half average nearly as INTER_AREA does, in a fraction of its time.
    while (size := image.shape[:2]) != (height, width):
        rows, columns = (
            now // 2 if now > _LARGEST_STEP * wanted else wanted
            for now, wanted in zip(size, (height, width), strict=True)
        )
        image = cv2.resize(image, (columns, rows), _scratch(rows, columns, image.shape[2]))
    for plane, levels, channel in zip(out, _LEVELS, (2, 1, 0), strict=True):
        cv2.LUT(cv2.extractChannel(image, channel, _scratch(height, width)), levels, plane)


def encode_state(speed_mps: float, guidance: Guidance, out: Array) -> None:
    out[0] = speed_mps / SPEED_SCALE_MPS
    out[1:3] = swap_axes(guidance.target)
    out[3:] = 0.0
    out[2 + guidance.turn] = 1.0


def decode_speed(state: Array) -> float:
    return SPEED_SCALE_MPS * float(state[0])


def encode_action(command: Command) -> tuple[float, float]:
    """Acceleration and steering on the Beta distribution's range, from 0 to 1."""
    return (1 + command.throttle - command.brake) / 2, (1 - command.steer) / 2


def decode_action(alpha: Array, beta: Array) -> Command:
    acceleration, right = (2 * u - 1 for u in map(_likeliest, alpha.tolist(), beta.tolist()))
    return Command(max(acceleration, 0.0), max(-acceleration, 0.0), -right)


@lru_cache(maxsize=16)
def _scratch(*shape: int) -> Array:
    return np.empty(shape, np.uint8)


def _likeliest(alpha: float, beta: float) -> float:
    if alpha > 1 and beta > 1:
        return (alpha - 1) / (alpha + beta - 2)
    if alpha > 1 or beta > 1:
        return float(alpha > 1)
    return alpha / max(alpha + beta, 1e-5)
