"""The Ray actor, which hosts the same games and compiled model as a run without Ray."""

import collections
import dataclasses
import tempfile
from pathlib import Path
from typing import Any, Self

import ray
import torch

from elf import _native, plugins
from elf._native import Error
from elf.model import Model, load
from elf.rollouts import Array
from elf.supply import Order, Starter, Weights

PERIOD = 0.2  # A worker answers after at most so many seconds, and then gets any new weights.


@dataclasses.dataclass(frozen=True)
class Update:
    """Weights as they travel: Ray stores the memory of arrays as it is."""

    version: int
    arrays: dict[str, dict[str, Array]]

    @classmethod
    def of(cls, version: int, weights: Weights) -> Self:
        return cls(
            version,
            {
                role: {name: tensor.numpy(force=True) for name, tensor in state.items()}
                for role, state in weights.items()
            },
        )

    def weights(self) -> Weights:
        return {
            role: {name: torch.tensor(array) for name, array in state.items()}
            for role, state in self.arrays.items()
        }


@dataclasses.dataclass(frozen=True)
class Kit:
    """What a worker needs once, so that it needs no file of the learner's."""

    version: str
    plugins: plugins.Bundle
    model_file: bytes

    @classmethod
    def of(cls, order: Order[Any]) -> Self:
        with tempfile.NamedTemporaryFile() as file:
            order.model.save(file.name)
            return cls(_native.VERSION, plugins.bundle(order.game), Path(file.name).read_bytes())


def build_model(model_file: bytes) -> Model:
    """On the GPU that Ray gave this worker, if any. Later weights go through `with_weights`."""
    device = "cuda" if ray.get_gpu_ids() else "cpu"
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(model_file)
        return load(file.name, threads=1, device=device)


class Worker:
    """It only answers calls, and Ray runs each at most once, so no result can arrive twice."""

    def start(
        self, kit: Kit, starter: Starter[Any], update: Update, threads: int, seed: int
    ) -> list[Any]:
        if kit.version != _native.VERSION:
            raise Error(f"it has elf {_native.VERSION}, and the learner has {kit.version}")
        torch.set_num_threads(1)  # The games' threads take all the CPUs.
        kit.plugins.load()
        model = build_model(kit.model_file).with_weights(update.weights()["actor"])
        self._games = starter(model, threads, seed)
        self._version = update.version
        # For each result that may be waiting, the oldest weights that it can have ended with.
        self._waiting: collections.deque[int] = collections.deque()
        return []

    def exchange(self, update: Update | None, most: int) -> list[tuple[int, Any]]:
        """Takes any new weights, and gives up to `most` results, each with its weights' version."""
        if update is not None:
            self._games.set_weights(update.weights())
            self._waiting += [self._version] * (self._games.backlog - len(self._waiting))
            self._version = update.version
        results = self._games.take(PERIOD, most)
        versions = [self._waiting.popleft() if self._waiting else self._version for _ in results]
        if len(results) < most:
            self._waiting.clear()
        return list(zip(versions, results, strict=True))
