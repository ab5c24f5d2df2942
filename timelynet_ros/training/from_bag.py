"""Labelled frames from a recorded drive. The labels are where the car went next."""

import hashlib
import itertools
import math
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from timelynet_ros.driving.images import decode
from timelynet_ros.driving.tcp.codec import WAYPOINT_STEP_S
from timelynet_ros.driving.view import View
from timelynet_ros.errors import InputError
from timelynet_ros.recordings.bags.bag import Bag
from timelynet_ros.recordings.bags.drive import BagDrive, TimedFrame
from timelynet_ros.recordings.bags.topics import DRIVEN, Wishes
from timelynet_ros.recordings.bags.types import DRIVING
from timelynet_ros.recordings.dataset import DatasetInfo, claim_dataset, pack_dataset
from timelynet_ros.recordings.tcp_run import Labels, write_frame
from timelynet_ros.sensors import Camera, Lens

SOURCE = "recorded drives"

_OFFSETS_S = WAYPOINT_STEP_S * np.arange(5)
_PERIOD_S = 0.09  # Frames closer than this teach nothing new.
_STANDING_PERIOD_S, _STANDING_M = 1.0, 0.2  # A long wait must not outweigh the driving.
# A bag is cut into parts, which stand for towns: training holds the last ones out.
_FEWEST_PARTS, _MOST_FRAMES_PER_PART = 10, 500
_NARROWEST_DEG = 30
_SPARE_DEG = 2  # So that a narrowed view still fits after the camera is calibrated again.

_Labelled = tuple[TimedFrame, Labels]


def collect_bags(
    root: Path,
    paths: Sequence[Path],
    camera: Camera,
    wishes: Wishes,
    progress: Callable[[float], None],
) -> list[str]:
    """Add bags to the dataset in `root`, and return what there is to say of them.

    Parts that an earlier call finished are kept, so the same bag is never added twice.
    """
    for path in paths:
        if not path.exists():
            raise InputError(f"--from-bag: {path} does not exist. Give a bag's folder or file.")
    notes = []
    for done, path in enumerate(paths):
        with Bag(path, DRIVING) as bag:
            drive = BagDrive(bag, wishes._replace(route=DRIVEN))
            moves = [_moves(labels) for _, labels in _labelled(drive)]
            if sum(moves) < 2:
                raise InputError(
                    f"{path} has nothing to learn from: a frame needs {_OFFSETS_S[-1]:g} s of "
                    "unbroken odometry after it. Record a longer drive, going forwards."
                )
            count, (first, _) = len(moves), next(_labelled(drive))
            seen, view = _widest_view(camera, drive.lens, first, path)
            claim_dataset(root, DatasetInfo(source=SOURCE, camera=seen, lens=drive.lens))

            size = min(math.ceil(count / _FEWEST_PARTS), _MOST_FRAMES_PER_PART)
            name, frames, kept = _fingerprint(first, count), _labelled(drive), 0
            for number in range(math.ceil(count / size)):
                part = itertools.islice(frames, size)
                kept += _write_part(root / f"bag-{name}-{number:05d}", part, view)
                progress((done + min((number + 1) * size / count, 1)) / len(paths))
            notes += [f"{path}: {kept:,} labelled frames are in {root}.", *drive.notes]
        if kept < count:
            notes.append(f"Images left out as unreadable or of another size: {count - kept:,}.")
        if seen != camera:
            notes.append(f"The lens is narrow, so the model will see {seen.fov_deg:g}° across.")
    pack_dataset(root)
    return notes


def _labelled(drive: BagDrive) -> Iterator[_Labelled]:
    last_s = -math.inf
    for frame, time_s, stretch in drive.placed_frames():
        if abs(time_s - last_s) < _PERIOD_S:
            continue
        places = drive.track.future(stretch, time_s + _OFFSETS_S)
        if places is None:
            continue
        labels = Labels(frame.motion.pose.to_body(places[1:]))
        if _moves(labels) or abs(time_s - last_s) >= _STANDING_PERIOD_S:
            last_s = time_s
            yield frame, labels


def _moves(labels: Labels) -> bool:
    return math.hypot(*labels.waypoints[-1]) > _STANDING_M


def _widest_view(
    camera: Camera, lens: Lens | None, frame: TimedFrame, path: Path
) -> tuple[Camera, View]:
    """The preset's camera, or one as wide as the lens allows."""
    image = decode(frame.image)

    def viewed(fov_deg: float) -> tuple[Camera, View]:
        seen = camera.model_copy(update={"fov_deg": fov_deg})
        view = View(seen, lens)
        view.fit(image)
        return seen, view

    for fov_deg in np.arange(camera.fov_deg, _NARROWEST_DEG, -1.0).tolist():
        if not viewed(fov_deg)[1].mismatch:
            return viewed(fov_deg - _SPARE_DEG * (fov_deg < camera.fov_deg))
    raise InputError(f"{path} cannot be trained on. {viewed(camera.fov_deg)[1].mismatch}")


def _fingerprint(first: TimedFrame, count: int) -> str:
    """The same for a bag that was moved or renamed."""
    digest = hashlib.sha256(first.image.data)
    digest.update(repr((first.motion, count)).encode())
    return digest.hexdigest()[:12]


def _write_part(folder: Path, frames: Iterable[_Labelled], view: View) -> int:
    """Return how many frames the part holds. It gets its name only when it is whole."""
    unfinished, number = folder.with_name(f".{folder.name}"), 0
    shutil.rmtree(unfinished, ignore_errors=True)
    finished = folder.exists()
    for frame, labels in frames:
        if finished:
            continue
        try:
            image = view.read(frame.image)[..., :3]
        except InputError:
            continue
        if not view.mismatch:
            pose, speed_mps = frame.motion.pose, frame.motion.speed_mps
            write_frame(unfinished / "run0", number, image, pose, speed_mps, frame.guidance, labels)
            number += 1
    if number:
        unfinished.rename(folder)
    return sum(1 for _ in folder.glob("run0/rgb/*.png"))
