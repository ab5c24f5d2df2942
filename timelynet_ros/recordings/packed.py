"""`packed_data.npy`, TCP's index of a town: one list for each field, with an entry for each frame.

Unlike the runs' JSON files, it has x east and y north.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from timelynet_ros.driving.route import Turn
from timelynet_ros.errors import InputError
from timelynet_ros.files import write_atomic
from timelynet_ros.geometry import Array
from timelynet_ros.recordings.pickles import npy_bytes, read_npy_dict
from timelynet_ros.recordings.supervision import make_labels, numbers, roach_beliefs
from timelynet_ros.recordings.tcp_run import (
    FUTURE_FRAMES,
    ROACH_FEATURES,
    VOID_COMMAND,
    Frame,
    Roach,
    compass,
    make_frame,
    stored_actions,
)

PACKED = "packed_data.npy"

_IMAGE = re.compile(r"(?:^|/)([^/.][^/]*/rgb/\w+\.png)$")


class PackedTown:
    """Frames made when they are asked for, from arrays of under 2 kB a frame."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / PACKED
        self._content = read_npy_dict(self._path)
        self._images = self._find_images()
        names = "input_x", "input_y", "input_theta", "speed", "x_target", "y_target"
        self._states = np.stack([self._required(name) for name in names], axis=1)
        self._turns = self._required("target_command")
        if not np.isin(self._turns, [VOID_COMMAND, *Turn]).all():
            raise InputError(f"{self._path}: target_command is not from 1 to 6. Pack it again.")
        self._places = np.stack([self._required(f"future_{a}", FUTURE_FRAMES) for a in "xy"], -1)
        self._actions, self._values = self._steps("action", 3), self._column("value")
        self._beliefs = roach_beliefs(
            self._steps("action_mu", 2),
            self._steps("action_sigma", 2),
            self._steps("only_ap_brake"),
        )
        self._features, self._feature_rows = self._distinct_features()
        self._content = {}

    def __len__(self) -> int:
        return len(self._images)

    def __getitem__(self, index: int) -> Frame:
        east, north, theta, speed, *target = self._states[index].tolist()
        image, turn = self._folder / self._images[index], int(self._turns[index])
        frame = make_frame(image, (east, north), theta, speed, target, turn)
        features = self._features[self._feature_rows[index]]
        roach = Roach(self._beliefs[index], self._values[index], features)
        return frame.labelled(make_labels(frame, self._places[index], self._actions[index], roach))

    def _find_images(self) -> list[str]:
        """Only a path's run and file count, so that a town may be moved or renamed."""
        try:
            paths = [_IMAGE.findall(entry[0])[0] for entry in self._content["front_img"]]
        except (LookupError, TypeError):
            raise InputError(
                f"{self._path}: front_img is not a list of RUN/rgb/NNNN.png. Pack it again."
            ) from None
        for path in paths:
            if not (self._folder / path).is_file():
                raise InputError(f"{self._folder / path} is missing. Restore it, or pack again.")
        return paths

    def _column(self, key: str, *shape: int, dtype: type = np.float32) -> Array:
        return numbers(self._content.get(key), (len(self), *shape), self._path, key, dtype)

    def _required(self, key: str, *shape: int) -> Array:
        values = self._column(key, *shape, dtype=np.float64)
        if key not in self._content or not (key == "input_theta" or np.isfinite(values).all()):
            raise InputError(f"{self._path}: {key} is missing or not finite. Pack it again.")
        return values

    def _steps(self, key: str, *shape: int) -> Array:
        """Now, and at each waypoint."""
        later = self._column(f"future_{key}", FUTURE_FRAMES, *shape)
        return np.concatenate([self._column(key, 1, *shape), later], axis=1)

    def _distinct_features(self) -> tuple[Array, Array]:
        """Most of the file is Roach's features, and five frames in a row refer to each."""
        seen: dict[bytes, int] = {}
        rows = [
            seen.setdefault(features.tobytes(), len(seen))
            for features in self._steps("feature", ROACH_FEATURES).reshape(-1, ROACH_FEATURES)
        ]
        table = np.frombuffer(b"".join(seen), np.float32).reshape(-1, ROACH_FEATURES)
        return table, np.array(rows, np.int32).reshape(-1, FUTURE_FRAMES + 1)


def write_packed(folder: Path, frames: Iterable[Frame]) -> None:
    """Index the labelled frames of a town. What was not recorded is NaN."""
    steps = FUTURE_FRAMES + 1
    pair, triple, features = (np.full(n, np.nan, np.float32) for n in (2, 3, ROACH_FEATURES))
    columns: dict[str, list[Any]] = {}
    for frame in frames:
        assert frame.labels is not None
        pose, commands = frame.pose, frame.labels.commands
        target = pose.to_world(frame.guidance.target).tolist()
        places = pose.to_world(frame.labels.waypoints).T.tolist()
        entry = {
            "front_img": [f"/{frame.image_path.relative_to(folder.parent).as_posix()}"],
            "input_x": [pose.x],
            "input_y": [pose.y],
            "input_theta": [compass(pose)],
            "speed": frame.speed_mps,
            "x_target": target[0],
            "y_target": target[1],
            "target_command": int(frame.guidance.turn),
            "future_x": places[0],
            "future_y": places[1],
            "future_theta": [np.nan] * FUTURE_FRAMES,
            "value": np.nan,
        }
        actions = stored_actions(commands).astype(np.float32) if commands else [triple] * steps
        for key, (now, *later) in {
            "action": actions,
            "action_mu": [pair] * steps,
            "action_sigma": [pair] * steps,
            "feature": [features] * steps,
            "only_ap_brake": [False] * steps,
        }.items():
            entry |= {key: now, f"future_{key}": later}
        for key, value in entry.items():
            columns.setdefault(key, []).append(value)
    write_atomic(folder / PACKED, npy_bytes(columns))
