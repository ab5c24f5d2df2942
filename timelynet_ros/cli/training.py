"""`timelynet collect` and `train`. `make nano` has the shipped bundle's recipe."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from timelynet_ros.cli import bag_options
from timelynet_ros.cli.options import require_training
from timelynet_ros.errors import InputError

Preset = Annotated[
    str,
    Option(
        metavar="NAME",
        help="Which model, and so which sensors: nano, orin, paper, resnet34/50/101/152, "
        "interfuser-nano or interfuser.",
    ),
]


def collect(
    out: Annotated[Path, Option(help="The dataset's folder. A stopped run carries on there.")],
    towns: Annotated[int, Option(min=1, max=10_000, help="How many towns to generate.")] = 300,
    frames_per_town: Annotated[
        int, Option(min=4, max=40_000, help="How many frames to draw in each.")
    ] = 400,
    preset: Preset = "nano",
    seed: Annotated[int, Option(min=0, max=10_000, help="Chooses another set of towns.")] = 0,
    maps: Annotated[
        list[Path] | None,
        Option("--map", help="An OpenDRIVE file to drive in three towns of ten. Repeatable."),
    ] = None,
    dagger: Annotated[
        str | None,
        Option(metavar="BUNDLE", help="Let this model drive, and keep the frames where it errs."),
    ] = None,
    from_bag: bag_options.FromBag = None,
    camera_topic: bag_options.Camera = None,
    camera_info: bag_options.CameraInfo = None,
    speed: bag_options.Speed = None,
) -> None:
    """Write a training set from generated towns and the simulator's expert, or from rosbags."""
    from timelynet_ros.cli.console import ProgressBar, say
    from timelynet_ros.driving import registry
    from timelynet_ros.engine.bundle import load_bundle

    if from_bag and (maps or dagger):
        raise InputError("--map and --dagger need the simulator. Leave them out with --from-bag.")
    driver = load_bundle(dagger) if dagger else None
    if driver and not driver.trained:
        raise InputError(f"{driver.label} cannot drive. Give --dagger a trained bundle.")
    architecture = driver.manifest.architecture if driver else registry.preset(preset)
    if from_bag:
        from timelynet_ros.recordings.bags.topics import Wishes
        from timelynet_ros.recordings.dataset import PIPELINE
        from timelynet_ros.training.from_bag import collect_bags

        if architecture.heads.pipeline != PIPELINE:
            raise InputError(f"A bag lacks the labels that {preset} needs. Leave out --from-bag.")
        wishes = Wishes(camera_topic, camera_info, speed)
        with ProgressBar("Collecting") as progress:
            notes = collect_bags(out, from_bag, architecture.camera, wishes, progress)
        say("\n".join(notes))
        return
    if camera_topic or camera_info or speed:
        raise InputError("Topics can be named only with --from-bag. Add the bag.")
    from timelynet_ros.training import collect as collector

    job = collector.Collection(
        architecture, seed, frames_per_town, tuple(maps or ()), driver.folder if driver else None
    )
    with ProgressBar("Collecting") as progress:
        collector.collect(out, job, towns, progress)
    say(f"{towns * frames_per_town} frames are in {out}.")


def train(
    data: Annotated[list[Path], Argument(help="Datasets: from `timelynet collect`, or published.")],
    out: Annotated[Path, Option(help="The bundle's folder. A stopped run carries on there.")],
    steps: Annotated[int, Option(min=1, help="How many batches to learn from.")] = 12_000,
    preset: Preset = "nano",
    seed: Annotated[int, Option(min=0, help="Seeds the run's random draws.")] = 0,
    init: Annotated[
        str | None, Option(metavar="BUNDLE", help="Fine-tune this model, in place of --preset.")
    ] = None,
    encoder: Annotated[
        str | None,
        Option(metavar="BUNDLE", help="Keep this model's encoder, and train only new heads on it."),
    ] = None,
    imagenet: Annotated[
        str | None,
        Option(
            metavar="FILE|none",
            help="Where paper and the ResNets start. Default: timm's weights, downloaded.",
        ),
    ] = None,
    batch_size: Annotated[int, Option(min=2, help="Frames a step, in each process.")] = 32,
    learning_rate: Annotated[
        float | None, Option(min=1e-9, max=1, help="The peak. Default: the preset's.")
    ] = None,
    device: Annotated[
        Literal["auto", "cpu", "cuda"], Option(help="auto takes a GPU where PyTorch finds one.")
    ] = "auto",
    precision: Annotated[
        Literal["fp32", "bf16", "fp16"] | None,
        Option(help="The encoder's. Default: fp32 on a CPU, and the best half precision on a GPU."),
    ] = None,
    workers: Annotated[
        int | None, Option(min=0, help="Processes that decode images. Default: 0, or 8 for a GPU.")
    ] = None,
) -> None:
    """Train a model, and write it as a bundle for --model.

    For several GPUs or hosts: torchrun --nproc-per-node N -m timelynet_ros.cli train ...
    """
    require_training("Training")
    from timelynet_ros.cli.console import ProgressBar, say
    from timelynet_ros.driving import registry
    from timelynet_ros.engine.bundle import load_bundle
    from timelynet_ros.training import train as training

    start = load_bundle(init) if init else None
    if start and not start.trained:
        raise InputError(f"{start.label} has nothing to fine-tune. Use --preset instead of --init.")
    name = start.manifest.name if start else preset
    architecture = start.manifest.architecture if start else registry.preset(preset)
    weights = None if imagenet is None else imagenet != "none" and Path(imagenet)
    lender = load_bundle(encoder) if encoder else None
    options = training.Options(
        weights, batch_size, learning_rate, device, precision, workers, lender
    )
    speaks = os.environ.get("RANK", "0") == "0"
    with ProgressBar("Training") if speaks else nullcontext(lambda _: None) as progress:
        origin = training.train(
            data, out, name, architecture, steps, seed, progress, start, options
        )
    if origin:
        for subnet, error_m in origin.waypoint_error_m.items():
            say(f"Waypoint error of the {subnet} subnet, on held-out frames: {error_m:.2f} m")
        say(f"The bundle is in {out}. Try it with --model {out}.")
