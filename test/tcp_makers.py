"""A small dataset as TCP's own tools write it, and a model to match. As a script, it trains one."""

import json
import math
import os
import signal
import sys
from pathlib import Path

import cv2
import numpy as np

from timelynet_ros.driving.tcp.presets import TcpShape
from timelynet_ros.engine.architecture import Architecture
from timelynet_ros.selection.space import SearchSpace
from timelynet_ros.sensors import FRONT_CAMERA, Camera

SPACE = SearchSpace(
    stem_channels=(8, 8), widths=(8, 16), base_depths=(1, 1), extra_depths=(0, 1), expands=(1, 2)
)
TINY = Architecture(
    sensors={FRONT_CAMERA: Camera(width=48, height=32)},
    space=SPACE,
    heads=TcpShape(hidden=16, length_scale_m=10),
)
RULE_BRAKED = 2  # The frame in which only the rule-based check brakes.
STEPS, BATCH = 6, 4


def write_run(folder, count=10, roach=True, actions=True):
    """The car drives east, 2 m a frame, with its target 20 m ahead and 3 m to the north."""
    rng = np.random.default_rng(count)
    for part in ("rgb", "measurements", *["supervision"] * actions):
        (folder / part).mkdir(parents=True)
    for n in range(count):
        cv2.imwrite(str(folder / f"rgb/{n:04d}.png"), rng.integers(0, 256, (64, 96, 3), np.uint8))
        pose = {"x": 5.0, "y": 2.0 * n, "theta": math.pi / 2, "speed": 4.0}
        target = {"x_target": 8.0, "y_target": 2.0 * n + 20, "target_command": 1 if n else -1}
        (folder / f"measurements/{n:04d}.json").write_text(json.dumps(pose | target))
        record = {"action": np.float32([0.5, n / 64, 0]), "only_ap_brake": n == RULE_BRAKED}
        if roach:
            record |= {
                "action_mu": np.float32([3, 4 + n]),
                "action_sigma": np.float32([2, 5]),
                "features": rng.random(256, np.float32),
                "value": np.float32(n),
            }
        if actions:
            np.save(folder / f"supervision/{n:04d}.npy", record)
    return folder


def pack_town(town):
    columns = {}
    for run in sorted(town.iterdir()):
        rows = [
            json.loads(path.read_text())
            | np.load(run / f"supervision/{path.stem}.npy", allow_pickle=True).item()
            for path in sorted(run.glob("measurements/*"))
        ]
        for n, row in enumerate(rows[:-4]):
            entry = {"front_img": [f"/{town.name}/{run.name}/rgb/{n:04d}.png"]}
            entry |= {key: row[key] for key in ("speed", "value", "target_command")}
            entry |= {"x_target": row["y_target"], "y_target": row["x_target"]}
            for key, source in {"x": "y", "y": "x", "theta": "theta"}.items():
                entry[f"input_{key}"] = [row[source]]
                entry[f"future_{key}"] = [later[source] for later in rows[n + 1 : n + 5]]
            for source in ("action", "action_mu", "action_sigma", "only_ap_brake", "features"):
                key = source.removesuffix("s")
                entry[key] = row[source]
                entry[f"future_{key}"] = [later[source] for later in rows[n + 1 : n + 5]]
            for key, value in entry.items():
                columns.setdefault(key, []).append(value)
    np.save(town / "packed_data.npy", columns)


def make_trainer(data, checkpoint, team=None, workers=0, **settings):
    from timelynet_ros.recordings.dataset import split_dataset
    from timelynet_ros.training.recipe import Recipe
    from timelynet_ros.training.tcp_lessons import TcpLessons
    from timelynet_ros.training.trainer import Trainer

    frames = split_dataset(data).training
    lessons = TcpLessons(TINY, frames)
    settings = {"steps": STEPS, "batch_size": BATCH, "roach": lessons.roach} | settings
    recipe = Recipe(architecture=TINY, seed=0, frames=len(frames), **settings)
    return Trainer(recipe, lessons, checkpoint, team=team, workers=workers)


def die_while_saving(data, out):
    trainer = make_trainer(data, out / "checkpoint.safetensors")
    trainer.advance()
    trainer.save()
    trainer.advance()
    Path.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    trainer.save()


def train_as_a_team(data, out):
    """Once without a break and once with. Each process has a folder, as if on its own host."""
    from safetensors.torch import save_file

    from timelynet_ros.training.team import join_team

    with join_team("cpu") as team:
        out /= str(team.rank)
        out.mkdir()
        broken = make_trainer(data, out / "resumed", team, processes=team.size)
        broken.advance()
        broken.save()
        for name, step in (("unbroken", 0), ("resumed", 1)):
            trainer = make_trainer(data, out / name, team, processes=team.size)
            assert trainer.step == step
            trainer.run(lambda _: None)
            save_file(trainer.model.state_dict(), out / f"{name}.weights")


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]))
