"""The frames that PPO and IMPALA learn from, and their advantages."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from elf import _native

Array = NDArray[Any]


class Frames(dict[str, Array]):
    """Arrays of [time, players, ...], by key."""

    @property
    def length(self) -> int:
        return int(self["step"].shape[0])

    @property
    def width(self) -> int:
        return int(self["step"].shape[1])

    def take(self, columns: Array) -> Self:
        return type(self)({key: array.take(columns, axis=1) for key, array in self.items()})

    def columns(self, part: slice) -> Self:
        return type(self)({key: array[:, part] for key, array in self.items()})

    def count_parts(self, most_frames: int) -> int:
        """The groups of whole columns that it takes, if each has about `most_frames` at most."""
        return min(math.ceil(self.length * self.width / most_frames), self.width)

    def split(self, most_frames: int) -> Iterator[Self]:
        """Into nearly equal groups of whole columns."""
        parts = self.count_parts(most_frames)
        for part in range(parts):
            yield self.columns(slice(self.width * part // parts, self.width * (part + 1) // parts))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """A copy, with the columns of all."""
        return cls({key: np.concatenate([part[key] for part in parts], 1) for key in parts[0]})

    def unchained(self) -> Self:
        """With each frame as a column of its own."""
        return type(self)({key: a.reshape(1, -1, *a.shape[2:]) for key, a in self.items()})


def advantages(
    frames: Frames,
    values: Array,
    gamma: float,
    trace_decay: float,
    ratios: Array | None = None,
    max_ratio: float = 1,
) -> tuple[Array, Array]:
    """Advantages and value targets for all but the last frames: by V-trace, or without `ratios`
    by generalised advantage estimation. An episode's last frame has no advantage."""
    ends = frames["terminated"], frames["truncated"]
    return _native.advantages(
        frames["reward"], *ends, values, ratios, gamma, trace_decay, max_ratio
    )
