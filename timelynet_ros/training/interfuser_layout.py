"""InterFuser's training sets: runs that `dataset_index.txt` lists."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from timelynet_ros.driving.interfuser.density import Body
from timelynet_ros.driving.interfuser.presets import PRESETS
from timelynet_ros.driving.pipeline import Observation
from timelynet_ros.errors import InputError
from timelynet_ros.files import read_text, write_atomic
from timelynet_ros.recordings.dataset import DatasetInfo, Frames, Split, read_info, split
from timelynet_ros.recordings.interfuser_run import (
    ROUTE_POINTS,
    InterFuserFrame,
    InterFuserRun,
    Scene,
)
from timelynet_ros.sim import car
from timelynet_ros.sim.actors import OtherCar, Pedestrian
from timelynet_ros.sim.world import World
from timelynet_ros.training.layout import Layout
from timelynet_ros.training.moments import Moment

LIST = "dataset_index.txt"

_RUN_PREFIX = "weather-0_town00_run"  # The original's loader picks runs by these two numbers.
_PUBLISHED_TOWN, _PUBLISHED_HELD_OUT = re.compile(r"town\d\d"), "town05"
_PEDESTRIAN_M = 0.225, 0.325
_LIGHT_SEEN_M = 48.0


class InterFuserLayout(Layout):
    def write(
        self,
        town: Path,
        run: int,
        number: int,
        world: World,
        moment: Moment,
        rng: np.random.Generator,
    ) -> None:
        frame = InterFuserFrame(town / f"{_RUN_PREFIX}{run}", number, self.architecture.sensors)
        observation = Observation(moment.sensors, moment.motion, moment.guidance)
        frame.write(observation, _scene(world, moment))

    def index(self, root: Path) -> None:
        lines = (
            f"{run.relative_to(root)} {len(list(run.glob('measurements/*.json')))}\n"
            for run in sorted(root.glob(f"[!.]*/{_RUN_PREFIX}*"))
        )
        write_atomic(root / LIST, "".join(lines))

    def read(self, root: Path) -> Split:
        ours = read_info(root, self.architecture.heads.pipeline)
        info = ours or _published()
        towns = defaultdict(list)
        for path, count in _listed(root):
            named = None if ours else _PUBLISHED_TOWN.search(str(path))
            run = InterFuserRun(root / path, count, self.architecture.sensors)
            towns[named[0] if named else path.parts[0]].append(run)
        held = [name == _PUBLISHED_HELD_OUT for name in towns]
        return split(root, info, [Frames(runs) for runs in towns.values()], held)


def _listed(root: Path) -> list[tuple[Path, int]]:
    if not (root / LIST).is_file():
        raise InputError(
            f"{root} has no {LIST}. Give InterFuser's dataset, or finish `timelynet collect`."
        )
    runs = []
    for number, line in enumerate(read_text(root / LIST).splitlines(), 1):
        if words := line.strip().rsplit(maxsplit=1):
            path = Path(words[0].replace("\\", "/"))
            if len(words) < 2 or not words[1].isdecimal() or not (root / path).is_dir():
                raise InputError(
                    f"{root / LIST}, line {number}: give a run's folder and its number of frames."
                )
            runs.append((path, int(words[1])))
    return runs


def _published() -> DatasetInfo:
    original = PRESETS["interfuser"]
    return DatasetInfo.of(original, source="recordings in InterFuser's format")


def _scene(world: World, moment: Moment) -> Scene:
    """Actors are labelled as standing, since no single frame shows that they move."""
    line, pose = world.itinerary.line, moment.motion.pose
    s, _ = line.project(pose, moment.s)
    bodies, red_light = [], None
    for actor in moment.cast:
        seen = pose.sees(line.pose_at(actor.s).moved(0.0, getattr(actor, "left_m", 0.0)))
        if isinstance(actor, OtherCar):
            bodies.append(Body(seen, car.LENGTH_M / 2, car.WIDTH_M / 2, 0.0))
        elif isinstance(actor, Pedestrian):
            bodies.append(Body(seen, *_PEDESTRIAN_M, 0.0))
        elif actor.red and car.LENGTH_M / 2 < actor.s - s < _LIGHT_SEEN_M:
            red_light = seen
    distances = s + np.arange(ROUTE_POINTS)
    route = pose.to_body(line.at(distances[distances <= line.length]))
    return Scene(route, bodies, red_light, bool(world.in_junction[line.index_at(s)]))
