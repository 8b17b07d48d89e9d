"""Python environments as games."""

import ast
import contextlib
import functools
import importlib
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import pettingzoo

from elf import _native, _steppers
from elf._native import Error, Game
from elf._translation import Layout, find_mask

NO_TIME_LIMIT = 2**30


def entry(name: str, make: Callable[..., Any], *, vector: bool) -> _native.GameEntry:
    """Makes one environment, to learn its kind, its spaces and whether it has masks.

    `make` takes nothing or, for a vector environment, the numbers of games and of threads.
    """
    with users_code(), contextlib.closing(make(1, 1) if vector else make()) as env:
        stepper, players, masked = _inspect(env, vector=vector)
        limit = getattr(getattr(env, "spec", None), "max_episode_steps", None) or NO_TIME_LIMIT
    layout = Layout(players)
    return _native.GameEntry(
        name,
        "A Python environment",
        len(players),
        min(limit, NO_TIME_LIMIT),
        layout.observations,
        layout.actions,
        masked,
        functools.partial(stepper, make, layout),
    )


def _inspect(env: Any, *, vector: bool) -> tuple[Any, list[tuple[Any, Any]], bool]:
    if vector != isinstance(env, gymnasium.vector.VectorEnv):
        raise Error("`vector` must be true for a Gymnasium vector environment, and only for one")
    if vector or isinstance(env, gymnasium.Env):
        masked = find_mask(*env.reset(seed=0)) is not None
        if vector:
            pair = env.single_observation_space, env.single_action_space
            return _steppers.VectorStepper, [pair], masked
        return _steppers.GymnasiumStepper, [(env.observation_space, env.action_space)], masked
    if not isinstance(env, pettingzoo.AECEnv | pettingzoo.ParallelEnv):
        raise Error(f"a {type(env).__name__} is no Gymnasium or PettingZoo environment")
    players = [(env.observation_space(a), env.action_space(a)) for a in env.possible_agents]
    # Only some agents may have masks, and so all are taken to.
    turns = isinstance(env, pettingzoo.AECEnv)
    return _steppers.AECStepper if turns else _steppers.ParallelStepper, players, True


@contextlib.contextmanager
def users_code() -> Iterator[None]:
    """Marks an exception from inside as one whose traceback matters, as the workers do."""
    try:
        yield
    except (Error, gymnasium.error.Error) as error:
        raise Error(error) from None
    except Exception as error:
        error.add_note(_native.USERS_CODE)
        raise


@functools.cache
def named(library: str, description: str) -> Game:
    """From `ID` or `ID,key=value,...`."""
    name, *settings = (part.strip() for part in description.split(","))
    # Gymnasium would import what stands before a colon, and a name may come from a file.
    if ":" in name:
        raise Error(f"'{name}' names a module; load that as a plug-in, and give the name alone")
    options = dict(map(_option, settings))
    make: Callable[..., Any]
    if library == "atari":
        name = name.lower()
        make = functools.partial(_atari, name, options)
    elif library == "gym":
        if name.lower().startswith("ale/"):
            _import_ale()
        name = _spelled(name, gymnasium.registry)
        make = functools.partial(gymnasium.make, name, **options)
    else:
        name = _spelled(name, pettingzoo.aec_registry)
        if name not in pettingzoo.aec_registry:
            raise Error(f"PettingZoo has no '{name}'; its names are like classic/tictactoe-v3")
        make = functools.partial(pettingzoo.make, "aec", name, **options)
    spelling = ",".join([f"{library}:{name}", *(f"{k}={options[k]!r}" for k in sorted(options))])
    return entry(spelling, make, vector=library == "atari").game()


def _spelled(name: str, registry: dict[str, Any]) -> str:
    alike = (known for known in registry if known.lower() == name.lower())
    return name if name in registry else next(alike, name)


def _option(setting: str) -> tuple[str, Any]:
    key, equals, text = setting.partition("=")
    if not equals:
        raise Error(f"option '{setting}' is not of the form key=value")
    text = text.strip()
    try:
        return key.strip(), ast.literal_eval(
            text.title() if text.lower() in ("true", "false") else text
        )
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return key.strip(), text


def _import_ale() -> Any:
    try:
        return importlib.import_module("ale_py")
    except ModuleNotFoundError:
        raise Error("Atari games need ale-py, which the extra elf-rl[atari] installs") from None


def _atari(name: str, options: dict[str, Any], count: int, threads: int) -> Any:
    ale = _import_ale()
    if name not in (roms := importlib.import_module("ale_py.roms").get_all_rom_ids()):
        raise Error(f"there is no Atari game '{name}' (games: {', '.join(roms)})")
    return ale.AtariVectorEnv(name, count, **{"num_threads": min(threads, count)} | options)
