"""How a pipeline's training set lies on disk. Collecting needs no torch."""

from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np

from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.recordings.dataset import Split
from timelynet_ros.sim.world import World
from timelynet_ros.training.moments import Moment


class Layout(ABC):
    def __init__(self, architecture: Architecture) -> None:
        self.architecture = architecture

    @abstractmethod
    def write(
        self,
        town: Path,
        run: int,
        number: int,
        world: World,
        moment: Moment,
        rng: np.random.Generator,
    ) -> None:
        """Label a moment, and store it as one frame of a run."""

    @abstractmethod
    def index(self, root: Path) -> None:
        """Make the finished towns readable."""

    @abstractmethod
    def read(self, root: Path) -> Split:
        """Its frames are read when they are asked for."""
