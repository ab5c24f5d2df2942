"""The embedded simulator, on carla-ros-bridge's topics, in real time or in lock-step."""

import time
from typing import Any
from xml.etree import ElementTree

import cv2

from timelynet_ros.nodes import interfaces, messages, topics  # isort: skip  # Before any of ROS.

from nav_msgs.msg import Odometry

from timelynet_ros.driving.vehicle import FULL_BRAKE
from timelynet_ros.engine.bundle import load_bundle
from timelynet_ros.files import validate
from timelynet_ros.nodes.base import TimelyNode
from timelynet_ros.nodes.carla import CAMERA_PERIOD_S
from timelynet_ros.nodes.settings import SimulatorSettings
from timelynet_ros.nodes.sim_sensors import VEHICLE_FRAME, WORLD_FRAME, SimCamera, SimLidar
from timelynet_ros.sensors import Camera, Sensor
from timelynet_ros.sim.town import generate_opendrive
from timelynet_ros.sim.trips import random_trip
from timelynet_ros.sim.world import World

_TICKS_PER_FRAME = 4  # The camera runs at 20 Hz, and odometry, on odd ticks, at 40 Hz.
_TICK_S = CAMERA_PERIOD_S / _TICKS_PER_FRAME
_MAX_STEP_S = 0.25  # After a longer stall the world pauses, instead of driving on unseen.
_COMMAND_TIMEOUT_S = 1.0  # In lock-step, as the bridge's.


class SimulatorNode(TimelyNode[SimulatorSettings]):
    priority = 45  # It stands for hardware, which no other node can hold up.
    transport = "simulator"

    def __init__(self) -> None:
        super().__init__("simulator", SimulatorSettings)

    def load(self) -> None:
        cv2.setNumThreads(1)
        settings, self._sensors = self.settings, _sensors(self.settings)
        seed = max(settings.town_seed, 0)
        trip = random_trip(seed, settings.route_m)
        self.world = World(trip, self._sensors, settings.max_speed_mps)
        self._odometry = Odometry(child_frame_id=VEHICLE_FRAME)
        self._odometry.header.frame_id = WORLD_FRAME
        opendrive = ElementTree.tostring(generate_opendrive(seed), encoding="unicode")
        self._world_info = interfaces.CarlaWorldInfo(map_name=f"Town{seed}", opendrive=opendrive)
        self._ticks = 0

    def unload(self) -> None:
        del self.world

    def start(self) -> None:
        settings = self.settings
        self.command, self._expert_may_start, self._awaited = FULL_BRAKE, False, False
        self._odometries = self.publisher(topics.ODOMETRY)
        self._devices: list[SimCamera | SimLidar] = [
            SimCamera(name, sensor, self.world, self.publisher)
            if isinstance(sensor, Camera)
            else SimLidar(name, sensor, self.world, self.publisher)
            for name, sensor in self._sensors.items()
        ]
        self._collisions = self.publisher(topics.COLLISION)
        clocked = settings.publish_clock or settings.lock_step
        self._clocks = self.publisher(topics.CLOCK) if clocked else None
        self.publisher(topics.WORLD_INFO).publish(self._world_info)
        self.routes = self.publisher(topics.ROUTE)
        self._route_name, self._routed = self.resolve_topic_name(topics.ROUTE.name), False
        self._advanced_s = time.monotonic()
        if settings.expert_drives:
            # The expert waits for the graph, so that the whole drive is measured.
            self.subscribe(topics.TIMING, self._on_shadow_frame)
        else:
            self.subscribe(topics.ACTUATORS, self.on_command)
        if settings.lock_step:
            self.every(settings.step_s, self._step)
        else:
            self.every(_TICK_S, self.tick)

    def stamp(self) -> Any:
        if self.settings.lock_step:
            return messages.to_stamp(self._ticks * self.settings.step_s)
        return self.get_clock().now().to_msg()

    def publish_route(self) -> None:
        self.routes.publish(messages.to_path(self.world.path, WORLD_FRAME, self.stamp()))

    def on_command(self, message: Any) -> None:
        if not self.settings.lock_step:
            self.catch_up()
        self.command, self._awaited = messages.from_carla(message), False

    def catch_up(self) -> None:
        self._advance(min(time.monotonic() - self._advanced_s, _MAX_STEP_S))

    def tick(self) -> None:
        """Latency counts from the image's stamp, so nothing may come between stamp and sending.

        Sensors are therefore drawn ahead, and sent on a tick when no other node is being woken.
        """
        self._offer_route()
        self._ticks += 1
        phase = self._ticks % _TICKS_PER_FRAME
        self.catch_up()
        if phase % 2:
            self._publish_odometry()
            if self._expert_may_start:
                self.command = self.world.expert_command()
        elif phase:
            self._draw(ahead_s=(_TICKS_PER_FRAME - phase) * _TICK_S)
        else:
            stamp = self.stamp()
            for device in reversed(self._devices):  # The frame then finds the others there.
                device.send(stamp)
            for device in self._devices:
                device.describe(stamp)

    def _step(self) -> None:
        """Lock-step, at most as fast as real time. Like the bridge, it waits only so long."""
        self._offer_route()
        if self._awaited and time.monotonic() - self._advanced_s < _COMMAND_TIMEOUT_S:
            return
        step_s = self.settings.step_s
        self._ticks += 1
        self._advance(step_s)
        self._awaited = not self.settings.expert_drives
        self._publish_odometry()
        if self._ticks % round(CAMERA_PERIOD_S / step_s) == 0:
            self._draw(ahead_s=0.0)
            for device in self._devices:
                device.describe(self.stamp())
                device.send(self.stamp())

    def _offer_route(self) -> None:
        if (
            not self._routed
            and self.count_subscribers(self._route_name) >= self.settings.route_readers
        ):
            self._routed = True
            self.publish_route()

    def _on_shadow_frame(self, _: Any) -> None:
        self._expert_may_start = True

    def _advance(self, duration_s: float) -> None:
        was_struck, self._advanced_s = self.world.struck, time.monotonic()
        self.world.advance(self.command, duration_s)
        if self.world.struck != was_struck:
            event = interfaces.CarlaCollisionEvent()  # Actor 0 is CARLA's static scenery.
            event.header.stamp = self.stamp()
            self._collisions.publish(event)

    def _draw(self, ahead_s: float) -> None:
        for device in self._devices:
            device.draw(ahead_s)

    def _publish_odometry(self) -> None:
        stamp = self._odometry.header.stamp = self.stamp()
        messages.write_motion(self._odometry, self.world.motion)
        self._odometry.twist.twist.linear.y = float(self.world.car.sideways_mps)
        if self._clocks:
            self._clocks.publish(topics.CLOCK.type(clock=stamp))
        self._odometries.publish(self._odometry)


def _sensors(settings: SimulatorSettings) -> dict[str, Sensor]:
    """The bundle's, with any changes to the first camera."""
    sensors = load_bundle(settings.model).manifest.architecture.sensors
    first, own = next(iter(sensors.items()))
    changes = {
        name.removeprefix("camera_"): value
        for name, value in settings
        if name.startswith("camera_") and value
    }
    return sensors | {first: validate(Camera, own.model_dump() | changes, "The simulator's camera")}
