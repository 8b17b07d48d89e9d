"""Between the spaces of a Python environment and the tensors of a game."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from elf._native import RESERVED_NAMES, ActionSpec, Error, TensorSpec

Array = NDArray[Any]
Space = spaces.Space[Any]
Path = tuple[str | int, ...]
Decoder = Callable[[Array, Array], Any]

MASK = "action_mask"


class Layout:
    """The observations and action parts of a game. Players whose spaces differ get tensors and
    parts of their own, which are zeros, and ignored, for the others."""

    def __init__(self, players: Sequence[tuple[Space, Space]]) -> None:
        self.observations: list[TensorSpec] = []
        self.actions: list[ActionSpec] = []
        kinds = [pair for index, pair in enumerate(players) if pair not in players[:index]]
        translators = [
            Translator(self, *pair, (f"kind{index}",) if len(kinds) > 1 else ())
            for index, pair in enumerate(kinds)
        ]
        self.translators = [translators[kinds.index(pair)] for pair in players]

    def mask_size(self) -> int:
        return sum(part.count * part.choices for part in self.actions)


class Translator:
    """For one kind of player. It works on single values and on batches alike."""

    def __init__(self, layout: Layout, observation: Space, action: Space, prefix: Path) -> None:
        self._leaves: list[tuple[int, Path, Callable[[Any], Any]]] = []
        for path, leaf in _leaves(observation):
            if path != (MASK,):
                name = _name((*prefix, *path), "observation")
                name = f"observation.{name}" if name in RESERVED_NAMES or name[0] == "_" else name
                spec, encode = _encoder(name, leaf)
                self._leaves.append((len(layout.observations), path, encode))
                layout.observations.append(spec)
        first = layout.mask_size()
        self.decode = _decoder(layout.actions, action, prefix)
        self._mask = slice(first, layout.mask_size())

    def write(self, observation: Any, arrays: Sequence[Array], rows: int | slice) -> None:
        for key, path, encode in self._leaves:
            value = observation
            for step in path:
                value = value[step]
            target = arrays[key][rows, ...]
            target[...] = np.reshape(encode(value), target.shape)

    def write_mask(self, mask: Any, legal: Array) -> None:
        """None allows every choice."""
        target = legal[..., self._mask]
        target[...] = True if mask is None else _flat_mask(mask).reshape(target.shape)


def find_mask(observation: Any, info: Any) -> Any:
    """In either of the two places where environments keep one."""
    holders = (holder for holder in (observation, info) if isinstance(holder, Mapping))
    return next((holder[MASK] for holder in holders if MASK in holder), None)


def _flat_mask(mask: Any) -> Array:
    if isinstance(mask, np.ndarray) and mask.dtype != object:
        return mask.reshape(-1)
    if np.isscalar(mask):
        return np.array([mask])
    parts = mask.values() if isinstance(mask, Mapping) else mask
    return np.concatenate([_flat_mask(part) for part in parts if part is not None])


def _name(path: Path, default: str) -> str:
    return ".".join(map(str, path)) or default


def _children(space: Space) -> dict[Any, Space] | None:
    if isinstance(space, spaces.Dict):
        return dict(space.spaces)
    return dict(enumerate(space.spaces)) if isinstance(space, spaces.Tuple) else None


def _leaves(space: Space, path: Path = ()) -> Iterator[tuple[Path, Space]]:
    if (children := _children(space)) is None:
        yield path, space
    else:
        for key, child in children.items():
            yield from _leaves(child, (*path, key))


def _ranges(space: Space) -> tuple[Array, Array] | None:
    """The first value and the number of values of each element of a discrete space."""
    if isinstance(space, spaces.Discrete):
        return np.ravel(space.start), np.ravel(space.n)
    if isinstance(space, spaces.MultiDiscrete):
        return space.start.ravel(), space.nvec.ravel()
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(math.prod(space.shape), int), np.full(math.prod(space.shape), 2)
    if isinstance(space, spaces.Box) and space.low.dtype.kind != "f" and space.is_bounded():
        low, high = space.low.ravel().astype(int), space.high.ravel().astype(int)
        return low, high - low + 1
    return None


def _encoder(name: str, space: Space) -> tuple[TensorSpec, Callable[[Any], Any]]:
    if isinstance(space, spaces.MultiBinary):
        return TensorSpec(name, "uint8", space.shape, 0, 1), np.asarray
    if isinstance(space, spaces.Box):
        dtype = space.low.dtype
        stored = "float32" if dtype.kind == "f" else "uint8" if dtype in (bool, "u1") else "int64"
        low, high = float(space.low.min()), float(space.high.max())
        return TensorSpec(name, stored, space.shape, low, high), np.asarray
    if (ranges := _ranges(space)) is None:
        raise Error(
            f"the observation '{name}' is a {type(space).__name__}, which has no fixed size"
        )
    # One-hot, since the numbers of categories mean nothing.
    starts, sizes = ranges
    owners = np.repeat(np.arange(len(sizes)), sizes)
    labels = np.concatenate([start + np.arange(size) for start, size in zip(*ranges, strict=True)])
    spec = TensorSpec(name, "uint8", [len(labels)], 0, 1)
    return spec, lambda value: np.reshape(value, (-1, len(starts)))[:, owners] == labels


def _decoder(parts: list[ActionSpec], space: Space, path: Path) -> Decoder:
    """Adds the space's parts, and returns what makes its action out of choices and numbers."""
    if (children := _children(space)) is not None:
        inner = {key: _decoder(parts, child, (*path, key)) for key, child in children.items()}
        if isinstance(space, spaces.Dict):
            return lambda *flat: {key: decode(*flat) for key, decode in inner.items()}
        return lambda *flat: tuple(decode(*flat) for decode in inner.values())

    name, ranges = _name(path, "action"), _ranges(space)
    if ranges is not None:
        slots = [(int(size), 0.0, 0.0) for size in ranges[1]]
    elif isinstance(space, spaces.Box) and space.low.dtype.kind == "f":
        slots = [
            (0, float(a), float(b)) for a, b in zip(space.low.flat, space.high.flat, strict=True)
        ]
    else:
        raise Error(f"the action '{name}' is {space}, which is neither choices nor real numbers")
    first = sum(part.count for part in parts if bool(part.choices) == (ranges is not None))
    own, shape = slice(first, first + len(slots)), space.shape or ()
    if len(set(slots)) == 1:
        parts.append(ActionSpec(name, slots[0][0], len(slots), *slots[0][1:]))
    else:
        parts += [ActionSpec(f"{name}.{i}", n, 1, a, b) for i, (n, a, b) in enumerate(slots)]

    def decode(choices: Array, reals: Array) -> Any:
        flat = reals[..., own] if ranges is None else choices[..., own] + ranges[0]
        return flat.astype(space.dtype).reshape((*flat.shape[:-1], *shape))[()]

    return decode
