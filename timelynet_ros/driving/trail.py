"""Where the car has just been."""

from collections import deque

from timelynet_ros.driving.vehicle import Motion
from timelynet_ros.geometry import Pose

MAX_GAP_S = 0.2

_KEPT_MOTIONS = 64


class Trail:
    def __init__(self) -> None:
        self.motions: deque[Motion] = deque(maxlen=_KEPT_MOTIONS)

    def add(self, motion: Motion) -> None:
        step_s = motion.stamp_s - self.motions[-1].stamp_s if self.motions else 0.0
        if not 0 <= step_s <= MAX_GAP_S:  # No frame may be placed across a gap.
            self.motions.clear()
        self.motions.append(motion)

    def at(self, stamp_s: float) -> Motion:
        """The last reading until then, carried forward. There must be one."""
        earlier = (motion for motion in reversed(self.motions) if motion.stamp_s <= stamp_s)
        return next(earlier, self.motions[0]).at(stamp_s)

    def pose_at(self, stamp_s: float) -> Pose:
        return self.at(stamp_s).pose
