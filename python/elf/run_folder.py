"""The folder of a training run: its checkpoints, its model and its logs."""

import dataclasses
import fcntl
import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import safetensors
import torch
from torch import Tensor, nn

from elf._native import Error, save_tensors
from elf.muon import Muon

FORMAT = "elf-checkpoint"
VERSION = 1
# Those of a model, and of a game's observations.
DTYPES = torch.bool, torch.uint8, torch.int32, torch.int64, torch.float32, torch.float64
MODEL_NAME = "model.safetensors"
CHECKPOINT_NAME = r"checkpoint-([0-9]+)\.safetensors"
# What a run that was killed while writing leaves behind.
PARTIAL_NAME = rf"({CHECKPOINT_NAME}|{re.escape(MODEL_NAME)})\.[0-9a-f]{{8}}\.partial"


@dataclasses.dataclass
class Checkpoint:
    """All that a run needs to go on: groups of named tensors, and plain numbers."""

    tensors: dict[str, dict[str, Tensor]]
    counters: dict[str, Any]
    settings: dict[str, Any]


class RunFolder:
    """Holds a folder for one run, from construction until the `with` block ends.

    The folder must be new, empty or an earlier run of the same algorithm on the same game. It
    keeps the newest `kept` checkpoints.
    """

    def __init__(self, path: Path, algorithm: str, game: str, kept: int = 2) -> None:
        self.model_path = path / MODEL_NAME
        self.log_path = path / "logs"
        self._path = path
        self._kept = kept
        self._identity = {"algorithm": algorithm, "game": game}
        if path.exists() and not path.is_dir():
            raise Error(f"{path} is a file, not a folder; choose another --out")
        path.mkdir(parents=True, exist_ok=True)
        self._lock = os.open(path, os.O_RDONLY)
        try:
            self._claim(path)
        except BaseException:
            os.close(self._lock)
            raise

    def _claim(self, path: Path) -> None:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Error(f"{path} is in use by another run") from None
        entries = set(path.iterdir())
        leftovers = {entry for entry in entries if re.fullmatch(PARTIAL_NAME, entry.name)}
        if not self.checkpoints() and (others := entries - leftovers):
            raise Error(
                f"{path} holds {min(others).name} but no run to resume; choose another --out"
            )
        for partial in leftovers:
            partial.unlink()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._lock)

    def checkpoints(self) -> dict[int, Path]:
        """By their numbers, the newest first."""
        matches = (re.fullmatch(CHECKPOINT_NAME, entry.name) for entry in self._path.iterdir())
        found = {int(match[1]): self._path / match[0] for match in matches if match}
        return dict(sorted(found.items(), reverse=True))

    def save(self, checkpoint: Checkpoint) -> None:
        """Old checkpoints go only once the new one is safely on the disk."""
        tensors = {
            f"{group}/{name}": tensor.contiguous().numpy(force=True)
            for group, members in checkpoint.tensors.items()
            for name, tensor in members.items()
        }
        metadata = {"format": FORMAT, "version": str(VERSION), **self._identity}
        metadata["counters"] = json.dumps(checkpoint.counters)
        metadata["settings"] = json.dumps(checkpoint.settings)
        older = self.checkpoints()
        path = self._path / f"checkpoint-{max(older, default=0) + 1:06}.safetensors"
        save_tensors(path, tensors, metadata)
        for old in list(older.values())[self._kept - 1 :]:
            old.unlink()

    def load(self) -> Checkpoint | None:
        if not (paths := list(self.checkpoints().values())):
            return None
        path = paths[0]
        try:
            with safetensors.safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
                self._check(path, metadata)
                checkpoint = Checkpoint(
                    {}, *(json.loads(metadata[key]) for key in ("counters", "settings"))
                )
                if not all(isinstance(x, dict) for x in (checkpoint.counters, checkpoint.settings)):
                    raise ValueError("its counters and settings must be objects")
                for key in file.keys():  # noqa: SIM118 (the file is no mapping)
                    group, name = key.split("/", 1)
                    checkpoint.tensors.setdefault(group, {})[name] = _finite(
                        key, file.get_tensor(key)
                    )
        except Error:
            raise
        # Torch refuses an impossible shape with either of the last two.
        except (
            safetensors.SafetensorError,
            KeyError,
            ValueError,
            TypeError,
            RuntimeError,
        ) as error:
            advice = f"; move it away to resume from {paths[1].name}" if paths[1:] else ""
            raise Error(f"{path} is damaged or cut off: {error!s:.200}{advice}") from None
        return checkpoint

    def _check(self, path: Path, metadata: Mapping[str, str]) -> None:
        if metadata.get("format") != FORMAT:
            raise Error(f"{path} is not a checkpoint of elf; choose another --out")
        if metadata["version"] != str(VERSION):
            raise Error(f"{path} has format version {metadata['version']:.20}; elf reads {VERSION}")
        for key, wanted in self._identity.items():
            if metadata[key] != wanted:
                raise Error(f"{path.parent} holds a run of {metadata[key]:.200}, not of {wanted}")


def _finite(name: str, tensor: Tensor) -> Tensor:
    """A copy."""
    if tensor.dtype not in DTYPES or not tensor.isfinite().all():
        raise ValueError(f"'{name:.100}' holds numbers that no run saves")
    return tensor.clone()


def check_counters(stored: Mapping[str, Any], fresh: Mapping[str, Any]) -> None:
    """Raises unless each is of the kind that a fresh run has: a count, a number, or numbers."""

    def is_number(value: Any) -> bool:
        return type(value) in (int, float) and abs(value) < 2**62

    for name, example in fresh.items():
        value = stored[name]
        if isinstance(example, list):
            fits = isinstance(value, list) and all(map(is_number, value))
        else:
            is_count = type(value) is int and value >= 0
            fits = is_number(value) and (is_count or isinstance(example, float))
        if not fits:
            raise ValueError(f"{name} cannot be {value!s:.40}")


def find_misfit(
    network: nn.Module, tensors: Mapping[str, Tensor], pruned: Sequence[nn.Module]
) -> str | None:
    """Why `tensors` are not of this network. Only `pruned` layers may have other block counts."""
    free = {
        f"{name}.{key}".lstrip(".")
        for name, layer in network.named_modules(remove_duplicate=False)
        if layer in pruned
        for key in ("weight", "gates")
    }

    def describe(state: Mapping[str, Tensor], name: str) -> str:
        if name not in state:
            return "absent"
        kind = "" if state[name].dtype == torch.float32 else f"{state[name].dtype} "
        return f"{kind}{list(state[name].shape[name in free :])}"

    current = network.state_dict()
    for name in [*current, *tensors]:
        if (stored := describe(tensors, name)) != (wanted := describe(current, name)):
            return f"'{name}' is {stored} there and {wanted} here"
    return None


def optimiser_tensors(optimiser: torch.optim.Optimizer) -> dict[str, Tensor]:
    return {
        f"{index}.{name}": tensor
        for index, state in optimiser.state_dict()["state"].items()
        for name, tensor in state.items()
    }


def restore_optimiser(optimiser: torch.optim.Optimizer, tensors: Mapping[str, Tensor]) -> None:
    """Restores the running averages. Rates and other settings stay as they are."""
    state: dict[int, dict[str, Tensor]] = {}
    shapes = dict(enumerate(p.shape for group in optimiser.param_groups for p in group["params"]))
    for key, tensor in tensors.items():
        index, name = key.split(".", 1)
        if int(index) not in shapes or tensor.shape != (
            () if name == "step" else shapes[int(index)]
        ):
            raise Error(
                "the run to resume trained other weights of this network than are trained now"
            )
        state.setdefault(int(index), {})[name] = tensor
    # The fused optimisers trust their state.
    names = {"velocity"} if isinstance(optimiser, Muon) else {"step", "exp_avg", "exp_avg_sq"}
    if any(set(each) != names for each in state.values()):
        raise ValueError("an optimiser's state is not whole")
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
