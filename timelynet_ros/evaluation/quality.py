"""Control quality: how close a subnet's action is to the supernet's (the paper's §4.3)."""

import numpy as np
from numpy.typing import ArrayLike

from timelynet_ros.driving.driver import Driver
from timelynet_ros.driving.pipeline import Observation
from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.evaluation.log import RunLog
from timelynet_ros.geometry import Array
from timelynet_ros.selection.space import Subnet


def control_quality(actions: ArrayLike, supernet: ArrayLike, action_range: ArrayLike) -> Array:
    """From 0 to 1 for each action. The last axis is throttle, brake and steering."""
    difference = np.abs(np.subtract(actions, supernet)) / np.asarray(action_range)
    return np.asarray(1 - np.minimum(difference, 1.0).mean(axis=-1))


def run_quality(log: RunLog, driver: Driver, bundle: Bundle) -> float | None:
    """The mean over a run's frames, with zero for each miss.

    Running the supernet beside a timed frame would disturb it, so the log's sample of frames is
    run again afterwards. Misses are counted over all frames.
    """
    on_time = sum(not row.missed for row in log.rows) / max(len(log.rows), 1)

    def quality(observation: Observation, subnet: Subnet) -> float:
        if subnet == bundle.space.largest:  # It cannot differ from itself.
            return 1.0
        ours, supernet = (driver.action(observation, s) for s in (subnet, bundle.space.largest))
        return float(control_quality(ours, supernet, bundle.manifest.action_range))

    qualities = [
        quality(observation, log.rows[index].subnet)
        for index, observation in log.samples.items()
        if not log.rows[index].missed
    ]
    if not qualities:
        return 0.0 if log.rows and not on_time else None
    return on_time * float(np.mean(qualities))
