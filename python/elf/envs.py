"""Games as Gymnasium environments."""

import secrets
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from elf import _native, _rendering, _spaces
from elf._games import CLOSED, checked_seed, for_one_player
from elf._native import Error, Game

Info = dict[str, Any]

_MODES = (AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP, AutoresetMode.DISABLED)


def make(game: Game | str, *, opponent: str | None = None, render_mode: str | None = None) -> "Env":
    """One game. If it has several players, the script `opponent` plays the others."""
    env = Env(for_one_player(game, opponent), render_mode)
    settings = {"game": game, "opponent": opponent, "render_mode": render_mode}
    env.spec = EnvSpec(f"elf/{env.game.name.split(':')[0]}", "elf.envs:make", kwargs=settings)
    return env


def make_vec(
    game: Game | str,
    num_envs: int = 1,
    *,
    threads: int = 0,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    opponent: str | None = None,
) -> "VectorEnv":
    """Many games that step together, on up to `threads` threads; 0 means every available CPU."""
    return VectorEnv(for_one_player(game, opponent), num_envs, threads, autoreset_mode)


class Env(gymnasium.Env[Any, Any]):
    metadata = {"render_modes": ["ansi", "rgb_array"]}  # noqa: RUF012 (as Gymnasium has it)

    def __init__(self, game: Game, render_mode: str | None = None) -> None:
        self.game = game
        self.render_mode = render_mode
        self.observation_space = _spaces.observation_space(game)
        self.action_space = _spaces.action_space(game)
        self._parts = game.actions if game.masked else None
        self._state = _native.State(game)
        self.metadata = _rendering.metadata(self._state, render_mode)
        self._started = False

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """`seed` is the episode's own, and also decides those of the episodes after it."""
        if seed is not None:
            seed = checked_seed(seed)
        super().reset(seed=seed)
        self._state.reset(secrets.randbits(63) if seed is None and not self._started else seed)
        self._started = True
        return self._state.observe(0), self._info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        if not self._started:
            raise Error("call reset before step")
        state = self._state
        state.decide(0, action)
        reward = state.step()[0]
        return state.observe(0), reward, state.terminated(), state.truncated(), self._info()

    def action_masks(self) -> NDArray[np.bool_]:
        """The legal choices of every discrete part, in order."""
        return self._state.mask(0).astype(bool)

    def render(self) -> Any:
        return _rendering.render(self._state, self.render_mode)

    def close(self) -> None:
        self._state = CLOSED

    def _info(self) -> Info:
        if self._parts is None:
            return {}
        return {"action_mask": _spaces.structured_mask(self._parts, self._state.mask(0))}


class VectorEnv(gymnasium.vector.VectorEnv[Any, Any, Any]):
    """The arrays that a call returns are never written again while the caller refers to them."""

    def __init__(self, game: Game, num_envs: int, threads: int, mode: AutoresetMode | str) -> None:
        mode = AutoresetMode(mode)
        self._games = _native.Vector(
            game, num_envs, _MODES.index(mode), threads, secrets.randbits(63)
        )
        self.game = game
        self.num_envs = num_envs
        self.metadata = {"autoreset_mode": mode, "render_modes": []}
        self.single_observation_space = _spaces.observation_space(game)
        self.single_action_space = _spaces.action_space(game)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._masked = game.masked
        self._same_step = mode is AutoresetMode.SAME_STEP

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Any, Info]:
        """One seed gives each game a stream of its own. A list gives each its episode's seed."""
        chosen = (options or {}).get("reset_mask")
        seeds: int | list[int | None]
        if isinstance(seed, int | np.integer):
            super().reset(seed=(seeds := checked_seed(seed)))
        else:
            seeds = [] if seed is None else [s if s is None else checked_seed(s) for s in seed]
        observations = self._games.reset(seeds, None if chosen is None else list(map(bool, chosen)))
        return observations, self._mask_info() if self._masked else {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        result = self._games.step(actions)
        if self._masked:
            result[4].update(self._mask_info())
        if self._same_step:
            result[4].update(self._final_info(result[2] | result[3]))
        return result

    def action_masks(self) -> NDArray[np.bool_]:
        """For each game, the legal choices of every discrete part, in order."""
        return self._games.masks().view(bool)

    def close_extras(self, **_: Any) -> None:
        self._games = CLOSED

    def _mask_info(self) -> Info:
        return {"action_mask": self._games.masks(), "_action_mask": np.ones(self.num_envs, bool)}

    def _final_info(self, ended: NDArray[np.bool_]) -> Info:
        games = ended.nonzero()[0].tolist()
        if not games:
            return {}
        final = np.empty(self.num_envs, object)
        for game, observation in zip(games, self._games.final_observations(games), strict=True):
            final[game] = observation
        return {"final_obs": final, "_final_obs": ended, "final_info": {}, "_final_info": ended}
