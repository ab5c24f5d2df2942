"""From datasets to a finished bundle."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from timelynet_ros.driving.registry import default_controller, make_pipeline, part
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.engine.bundle import MANIFEST, Bundle, Provenance
from timelynet_ros.errors import InputError
from timelynet_ros.files import require_empty
from timelynet_ros.geometry import Array
from timelynet_ros.models.model import Model
from timelynet_ros.models.supernet import Supernet
from timelynet_ros.models.units import load_model
from timelynet_ros.recordings.dataset import Frames
from timelynet_ros.training import pretrained
from timelynet_ros.training.datasets import TrainingData, read_datasets
from timelynet_ros.training.export import (
    PROPOSER_STEPS,
    QUALITY_SUBNETS,
    SAMPLE_FRAMES,
    round_weights,
    write_bundle,
)
from timelynet_ros.training.lessons import Lessons
from timelynet_ros.training.quality import fit_quality
from timelynet_ros.training.recipe import Recipe
from timelynet_ros.training.survey import Survey
from timelynet_ros.training.team import DeviceName, Precision, join_team
from timelynet_ros.training.trainer import Trainer

CHECKPOINT = "checkpoint.safetensors"

_QUALITY_VIEWS = 128
_RESNET_RATE = 1e-4  # TCP's. The small presets' rate would wipe out what ImageNet taught.
_MOST_WORKERS = 8
_STEPS_SHARE = 0.95  # Of the progress. Writing the bundle takes a minute or more.


class Options(NamedTuple):
    """None leaves the choice to the preset and the device."""

    imagenet: Path | bool | None = None  # A file of weights, or whether to download them.
    batch_size: int = 32
    learning_rate: float | None = None
    device: DeviceName = "auto"
    precision: Precision | None = None
    workers: int | None = None
    encoder: Bundle | None = None  # Lends its encoder, which then stays as it is.


def train(
    data: Sequence[Path],
    folder: Path,
    name: str,
    architecture: Architecture,
    steps: int,
    seed: int,
    progress: Callable[[float], None],
    init: Bundle | None = None,
    options: Options = Options(),  # noqa: B008 - it is immutable
) -> Provenance | None:
    """Train into `folder`, carrying on from the checkpoint there if there is one.

    Under torchrun only the first process writes the bundle, and the others return None.
    """
    if (lender := options.encoder) and (
        init or not lender.trained or lender.space != architecture.space
    ):
        raise InputError(
            f"--encoder needs a trained model with {name}'s search space, and no --init. "
            f"{lender.label} cannot lend its encoder here."
        )
    resnet = _imagenet_source(name, init or lender, options.imagenet)
    weights = options.imagenet if isinstance(options.imagenet, Path) else None
    with join_team(options.device) as team:
        if team.leads:
            _claim(folder)
        found = read_datasets(data, architecture, name)
        lessons = part(architecture, "lessons")(found.architecture, found.frames)
        usual_rate = _RESNET_RATE if resnet or (init and name in pretrained.SOURCES) else None
        recipe = Recipe(
            architecture=found.architecture,
            steps=steps,
            seed=seed,
            frames=len(found.frames),
            init=init.digest if init else None,
            encoder=lender.digest if lender else None,
            imagenet=bool(resnet),
            batch_size=options.batch_size,
            processes=team.size,
            precision=options.precision or team.best_precision,
            learning_rate=options.learning_rate or usual_rate,
            roach=lessons.roach,
        )
        start = partial(_borrow, lender) if lender else None
        if resnet:
            start = partial(pretrained.start_from_imagenet, resnet=resnet, path=weights)
        workers = (
            min(team.spare_cores, _MOST_WORKERS) if options.workers is None else options.workers
        )
        trainer = Trainer(recipe, lessons, folder / CHECKPOINT, init, team, start, workers)
        trainer.run(lambda share: progress(_STEPS_SHARE * share))
    if not team.leads:
        return None
    provenance = _finish(folder, name, trainer.model, recipe, found, lessons, init or lender)
    progress(1.0)
    return provenance


def _borrow(lender: Bundle, encoder: Supernet) -> None:
    encoder.load_state_dict(load_model(lender).encoder.state_dict())


def _imagenet_source(name: str, init: Bundle | None, wish: Path | bool | None) -> str | None:
    source = None if init or wish is False else pretrained.SOURCES.get(name)
    if wish and not source:
        raise InputError(
            f"--imagenet fits only a new {', '.join(pretrained.SOURCES)}. Leave it out."
        )
    return source


def _claim(folder: Path) -> None:
    if (folder / MANIFEST).exists():
        raise InputError(f"{folder} already holds a bundle. Choose another --out.")
    if not (folder / CHECKPOINT).exists():
        require_empty(folder)
    for torn in folder.glob(f".{CHECKPOINT}.*.partial"):  # From a run that was killed mid-write.
        torn.unlink()


def _finish(
    folder: Path,
    name: str,
    model: Model,
    recipe: Recipe,
    data: TrainingData,
    lessons: Lessons,
    init: Bundle | None,
) -> Provenance:
    """A short trial run gets a proportionally short finish."""
    round_weights(model)
    views = next(iter(make_pipeline(model.architecture).inputs.values()))[0]
    held_out = _spread(
        data.held_out, min(_QUALITY_VIEWS // views, recipe.steps * recipe.batch_size)
    )
    observations = [frame.observation() for frame in held_out]
    survey = Survey(model, observations, min(QUALITY_SUBNETS, recipe.steps))
    earlier = [init.manifest.trained_on.source] if init and init.manifest.trained_on else []
    sources = "; ".join(dict.fromkeys(info.source for info in data.infos))
    provenance = Provenance(
        source="; then ".join([*earlier, *["ImageNet"] * recipe.imagenet, sources]),
        lens=next((info.lens for info in data.infos if info.lens), None),
        towns=data.towns,
        frames=recipe.frames,
        steps=recipe.steps,
        seed=recipe.seed,
        waypoint_error_m=_waypoint_errors(survey, lessons.waypoints(held_out)),
    )
    # Any other controller needs a control branch, which only recorded actions keep in step.
    keeps = init and recipe.init and lessons.actions
    controller = (
        init.manifest.controller if init and keeps else default_controller(model.architecture)
    )
    quality, proposer_steps = fit_quality(survey, controller), min(PROPOSER_STEPS, recipe.steps)
    samples = [frame.observation() for frame in _spread(data.frames, SAMPLE_FRAMES)]
    write_bundle(
        folder, name, model.cpu(), samples, quality, provenance, proposer_steps, controller
    )
    return provenance


def _spread(frames: Frames, count: int) -> list[Any]:
    picks = np.random.default_rng(0).choice(len(frames), min(count, len(frames)), replace=False)
    return [frames[index] for index in picks]


def _waypoint_errors(survey: Survey, truth: Array) -> dict[str, float]:
    space = survey.model.architecture.space
    errors = {
        name: np.linalg.norm(survey.outputs[subnet]["waypoints"] - truth, axis=-1)
        for name, subnet in (("smallest", space.smallest), ("largest", space.largest))
    }
    return {name: float(np.nanmean(error)) for name, error in errors.items()}
