"""What `replay` plays: a bag, or a run in TCP's format."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from timelynet_ros.driving.vehicle import Motion
from timelynet_ros.errors import InputError
from timelynet_ros.recordings.bags.bag import Bag, is_bag
from timelynet_ros.recordings.bags.drive import BagDrive, TimedFrame
from timelynet_ros.recordings.bags.topics import Wishes
from timelynet_ros.recordings.bags.types import DRIVING
from timelynet_ros.recordings.tcp_run import FRAME_PERIOD_S, Frame, read_run
from timelynet_ros.sensors import Sensor

_DECODED_FRAMES = 128


class TcpRun:
    """Its images are files, so they are decoded before their frames start."""

    notes = ("A TCP-format run has no times, so deadlines come from the speed alone.",)

    def __init__(self, frames: Sequence[Frame]) -> None:
        self._frames, self.count = frames, len(frames)
        self._image = lru_cache(_DECODED_FRAMES)(lambda index: frames[index].image())

    def frames(self) -> Iterator[TimedFrame]:
        for index, frame in enumerate(self._frames):
            motion = Motion(index * FRAME_PERIOD_S, frame.pose, frame.speed_mps)
            yield TimedFrame(motion.stamp_s, self._image(index), motion, 0.0, frame.guidance)


Footage = BagDrive | TcpRun


@contextmanager
def open_footage(path: Path, wishes: Wishes, sensors: Mapping[str, Sensor]) -> Iterator[Footage]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a bag, or a TCP-format run's folder.")
    if is_bag(path):
        with Bag(path, DRIVING) as bag:
            yield BagDrive(bag, wishes, sensors)
    elif not ((path / "rgb").exists() or (path / "measurements").exists()):
        raise InputError(
            f"{path} is not a bag, and not a TCP-format run. Give the folder that holds "
            ".mcap, .db3 or .bag files, or rgb/NNNN.png and measurements/NNNN.json."
        )
    elif len(sensors) > 1:
        raise InputError(
            f"{path} is a TCP-format run, which has one camera, and the model needs "
            f"{', '.join(sensors)}. Give a bag with them all, as `timelynet demo --record` writes."
        )
    elif any(wishes):
        raise InputError(f"{path} is a TCP-format run, which has no topics. Name none.")
    else:
        yield TcpRun(read_run(path))


def repeated(footage: Footage, times: int) -> Iterator[TimedFrame]:
    """Each pass follows the one before, a mean frame period after its end."""
    lap_s = 0.0
    for lap in range(times):
        recorded_s = 0.0
        for frame in footage.frames():
            recorded_s = frame.recorded_s
            if lap:
                motion = frame.motion._replace(stamp_s=frame.motion.stamp_s + lap * lap_s)
                yield frame._replace(recorded_s=recorded_s + lap * lap_s, motion=motion)
            else:
                yield frame
        lap_s = recorded_s * footage.count / max(footage.count - 1, 1) or FRAME_PERIOD_S
