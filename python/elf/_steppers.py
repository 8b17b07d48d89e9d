"""Python environments as sets of games. Each stepper reads and writes arrays that C++ owns."""

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from elf._native import Error
from elf._translation import Array, Layout, find_mask

# Many environments hand their seed to code that takes no more.
SEED_LIMIT = 2**30


class Stepper(abc.ABC):
    """Every array has a row for each seat. A game's `running` is that of its first seat."""

    def __init__(
        self,
        make: Callable[..., Any],
        layout: Layout,
        count: int,
        threads: int,
        arrays: Sequence[Array],
    ) -> None:
        self.choices, self.reals, running, self.legal, *rest = arrays
        self.rewards, self.terminated, self.truncated, self.acting, *self.observations = rest
        self.translators = layout.translators
        self.running = running[:: len(self.translators)]
        self.legal[:] = True
        self.threads = threads
        self.envs = self.create(make, count)

    @abc.abstractmethod
    def create(self, make: Callable[..., Any], count: int) -> list[Any]: ...

    @abc.abstractmethod
    def reset(self, seeds: Mapping[int, int]) -> None:
        """Starts an episode in each of these games."""

    @abc.abstractmethod
    def step(self) -> None:
        """Steps the running games."""

    def close(self) -> None:
        for env in self.envs:
            env.close()


class OneByOne(Stepper):
    """An environment for each game."""

    def create(self, make: Callable[..., Any], count: int) -> list[Any]:
        envs = [make() for _ in range(count)]
        if len({id(env.unwrapped) for env in envs}) < count:
            raise Error("the function must make a new environment each time that it is called")
        return envs

    def reset(self, seeds: Mapping[int, int]) -> None:
        players = len(self.translators)
        for game, seed in seeds.items():
            seats = slice(game * players, (game + 1) * players)
            self.rewards[seats] = self.terminated[seats] = self.truncated[seats] = False
            self.reset_one(game, seed % SEED_LIMIT)

    def step(self) -> None:
        for game in self.running.nonzero()[0].tolist():
            self.step_one(game)

    @abc.abstractmethod
    def reset_one(self, game: int, seed: int) -> None: ...

    @abc.abstractmethod
    def step_one(self, game: int) -> None: ...

    def action(self, seat: int) -> Any:
        translator = self.translators[seat % len(self.translators)]
        return translator.decode(self.choices[seat], self.reals[seat])

    def show(self, seat: int, observation: Any, info: Any, *, acts: bool) -> None:
        translator = self.translators[seat % len(self.translators)]
        translator.write(observation, self.observations, seat)
        translator.write_mask(find_mask(observation, info) if acts else None, self.legal[seat])
        self.acting[seat] = acts


class GymnasiumStepper(OneByOne):
    def reset_one(self, game: int, seed: int) -> None:
        self.show(game, *self.envs[game].reset(seed=seed), acts=True)

    def step_one(self, game: int) -> None:
        observation, reward, terminated, truncated, info = self.envs[game].step(self.action(game))
        self.rewards[game] = reward
        self.terminated[game], self.truncated[game] = terminated, truncated and not terminated
        self.show(game, observation, info, acts=not (terminated or truncated))


class PettingZooStepper(OneByOne):
    """An agent that leaves early has its last frame when the whole game ends."""

    def seats(self, game: int) -> dict[Any, int]:
        agents = self.envs[game].possible_agents
        return {agent: game * len(agents) + player for player, agent in enumerate(agents)}

    def create(self, make: Callable[..., Any], count: int) -> list[Any]:
        self.cut_short = np.zeros_like(self.truncated)
        return super().create(make, count)

    def leave(self, seat: int, observation: Any, *, terminated: bool) -> None:
        self.show(seat, observation, None, acts=False)
        self.cut_short[seat] = not terminated

    def end_if_empty(self, game: int) -> None:
        if not self.envs[game].agents:
            seats = list(self.seats(game).values())
            self.truncated[seats] = self.cut_short[seats]
            self.terminated[seats] = ~self.cut_short[seats]


class ParallelStepper(PettingZooStepper):
    def reset_one(self, game: int, seed: int) -> None:
        self.show_living(game, *self.envs[game].reset(seed=seed))

    def step_one(self, game: int) -> None:
        env, seats = self.envs[game], self.seats(game)
        actions = {agent: self.action(seats[agent]) for agent in env.agents}
        observations, rewards, terminations, _, infos = env.step(actions)
        self.show_living(game, observations, infos)
        for agent, seat in seats.items():
            self.rewards[seat] = rewards.get(agent, 0)
            if agent in actions and agent not in env.agents:
                self.leave(seat, observations[agent], terminated=terminations[agent])
        self.end_if_empty(game)

    def show_living(self, game: int, observations: Any, infos: Any) -> None:
        for agent, seat in self.seats(game).items():
            self.acting[seat] = False
            if agent in self.envs[game].agents:
                self.show(seat, observations[agent], infos.get(agent), acts=True)


class AECStepper(PettingZooStepper):
    def reset_one(self, game: int, seed: int) -> None:
        self.envs[game].reset(seed=seed)
        self.find_next_turn(game)

    def step_one(self, game: int) -> None:
        env, seats = self.envs[game], self.seats(game)
        env.step(self.action(seats[env.agent_selection]))
        for agent, seat in seats.items():
            self.rewards[seat] = env.rewards.get(agent, 0)
        self.find_next_turn(game)

    def find_next_turn(self, game: int) -> None:
        env, seats = self.envs[game], self.seats(game)
        self.acting[list(seats.values())] = False
        while env.agents:
            observation, _, terminated, truncated, info = env.last()
            if not (terminated or truncated):
                self.show(seats[env.agent_selection], observation, info, acts=True)
                return
            self.leave(seats[env.agent_selection], observation, terminated=terminated)
            env.step(None)
        self.end_if_empty(game)


class VectorStepper(Stepper):
    """One vector environment stands in for the whole set, and seeds its later episodes itself.

    It steps all its games at once, so one that is over is stepped too. In next-step mode that is
    its reset. In the other modes the step is thrown away, and the game is reset after it.
    """

    def create(self, make: Callable[..., Any], count: int) -> list[Any]:
        self.env = make(count, self.threads)
        if self.env.num_envs != count:
            raise Error(f"asked for {count} environments, the function made {self.env.num_envs}")
        self.mode = AutoresetMode(self.env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self.restarted = np.zeros(count, bool)
        return [self.env]

    def reset(self, seeds: Mapping[int, int]) -> None:
        chosen = np.zeros_like(self.restarted)
        chosen[list(seeds)] = True
        needed = chosen & ~self.restarted
        if needed.all():
            self.show_all(needed, *self.env.reset(seed=seeds[0] % SEED_LIMIT))
        elif needed.any():
            self.reset_some(needed)
        self.rewards[chosen] = self.terminated[chosen] = self.truncated[chosen] = False
        self.restarted[chosen] = False
        self.acting[chosen] = True

    def reset_some(self, chosen: Array) -> None:
        others = ~chosen & self.running
        before = [array[others] for array in self.observations]
        self.show_all(chosen, *self.env.reset(options={"reset_mask": chosen.copy()}))
        if not all(map(np.array_equal, before, (array[others] for array in self.observations))):
            raise Error("the vector environment ignores reset_mask; use next-step mode")

    def step(self) -> None:
        idle = ~self.running
        self.choices[idle] = self.reals[idle] = 0
        if self.mode is AutoresetMode.DISABLED and idle.any():
            self.reset_some(idle)
        observation, rewards, terminated, truncated, info = self.env.step(
            self.translators[0].decode(self.choices, self.reals)
        )
        ended = np.logical_or(terminated, truncated)
        self.rewards[:], self.terminated[:] = rewards, terminated
        self.truncated[:], self.acting[:] = ended & ~self.terminated, ~ended
        self.show_all(~ended, observation, info)
        self.legal[ended] = True
        if self.mode is AutoresetMode.SAME_STEP:
            for game in ended.nonzero()[0]:
                self.translators[0].write(info["final_obs"][game], self.observations, game)
        if self.mode is AutoresetMode.NEXT_STEP:
            self.restarted = idle

    def show_all(self, masked_rows: Array, observation: Any, info: Any) -> None:
        self.translators[0].write(observation, self.observations, slice(None))
        if (mask := find_mask(observation, info)) is not None:
            if self.mode is not AutoresetMode.NEXT_STEP:
                raise Error("a vector environment with action masks must be in next-step mode")
            legal = np.empty_like(self.legal)
            self.translators[0].write_mask(mask, legal)
            self.legal[masked_rows] = legal[masked_rows]
