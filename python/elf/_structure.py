"""Tensors in tuples, lists and dicts. A structure is the same nest with numbers in their place."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from elf._native import Error


def number(nest: Any, counter: Iterator[int] | None = None) -> Any:
    counter = counter or itertools.count()
    if isinstance(nest, Mapping):
        if not all(isinstance(key, str) for key in nest):
            raise Error(f"a dict of tensors must have strings as its keys, not {list(nest)}")
        return {key: number(item, counter) for key, item in nest.items()}
    if isinstance(nest, tuple | list):
        return [number(item, counter) for item in nest]
    return next(counter)


def _children(structure: Any, nest: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(structure, dict):
        if not isinstance(nest, Mapping) or not structure.keys() <= nest.keys():
            given = list(nest) if isinstance(nest, Mapping) else type(nest).__name__
            raise Error(f"the model takes a dict of {list(structure)}, not {given}")
        return ((part, nest[key]) for key, part in structure.items())
    if not isinstance(nest, tuple | list) or len(nest) != len(structure):
        given_count = len(nest) if isinstance(nest, tuple | list) else type(nest).__name__
        raise Error(f"the model takes {len(structure)} input(s) here, not {given_count}")
    return zip(structure, nest, strict=True)


def leaves(structure: Any, nest: Any) -> list[Any]:
    """What `nest` has in place of the numbers. A dict's further keys are ignored."""
    if not isinstance(structure, dict | list):
        return [nest]
    return [leaf for pair in _children(structure, nest) for leaf in leaves(*pair)]


def spread(structure: Any, choices: Any) -> list[Any]:
    """Like `leaves`, but one choice may stand for a whole part of the nest."""
    if not isinstance(choices, Mapping | tuple | list):
        return [choices] * len(keys(structure))
    if not isinstance(structure, dict | list):
        raise Error(f"a tensor has one batch axis or None, not {choices}")
    return [leaf for pair in _children(structure, choices) for leaf in spread(*pair)]


def keys(structure: Any, key: str = "") -> list[str]:
    """For each number, the key of the nearest dict that holds it, or ""."""
    if isinstance(structure, dict):
        return [found for name, part in structure.items() for found in keys(part, name)]
    if isinstance(structure, list):
        return [found for part in structure for found in keys(part, key)]
    return [key]


def fill(structure: Any, items: Sequence[Any]) -> Any:
    if isinstance(structure, int):
        return items[structure]
    if isinstance(structure, dict):
        return {key: fill(part, items) for key, part in structure.items()}
    return tuple([fill(part, items) for part in structure])
