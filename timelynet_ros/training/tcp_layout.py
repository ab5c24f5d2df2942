"""TCP's training sets."""

from pathlib import Path

import numpy as np

from timelynet_ros.driving.tracker import track
from timelynet_ros.recordings.dataset import Split, pack_dataset, split_dataset
from timelynet_ros.recordings.tcp_run import Labels, write_frame
from timelynet_ros.sensors import FRONT_CAMERA
from timelynet_ros.sim.world import World
from timelynet_ros.training import moments
from timelynet_ros.training.layout import Layout


class TcpLayout(Layout):
    def write(
        self,
        town: Path,
        run: int,
        number: int,
        world: World,
        moment: moments.Moment,
        rng: np.random.Generator,
    ) -> None:
        image, motion = moment.sensors[FRONT_CAMERA], moment.motion
        place = motion.pose, motion.speed_mps, moment.guidance
        write_frame(town / f"run{run}", number, image, *place, _label(world, moment, rng))

    def index(self, root: Path) -> None:
        pack_dataset(root)

    def read(self, root: Path) -> Split:
        return split_dataset(root)


def _label(world: World, moment: moments.Moment, rng: np.random.Generator) -> Labels:
    """A picture does not show the car's speed, so one picture teaches the plan at several."""
    motion, s, stop_s = moment.motion, moment.s, moment.stop_s
    trajectory, later_commands = world.expert.plan(motion, s, stop_s)
    speeds = moments.speeds(world, s, stop_s, rng)
    others = motion.pose.to_body(world.expert.waypoints(motion.pose, s, speeds.tolist(), stop_s))
    return Labels(
        motion.pose.to_body(trajectory.points[1:]),
        [track(trajectory, motion, world.car.vehicle), *later_commands],
        np.column_stack([speeds, others.reshape(len(speeds), -1)]),
    )
