"""Reinforcement learning on C++ games, with block-sparse networks compiled for speed."""

import importlib
from typing import TYPE_CHECKING, Any

from elf._native import VERSION as __version__
from elf._native import Error, Game

if TYPE_CHECKING:
    from elf import alphazero, networks, nn
    from elf.model import Model, compile, load

__all__ = [
    "Error",
    "Game",
    "Model",
    "__version__",
    "alphazero",
    "compile",
    "load",
    "networks",
    "nn",
]


def __getattr__(name: str) -> Any:
    # These need torch, which takes seconds to import.
    if name in ("alphazero", "networks", "nn"):
        return importlib.import_module(f"elf.{name}")
    if name in ("Model", "compile", "load"):
        return getattr(importlib.import_module("elf.model"), name)
    raise AttributeError(f"module 'elf' has no attribute {name!r}")
