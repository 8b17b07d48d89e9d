"""The learners of one run: the processes that `torchrun` starts, or this one alone."""

import atexit
import contextlib
import dataclasses
import os
from collections.abc import Iterator, Sequence
from typing import Self, TypeVar

import torch
from torch import Tensor, distributed

from elf._native import Error

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Team:
    """All members see the same games and take the same steps, each on its part of a batch.

    Each must make the same calls in the same order. In a team of one they cost nothing.
    """

    rank: int = 0
    size: int = 1
    on_this_machine: int = 1

    @classmethod
    def join(cls) -> Self:
        """Uses the default process group, which it starts if this is a process of `torchrun`."""
        local = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
        if distributed.is_torchelastic_launched() and not distributed.is_initialized():
            if local == int(os.environ["WORLD_SIZE"]):
                os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
            distributed.init_process_group("gloo")
            atexit.register(distributed.destroy_process_group)
        if not distributed.is_initialized():
            return cls()
        return cls(distributed.get_rank(), distributed.get_world_size(), local)

    @property
    def leads(self) -> bool:
        """The leader holds the folder, shows the progress, and drives any Ray cluster."""
        return self.rank == 0

    def part(self, count: int) -> slice:
        """This member's share of so many rows."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def share_of(self, devices: list[str]) -> list[str]:
        """The members on a machine take its devices in turn, and share them if they are few."""
        first = self.rank % self.on_this_machine
        return devices[first :: self.on_this_machine] or (devices * self.size)[first : first + 1]

    def follow(self, value: T) -> T:
        """The leader's `value`."""
        values = [value]
        if self.size > 1:
            with _contact():
                distributed.broadcast_object_list(values, 0)
        return values[0]

    def gather(self, items: list[T]) -> list[T]:
        """Everyone's `items`, in the order of the ranks."""
        lists = [items] * self.size
        if self.size > 1:
            with _contact():
                distributed.all_gather_object(lists, items)
        return [item for each in lists for item in each]

    def largest(self, *values: float) -> Sequence[float]:
        if self.size == 1:
            return values
        tensor = torch.tensor(values, dtype=torch.float64)
        with _contact():
            distributed.all_reduce(tensor, distributed.ReduceOp.MAX)
        return tensor.tolist()

    def any(self, condition: bool) -> bool:
        return bool(self.largest(condition)[0])

    def add_up(self, tensors: Sequence[Tensor]) -> None:
        """Replaces each tensor with its sum over the members."""
        if self.size == 1:
            return
        flat = torch.cat([tensor.flatten().cpu() for tensor in tensors])
        with _contact():
            distributed.all_reduce(flat)
        for tensor, total in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(total.view(tensor.shape))


@contextlib.contextmanager
def _contact() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise Error(f"another learner has stopped, or cannot be reached: {error}") from None
