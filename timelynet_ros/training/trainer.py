"""Carrying out a recipe, in one process or several, from its start or from a checkpoint."""

import os
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable
from pathlib import Path
from typing import Any

import cv2
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.errors import InputError
from timelynet_ros.files import write_atomic
from timelynet_ros.geometry import Array
from timelynet_ros.models.model import Model
from timelynet_ros.models.supernet import ElasticConv, Supernet
from timelynet_ros.models.units import load_model
from timelynet_ros.selection.space import Subnet
from timelynet_ros.training.checkpoint import Checkpoint
from timelynet_ros.training.lessons import Lessons
from timelynet_ros.training.recipe import Plan, Recipe
from timelynet_ros.training.team import Team

_CHECKPOINT_STEPS, _CHECKPOINT_S = 250, 600
_MEMORY_SHARE = 0.8
_DTYPES = {"fp32": None, "bf16": torch.bfloat16, "fp16": torch.float16}


class Trainer:
    """`start` sets the encoder's first weights, unless there is a checkpoint to carry on from."""

    def __init__(
        self,
        recipe: Recipe,
        lessons: Lessons,
        checkpoint: Path,
        init: Bundle | None = None,
        team: Team | None = None,
        start: Callable[[Supernet], None] | None = None,
        workers: int = 0,
    ) -> None:
        self.recipe, self._team = recipe, team or Team()
        self._lessons, self._batches = lessons, _Batches(recipe, lessons, self._team.rank)
        self._encoded: dict[int, Any] = {}
        torch.manual_seed(recipe.seed)
        self.model = load_model(init) if init else Model(recipe.architecture)
        self.model.architecture = recipe.architecture  # Its field of view may not be `init`'s.
        modules: dict[str, nn.Module] = {"model": self.model} | lessons.make_aides()
        self._learners = nn.ModuleDict(modules).to(self._team.device)
        parameters = self._learners.parameters()
        self._optimizer = torch.optim.AdamW(parameters, weight_decay=0.02, fused=True)
        self._scaler = torch.amp.GradScaler(
            self._team.device.type, enabled=recipe.precision == "fp16"
        )
        self._checkpoint = Checkpoint(checkpoint, recipe, modules, self._optimizer, self._scaler)
        self.step = self._checkpoint.restore(self._team.share(self._first_state(start)))
        self._coming = self._load(workers)

    def run(self, progress: Callable[[float], None]) -> None:
        saved_s = time.monotonic()
        while self.step < self.recipe.steps:
            self.advance()
            due = self.step % _CHECKPOINT_STEPS == 0 or time.monotonic() > saved_s + _CHECKPOINT_S
            if due or self.step == self.recipe.steps:
                self.save()
                saved_s = time.monotonic()
            progress(self.step / self.recipe.steps)
        self._coming.close()
        self.model.eval()

    def advance(self) -> float:
        """Take one step and return its loss."""
        plan, teacher = self.recipe.plan(self.step, self._team.rank), None
        batch = self._batch(plan)
        torch.manual_seed(plan.seed)
        self._learners.train()
        if plan.calibration:
            self._calibrate(plan.calibration)
        self.model.encoder.train(self.step < self.recipe.freeze_step)
        self._optimizer.param_groups[0]["lr"] = self.recipe.rate(self.step)

        self._optimizer.zero_grad()
        for subnet in plan.subnets:
            features = self._encode(batch.image, subnet) if plan.key is None else batch.image
            loss, waypoints = self._lessons.loss(self.model.heads, features, batch, teacher)
            self._scaler.scale(loss / len(plan.subnets)).backward()
            teacher = waypoints if teacher is None else teacher
        self._update()
        self.step += 1
        return loss.item()

    def save(self) -> None:
        if self._team.leads:
            write_atomic(self._checkpoint.path, self._checkpoint.capture(self.step), durable=True)

    def _first_state(self, start: Callable[[Supernet], None] | None) -> bytes:
        if not self._team.leads:
            return b""
        if self._checkpoint.path.exists():
            return self._checkpoint.path.read_bytes()
        if start:
            start(self.model.encoder)
        return self._checkpoint.capture(0)

    def _batch(self, plan: Plan) -> Any:
        """With a fixed encoder its `image` holds the features, and is kept for the next epoch."""
        device = self._team.device
        if plan.key is None:
            return _moved(next(self._coming), device, torch.float32)
        if plan.key not in self._encoded:
            batch = next(self._coming)
            with torch.no_grad():
                self.model.encoder.eval()
                features = self._encode(batch.image.to(device), plan.subnets[0])
            batch = batch._replace(image=features)
            batch = _moved(batch, torch.device("cpu"), torch.float16)
            _check_memory(sum(part.nbytes for part in batch), self.recipe)
            # A worker's tensors would each keep a file open.
            self._encoded[plan.key] = batch._make(part.clone() for part in batch)
        return _moved(self._encoded[plan.key], device, torch.float32)

    def _load(self, workers: int) -> Generator[Any, None, None]:
        """The remaining steps' batches, decoded ahead by `workers` processes."""
        if workers:
            cv2.setNumThreads(0)  # Its pool does not survive a fork.
        steps: Iterable[int] = range(self.step, self.recipe.steps)
        if self.recipe.encoder:
            firsts: dict[int | None, int] = {}
            for step in steps:
                firsts.setdefault(self.recipe.plan(step).key, step)
            steps = firsts.values()
        for batch in DataLoader(
            self._batches,
            batch_size=None,
            sampler=list(steps),
            num_workers=workers,
            pin_memory=self._team.device.type == "cuda",
        ):
            if isinstance(batch, InputError):
                raise batch
            yield batch

    def _encode(self, image: Tensor, subnet: Subnet) -> Tensor:
        """The heads stay in FP32: BF16 would round a waypoint 30 m ahead to 12 cm."""
        dtype = _DTYPES[self.recipe.precision]
        with torch.autocast(image.device.type, dtype, enabled=dtype is not None):
            return self.model.encode(image, subnet).float()

    def _update(self) -> None:
        parameters = list(self._learners.parameters())
        # Every process ran the same subnets and terms, so the same parameters have gradients.
        self._team.average(p.grad for p in parameters if p.grad is not None)
        self._scaler.unscale_(self._optimizer)
        norm = nn.utils.clip_grad_norm_(parameters, 2.0)
        # In FP16 the scaler finds its range by overflowing, and skips those steps.
        if not norm.isfinite() and self._scaler.get_scale() <= 1:
            raise InputError(
                f"Training diverged at step {self.step}. Start again with a lower --learning-rate, "
                "or with --precision fp32."
            )
        self._scaler.step(self._optimizer)
        self._scaler.update()

    @torch.no_grad()
    def _calibrate(self, batches: Iterable[tuple[Array, Subnet]]) -> None:
        """Average each variant's statistics over random paths that lead to it."""
        visits: Counter[tuple[ElasticConv, int]] = Counter()

        def weigh_equally(conv: ElasticConv, arguments: tuple[Tensor, int]) -> None:
            key = conv, arguments[1] if len(arguments) > 1 else 0
            visits[key] += 1
            conv.momentum = 1 / visits[key]

        convs = [m for m in self.model.encoder.modules() if isinstance(m, ElasticConv)]
        hooks = [conv.register_forward_pre_hook(weigh_equally) for conv in convs]
        for frames, subnet in batches:
            self._encode(self._batches.of(frames).image.to(self._team.device), subnet)
        for hook in hooks:
            hook.remove()
        # Each process has gathered its own until now, and a checkpoint holds only the leader's.
        self._team.follow(self.model.encoder.buffers())


def _check_memory(batch_bytes: int, recipe: Recipe) -> None:
    batches = min(recipe.steps, recipe.epoch_steps)
    needed, had = batches * batch_bytes, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > _MEMORY_SHARE * had:
        raise InputError(
            f"--encoder would keep {needed / 1e9:.0f} GB of features, and this machine has "
            f"{had / 1e9:.0f} GB of memory. Give fewer frames, or leave --encoder out."
        )


def _moved(batch: Any, device: torch.device, maps: torch.dtype) -> Any:
    """`maps` is the precision for images and features, which are nearly all of a batch."""
    waits = device.type == "cpu"
    return batch._make(
        part.to(device, maps if part.ndim == 4 else None, non_blocking=not waits) for part in batch
    )


class _Batches(Dataset[Any]):
    """This process's batch for each step."""

    def __init__(self, recipe: Recipe, lessons: Lessons, rank: int) -> None:
        self._recipe, self._lessons, self._rank = recipe, lessons, rank

    def __getitem__(self, step: int) -> Any:
        try:
            return self.of(self._recipe.plan(step, self._rank).frames)
        except InputError as error:  # Raised in a worker, its message would gain a traceback.
            return error

    def of(self, indices: Array) -> Any:
        return self._lessons.batch([self._lessons.frames[index] for index in indices])
