"""Games of your own."""

import importlib
import runpy
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from elf import _native
from elf._native import Game


def load_plugin(path: str | PathLike[str]) -> list[str]:
    """Runs a shared library of C++ games, or a Python file that calls `register_env`.

    Returns the names of its games. Loading a file again does nothing.
    """
    path = Path(path)
    if path.suffix.lower() != ".py" or not path.is_file():
        return _native.load_plugin(path)
    if (path := path.resolve()) not in _python_files:
        before = len(_registered)
        with _python_games().users_code():
            runpy.run_path(str(path))
        _python_files[path] = _registered[before:]
    return list(_python_files[path])


def register_env(name: str, make: Callable[..., Any], *, vector: bool = False) -> None:
    """Gives a name to what `make()` returns: a new Gymnasium, AEC or parallel environment.

    With `vector`, `make(num_envs)` returns a Gymnasium vector environment.
    """
    maker = (lambda count, _threads: make(count)) if vector else make
    _python_games().entry(name, maker, vector=vector).register()
    _registered.append(name)


def python_game(description: str) -> Game | None:
    """The game that a name such as `gym:Acrobot-v1` stands for, if it is such a name."""
    library, _, rest = description.partition(":")
    if (library := library.strip().lower()) not in ("atari", "gym", "pettingzoo"):
        return None
    game: Game = _python_games().named(library, rest)
    return game


def _python_games() -> Any:
    return importlib.import_module("elf._python_games")  # C++ games do without Gymnasium.


_registered: list[str] = []
_python_files: dict[Path, list[str]] = {}
