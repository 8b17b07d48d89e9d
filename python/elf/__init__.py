"""Reinforcement learning on C++ games, with block-sparse networks compiled for speed."""

import importlib
from typing import TYPE_CHECKING, Any

from elf._native import VERSION as __version__
from elf._native import Batch, Error, Game

if TYPE_CHECKING:
    from elf import alphazero, impala, networks, nn, ppo, supervised, training
    from elf.context import Channel, Context, Key
    from elf.envs import make, make_vec
    from elf.evaluation import evaluate
    from elf.model import Model, compile, load
    from elf.multiplayer import make_aec, make_parallel
    from elf.plugins import load_plugin, register_env

__all__ = [
    "Batch",
    "Channel",
    "Context",
    "Error",
    "Game",
    "Key",
    "Model",
    "__version__",
    "alphazero",
    "compile",
    "evaluate",
    "impala",
    "load",
    "load_plugin",
    "make",
    "make_aec",
    "make_parallel",
    "make_vec",
    "networks",
    "nn",
    "ppo",
    "register_env",
    "supervised",
    "training",
]

# Each module is imported on first use, since torch alone takes seconds.
_MEMBERS = {
    "context": ("Channel", "Context", "Key"),
    "envs": ("make", "make_vec"),
    "evaluation": ("evaluate",),
    "model": ("Model", "compile", "load"),
    "multiplayer": ("make_aec", "make_parallel"),
    "plugins": ("load_plugin", "register_env"),
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'elf' has no attribute {name!r}")
    for module, members in _MEMBERS.items():
        if name in members:
            return getattr(importlib.import_module(f"elf.{module}"), name)
    return importlib.import_module(f"elf.{name}")
