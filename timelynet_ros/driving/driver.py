"""One frame's way from sensors to control."""

import itertools
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from timelynet_ros.driving.pipeline import Control, Driving, Observation
from timelynet_ros.driving.registry import make_pipeline
from timelynet_ros.driving.route import Guidance, Turn
from timelynet_ros.driving.vehicle import Command, Motion
from timelynet_ros.engine.runtime import Runtime
from timelynet_ros.geometry import Pose
from timelynet_ros.selection.pacer import Pacer
from timelynet_ros.selection.policy import Choice, Feedback
from timelynet_ros.selection.space import Subnet

_WARM_UP_FRAMES = 3
_MEASURING_MS = 400.0


class Account(NamedTuple):
    """What a frame ran, and how long it took."""

    subnet: Subnet
    feedback: Feedback


class Driver:
    def __init__(self, runtime: Runtime, driving: Driving, clock: Callable[[], float]) -> None:
        self._engine, self._clock, self._costs = runtime.engine, clock, runtime.costs()
        manifest = runtime.bundle.manifest
        pipeline = partial(make_pipeline, manifest.architecture)
        as_bundled = driving.model_copy(update={"controller": manifest.controller})
        self._new_pipeline = partial(pipeline, driving if driving.controller else as_bundled)
        self._judged = pipeline(as_bundled)  # The bundle's action range is for its own controller.
        self._pipeline = self._new_pipeline()
        self._pacer = Pacer(self._costs, clock, self._engine.in_flight)
        self._network_s = 0.0

    def reset(self) -> None:
        """Forget what the controller has accumulated."""
        self._pipeline = self._new_pipeline()

    def drive(self, observation: Observation, choice: Choice, started_s: float) -> Control:
        self._pipeline.prepare(observation, self._engine.inputs)
        units = self._pacer.walk(choice, due_s=started_s + choice.deadline_ms / 1e3)
        before_s = self._clock()
        outputs = self._engine.run(units)
        self._network_s = self._clock() - before_s
        return self._pipeline.control(outputs, observation)

    def account(self, started_s: float, finished_s: float) -> Account:
        """Describe the latest frame. Call this after its control has gone out."""
        subnet = self._costs.space.subnet(self._pacer.units)
        feedback = Feedback(
            latency_ms=1e3 * (finished_s - started_s),
            network_ms=1e3 * self._network_s,
            predicted_ms=self._costs.network_ms(subnet),
            overrun_ms=self._pacer.overrun_ms(finished_s),
        )
        return Account(subnet, feedback)

    def action(self, observation: Observation, subnet: Subnet) -> Command:
        """What `subnet` makes of an observation, untimed and with no history."""
        self._pipeline.prepare(observation, self._engine.inputs)
        outputs = self._engine.run(self._costs.space.units(subnet))
        return self._judged.action(outputs, observation)

    def warm_up(self) -> None:
        """Run the work around the network, whose own units the engine has warmed."""
        for _ in range(_WARM_UP_FRAMES):
            choice = Choice(self._costs.space.smallest, 1.0)
            self.drive(self.blank_observation(), choice, self._clock())
        self.reset()

    def measure_overhead_ms(self, observations: Sequence[Observation] = ()) -> float:
        """Run whole frames, and return how much longer they take than their subnet's profile.

        A middling subnet leaves the caches as cold for the work around it as driving will.
        """
        observations = observations or [self.blank_observation()]
        choice = Choice(self._costs.space.sample(np.random.default_rng(0), size=0.7), 1.0)
        frames = int(np.clip(_MEASURING_MS / self._costs.network_ms(choice.subnet), 5, 100))
        outside, beyond_profile = [], []
        for observation in itertools.islice(itertools.cycle(observations), frames):
            started_s = self._clock()
            self.drive(observation, choice, started_s)
            feedback = self.account(started_s, self._clock()).feedback
            outside.append(feedback.latency_ms - feedback.network_ms)
            beyond_profile.append(feedback.latency_ms - feedback.predicted_ms)
        self.reset()
        return max(statistics.median(outside), statistics.median(beyond_profile))

    def blank_observation(self) -> Observation:
        sensors = self._engine.bundle.manifest.architecture.sensors
        readings = {name: sensor.blank() for name, sensor in sensors.items()}
        return Observation(
            readings, Motion(0.0, Pose(0, 0, 0), 0.0), Guidance((30.0, 0.0), Turn.FOLLOW)
        )
