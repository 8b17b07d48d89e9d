"""Games of your own."""

import dataclasses
import importlib
import runpy
import tempfile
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
        _files[path.resolve()] = _native.load_plugin(path)
    elif path.resolve() not in _files:
        before = len(_registered)
        with _python_games().users_code():
            runpy.run_path(str(path.resolve()))
        _files[path.resolve()] = list(_registered)[before:]
    return list(_files[path.resolve()])


def register_env(name: str, make: Callable[..., Any], *, vector: bool = False) -> None:
    """Gives a name to what `make()` returns: a new Gymnasium, AEC or parallel environment.

    With `vector`, `make(num_envs)` returns a Gymnasium vector environment.
    """
    maker = (lambda count, _threads: make(count)) if vector else make
    _python_games().entry(name, maker, vector=vector).register()
    _registered[name] = make, vector


@dataclasses.dataclass(frozen=True)
class Bundle:
    """What another process needs to know a game of ours, also on another machine."""

    files: dict[Path, bytes]
    environments: dict[str, tuple[Callable[..., Any], bool]]

    def load(self) -> None:
        for path, content in self.files.items():
            # Where the file itself is at hand, so are any that it needs beside it.
            if path.is_file() and path.read_bytes() == content:
                load_plugin(path)
                continue
            with tempfile.TemporaryDirectory() as folder:
                (copy := Path(folder, path.name)).write_bytes(content)
                load_plugin(copy)
        for name, (make, vector) in self.environments.items():
            register_env(name, make, vector=vector)


def bundle(game: str) -> Bundle:
    """Every plug-in that is loaded and, if `game` was registered outside those, its maker."""
    from_files = {name for names in _files.values() for name in names}
    environments = {
        name: maker
        for name, maker in _registered.items()
        if name not in from_files and name.lower() == game.partition(":")[0].lower()
    }
    return Bundle({path: path.read_bytes() for path in _files}, environments)


def python_game(description: str) -> Game | None:
    """The game that a name such as `gym:Acrobot-v1` stands for, if it is such a name."""
    library, _, rest = description.partition(":")
    if (library := library.strip().lower()) not in ("atari", "gym", "pettingzoo"):
        return None
    game: Game = _python_games().named(library, rest)
    return game


def _python_games() -> Any:
    return importlib.import_module("elf._python_games")  # C++ games do without Gymnasium.


_registered: dict[str, tuple[Callable[..., Any], bool]] = {}
_files: dict[Path, list[str]] = {}  # With the names of their games.
