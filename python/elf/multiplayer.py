"""Games as PettingZoo environments."""

import secrets
from collections.abc import Mapping
from typing import Any

import pettingzoo

from elf import _native, _rendering, _spaces
from elf._games import checked_seed
from elf._native import Error, Game

Info = dict[str, Any]


def make_aec(game: Game | str, *, render_mode: str | None = None) -> "AECEnv":
    """The players act one by one. None sees what another has chosen in the same step."""
    return AECEnv(Game(game), render_mode)


def make_parallel(game: Game | str, *, render_mode: str | None = None) -> "ParallelEnv":
    """The players act at once. The action of one whose info has `acting` false is ignored."""
    return ParallelEnv(Game(game), render_mode)


class _Players:
    """What the two interfaces share."""

    def __init__(self, game: Game, render_mode: str | None) -> None:
        self.game = game
        self.render_mode = render_mode
        self.possible_agents = [f"player_{player}" for player in range(game.players)]
        self.agents: list[str] = []
        self._numbers = {agent: player for player, agent in enumerate(self.possible_agents)}
        self.observation_spaces = {a: _spaces.observation_space(game) for a in self._numbers}
        self.action_spaces = {agent: _spaces.action_space(game) for agent in self._numbers}
        self._parts = game.actions if game.masked else None
        self._state = _native.State(game)
        self._state.reset(secrets.randbits(63))
        self.metadata = {"name": game.name, **_rendering.metadata(self._state, render_mode)}

    def observation_space(self, agent: str) -> _spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> _spaces.Space:
        return self.action_spaces[agent]

    def observe(self, agent: str) -> Any:
        return self._state.observe(self._numbers[agent])

    def render(self) -> Any:
        return _rendering.render(self._state, self.render_mode)

    def close(self) -> None:
        """There is nothing to release."""

    def _start(self, seed: int | None) -> None:
        self._state.reset(None if seed is None else checked_seed(seed))
        self.agents = list(self.possible_agents)

    def _require_running(self) -> None:
        if not self.agents:
            raise Error("no episode is running; call reset")

    def _step(self) -> tuple[dict[str, float], dict[str, bool], dict[str, bool]]:
        rewards = dict(zip(self.agents, self._state.step(), strict=True))
        terminated = dict.fromkeys(self.agents, self._state.terminated())
        return rewards, terminated, dict.fromkeys(self.agents, self._state.truncated())

    def _infos(self) -> dict[str, Info]:
        acting = self._state.undecided()
        infos: dict[str, Info] = {}
        for agent, player in self._numbers.items():
            infos[agent] = {"acting": player in acting}
            if self._parts is not None:
                mask = _spaces.structured_mask(self._parts, self._state.mask(player))
                infos[agent]["action_mask"] = mask
        return infos


class AECEnv(_Players, pettingzoo.AECEnv):  # type: ignore[misc]
    def reset(self, seed: int | None = None, options: Info | None = None) -> None:
        self._start(seed)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self._select()

    def step(self, action: Any) -> None:
        self._require_running()
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        self._state.decide(self._numbers[agent], action)
        self._cumulative_rewards[agent] = 0
        self._clear_rewards()
        if not self._state.undecided():
            self.rewards, self.terminations, self.truncations = self._step()
            self._accumulate_rewards()
        self._select()

    def _select(self) -> None:
        self.infos = self._infos()
        self.agent_selection = self.possible_agents[min(self._state.undecided(), default=0)]


class ParallelEnv(_Players, pettingzoo.ParallelEnv):  # type: ignore[misc]
    def reset(
        self, seed: int | None = None, options: Info | None = None
    ) -> tuple[dict[str, Any], dict[str, Info]]:
        self._start(seed)
        return self._observations(), self._infos()

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        self._require_running()
        self._state.withdraw()  # What an earlier call gave, if it then raised.
        for player in self._state.undecided():
            if (agent := self.possible_agents[player]) in actions:
                self._state.decide(player, actions[agent])
        rewards, terminated, truncated = self._step()
        if self._state.terminated() or self._state.truncated():
            self.agents = []
        return self._observations(), rewards, terminated, truncated, self._infos()

    def _observations(self) -> dict[str, Any]:
        return {agent: self.observe(agent) for agent in self.possible_agents}
