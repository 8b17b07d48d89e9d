"""Past versions of a network, for it to play against."""

import random
from collections.abc import Mapping

from torch import Tensor, nn


class Pool:
    """Up to `size` snapshots. A new one replaces a random one, so that some old ones stay."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._snapshots: list[dict[str, Tensor]] = []

    def add(self, network: nn.Module, chance: random.Random) -> None:
        if len(self._snapshots) >= self._size:
            self._snapshots = chance.sample(self._snapshots, self._size - 1)
        self._snapshots.append({name: t.clone() for name, t in network.state_dict().items()})

    def draw(self, chance: random.Random) -> dict[str, Tensor] | None:
        """Half of the time None, for the current version, and otherwise any snapshot."""
        if not self._snapshots or chance.random() < 0.5:
            return None
        return chance.choice(self._snapshots)

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{index}/{name}": tensor
            for index, snapshot in enumerate(self._snapshots)
            for name, tensor in snapshot.items()
        }

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        snapshots: dict[int, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            index, name = key.split("/", 1)
            snapshots.setdefault(int(index), {})[name] = tensor
        self._snapshots = [snapshots[index] for index in sorted(snapshots)]
