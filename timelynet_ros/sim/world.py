"""One car on one trip."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from timelynet_ros.driving.manoeuvres import read_itinerary
from timelynet_ros.driving.planner import Planner
from timelynet_ros.driving.tracker import track
from timelynet_ros.driving.vehicle import Command, Motion, Vehicle
from timelynet_ros.geometry import Array, Pose
from timelynet_ros.sensors import Lidar, Sensor
from timelynet_ros.sim import car
from timelynet_ros.sim.actors import Actor, OtherCar
from timelynet_ros.sim.boxes import Boxes, rectangle
from timelynet_ros.sim.camera import Renderer
from timelynet_ros.sim.hazards import Level, Traffic
from timelynet_ros.sim.lidar import WHOLE_TURN, Scanner
from timelynet_ros.sim.scenery import LEVEL_M, Scenery, Surface
from timelynet_ros.sim.trips import Trip
from timelynet_ros.sim.weather import Lighting

# A route that is wider than this, or climbs, is painted a stretch at a time.
_WHOLE_M, _STRETCH_M = 800.0, 150.0
_SEEN_M = (20.0, 100.0)  # Behind and beyond a stretch.


class World:
    def __init__(
        self,
        trip: Trip,
        sensors: Mapping[str, Sensor],
        max_speed_mps: float,
        hazards: Level = "off",
    ) -> None:
        self.town, self.path, self._seed = trip.town, trip.course.path, trip.seed
        self.itinerary = read_itinerary(self.path)
        self.car = car.Car(self.itinerary.line.pose_at(0.0), Vehicle())
        self.expert = Planner(self.itinerary.line, max_speed_mps, self.car.vehicle)
        rng = np.random.default_rng([trip.seed, 3])
        self.lighting = Lighting.of(trip.weather, rng)
        samples = np.searchsorted(self.path.s, self.itinerary.path_s).clip(0, len(self.path.s) - 1)
        self.in_junction = trip.course.in_junction[samples]
        self.traffic = Traffic(
            self.itinerary, self.in_junction, self.expert.speed_limit, hazards, rng
        )
        self._points = np.column_stack([self.itinerary.line.points, trip.course.heights[samples]])
        whole = (np.ptp(self._points, axis=0) < (_WHOLE_M, _WHOLE_M, LEVEL_M)).all()
        self._stretch_m = self.path.length + 1 if whole else _STRETCH_M
        self._painted: tuple[int, Scenery] | None = None
        self.lidars = [name for name, sensor in sensors.items() if isinstance(sensor, Lidar)]
        self.cameras = [name for name in sensors if name not in self.lidars]
        self._devices = {
            name: Scanner(sensor) if isinstance(sensor, Lidar) else Renderer(sensor)
            for name, sensor in sensors.items()
        }
        self.time_s = self.progress_m = 0.0
        self.struck = self.struck_actor = False  # A crash ends the drive.

    @property
    def motion(self) -> Motion:
        return Motion(self.time_s, self.car.pose, self.car.speed_mps, self.car.yaw_rate)

    @property
    def on_road(self) -> bool:
        surface = self.scenery(self.progress_m).surface(np.array([self.car.pose[:2]]))
        return bool(surface[0] >= Surface.KERB)

    def scenery(self, s: float) -> Scenery:
        stretch = math.floor(min(max(s, 0.0), self.itinerary.line.length) / self._stretch_m)
        if self._painted is None or self._painted[0] != stretch:
            ends = np.array([stretch, stretch + 1]) * self._stretch_m + (-_SEEN_M[0], _SEEN_M[1])
            seen = self._points[slice(*np.searchsorted(self.itinerary.line.s, ends))]
            rng = np.random.default_rng([self._seed, 4])
            self._painted = stretch, Scenery(self.town.roads, seen, rng)
        return self._painted[1]

    def advance(self, command: Command, duration_s: float) -> None:
        self.time_s += duration_s
        if not self.struck:
            self.car.advance(command, duration_s)
            self.progress_m, _ = self.itinerary.line.project(self.car.pose, self.progress_m)
            self.traffic.advance(self.progress_m, self.car.speed_mps, duration_s)
            outline = rectangle(self.car.pose, car.LENGTH_M, car.WIDTH_M)
            near = [a for a in self.traffic.actors if abs(a.s - self.progress_m) < 10.0]
            self.struck_actor = bool(near) and self._boxes(near).hit_by(outline, car.HEIGHT_M)
            fixed = self.scenery(self.progress_m).boxes
            self.struck = self.struck_actor or fixed.hit_by(outline, car.HEIGHT_M)
        if self.struck:
            self.car = car.Car(self.car.pose, self.car.vehicle)

    def sense(self) -> dict[str, Array]:
        """What every sensor reads now."""
        return self.view(self.car.pose, self.progress_m, self.lighting, self.traffic.actors)

    def read(
        self, name: str, ahead_s: float = 0.0, part: tuple[float, float] = WHOLE_TURN
    ) -> Array:
        """What one sensor will read `ahead_s` from now: for a LiDAR, in that `part` of a turn."""
        pose = self.motion.at(self.time_s + ahead_s).pose
        scene = pose, self.progress_m, self.lighting, self.traffic.actors
        return self.view(*scene, names=[name], part=part)[name]

    def view(
        self,
        pose: Pose,
        s: float,
        lighting: Lighting,
        actors: list[Actor],
        names: Iterable[str] | None = None,
        part: tuple[float, float] = WHOLE_TURN,
    ) -> dict[str, Array]:
        """What the sensors would read from a pose that is `s` along the route."""
        scenery = self.scenery(s)
        solid = visible = scenery.boxes.beside(self._boxes(actors)) if actors else scenery.boxes
        if unseen := [a for a in actors if isinstance(a, OtherCar) and a.unseen]:
            visible = scenery.boxes.beside(self._boxes([a for a in actors if a not in unseen]))
        return {
            name: device.scan(pose, solid, part)
            if isinstance(device := self._devices[name], Scanner)
            else device.render(pose, scenery, lighting, visible)
            for name in names or self._devices
        }

    def expert_command(self) -> Command:
        motion = self.motion
        plan = self.expert.plan(motion, self.progress_m, self.traffic.stop_s)
        return track(plan.trajectory, motion, self.car.vehicle)

    def _boxes(self, actors: list[Actor]) -> Boxes:
        return Boxes.of([box for actor in actors for box in actor.boxes(self.itinerary.line)])
