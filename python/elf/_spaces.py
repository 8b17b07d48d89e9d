"""A game's observations, actions and masks, in Gymnasium's terms."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from elf._native import ActionSpec, Game, TensorSpec

Space = spaces.Space[Any]


def observation_space(game: Game) -> Space:
    return _one_or_dict({spec.name: _box(spec) for spec in game.observations})


def action_space(game: Game) -> Space:
    return _one_or_dict({part.name: _part_space(part) for part in game.actions})


def structured_mask(parts: list[ActionSpec], flat: NDArray[np.int8]) -> Any:
    """A flat legal mask, in the form that the action space's `sample` takes."""
    masks: dict[str, Any] = {}
    for part in parts:
        own, flat = flat[: part.count * part.choices], flat[part.count * part.choices :]
        if part.choices == 0:
            masks[part.name] = None
        else:
            masks[part.name] = own if part.count == 1 else tuple(own.reshape(part.count, -1))
    return masks if len(parts) > 1 else masks[parts[0].name]


def _one_or_dict(named: Mapping[str, Space]) -> Space:
    return spaces.Dict(list(named.items())) if len(named) > 1 else next(iter(named.values()))


def _box(spec: TensorSpec) -> Space:
    dtype = np.dtype(spec.dtype)
    low, high = spec.low, spec.high
    if dtype.kind == "b":
        low, high = 0, 1
    elif dtype.kind != "f":
        low, high = int(max(low, np.iinfo(dtype).min)), int(min(high, np.iinfo(dtype).max))
    return spaces.Box(low, high, spec.shape, dtype.type)


def _part_space(part: ActionSpec) -> Space:
    if part.choices == 0:
        return spaces.Box(part.low, part.high, (part.count,), np.float32)
    if part.count == 1:
        return spaces.Discrete(part.choices)
    return spaces.MultiDiscrete([part.choices] * part.count)
