"""The record of one policy's run, from which every figure is computed."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from timelynet_ros.driving.pipeline import Observation
from timelynet_ros.driving.vehicle import Command
from timelynet_ros.evaluation.scoring import RouteScore
from timelynet_ros.selection.space import Subnet
from timelynet_ros.sensors import Sensor

MAX_SAMPLES = 256

_SAMPLES_BYTES, _FEWEST_SAMPLES = 2**28, 16


def affordable_samples(sensors: Mapping[str, Sensor]) -> int:
    """Large sensors get fewer, so that the samples take about 256 MiB at most."""
    frame_bytes = sum(sensor.blank().nbytes for sensor in sensors.values())
    return min(max(_SAMPLES_BYTES // frame_bytes, _FEWEST_SAMPLES), MAX_SAMPLES)


class FrameRow(NamedTuple):
    stamp_s: float
    speed_mps: float
    deadline_ms: float
    latency_ms: float
    predicted_ms: float  # The profiled cost of the whole frame, for the subnet that ran.
    network_ms: float  # The part of the latency spent in the network.
    waited_ms: float
    commanded_s: float  # When the command went out.
    subnet: Subnet
    command: Command

    @property
    def missed(self) -> bool:
        return not self.latency_ms <= self.deadline_ms


@dataclass
class RunLog:
    policy: str
    largest_ms: float
    rows: list[FrameRow] = field(default_factory=list)
    samples: dict[int, Observation] = field(default_factory=dict)  # By row.
    routes: list[RouteScore] = field(default_factory=list)
    events: list[tuple[float, str]] = field(default_factory=list)
    skipped_frames: int = 0
    gate_fallbacks: int = 0
    extras: dict[str, float] = field(default_factory=dict)
    max_samples: int = MAX_SAMPLES
    _rng: random.Random = field(default_factory=lambda: random.Random(0))

    def add(self, row: FrameRow, observation: Observation | None) -> None:
        """Keep every row, and a random sample of what the network saw.

        Every nth frame would be the same few pictures when a short run is repeated.
        """
        self.rows.append(row)
        if observation and self._rng.randrange(len(self.rows)) < self.max_samples:
            if len(self.samples) == self.max_samples:
                del self.samples[self._rng.choice(list(self.samples))]
            self.samples[len(self.rows) - 1] = observation

    def append(self, other: "RunLog") -> None:
        """Continue with another route's log, whose times start at zero."""
        first, late_s = len(self.rows), self.rows[-1].commanded_s if self.rows else 0.0
        self.samples |= {first + index: sample for index, sample in other.samples.items()}
        self.rows += [
            row._replace(stamp_s=row.stamp_s + late_s, commanded_s=row.commanded_s + late_s)
            for row in other.rows
        ]
        self.routes += other.routes
        self.gate_fallbacks += other.gate_fallbacks
